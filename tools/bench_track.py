"""Measures tracking beside Hermes's own checkpoints, on a copy of Go's src. bench.py runs it with Hermes's own Python.

usage: bench_track.py HERMA WORK_DIR

The calls go through Hermes's own middleware. The CPU time is that of this process and of all that it starts.
"""

import importlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 10
HERMA, WORK = sys.argv[1], Path(sys.argv[2]).resolve()
PROJECT = WORK / "src"


def cpu_seconds() -> float:
    children = getattr(sys.modules.get("herma_children_1"), "children", {}).values()
    fields = [Path(f"/proc/{child.process.pid}/stat").read_text().rpartition(")")[2].split() for child in children]
    return sum(os.times()[:4]) + sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")


def measure(work: Callable[[], object], runs: int) -> str:
    cpu, walls = cpu_seconds(), []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        walls.append(time.perf_counter() - began)
    time.sleep(1)  # for what herma does after its answer
    return f"{(cpu_seconds() - cpu) / runs:.3g} s, {statistics.median(walls):.3g} s"


def change() -> str:
    with (PROJECT / "fmt/print.go").open("a") as file:
        file.write("// more\n")
    return "ok"


def tool_call(command: str, tool: Callable[[], str]) -> None:
    run = importlib.import_module("hermes_cli.middleware").run_tool_execution_middleware
    run("terminal", {"command": command}, lambda _: tool(), tool_call_id="call", session_id="s", task_id="t")


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "home").mkdir(parents=True)
    goroot = subprocess.run(["go", "env", "GOROOT"], check=True, capture_output=True, text=True).stdout.strip()
    shutil.copytree(Path(goroot, "src"), PROJECT)
    subprocess.run(["chmod", "-R", "u+w", PROJECT], check=True)
    os.sync()
    os.environ.update(HERMES_HOME=str(WORK / "home"), HERMA_HOME=str(WORK / "store"), TERMINAL_CWD=str(PROJECT))
    subprocess.run([HERMA, "track", "on"], check=True, capture_output=True)
    importlib.import_module("hermes_cli.plugins").discover_plugins()
    manager = importlib.import_module("tools.checkpoint_manager").CheckpointManager(enabled=True)

    def checkpoint() -> None:
        change()
        manager.new_turn()
        if not manager.ensure_checkpoint(str(PROJECT)):
            sys.exit("Hermes took no checkpoint")

    def tracked() -> None:
        tool_call("./tidy.sh", change)

    def find() -> None:
        subprocess.run(["find", PROJECT, "-printf", "%p %s %C@\n"], check=True, stdout=subprocess.DEVNULL)

    def reading() -> None:
        tool_call("ls -la | grep x", lambda: "ok")

    reading()
    print("\n| CPU, wall | The first call | A later call that changes a file | A call that reads |\n|---|--:|--:|--:|")
    print(f"| `herma track on` | {measure(tracked, 1)} | {measure(tracked, RUNS)} | {measure(reading, 2000)} |")
    status = subprocess.run([HERMA, "track", "status"], check=False, capture_output=True, text=True).stdout
    if f"{RUNS + 1} changes in {RUNS + 1} calls" not in status or "Not kept" in status:
        sys.exit(status)
    subprocess.run([HERMA, "track", "off"], check=True, capture_output=True)
    print(f"| `herma track off` | | | {measure(reading, 2000)} |")
    print(f"| Hermes's `CheckpointManager` | {measure(checkpoint, 1)} | {measure(checkpoint, RUNS)} | |")
    print(f"| One `find` | | {measure(find, RUNS)} | |")


if __name__ == "__main__":
    main()
