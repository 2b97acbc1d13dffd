"""What the plugin reads from the Hermes process around it, and how it asks a person there.

Hermes promises none of the names below. 'herma guard status' lists those of PRIVATE_NAMES that a release lacks.
"""

import contextlib
import os
import sys
import traceback
from typing import Any

from .link import Object, has, private

PROMPT_CALLBACK = "tools.terminal_tool._get_approval_callback"
SESSION_CWD = "tools.terminal_tool.get_session_cwd"
FILE_TOOL_FOLDERS = ("tools.file_tools._resolve_base_dir", "tools.file_tools_paths._resolve_base_dir")
PROCESS_YOLO = "tools.approval._YOLO_MODE_FROZEN"
SESSION_YOLO = "tools.approval.is_current_session_yolo_enabled"
SESSION_KEY = "tools.approval.get_current_session_key"
IN_CHAT = "tools.approval._is_gateway_approval_context"
DETECT_DANGER = "tools.approval.detect_dangerous_command"
IS_APPROVED = "tools.approval.is_approved"
APPROVAL_GATE = "tools.approval.request_tool_approval"
TERMINAL_PROMPT = "tools.approval.prompt_dangerous_approval"
SESSION_VARIABLE = "gateway.session_context.get_session_env"
HOOK_NAMES = "hermes_cli.plugins.VALID_HOOKS"
NORMALIZE_USAGE = "agent.usage_pricing.normalize_usage"
ESTIMATE_COST = "agent.usage_pricing.estimate_usage_cost"
GOAL_MANAGER = "hermes_cli.goals.GoalManager"
PLUGIN_MANAGER = "hermes_cli.plugins.get_plugin_manager"
PRIVATE_NAMES = (
    PROMPT_CALLBACK,
    SESSION_CWD,
    PROCESS_YOLO,
    SESSION_YOLO,
    SESSION_KEY,
    IN_CHAT,
    DETECT_DANGER,
    IS_APPROVED,
    APPROVAL_GATE,
    TERMINAL_PROMPT,
    SESSION_VARIABLE,
    HOOK_NAMES,
)


def unresolved_names() -> list[str]:
    return [name for name in PRIVATE_NAMES if not has(name)]


def variable(name: str) -> str:
    """From Hermes 0.20, the variables of a session are context variables, and are not in the environment."""
    return str(private(SESSION_VARIABLE, name, "") or os.environ.get(name, ""))


def prompt_callback() -> Any:
    """The terminal's prompt. Only the thread that runs the tool has it."""
    return private(PROMPT_CALLBACK)


def hermes_flags(tool: str, args: Object, key: str) -> bool:
    """Whether Hermes's own patterns are going to stop this call and ask about it."""
    if tool != "terminal" or os.environ.get("TERMINAL_ENV", "local") != "local":
        return False
    finding = private(DETECT_DANGER, str(args.get("command")))
    return bool(finding and finding[0] and not private(IS_APPROVED, key, finding[1]))


def surroundings(task: str) -> Object:
    """What only this process knows, and the rules need for every call."""
    key = private(SESSION_KEY, default="")
    return {
        "cwd": private(SESSION_CWD, key or task) or variable("TERMINAL_CWD") or os.getcwd(),
        "canDelegate": "subagent_start" in (private(HOOK_NAMES) or ()),
    }


def folder_of(tool: str, task: str) -> str:
    """The folder from which a tool takes relative paths."""
    if tool in ("write_file", "patch") and (name := next(filter(has, FILE_TOOL_FOLDERS), "")):
        return str(private(name, task or "default"))
    return str(surroundings(task)["cwd"])


def is_isolated() -> bool:
    """Whether plugins.isolation runs the plugin in a process of its own."""
    return os.environ.get("HERMES_PLUGIN_HOST_PROCESS") == "1"


def circumstances(tool: str, args: Object, prompt: Any) -> Object:
    """What herma needs to work out who can be asked about a call."""
    key = private(SESSION_KEY, default="")
    yolo_variable = os.environ.get("HERMES_YOLO_MODE", "").lower() in ("1", "true", "yes", "on")
    return {
        "yolo": bool(private(PROCESS_YOLO) or private(SESSION_YOLO) or yolo_variable),
        "cron": bool(variable("HERMES_CRON_SESSION")),
        "singleQuery": bool(variable("HERMES_SINGLE_QUERY_SESSION")),
        "terminal": prompt is not None and sys.stdin is not None and sys.stdin.isatty(),
        "chat": bool(private(IN_CHAT)),
        "hasGate": has(APPROVAL_GATE),
        "hermesAsks": hermes_flags(tool, args, key),
    }


def ask_person(tool: str, directive: Object, prompt: Any) -> bool:
    """Hermes's "approve" directive is not used: it passes unasked under --yolo, and hides other hooks' blocks."""
    if directive["via"] == "gate":
        outcome = private(APPROVAL_GATE, tool, directive["question"], rule_key="herma:" + directive["rule"])
        return bool(outcome["approved"])
    choice = private(
        TERMINAL_PROMPT, directive["subject"], directive["question"], allow_permanent=False, approval_callback=prompt
    )
    return choice in ("once", "session")


def starts_gateway() -> bool:
    """Whether this process is on its way to run a gateway, by whichever command."""
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    if words[:1] == ["gateway"] and words[1:2] in ([], ["run"], ["restart"]):
        return True
    # From Hermes 0.21.5 a plugin loads on a helper thread, so the caller is on another thread's stack.
    frames = [frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)]
    return any(frame.f_code.co_name in ("run_gateway", "start_gateway") for frame in frames)


def calling_agent() -> Any:
    """The agent whose model call this thread is making, or None. Hermes does not pass it to middleware."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if "agent" in frame.f_code.co_varnames + frame.f_code.co_cellvars:
            return frame.f_locals.get("agent")
    return None


def is_review() -> bool:
    """Whether this model call is of the review that follows a turn, which borrows that turn's session."""
    return getattr(calling_agent(), "_memory_write_origin", "") == "background_review"


def pause_goal(session: str) -> bool:
    """Pauses the session's /goal, and says whether one was active."""
    terminal = getattr(private(PLUGIN_MANAGER), "_cli_ref", None)
    if terminal and terminal.session_id == session:  # it keeps the goal in memory
        goal = terminal._get_goal_manager()
    else:
        goal = private(GOAL_MANAGER, session)
    return bool(goal and goal.is_active() and goal.pause("stopped by herma"))


def usage_of(response: Any, call: Object) -> Object:
    """A response's tokens and Hermes's price for them, as Hermes is about to save both."""
    if not getattr(response, "usage", None):
        return {}
    usage = private(NORMALIZE_USAGE, response.usage, provider=call.get("provider"), api_mode=call.get("api_mode"))
    spent: Object = {
        "usage": {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "cacheReadInputTokens": usage.cache_read_tokens,
            "cacheCreationInputTokens": usage.cache_write_tokens,
        }
    }
    # Hermes may fetch the provider's prices, and caches a refusal too. So it is asked only with the agent's own key.
    with contextlib.suppress(Exception):  # the price is then taken from state.db
        route = {"provider": call.get("provider"), "base_url": call.get("base_url"), "api_key": calling_agent().api_key}
        spent["usd"] = float(private(ESTIMATE_COST, call.get("model"), usage, **route).amount_usd)
    return spent


def stream(text: str) -> None:
    """Sends a reply to wherever the turn is being streamed. There Hermes would take it for shown already."""
    with contextlib.suppress(Exception):
        calling_agent()._fire_stream_delta(text)
