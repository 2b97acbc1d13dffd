"""Measures what herma's plugin adds to a model call and to a tool call. bench.py runs it with Hermes's own Python.

usage: bench_calls.py HERMA WORK_DIR

The calls go through Hermes's own middleware and hooks, around a model and a tool that do nothing.
"""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

CALLS = 2000
SETTINGS = """prices: {m: {input: 3, output: 15, cacheRead: 0.3}}
limits: {day: {usd: 1e9, tokens: 1e14}, month: {usd: 1e9}, run: {tokens: 1e14, minutes: 1e6}, repeats: 8}
"""
HERMA, WORK = sys.argv[1], Path(sys.argv[2]).resolve()
STORE = WORK / "store"
IDS = {"session_id": "s", "task_id": "t", "turn_id": "turn"}


def hermes(name: str) -> Any:
    return importlib.import_module("hermes_cli." + name)


def model_call(number: int) -> None:
    agent = SimpleNamespace(api_key="", base_url="")  # the plugin looks for it among its callers
    call = {"id": str(number), "function": {"name": "terminal", "arguments": '{"command": "make test"}'}}
    output = f"{number}: a line of output\n" * 200
    step = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": output}]
    response = SimpleNamespace(usage=SimpleNamespace(prompt_tokens=1000, completion_tokens=50))
    route = {"model": "m", "provider": "custom", "base_url": agent.base_url, "api_mode": "chat_completions"}
    run = hermes("middleware").run_llm_execution_middleware
    if run({"messages": step}, lambda _: response, api_call_count=number, **IDS, **route) is not response:
        sys.exit("the model call was stopped")


def tool_call(number: int) -> None:
    args, ids = {"command": "ls -la | grep x"}, {"tool_call_id": str(number), **IDS}
    refusal = hermes("plugins").get_pre_tool_call_block_message("terminal", args, **ids)
    if refusal or hermes("middleware").run_tool_execution_middleware("terminal", args, lambda _: "ok", **ids) != "ok":
        sys.exit("the tool call was refused")


def milliseconds(call: Callable[[int], None], count: int) -> list[float]:
    times = []
    for number in range(count):
        began = time.perf_counter()
        call(number)
        times.append((time.perf_counter() - began) * 1000)
    return times


def summary(call: Callable[[int], None]) -> str:
    times = milliseconds(call, CALLS)
    return f"{statistics.median(times):.2f} ms, {statistics.quantiles(times, n=100)[98]:.1f} ms"


def fill_ledger(lines: int) -> None:
    """Each run has ten calls, and a session of its own."""
    shutil.rmtree(STORE / "ledger", ignore_errors=True)
    (STORE / "ledger").mkdir()
    now = datetime.now(UTC)
    entry = {"version": 1, "kind": "call", "at": now.isoformat(), "writer": "x", "profile": "default", "model": "m"}
    with (STORE / f"ledger/{now:%Y-%m}.jsonl").open("w") as out:
        for i in range(lines):
            own = {"session": str(i // 10), "run": str(i // 10), "spend": {"calls": 1, "tokens": 1000, "usd": 0.01}}
            out.write(json.dumps({**entry, **own}) + "\n")


def first_call() -> str:
    """Times a model call that has to start the child."""
    for child in sys.modules["herma_children_1"].children.values():
        child.kill()
    return f"{milliseconds(model_call, 1)[0]:.0f} ms"


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "home").mkdir(parents=True)
    os.environ.update(HERMES_HOME=str(WORK / "home"), HERMA_HOME=str(STORE))
    subprocess.run([HERMA, "guard", "install"], check=True, capture_output=True)
    hermes("plugins").discover_plugins()
    tool_call(0)
    print("\n| | Model call: median, 99th | Tool call | First call of a process | The same, without the cache |")
    print("|---|--:|--:|--:|--:|")
    time.sleep(2)  # herma reads a file of settings at every call while it is this new
    print(f"| No limits | {summary(model_call)} | {summary(tool_call)} | {first_call()} | |", flush=True)
    (STORE / "config.yaml").write_text(SETTINGS)
    time.sleep(2)
    for lines in (0, 100_000, 1_000_000):
        fill_ledger(lines)
        uncached, cached = first_call(), first_call()
        print(f"| A ledger of {lines:,} calls | {summary(model_call)} | {summary(tool_call)} | {cached} | {uncached} |")


if __name__ == "__main__":
    main()
