#!/usr/bin/env python3
"""A context engine for herma: it keeps the task, and the latest messages that fit.

herma engine use examples/keep_recent.py
"""

import json
import sys
from typing import Any


def tokens(messages: list[Any]) -> int:
    return len(json.dumps(messages)) // 4  # a little more than herma counts


request = json.load(sys.stdin.buffer)
messages = request["messages"]
# A cut before any message but a tool's result parts no call from its result.
head = messages[: [message["role"] for message in messages].index("user") + 1]
rest = messages[len(head) :]
while rest and (tokens(head + rest) > request["budget"] or rest[0]["role"] == "tool"):
    rest = rest[1:]
json.dump({"messages": head + rest}, sys.stdout)
