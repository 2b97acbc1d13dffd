"""Which run a call belongs to. A run is one turn or cron run, with its subagents and its review."""

import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from . import host
from .link import Object

MOST_REMEMBERED = 10_000
SUBAGENT_REPORT = "[ASYNC DELEGATION"


@dataclass(frozen=True)
class Caller:
    """An agent within a run. Its sessions lead from the run's own to the agent's."""

    run: str
    began: float
    sessions: tuple[str, ...]
    turn: str

    def fields(self) -> Object:
        return dict(vars(self))


def items_of(request: Object) -> list[Any]:
    """The conversation in a model request of any api_mode."""
    return list(request.get("messages") or request.get("input") or [])


def answers_subagent(request: Object) -> bool:
    """Whether Hermes has started a turn to hand over the result of a background subagent."""
    return any(SUBAGENT_REPORT in str(last)[:300] for last in items_of(request)[-1:])


class Runs:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # A key is "turn" or "task" with its id, or "subagent", "parent" or "latest" with a session. The newest is last.
        self.callers: dict[tuple[str, str], Caller] = {}

    def remember(self, kind: str, name: str, caller: Caller) -> None:
        if not name:
            return
        with self.lock:
            self.callers.pop((kind, name), None)
            self.callers[kind, name] = caller
            if len(self.callers) > MOST_REMEMBERED:
                del self.callers[next(iter(self.callers))]

    def find(self, kind: str, name: str) -> Caller | None:
        with self.lock:
            return self.callers.get((kind, name))

    def of_model_call(self, fields: Object) -> Caller:
        session, task = fields.get("session_id") or "", fields.get("task_id") or ""
        turn = fields.get("turn_id") or f"{session}:{task}"
        caller = self.find("turn", turn) or self.find("subagent", session)
        if not caller and host.is_review():
            caller = self.find("latest", session)
        if not caller and answers_subagent(fields["request"]):  # as a new run, it could delegate for ever
            caller = self.find("parent", session)
        caller = caller or Caller(turn, time.time(), (), turn)
        if session not in caller.sessions:  # a subagent's own, or the one that follows a compression
            caller = replace(caller, sessions=(*caller.sessions, session))
        caller = replace(caller, turn=turn)
        self.remember("turn", turn, caller)
        self.remember("task", task, caller)
        self.remember("latest", session, caller)
        return caller

    def of_tool_call(self, fields: Object) -> Caller:
        """A call from inside execute_code names only its task."""
        known = self.find("turn", fields.get("turn_id") or "") or self.find("task", fields.get("task_id") or "")
        return known or Caller("", time.time(), (fields.get("session_id") or "",), "")

    def subagent_start(self, parent_turn_id: str = "", child_session_id: str = "", **_: Any) -> None:
        if parent := self.find("turn", parent_turn_id):
            self.remember("subagent", child_session_id, parent)
            self.remember("parent", parent.sessions[-1], parent)


runs = Runs()
