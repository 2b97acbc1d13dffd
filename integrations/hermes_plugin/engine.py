"""The context engine. herma decides what to keep; this counts tokens as Hermes expects, and asks the model."""

import importlib
import json
import logging
import threading
from typing import Any

from . import link
from .link import Object, private

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 100
SUMMARY_SECONDS = 60
RECALL = {
    "name": "recall",
    "description": "Read earlier parts of this conversation that were condensed or cut. Give ref or query.",
    "parameters": {
        "type": "object",
        "properties": {
            "ref": {
                "type": "string",
                "description": "A reference from a summary, such as 1a2b3c4d or 1a2b3c4d..5e6f7a8b.",
            },
            "query": {"type": "string", "description": "Words to search for."},
            "offset": {"type": "integer", "description": "The next_offset of a long text, to read on."},
        },
    },
}


def herma(event: str, body: Object) -> Object:
    """Asks herma. A failure gives an empty answer, which leaves the conversation as it is."""
    try:
        return link.ask(["engine", "hook", event], TIMEOUT_SECONDS, body)
    except Exception:
        log.exception("herma did not answer")
        return {}


def recall(args: Object, session_id: str = "", **_: Any) -> str:
    answer = herma("recall", {"session": session_id, "arguments": args}) or {"error": "herma did not answer"}
    return json.dumps(answer, ensure_ascii=False)


def select(messages: list[Object], limit: int) -> list[Object]:
    return list(herma("turn", {"messages": messages, "limit": limit}).get("messages") or messages)


def engine_class(base: Any, ctx: Any, chosen: Object) -> Any:
    """Makes the engine's class. Hermes deep-copies the engine for each agent, so ctx is kept outside the instance."""

    def summarize(answer: Object) -> str:
        try:
            return str(
                ctx.llm.complete(answer["ask"], max_tokens=2 * answer["askTokens"], timeout=SUMMARY_SECONDS).text
            )
        except Exception as error:  # noqa: BLE001
            log.warning("the compression goes without the model's summary: %s", type(error).__name__)
            return ""

    turn = threading.local()  # the session of the turn that a thread runs
    ctx.register_hook("pre_llm_call", lambda session_id="", **_: setattr(turn, "session", session_id))

    class Engine(base):  # type: ignore[misc]
        name = chosen["engine"]
        threshold_percent = chosen["threshold"]
        session = ""
        stuck_at = 0  # the size at which the last compression got nowhere

        def on_session_start(self, session_id: str, **_: Any) -> None:
            self.session, self.stuck_at = session_id, 0

        # After /new, /resume and /branch, Hermes 0.19 calls these two. Earlier releases call only the first.
        def on_session_reset(self) -> None:
            super().on_session_reset()
            self.on_session_start("")

        def bind_session_state(self, session_db: Any = None, session_id: str = "") -> None:
            self.on_session_start(session_id)

        def current_session(self) -> str:
            return self.session or str(getattr(turn, "session", ""))

        def update_from_response(self, usage: Object) -> None:
            self.last_prompt_tokens = usage.get("prompt_tokens", 0)
            self.last_completion_tokens = usage.get("completion_tokens", 0)
            self.last_total_tokens = usage.get("total_tokens", 0)

        def should_compress(self, prompt_tokens: int | None = None) -> bool:
            tokens = self.last_prompt_tokens if prompt_tokens is None else prompt_tokens
            has_grown = tokens >= 1.1 * self.stuck_at  # trying again at the same size would get nowhere either
            return bool(self.threshold_tokens) and tokens >= self.threshold_tokens and has_grown

        def compress(
            self,
            messages: list[Object],
            current_tokens: int | None = None,
            focus_topic: str | None = None,
            force: bool = False,
            memory_context: str = "",
            **_: Any,
        ) -> list[Object]:
            request = {
                "session": self.current_session(),
                "messages": messages,
                "topic": focus_topic or "",
                "limit": self.threshold_tokens,
                "manual": bool(force or focus_topic),
                "canSummarize": hasattr(ctx, "llm"),
                "memory": memory_context,
            }
            answer = herma("compress", request)
            summary = summarize(answer) if answer.get("ask") else ""
            if summary:
                answer = herma("compress", {**request, "summary": summary}) or answer
            # Hermes shows these two to the user.
            self._last_compress_aborted = bool(answer.get("warning") and not answer.get("messages"))
            self._last_summary_error = answer["warning"] if self._last_compress_aborted else None
            if not answer.get("messages"):
                self.stuck_at = current_tokens or 0
                return messages
            self.compression_count += 1
            return list(answer["messages"])

        def select_context(self, request_messages: list[Object], **_: Any) -> list[Object] | None:
            return select(request_messages, self.context_length) if chosen.get("program") else None

        def get_tool_schemas(self) -> list[Object]:
            return [RECALL]

        def handle_tool_call(self, name: str, args: Object, **_: Any) -> str:
            return recall(args, self.current_session())

        def update_model(self, model: str, context_length: int, *_: Any, **__: Any) -> None:
            self.context_length = context_length
            chosen["context"] = context_length  # for each_turn, which has no engine to ask
            self.threshold_tokens = int(context_length * self.threshold_percent)

    return Engine


def register(ctx: Any) -> None:
    answers: list[Object] = []
    link.while_loading(lambda: answers.append(herma("start", {})))
    if not answers:
        log.warning("herma was slow to answer, so Hermes uses its own context engine until it starts again")
    if not answers or not answers[0].get("served"):
        return
    chosen = answers[0]
    base = importlib.import_module("agent.context_engine").ContextEngine
    ctx.register_context_engine(engine_class(base, ctx, chosen)())
    if chosen["key"] == "context_engine":
        # Hermes ignores that key, so the engine is made its default. Hermes offers no tools of a default engine.
        private("hermes_cli.config.DEFAULT_CONFIG")["context"]["engine"] = chosen["engine"]
        (private("hermes_cli.config._LOAD_CONFIG_CACHE") or {}).clear()
        ctx.register_tool(name=RECALL["name"], toolset="herma", schema=RECALL, handler=recall)

    def each_turn(request: Object, api_mode: str = "", **_: Any) -> Object:
        if api_mode == "chat_completions":
            request = {**request, "messages": select(request["messages"], chosen.get("context", 0))}
        return {"request": request}

    # Only Hermes 0.19 needs this: 0.20 calls select_context itself, and earlier releases have no middleware.
    if chosen.get("program") and not hasattr(base, "select_context") and hasattr(ctx, "register_middleware"):
        ctx.register_middleware("llm_request", each_turn)
