"""Limits, the loop breaker, pauses and stops. herma decides, and this relays.

Hermes makes a call anyway if middleware raises, so nothing here may raise but the call itself.
"""

import json
import logging
import os
import threading
from collections.abc import Callable
from typing import Any

from . import child, closing_reply, host, refusal_without_herma, track
from .link import Object
from .runs import items_of, runs

log = logging.getLogger(__name__)


def is_from_model(item: Any) -> bool:
    return isinstance(item, dict) and (item.get("role") == "assistant" or item.get("type") == "function_call")


def last_step(request: Object) -> Object:
    """The end of a request: the model's last reply, and the results that answer it."""
    items = items_of(request)
    start = len(items)
    while start and not is_from_model(items[start - 1]):
        start -= 1
    while start and is_from_model(items[start - 1]):
        start -= 1
    return {"step": items[start:], "length": len(items)}


def end_turn(refusal: str, session: str) -> Any:
    """Hermes would take the refusal for unfinished work on a /goal: it would ask its judge and start another turn."""
    try:
        if not host.is_review() and host.pause_goal(session):
            refusal += " The goal is paused until '/goal resume'."
    except Exception:
        log.exception("herma cannot pause the session's goal")
    host.stream(refusal)
    return closing_reply(refusal)


class Brakes:
    def __init__(self) -> None:
        self.wants_step = False

    def model_call(self, next_call: Callable[[], Any], **fields: Any) -> Any:
        caller: Object = {}
        try:
            caller = runs.of_model_call(fields).fields()
            is_first = fields.get("api_call_count") == 1  # the step before it belongs to another turn
            step = last_step(fields["request"]) if self.wants_step and not is_first else {}
            verdict = child.ask("before-model", {**caller, **step})
            self.wants_step = verdict["wantsStep"]
        except Exception:
            log.exception("herma gave no verdict on a model call")
            verdict = {"refusal": refusal_without_herma(), "count": False}
        if verdict["refusal"]:
            return end_turn(verdict["refusal"], fields.get("session_id") or "")
        if not verdict["count"]:
            return next_call()
        response = None
        try:
            response = next_call()
            return response
        finally:
            self.count(caller, fields, response)

    def count(self, caller: Object, fields: Object, response: Any) -> None:
        """If this fails, herma finds the call in state.db."""
        spent: Object = {"model": fields.get("model"), "failed": response is None}
        try:
            spent.update(host.usage_of(response, fields))
        except Exception:
            log.exception("herma cannot read the usage of a model call")
        try:
            child.ask("after-model", {**caller, **spent})
        except Exception:
            log.exception("herma did not count a model call")

    def tool_call(self, next_call: Callable[[], Any], **fields: Any) -> Any:
        try:
            call = {"tool": fields.get("tool_name"), "command": str((fields.get("args") or {}).get("command"))}
            verdict = child.ask("before-tool", {**runs.of_tool_call(fields).fields(), **call})
            refusal, track.wanted.answer = verdict["refusal"], verdict["track"]
        except Exception:
            track.wanted.answer = True
            log.exception("herma gave no verdict on a tool call")
            refusal = refusal_without_herma(of_tool=True)
        return json.dumps({"error": refusal}, ensure_ascii=False) if refusal else next_call()


def tell(event: str) -> None:
    try:
        child.ask(event, {"pid": os.getpid()})
    except Exception:
        log.exception("herma did not answer")


def register(ctx: Any) -> None:
    if host.is_isolated():  # a response cannot cross processes
        return
    brakes = Brakes()
    ctx.register_middleware("llm_execution", brakes.model_call)
    ctx.register_middleware("tool_execution", brakes.tool_call)
    ctx.register_hook("subagent_start", runs.subagent_start)
    if hasattr(ctx, "on_unload"):
        ctx.on_unload(lambda: tell("brakes-unloaded"))
    threading.Thread(target=tell, args=("brakes-loaded",), name="herma-start", daemon=True).start()
