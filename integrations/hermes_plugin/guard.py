"""The guard. herma decides, and this relays.

A call reaches the guard twice, in an order that depends on the release of Hermes and on the caller:

- The pre_tool_call hook sees every call. From Hermes 0.20.6 it runs on a thread of its own and has 30 seconds.
- The tool_execution middleware (from 0.19) runs on the tool's thread with no time limit, so a person is asked there.

Whichever comes first judges the call, and the other knows it for judged. Hermes lets a call through when either of
them raises, so every failure here refuses the call.
"""

import json
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import child, host, link
from .link import Object
from .masks import Masks
from .runs import runs

FATAL_CONFIGURATION = 78  # Hermes's service unit does not restart on this exit code
MOST_REMEMBERED = 1000  # calls that passed the hook and never ran, because another plugin refused them
POSTURES = ("", "yolo", "ask", "deny")  # from the loosest
APPROVALS_ARGUMENT = {
    "type": "string",
    "enum": ["ask", "deny"],
    "description": "Tighten what the subagent may do: destructive calls need a person's approval, or are refused.",
}

log = logging.getLogger(__name__)


def herma(event: str, body: Object) -> Object:
    return child.ask(event, {"pid": os.getpid(), **body})


def failure_message(error: BaseException) -> str:
    return (
        f"BLOCKED: the herma guard did not answer ({type(error).__name__}), so no tool may run. To recover, "
        "the user should run 'herma guard install' again, or 'hermes plugins disable herma' to go without it."
    )


@dataclass
class Delegation:
    """What a subagent inherits: a posture, and its parent's terminal prompt."""

    posture: str = ""
    prompt: Any = None


@dataclass(eq=False)
class Call:
    tool: str
    args: Object
    task: str
    session: str
    id: str
    trial: bool = False
    sessions: tuple[str, ...] = ()  # from that of the turn or cron run to the caller's
    # These are set when the call is judged.
    refusal: str = ""
    deferred: bool = False
    delegation: Delegation | None = None
    spelt_args: str = field(init=False)

    def __post_init__(self) -> None:
        self.spelt_args = json.dumps(self.args, sort_keys=True, default=str)

    @classmethod
    def of(cls, fields: Object) -> "Call":
        """Reads the keyword arguments that Hermes gives to the hook and to the middleware."""
        tool, task, session, call_id = (
            fields.get(name) or "" for name in ("tool_name", "task_id", "session_id", "tool_call_id")
        )
        sessions = runs.of_tool_call(fields).sessions
        return cls(tool, fields.get("args") or {}, task, session, call_id, bool(fields.get("trial")), sessions)

    def identity(self) -> tuple[str, ...]:
        return self.tool, self.task, self.id

    def key(self) -> tuple[str, ...]:
        return *self.identity(), self.spelt_args


