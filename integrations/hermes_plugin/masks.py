"""Masks the values of known secrets in Hermes's log lines and tool results."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any

from .link import Object

WITHHELD = (
    '{"error": "The tool ran, but its result is withheld, because herma could not list the secrets to mask in it. '
    "The user should run 'herma guard status'.\"}"
)


def changed_at(name: str) -> int:
    try:
        return os.stat(name).st_mtime_ns
    except OSError:
        return 0


class Masks:
    """Replaces the values of secrets, and reloads them when their files change."""

    def __init__(self, list_secrets: Callable[[], Object]) -> None:
        self.list_secrets = list_secrets
        # The pattern and its replacements are one value, so that another thread never sees half of a change.
        self.state: tuple[re.Pattern[str] | None, dict[str, str]] = (None, {})
        self.files: dict[str, int] = {}

    def load(self) -> None:
        before = {name: changed_at(name) for name in self.files}  # a change during the call then causes another
        answer = self.list_secrets()
        masks = dict(reversed(answer["masks"]))  # of two names for a value, the first wins
        pattern = "|".join(re.escape(value) for value, _ in answer["masks"])
        self.state = (re.compile(pattern) if pattern else None, masks)
        self.files = {name: before.get(name, changed_at(name)) for name in answer["files"]}

    def is_current(self) -> bool:
        return bool(self.files) and all(changed_at(name) == at for name, at in self.files.items())

    def in_text(self, text: str) -> str:
        pattern, masks = self.state
        if not pattern or not pattern.search(text):
            return text  # Hermes marks some results by their class, which a copy would lose
        return pattern.sub(lambda match: masks[match.group()], text)

    def in_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.in_text(value)
        if isinstance(value, list):
            return [self.in_value(item) for item in value]
        if isinstance(value, dict):
            return {key: self.in_value(item) for key, item in value.items()}
        return value

    def in_result(self, result: Any) -> Any:
        """Masks a tool's result. The tool may have added a key, so without a current list the result is withheld."""
        try:
            if not self.is_current():
                self.load()
            return self.in_value(result)
        except Exception:
            logging.getLogger(__name__).exception("herma cannot list the secrets")
            return WITHHELD

    def cover_logs(self) -> None:
        earlier = logging.getLogRecordFactory()

        def make(*args: Any, **kwargs: Any) -> logging.LogRecord:
            record = earlier(*args, **kwargs)
            self.in_log_record(record)
            return record

        logging.setLogRecordFactory(make)

    def in_log_record(self, record: logging.LogRecord) -> None:
        try:
            message = record.getMessage()
        except (TypeError, ValueError):  # logging would print the arguments as they are
            message = f"{record.msg} {record.args}"
        masked = self.in_text(message)
        if masked != message:
            record.msg, record.args = masked, None
        if record.exc_info:
            trace = logging.Formatter().formatException(record.exc_info)
            masked = self.in_text(trace)
            if masked != trace:
                record.exc_info, record.exc_text = None, masked
        if record.stack_info:
            record.stack_info = self.in_text(record.stack_info)
