"""How the plugin reaches herma, and what it may ask of Hermes."""

import importlib
import json
import logging
import os
import subprocess
from pathlib import Path
from typing import Any

Object = dict[str, Any]

HERE = Path(__file__).absolute().parent


def settings() -> Object:
    return dict(json.loads((HERE / "herma.json").read_text(encoding="utf-8")))


def run(words: list[str], timeout: int, body: Object | None = None) -> subprocess.CompletedProcess[bytes]:
    where = settings()
    return subprocess.run(
        [where["program"], *words, "--home", str(HERE.parent.parent)],
        input=json.dumps(body, default=str).encode(),
        env={**os.environ, "HERMA_HOME": where["store"]},
        capture_output=True,
        timeout=timeout,
        check=False,
    )


def ask(words: list[str], timeout: int, body: Object) -> Object:
    done = run(words, timeout, body)
    if done.stderr:
        logging.getLogger(__name__).warning("%s", done.stderr.decode(errors="replace").strip())
    done.check_returncode()
    return dict(json.loads(done.stdout))


def private(name: str, *args: Any, **kwargs: Any) -> Any:
    """Reads or calls something that Hermes does not promise. None means that this release lacks it."""
    module, _, attribute = name.rpartition(".")
    try:
        value = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError):
        return None
    return value(*args, **kwargs) if callable(value) else value
