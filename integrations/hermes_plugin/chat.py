"""The /herma command. herma decides what may be run, and by whom. Hermes keeps /debug for its own, which uploads."""

import asyncio
import logging
import secrets
import subprocess
from collections.abc import Awaitable, Callable
from typing import Any

from . import child
from .link import HERE, Object, private, run

TIMEOUT_SECONDS = 3600  # a backup of a very large home
MOST_REMEMBERED = 100  # commands that Hermes dropped, because their senders may not talk to it
THREAD_OF = "gateway.platforms.base._thread_metadata_for_source"

# Hermes gives a command only its text. So the hook that knows the sender puts a ticket in the place of that text.
tickets: dict[str, Object] = vars(child.shared).setdefault("tickets", {})  # another profile's plugin may have issued it


def carry_out(order: Object) -> str:
    words = order["arguments"]
    if not words:
        return str(order["reply"])
    if words[0] == "debug" and HERE.parents[2].name != "profiles":
        words += ["--profile", "default"]  # this home, whichever profile is active
    done = run(words, TIMEOUT_SECONDS)
    return (done.stdout + done.stderr).decode(errors="replace").strip()


def answer(message: Object, only_owners: bool = False) -> str:
    try:
        order = child.ask("chat", message)
        return carry_out(order) if order["owner"] or not only_owners else ""
    except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
        return "" if only_owners else f"herma did not answer: {error}"


def handle(text: str) -> str | Awaitable[str]:
    message = tickets.pop(text.strip(), {"text": text})
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return answer(message)
    return asyncio.to_thread(answer, message)  # the gateway's other chats go on meanwhile


def message_of(event: Any) -> Object | None:
    """A gateway's event as herma takes it, if it is a /herma command."""
    if event.get_command() != "herma" or getattr(event, "internal", False):
        return None
    source = event.source
    return {"text": event.get_command_args(), "platform": source.platform.value, "user": str(source.user_id or "")}


class BusyHandler:
    """Answers an owner's /herma while a turn runs in that chat. Hermes would take it for a message to the agent."""

    of_herma = True

    def __init__(self, adapter: Any, earlier: Callable[[Any, str], Awaitable[bool]] | None) -> None:
        self.adapter = adapter
        self.earlier = earlier

    async def __call__(self, event: Any, session_key: str) -> bool:
        message = message_of(event)
        reply = await asyncio.to_thread(answer, message, only_owners=True) if message else ""
        if not reply:
            return bool(self.earlier and await self.earlier(event, session_key))
        await self.adapter.send(event.source.chat_id, reply, metadata=private(THREAD_OF, event.source))
        return True


def answer_while_busy(gateway: Any, source: Any) -> None:
    adapter_of = getattr(gateway, "_intake_adapter_for", None) or gateway._adapter_for_source  # renamed after 0.19
    adapter = adapter_of(source)
    earlier = adapter._busy_session_handler
    if not getattr(earlier, "of_herma", False):
        adapter.set_busy_session_handler(BusyHandler(adapter, earlier))


def before_dispatch(event: Any, gateway: Any = None, **_: Any) -> Object | None:
    """The pre_gateway_dispatch hook. Hermes checks afterwards whether the sender may talk to it at all."""
    try:
        answer_while_busy(gateway, event.source)
    except (AttributeError, TypeError):
        logging.getLogger(__name__).debug("/herma will not be answered while this chat is busy", exc_info=True)
    message = message_of(event)
    if not message:
        return None
    if len(tickets) >= MOST_REMEMBERED:
        del tickets[next(iter(tickets))]
    ticket = secrets.token_hex(16)
    tickets[ticket] = message
    return {"action": "rewrite", "text": f"/herma {ticket}"}


def register(ctx: Any) -> None:
    description = "herma: status, limits, pause, resume, stop, lift, approvals, approve, deny, backup, debug"
    ctx.register_command("herma", handle, description=description)
    ctx.register_hook("pre_gateway_dispatch", before_dispatch)