class Guard:
    def __init__(self, masks: Masks, has_middleware: bool) -> None:
        self.masks = masks
        self.has_middleware = has_middleware
        self.middleware_works = False  # true once it has wrapped a call
        self.names_reported = False
        self.passed: dict[tuple[str, ...], Call] = {}  # allowed by the hook, and yet to reach the middleware
        self.running: list[Call] = []  # inside the middleware
        self.subagents: dict[str, Delegation] = {}  # by the subagent's task id
        self.subagent_tasks: dict[str, str] = {}  # by the subagent's session id

    def hook(self, **fields: Any) -> Object | None:
        try:
            refusal = self.judge_in_hook(Call.of(fields))
        except Exception as error:  # noqa: BLE001
            refusal = failure_message(error)
        return {"action": "block", "message": refusal} if refusal else None

    def judge_in_hook(self, call: Call) -> str:
        wrapping = [other for other in list(self.running) if other.identity() == call.identity()]
        if any(other.key() == call.key() for other in wrapping):
            return ""  # the middleware has just allowed it
        middleware_follows = self.middleware_works and not wrapping
        self.judge(call, may_defer=middleware_follows)
        if not call.refusal and not call.deferred and not wrapping:
            self.remember(call)
        return call.refusal

    def remember(self, call: Call) -> None:
        if len(self.passed) >= MOST_REMEMBERED:
            del self.passed[next(iter(self.passed))]
        # Without middleware nothing takes a call out again, so each session keeps only its latest.
        self.passed[call.key() if self.has_middleware else (call.session,)] = call

    def middleware(self, next_call: Callable[[], Any], **fields: Any) -> Any:
        self.middleware_works = True
        try:
            call = Call.of(fields)
            judged = self.passed.pop(call.key(), None)
            if judged:
                call = judged
            else:
                self.judge(call, may_defer=False)
            if call.delegation and call.delegation.prompt is None:
                call.delegation.prompt = host.prompt_callback()
        except Exception as error:  # noqa: BLE001
            return json.dumps({"error": failure_message(error)})
        if call.refusal:
            return json.dumps({"error": call.refusal}, ensure_ascii=False)
        self.running.append(call)
        try:
            return self.masks.in_result(next_call())
        finally:
            self.running.remove(call)

    def judge(self, call: Call, may_defer: bool) -> None:
        """Asks herma about the call, and a person if herma says so. It notes the outcome in the call."""
        if not self.masks.files:  # the start was slow or failed, and no call may run before it has succeeded
            self.masks.load()
        inherited = self.subagents.get(call.task)
        prompt = inherited.prompt if inherited else host.prompt_callback()
        if not self.names_reported:  # by now Hermes has imported the modules that hold them
            herma("loaded", {"unresolved": host.unresolved_names(), "checked": True})
            self.names_reported = True
        event = {
            "tool": call.tool,
            "args": call.args,
            "session": call.session,
            "sessions": call.sessions,
            "subagent": inherited is not None,
            "delegated": inherited.posture if inherited else "",
            "mayDefer": may_defer,
            "trial": call.trial,
            **host.surroundings(call.task),
        }
        directive = herma("call", {**event, "brief": True})
        if directive.get("wantsAll"):
            directive = herma("call", {**event, **host.circumstances(call.tool, call.args, prompt)})
        if call.tool == "delegate_task":
            call.delegation = Delegation(directive.get("delegated", ""), prompt)
        call.deferred = bool(directive.get("deferred"))
        allowed = directive["action"] == "allow" or call.deferred
        if directive["action"] == "ask" and not call.deferred:
            allowed = host.ask_person(call.tool, directive, prompt)
            herma("answer", {"id": directive["id"], "approved": allowed})
        if not allowed:
            call.refusal = directive["message"]

    def mask_result(self, result: Any = None, **_: Any) -> str | None:
        """The transform_tool_result hook. Hermes skips it if it is late, so the middleware masks results too."""
        if not isinstance(result, str):
            return None
        masked = self.masks.in_result(result)
        return None if masked == result else str(masked)

    def subagent_start(
        self, parent_session_id: str = "", child_session_id: str = "", child_subagent_id: str = "", **_: Any
    ) -> None:
        """Hermes does not say which of a session's open delegations starts the subagent, so the strictest counts."""
        calls = list(self.running) if self.middleware_works else list(self.passed.values())
        delegations = [call.delegation for call in calls if call.delegation and call.session == parent_session_id]
        strictest = max(delegations, key=lambda delegation: POSTURES.index(delegation.posture), default=Delegation())
        self.subagents[child_subagent_id] = strictest
        self.subagent_tasks[child_session_id] = child_subagent_id

    def subagent_stop(self, child_session_id: str = "", child_status: str = "", **_: Any) -> None:
        if child_status == "completed":  # one that timed out or was interrupted may still make a call
            self.subagents.pop(self.subagent_tasks.pop(child_session_id, ""), None)


def offer_approvals(request: Object | None = None, **_: Any) -> Object:
    """Tells the model of the "approvals" argument of delegate_task."""
    for tool in (request or {}).get("tools") or []:
        function = tool.get("function", tool)
        if function.get("name") == "delegate_task":
            schema = function.get("parameters") or function["input_schema"]
            schema["properties"]["approvals"] = APPROVALS_ARGUMENT
    return {"request": request}


def list_secrets(is_gateway: bool) -> Object:
    """Sends herma the "start" event. Whenever its answer names a weak webhook secret, a gateway ends."""
    answer = herma("start", {})
    if answer["gatewayRefusal"] and is_gateway:
        print(answer["gatewayRefusal"], file=sys.stderr, flush=True)
        os._exit(FATAL_CONFIGURATION)  # from Hermes 0.21.5, SystemExit would only unload the plugin
    return answer


def start(masks: Masks) -> None:
    """Loads the masks, and leaves proof that the guard is loaded."""
    try:
        masks.load()
        herma("loaded", {})
    except Exception:
        log.exception("herma did not answer, so tool calls will be refused until it does")


def register(ctx: Any) -> None:
    is_gateway = host.starts_gateway()
    masks = Masks(lambda: list_secrets(is_gateway))
    guard = Guard(masks, hasattr(ctx, "register_middleware"))
    ctx.register_hook("pre_tool_call", guard.hook)
    ctx.register_hook("transform_tool_result", guard.mask_result)
    ctx.register_hook("subagent_start", guard.subagent_start)
    ctx.register_hook("subagent_stop", guard.subagent_stop)
    if guard.has_middleware:
        ctx.register_middleware("tool_execution", guard.middleware)
        ctx.register_middleware("llm_request", offer_approvals)
    if hasattr(ctx, "on_unload"):
        ctx.on_unload(lambda: herma("unloaded", {}))
    masks.cover_logs()
    link.while_loading(lambda: start(masks))
