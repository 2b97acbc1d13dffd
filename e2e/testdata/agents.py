"""Runs many of Hermes's agents in one process, since starting Hermes is slow.

usage: agents.py BASE_URL
Each line of the input is a JSON object with a "prompt", and perhaps a "mode", a "count" and "stream".
Each line of file descriptor 3 answers one, with the "session", the "reply" and what was "streamed" of each agent.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from hermes_cli.plugins import discover_plugins
from hermes_state import SessionDB
from run_agent import AIAgent

URL = sys.argv[1]
ROUTES = {
    "chat_completions": {"provider": "custom", "base_url": URL},
    "codex_responses": {"provider": "custom", "base_url": URL},
    "anthropic_messages": {"provider": "custom", "base_url": URL.removesuffix("/v1")},
    "bedrock_converse": {"provider": "bedrock", "base_url": URL.removesuffix("/v1")},
}


def make(order):
    mode, streamed = order.get("mode") or "chat_completions", []
    agent = AIAgent(
        model="scripted-large",
        api_key="no-key-required",
        api_mode=mode,
        session_db=database,
        quiet_mode=True,
        skip_memory=True,
        skip_context_files=True,
        max_iterations=30,
        enabled_toolsets=["terminal", "file", "code_execution"],
        stream_delta_callback=streamed.append if order.get("stream") else None,
        **ROUTES[mode],
    )
    return agent, streamed, order["prompt"]


def converse(made):
    agent, streamed, prompt = made
    reply = agent.run_conversation(prompt)["final_response"]
    return {"session": agent.session_id, "reply": reply, "streamed": "".join(filter(None, streamed))}


discover_plugins()
database = SessionDB()
with os.fdopen(3, "w") as out, ThreadPoolExecutor(8) as pool:
    for line in sys.stdin:
        order = json.loads(line)
        agents = [make(order) for _ in range(order.get("count") or 1)]
        print(json.dumps(list(pool.map(converse, agents))), file=out, flush=True)
