"""The /herma command. Hermes keeps /debug for its own, which uploads."""

import asyncio
import subprocess
from collections.abc import Awaitable
from typing import Any

from .link import HERE, run

COMMANDS = ("status", "backup", "debug", "debug --full")
TIMEOUT_SECONDS = 3600  # a backup of a very large home


def answer(text: str) -> str:
    words = text.lower().replace("\u2014", "--").split()  # phones turn two hyphens into a dash
    if " ".join(words) not in COMMANDS:
        return "Usage: /herma status | backup | debug [--full]"
    if words[0] == "debug" and HERE.parents[2].name != "profiles":
        words += ["--profile", "default"]  # this home, whichever profile is active
    try:
        done = run(words, TIMEOUT_SECONDS)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return f"herma did not answer: {error}"
    return (done.stdout + done.stderr).decode(errors="replace").strip()


def handle(text: str) -> str | Awaitable[str]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return answer(text)
    return asyncio.to_thread(answer, text)  # the gateway's other chats go on meanwhile


def register(ctx: Any) -> None:
    ctx.register_command("herma", handle, description="herma: status, backup, or debug [--full]")
