"""herma inside Hermes: the guard, the context engine and /herma. herma writes these files, and overwrites changes.

Hermes drops all of a plugin's hooks if register raises or is slow, and then runs on without them. So nothing leaves
register as an exception, and this file depends on no other.
"""

import importlib
import json
import logging
from pathlib import Path
from typing import Any


def wants_guard() -> bool:
    try:
        return not json.loads(Path(__file__).with_name("herma.json").read_bytes()).get("noGuard")
    except (OSError, ValueError, AttributeError):  # the guard then refuses every call, and says how to mend that
        return True


def refuse_call(**_: Any) -> dict[str, str]:
    return {
        "action": "block",
        "message": "BLOCKED: the herma guard did not load, so no tool may run. To recover, the user should run "
        "'herma guard install' again, or 'hermes plugins disable herma' to go without it.",
    }


def load(part: str, ctx: Any) -> bool:
    try:
        importlib.import_module(part, __name__).register(ctx)
    except BaseException:
        logging.getLogger(__name__).exception("herma%s is not loaded", part)
        return False
    return True


def register(ctx: Any) -> None:
    if wants_guard() and not load(".guard", ctx):
        ctx.register_hook("pre_tool_call", refuse_call)
    load(".engine", ctx)
    load(".chat", ctx)
