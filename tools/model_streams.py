"""The scripted model's answers in the api_modes other than chat_completions. Half of each prompt is a cache read."""

import json
import struct
import zlib
from typing import Any

Object = dict[str, Any]


def messages_of(request: Object) -> list[Object]:
    """The conversation, with one assistant message for each reply."""
    messages: list[Object] = []
    for item in request.get("messages") or request["input"]:
        role = item.get("role") or ("assistant" if item["type"] == "function_call" else "tool")
        if "role" in item or role == "tool" or messages[-1]["role"] != role:
            messages.append({**item, "role": role})
    return messages


def calls_of(message: Object) -> list[tuple[str, str, str]]:
    return [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", [])]


def server_events(events: list[Object]) -> tuple[bytes, str]:
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode(), "text/event-stream"


def anthropic(message: Object, prompt: int, completion: int) -> tuple[bytes, str]:
    blocks: list[tuple[Object, Object]] = [
        ({"type": "tool_use", "id": key, "name": name, "input": {}}, {"type": "input_json_delta", "partial_json": args})
        for key, name, args in calls_of(message)
    ]
    if message["content"]:
        blocks.insert(0, ({"type": "text", "text": ""}, {"type": "text_delta", "text": message["content"]}))
    usage = {"input_tokens": prompt - prompt // 2, "cache_read_input_tokens": prompt // 2, "output_tokens": 0}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    events: list[Object] = [{"type": "message_start", "message": head}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if calls_of(message) else "end_turn"}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": completion}})
    return server_events([*events, {"type": "message_stop"}])


def responses(message: Object, prompt: int, completion: int) -> tuple[bytes, str]:
    items: list[Object] = [
        {"type": "function_call", "id": "fc_" + call, "call_id": call, "name": name, "arguments": args}
        for call, name, args in calls_of(message)
    ]
    if message["content"]:
        text = {"type": "output_text", "text": message["content"], "annotations": []}
        items.insert(0, {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]})
    items = [{**item, "status": "completed"} for item in items]
    cached = {"cached_tokens": prompt // 2}
    usage = {"input_tokens": prompt, "input_tokens_details": cached, "output_tokens": completion}
    events = [{"type": "response.output_item.done", "output_index": i, "item": item} for i, item in enumerate(items)]
    response = {"id": "resp_1", "object": "response", "status": "completed", "output": items, "usage": usage}
    return server_events([*events, {"type": "response.completed", "response": response}])


def aws_event(kind: str, body: Object) -> bytes:
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps(body).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def bedrock(message: Object, prompt: int, completion: int) -> tuple[bytes, str]:
    """It reports no cache reads, which Hermes 0.19 would drop."""
    events: list[tuple[str, Object]] = [("messageStart", {"role": "assistant"})]
    if message["content"]:
        events += [("contentBlockDelta", {"delta": {"text": message["content"]}}), ("contentBlockStop", {})]
    for call, name, args in calls_of(message):
        events += [
            ("contentBlockStart", {"start": {"toolUse": {"toolUseId": call, "name": name}}}),
            ("contentBlockDelta", {"delta": {"toolUse": {"input": args}}}),
            ("contentBlockStop", {}),
        ]
    events += [
        ("messageStop", {"stopReason": "tool_use" if calls_of(message) else "end_turn"}),
        ("metadata", {"usage": {"inputTokens": prompt, "outputTokens": completion}}),
    ]
    return b"".join(aws_event(*event) for event in events), "application/vnd.amazon.eventstream"


BY_ENDPOINT = {"messages": anthropic, "responses": responses, "converse-stream": bedrock}
