"""The guard.

herma decides; this relays. It keeps only what must happen in Hermes's process: reading Hermes's state, asking a
person, and masking log lines. Hermes lets a call through when a hook fails, so every failure here blocks.
"""

import importlib
import logging
import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

from . import link
from .link import Object, private

TIMEOUT_SECONDS = 15
FATAL_CONFIGURATION = 78  # Hermes's service unit does not restart on it
APPROVALS_ARGUMENT = {
    "type": "string",
    "enum": ["ask", "deny"],
    "description": "Tighten what the subagent may do: destructive calls need a person's approval, or are refused.",
}


def herma(event: str, body: Object) -> Object:
    return link.ask(["guard", "hook", event], TIMEOUT_SECONDS, body)


class Masks:
    """Replaces the values of secrets, and reloads them when their files change."""

    def __init__(self) -> None:
        self.state: tuple[re.Pattern[str] | None, dict[str, str]] = (None, {})
        self.files: dict[str, int] = {}

    def load(self, started: Object) -> None:
        masks = dict(reversed(started["masks"]))  # of two names for a value, the first
        pattern = "|".join(re.escape(value) for value, _ in started["masks"])
        self.state = (re.compile(pattern) if pattern else None, masks)
        self.files = {name: self.changed_at(name) for name in started["files"]}

    @staticmethod
    def changed_at(name: str) -> int:
        return os.stat(name).st_mtime_ns if os.path.exists(name) else 0

    def refresh(self) -> None:
        if not self.files or any(self.changed_at(name) != at for name, at in self.files.items()):
            self.load(herma("start", {}))

    def apply(self, text: str) -> str:
        pattern, masks = self.state
        return pattern.sub(lambda match: masks[match.group()], text) if pattern else text

    def cover_logs(self) -> None:
        earlier = logging.getLogRecordFactory()

        def make(*args: Any, **kwargs: Any) -> logging.LogRecord:
            record = earlier(*args, **kwargs)
            try:
                message = record.getMessage()
            except (TypeError, ValueError):  # logging would print the arguments as they are
                message = f"{record.msg} {record.args}"
            if (masked := self.apply(message)) != message:
                record.msg, record.args = masked, None
            if record.exc_info:
                trace = logging.Formatter().formatException(record.exc_info)
                if (masked := self.apply(trace)) != trace:
                    record.exc_info, record.exc_text = None, masked
            record.stack_info = record.stack_info and self.apply(record.stack_info)
            return record

        logging.setLogRecordFactory(make)

    def tool_result(self, result: Any = None, **_: Any) -> str | None:
        try:
            self.refresh()  # the call may have added a key
        except Exception:
            logging.getLogger(__name__).exception("herma cannot list the secrets")
        masked = self.apply(result) if isinstance(result, str) else result
        return None if masked == result else str(masked)


