#!/usr/bin/env python3
"""A context engine for herma: it keeps the task, and the latest turns that fit.

herma engine use examples/keep_recent.py
"""

import json
import sys
from typing import Any


def tokens(messages: list[Any]) -> int:
    return len(json.dumps(messages)) // 4  # a little more than herma counts


request = json.load(sys.stdin.buffer)
messages = request["messages"]
# A turn starts at a message of the user, so a cut there parts no call from its result.
starts = [i for i, message in enumerate(messages) if message["role"] == "user"]
head = messages[: starts[0] + 1]
for start in starts[1:]:
    if tokens(messages) > request["budget"]:
        messages = head + request["messages"][start:]
json.dump({"messages": messages}, sys.stdout)
