"""herma inside Hermes: the guard, the context engine and /herma. herma writes these files, and overwrites changes."""

import importlib
import logging
from typing import Any

from .link import settings


def register(ctx: Any) -> None:
    try:
        guarded = not settings().get("noGuard")
    except (OSError, ValueError, TypeError):  # the guard then refuses every call, and says how to mend that
        guarded = True
    if guarded:
        importlib.import_module(".guard", __name__).register(ctx)
    for part in (".engine", ".chat"):
        try:
            importlib.import_module(part, __name__).register(ctx)
        except Exception:  # raising would unload the guard
            logging.getLogger(__name__).exception("herma%s is not loaded", part)
