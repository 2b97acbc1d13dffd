"""Tracking. herma looks at the files before and after each call that may write, and this tells it when.

No failure here stops a call.
"""

import contextlib
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import child, host, link
from .link import Object
from .runs import runs

# herma stops copying after 30 seconds, and may first wait as long for its store.
SCAN_SECONDS = 120

# The brakes ask herma about every call anyway, and leave its answer here. So a call that only reads costs no more.
wanted = threading.local()


def ask(event: str, body: Callable[[], Object]) -> Object:
    try:
        return child.ask(event, body(), SCAN_SECONDS)
    except Exception as error:
        logging.getLogger(__name__).exception("herma did not track a call")
        with contextlib.suppress(Exception):  # herma's health reads this file. Its folder exists if tracking is on.
            Path(link.where()[1], "track", "failure.txt").write_text(f"herma did not answer: {error}", encoding="utf-8")
        return {}


def describe(fields: Object) -> Object:
    tool, task, session = (fields.get(name) or "" for name in ("tool_name", "task_id", "session_id"))
    sessions = runs.of_tool_call(fields).sessions
    return {
        "tool": tool,
        "args": fields.get("args") or {},
        "id": fields.get("tool_call_id") or "",
        "task": task,
        "sessions": sessions if not session or session in sessions else (*sessions, session),
        "cwd": host.folder_of(tool, task),
        "start": host.variable("TERMINAL_CWD"),
        "backend": os.environ.get("TERMINAL_ENV", "local"),
    }


def tool_call(next_call: Callable[[], Any], **fields: Any) -> Any:
    call = ask("track-begin", lambda: describe(fields)).get("id") if vars(wanted).pop("answer", True) else ""
    try:
        return next_call()
    finally:
        if call:
            ask("track-end", lambda: {"id": call})


def register(ctx: Any) -> None:
    if hasattr(ctx, "register_middleware") and not host.is_isolated():
        ctx.register_middleware("tool_execution", tool_call)
