"""How the plugin reaches herma, and what it may ask of Hermes."""

import importlib
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Object = dict[str, Any]

HERE = Path(__file__).absolute().parent
HOME = str(HERE.parent.parent)
LOAD_BEGAN = time.monotonic()
LOAD_SECONDS = 10  # how long Hermes waits for a plugin to load, from 0.21.5, unless its settings say otherwise


def where() -> tuple[str, str]:
    """herma's program and its store."""
    link = json.loads((HERE / "herma.json").read_bytes())
    return link["program"], link["store"]


def run(words: list[str], timeout: int, body: Object | None = None) -> subprocess.CompletedProcess[bytes]:
    """Runs herma once, on this plugin's home."""
    program, store = where()
    return subprocess.run(
        [program, *words, "--home", HOME],
        input=json.dumps(body, default=str).encode(),
        env={**os.environ, "HERMA_HOME": store},
        capture_output=True,
        timeout=timeout,
        check=False,
    )


def ask(words: list[str], timeout: int, body: Object) -> Object:
    """Sends herma one JSON object and returns its answer."""
    done = run(words, timeout, body)
    if done.stderr:
        logging.getLogger(__name__).warning("%s", done.stderr.decode(errors="replace").strip())
    done.check_returncode()
    return dict(json.loads(done.stdout))


def while_loading(work: Callable[[], None]) -> None:
    """Runs work on its own thread, and waits for it only as long as Hermes can safely be kept waiting."""
    thread = threading.Thread(target=work, name="herma-start", daemon=True)
    thread.start()
    if threading.current_thread() is threading.main_thread():  # a release with a time limit loads on another thread
        thread.join()
        return
    loader = sys.modules.get("hermes_cli.plugins_loader")
    limit = getattr(loader, "_resolve_plugin_load_timeout", lambda: 0)() or LOAD_SECONDS
    thread.join(max(0, LOAD_BEGAN + limit / 3 - time.monotonic()))


def find(name: str) -> Any:
    """Looks up something that Hermes does not promise. It raises LookupError if this release lacks it."""
    module, _, attribute = name.rpartition(".")
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise LookupError(name) from error


def has(name: str) -> bool:
    try:
        find(name)
    except LookupError:
        return False
    return True


def private(name: str, *args: Any, **kwargs: Any) -> Any:
    """Reads or calls something that Hermes does not promise. None means that this release lacks it."""
    if not has(name):
        return None
    value = find(name)
    return value(*args, **kwargs) if callable(value) else value