class Guard:
    def __init__(self) -> None:
        # A delegation's posture and its parent's way of asking: by session until the subagent starts, then by task.
        self.delegations: dict[str, tuple[str, Any]] = {}
        self.subagents: dict[str, tuple[str, Any]] = {}

    def before_call(
        self, tool_name: str = "", args: Object | None = None, task_id: str = "", session_id: str = "", **extra: Any
    ) -> Object | None:
        try:
            refusal = self.decide(tool_name, args or {}, task_id, session_id, bool(extra.get("trial")))
        except Exception as error:  # noqa: BLE001
            refusal = (
                f"BLOCKED: the herma guard did not answer ({type(error).__name__}), so no tool may run. To recover, "
                "the user should run 'herma guard install' again, or 'hermes plugins disable herma' to go without it."
            )
        return {"action": "block", "message": refusal} if refusal else None

    def decide(self, tool: str, args: Object, task: str, session: str, trial: bool) -> str | None:
        delegated, prompt = self.subagents.get(task) or ("", private("tools.terminal_tool._get_approval_callback"))
        yolo = bool(
            private("tools.approval._YOLO_MODE_FROZEN")
            or private("tools.approval.is_current_session_yolo_enabled")
            or os.environ.get("HERMES_YOLO_MODE", "").lower() in ("1", "true", "yes", "on")
        )
        cron = bool(os.environ.get("HERMES_CRON_SESSION"))
        gated = not yolo and task not in self.subagents  # so Hermes's own prompts reach a person
        ask = None if cron else self.way_to_ask(tool, gated, prompt)
        key = private("tools.approval.get_current_session_key", default="")
        flagged = gated and tool == "terminal" and private("tools.approval.detect_dangerous_command", str(args.get("command")))
        answer = herma("call", {
            "tool": tool, "args": args, "session": session, "yolo": yolo, "cron": cron, "delegated": delegated,
            "cwd": private("tools.terminal_tool.get_session_cwd", key or task) or os.environ.get("TERMINAL_CWD") or os.getcwd(),
            "attended": ask is not None,
            "hermesAsks": bool(flagged and flagged[0] and not private("tools.approval.is_approved", key, flagged[1])
                               and os.environ.get("TERMINAL_ENV", "local") == "local"),
            "canDelegate": "subagent_start" in (private("hermes_cli.plugins.VALID_HOOKS") or ()),
            "trial": trial,
        })
        if tool == "delegate_task":
            self.delegations[session] = (answer.get("delegated", ""), prompt)
        if answer["action"] == "ask" and ask:
            approved = ask(answer)
            herma("answer", {"id": answer["id"], "approved": approved})
            return None if approved else str(answer["message"])
        return None if answer["action"] == "allow" else str(answer["message"])

    @staticmethod
    def way_to_ask(tool: str, gated: bool, prompt: Any) -> Callable[[Object], bool] | None:
        """Hermes's "approve" directive is not used: it passes unasked under --yolo, and hides other hooks' blocks."""
        at_terminal = prompt is not None and sys.stdin is not None and sys.stdin.isatty()
        reachable = gated and (at_terminal or private("tools.approval._is_gateway_approval_context"))
        if reachable and hasattr(importlib.import_module("tools.approval"), "request_tool_approval"):
            return lambda a: bool(
                private("tools.approval.request_tool_approval", tool, a["question"], rule_key="herma:" + a["rule"])["approved"]
            )
        if at_terminal:
            return lambda a: private(
                "tools.approval.prompt_dangerous_approval", a["subject"], a["question"], allow_permanent=False, approval_callback=prompt
            ) in ("once", "session")
        return None

    def subagent_start(self, parent_session_id: str = "", child_subagent_id: str = "", **_: Any) -> None:
        self.subagents[child_subagent_id] = self.delegations.get(parent_session_id, ("", None))


def offer_approvals(request: Object | None = None, **_: Any) -> Object:
    """Tells the model of the "approvals" argument of delegate_task."""
    for tool in (request or {}).get("tools") or []:
        if (function := tool.get("function", tool)).get("name") == "delegate_task":
            (function.get("parameters") or function["input_schema"])["properties"]["approvals"] = APPROVALS_ARGUMENT
    return {"request": request}


def starts_gateway() -> bool:
    """Whether this process is on its way to run a gateway, by whichever command."""
    frames = traceback.extract_stack()
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    return (
        words[:1] == ["gateway"] and words[1:2] in ([], ["run"], ["restart"])
        or any(frame.name in ("run_gateway", "start_gateway") for frame in frames)
    )


def register(ctx: Any) -> None:
    guard, masks = Guard(), Masks()
    ctx.register_hook("pre_tool_call", guard.before_call)
    ctx.register_hook("transform_tool_result", masks.tool_result)
    ctx.register_hook("subagent_start", guard.subagent_start)
    if hasattr(ctx, "register_middleware"):
        ctx.register_middleware("llm_request", offer_approvals)
    masks.cover_logs()
    try:
        started = herma("start", {})
        masks.load(started)
    except Exception:  # raising would unload the hooks above
        logging.getLogger(__name__).exception("herma did not answer, so every tool call will be refused")
        return
    if started["gatewayRefusal"] and starts_gateway():
        print(started["gatewayRefusal"], file=sys.stderr)
        raise SystemExit(FATAL_CONFIGURATION)
