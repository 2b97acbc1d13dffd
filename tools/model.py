#!/usr/bin/env python3
"""A scripted model on loopback, so that a real Hermes runs with no key and no network.

usage: model.py SCRIPT.json PORT [REQUEST_LOG]

Once it listens it prints its base URL; PORT 0 takes a free port.
SCRIPT maps a phrase to the assistant turns that answer a user message holding it:
  {"make a readme": [{"think": "...", "text": "...", "calls": [["write_file", {"path": "a", "content": "b"}]]},
                     {"text": "done", "sleep": 0.5}]}
A turn with "status" answers with that HTTP error. A request that offers no tools (a title, a summary) gets the
turn under "*PHRASE" if it holds PHRASE. What matches nothing gets the turn under "*", or a short default.
"/models" replaces the entries of the model list. The script is read again at each request.
It speaks Hermes's four api_modes; all but chat_completions only as streams. Each line of REQUEST_LOG is a request, with
the tokens that its answer reports under "scripted_tokens".
"""

import itertools
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import model_streams

Object = dict[str, Any]

SCRIPT, PORT = Path(sys.argv[1]), int(sys.argv[2])
LOG = Path(sys.argv[3]) if len(sys.argv) > 3 else None
MODELS = [{"id": name, "object": "model", "context_length": 200000} for name in ("scripted-large", "scripted-small")]
ids = itertools.count(1)
logging = threading.Lock()


def read_script() -> dict[str, list[Object]]:
    script: dict[str, list[Object]] = json.loads(SCRIPT.read_bytes())
    return script


def next_turn(request: Object) -> Object:
    script, messages = read_script(), model_streams.messages_of(request)
    if request.get("tools") or request.get("toolConfig"):
        for i in reversed(range(len(messages))):
            if messages[i]["role"] != "user":
                continue
            said = json.dumps(messages[i].get("content"), ensure_ascii=False)
            for phrase, turns in script.items():
                if phrase != "/models" and not phrase.startswith("*") and phrase in said:
                    step: int = sum(m["role"] == "assistant" for m in messages[i:])
                    return turns[min(step, len(turns) - 1)]
    else:
        said = json.dumps(messages, ensure_ascii=False)
        for phrase, turns in script.items():
            if phrase.startswith("*") and phrase != "*" and phrase[1:] in said:
                return turns[0]
    return script.get("*", [{"text": "Short summary."}])[0]


def assistant_message(turn: Object) -> Object:
    message: Object = {"role": "assistant", "content": turn.get("text")}
    if "think" in turn:
        message["reasoning_content"] = turn["think"]
    calls = [
        {
            "index": i,
            "id": f"call_{int(time.time()) % 100000}_{next(ids)}",
            "type": "function",
            "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
        }
        for i, (name, args) in enumerate(turn.get("calls", []))
    ]
    if calls:
        message["tool_calls"] = calls
    return message


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_: object, **__: object) -> None:
        pass

    def send(self, status: int, body: str | bytes, kind: str = "application/json") -> None:
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        if self.path.endswith("/v1/models") and not self.path.endswith("/api/v1/models"):
            self.send(200, json.dumps({"object": "list", "data": read_script().get("/models", MODELS)}))
        else:
            self.send(404, "{}")

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        endpoint = self.path.rpartition("/")[2]
        if endpoint != "completions" and endpoint not in model_streams.BY_ENDPOINT:
            self.send(404, "{}")
            return
        request = json.loads(raw)
        turn = next_turn(request)
        message = assistant_message(turn)
        prompt, completion = turn.get("prompt_tokens", len(raw) // 4), len(json.dumps(message)) // 4
        if LOG:
            tokens = 0 if "status" in turn else prompt + completion
            with logging, LOG.open("a") as log:
                log.write(json.dumps({**request, "scripted_tokens": tokens}) + "\n")
        time.sleep(turn.get("sleep", 0))
        if "status" in turn:
            self.send(turn["status"], json.dumps({"error": {"message": turn.get("text", "error")}}))
        elif endpoint == "completions":
            self.answer(request, message, prompt, completion)
        else:
            self.send(200, *model_streams.BY_ENDPOINT[endpoint](message, prompt, completion))

    def answer(self, request: Object, message: Object, prompt: int, completion: int) -> None:
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": prompt // 2},
        }
        head = {"id": f"chatcmpl-{next(ids)}", "created": int(time.time()), "model": request["model"]}
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self.send(200, json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage}))
            return
        chunks: list[Object] = [
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {"choices": [], "usage": usage},
        ]
        body = "".join(f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **c})}\n\n" for c in chunks)
        self.send(200, body + "data: [DONE]\n\n", "text/event-stream")


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
