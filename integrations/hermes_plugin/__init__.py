"""herma inside Hermes: brakes, guard, tracking, context engine and /herma. herma overwrites changes to these files.

Hermes drops all of a plugin's hooks if register raises or is slow, and then runs on without them. So nothing leaves
register as an exception, and this file depends on no other.
"""

import importlib
import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def read_link() -> dict[str, Any]:
    try:
        return dict(json.loads(Path(__file__).with_name("herma.json").read_bytes()))
    except (OSError, ValueError, TypeError):  # the guard then refuses every call, and says how to mend that
        return {}


LINK_AT_LOAD = read_link()


def refuse_call(**_: Any) -> dict[str, str]:
    return {
        "action": "block",
        "message": "BLOCKED: the herma guard did not load, so no tool may run. To recover, the user should run "
        "'herma guard install' again, or 'hermes plugins disable herma' to go without it.",
    }


def closing_reply(text: str) -> Any:
    """A model's answer that ends the turn. It has the fields of every api_mode at once, and no usage."""
    message = SimpleNamespace(role="assistant", content=text, tool_calls=None)
    part = SimpleNamespace(type="output_text", text=text)
    return SimpleNamespace(
        id="",
        model="",
        usage=None,
        # chat_completions and bedrock_converse
        choices=[SimpleNamespace(index=0, message=message, finish_reason="stop")],
        # anthropic_messages
        content=[SimpleNamespace(type="text", text=text)],
        stop_reason="end_turn",
        # codex_responses
        output=[SimpleNamespace(type="message", role="assistant", status="completed", content=[part])],
        output_text=text,
        status="completed",
    )


def is_in_force(mark: Path) -> bool:
    until = mark.name.split(",")[3]
    return not until.isdigit() or until == "0" or int(until) > time.time() * 1000


def refusal_without_herma(of_tool: bool = False) -> str:
    """What a call is told when herma gives no verdict. It is empty if no limit and no pause could apply."""
    store = read_link().get("store") or LINK_AT_LOAD.get("store")
    if not store:
        return ""
    folder = Path(str(store), "brakes")
    try:
        signs = [mark for mark in folder.glob("v1,pause,*,*,*.mark") if is_in_force(mark)]
        signs += [] if of_tool else folder.glob("limits-on")
    except OSError:
        return ""
    if not signs:
        return ""
    return (
        "Stopped by herma: limits or a pause are set, and herma did not answer. To recover, the owner runs "
        f"'herma guard install' again and restarts Hermes, or deletes {signs[0]} to go on without them."
    )


def stop_model_call(next_call: Callable[[], Any], **_: Any) -> Any:
    refusal = refusal_without_herma()
    return closing_reply(refusal) if refusal else next_call()


def load(part: str, ctx: Any) -> bool:
    try:
        importlib.import_module(part, __name__).register(ctx)
    except BaseException:
        logging.getLogger(__name__).exception("herma%s is not loaded", part)
        return False
    return True


def register(ctx: Any) -> None:
    # Middleware runs in the order in which it is registered. The brakes come first, so that a pause asks nobody.
    if hasattr(ctx, "register_middleware") and not load(".brakes", ctx):
        ctx.register_middleware("llm_execution", stop_model_call)
    if not LINK_AT_LOAD.get("noGuard") and not load(".guard", ctx):
        ctx.register_hook("pre_tool_call", refuse_call)
    load(".track", ctx)  # after the guard, so that the wait for an approval is no part of a call
    load(".engine", ctx)
    load(".chat", ctx)
