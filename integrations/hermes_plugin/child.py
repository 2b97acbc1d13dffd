"""The herma that this Hermes process keeps running. internal/guard/child describes what the two say to each other."""

import atexit
import contextlib
import itertools
import json
import logging
import os
import queue
import subprocess
import sys
import threading
import types
from typing import Any

from . import link
from .link import Object

TIMEOUT_SECONDS = 15

# A gateway loads the plugin once for each profile, as separate modules. They share their children through this one.
shared: Any = sys.modules.setdefault("herma_children_1", types.ModuleType("herma_children_1"))
children: dict[tuple[int, str], Any] = vars(shared).setdefault("children", {})  # by process id and store
starting = vars(shared).setdefault("starting", threading.Lock())


class Child:
    """Any thread may ask. Two threads of its own read and write, so that a request to a hung child can time out."""

    def __init__(self, program: str, store: str, version: object) -> None:
        self.version = version
        self.ended = False
        self.numbers = itertools.count(1)
        self.requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.waiting: dict[int, queue.SimpleQueue[Object | None]] = {}
        self.process = subprocess.Popen(
            [program, "guard", "hook", "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HERMA_HOME": store},
            cwd=link.HERE.anchor,
            start_new_session=True,  # Ctrl-C in a chat is not for the child
        )
        for work, pipe in ((self.write, self.process.stdin), (self.read, self.process.stdout)):
            threading.Thread(target=work, args=(pipe,), name="herma-child", daemon=True).start()

    def write(self, pipe: Any) -> None:
        with contextlib.suppress(OSError), pipe:
            for request in iter(self.requests.get, b""):
                pipe.write(request)
                pipe.flush()

    def read(self, pipe: Any) -> None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), pipe:
            for line in pipe:
                reply = json.loads(line)
                if waiter := self.waiting.get(reply["n"]):
                    waiter.put(reply)
        self.kill()
        for waiter in list(self.waiting.values()):
            waiter.put(None)
        self.process.wait()

    def retire(self) -> None:
        """Closes the child's input. It ends once it has answered."""
        self.ended = True
        self.requests.put(b"")

    def kill(self) -> None:
        self.retire()
        self.process.kill()

    def ask(self, event: str, home: str, body: str, seconds: int = TIMEOUT_SECONDS) -> Object | None:
        """Returns the reply, or None if the child has ended."""
        number = next(self.numbers)
        waiter = self.waiting[number] = queue.SimpleQueue()
        try:
            if self.ended:
                return None
            self.requests.put(f"{json.dumps({'n': number, 'event': event, 'home': home})}\t{body}\n".encode())
            return waiter.get(timeout=seconds)
        except queue.Empty:
            self.kill()
            raise TimeoutError(f"herma did not answer within {seconds} seconds") from None
        finally:
            del self.waiting[number]


@atexit.register
def end_children() -> None:
    """A child ends without this too, but a moment after Hermes, when a supervisor may take it for a leftover."""
    for (parent, _), child in list(children.items()):
        if parent == os.getpid():
            child.retire()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.process.wait(1)


def running_child() -> Any:
    """Starts a child if there is none, if the last one has ended, or if herma has been upgraded."""
    program, store = link.where()
    key = os.getpid(), store  # a forked process must not use its parent's pipes
    version = program, os.stat(program).st_mtime_ns
    with starting:
        child = children.get(key)
        if child and not child.ended and child.version == version:
            return child
        if child:
            child.retire()
        children[key] = Child(program, store, version)
        return children[key]


def ask(event: str, body: Object, seconds: int = TIMEOUT_SECONDS) -> Object:
    """Sends herma an event of this plugin's home, and returns its answer. It raises if there is none."""
    text = json.dumps(body, default=str)
    reply = running_child().ask(event, link.HOME, text, seconds) or running_child().ask(event, link.HOME, text, seconds)
    if reply is None:
        raise ChildProcessError("herma ended without an answer")
    if reply.get("error"):
        logging.getLogger(__name__).warning("herma: %s", reply["error"])
    if reply["answer"] is None:
        raise ChildProcessError(reply.get("error"))
    return dict(reply["answer"])
