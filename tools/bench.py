#!/usr/bin/env python3
"""Measures herma beside Hermes on a home made by bighome.py, and prints a Markdown table.

usage: unshare -rn python3 tools/bench.py --hermes HERMES_BIN [--messages N] [--runs N] [--only REGEX] WORK_DIR

It builds herma, and builds the home in WORK_DIR unless it is there. The commands take turns, so that a busy
machine slows all alike. Times are medians of wall time; memory is the largest resident size.
"""
import argparse
import gzip
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Command:
    label: str
    argv: list[str]
    clear: Path | None = None  # removed before each run
    home: Path | None = None  # an empty home to run on, in place of the large one
    output: Path | None = None  # a file whose size is reported
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    def run(self, env: dict[str, str]) -> None:
        if self.clear:
            shutil.rmtree(self.clear, ignore_errors=True)
        if self.home:
            shutil.rmtree(self.home, ignore_errors=True)
            self.home.mkdir()
            env = {**env, "HERMES_HOME": str(self.home)}
        os.sync()
        began = time.perf_counter()
        process = subprocess.Popen(self.argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.seconds.append(time.perf_counter() - began)
        self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)
        if status:
            sys.exit(f"{self.label} failed")

    def cells(self) -> str:
        size = f"{self.output.stat().st_size / 1e6:.0f} MB" if self.output else ""
        return f"{self.label} | {statistics.median(self.seconds):.2f} s | {self.megabytes:.0f} MB | {size}"


def build_home(home: Path, messages: int) -> None:
    template = home.with_name("template.db")
    template.write_bytes(gzip.decompress((ROOT / "internal/hermestest/testdata/hermes-0.19.0.db.gz").read_bytes()))
    subprocess.run([sys.executable, ROOT / "tools/bighome.py", "--template", template, home, str(messages)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hermes", required=True)
    parser.add_argument("--messages", type=int, default=50000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="only the rows whose herma command matches this")
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Hermes calls out: run this inside 'unshare -rn'")
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    home, store, herma = work / f"home-{args.messages}", work / "store", str(work / "herma")
    if not home.exists():
        build_home(home, args.messages)
    subprocess.run(["go", "build", "-o", herma, "./cmd/herma"], cwd=ROOT, check=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(work), "HERMES_HOME": str(home), "HERMA_HOME": str(store),
           "DO_NOT_TRACK": "1"}

    export = Command("`hermes sessions export`", [args.hermes, "sessions", "export", str(work / "export.jsonl")])
    listing = Command("`hermes sessions list`", [args.hermes, "sessions", "list"])
    slim, whole, zipped, target = work / "slim.tar.zst", work / "whole.tar.zst", work / "hermes.zip", work / "restored"
    zipping = Command("`hermes backup`", [args.hermes, "backup", "-o", str(zipped)], output=zipped)
    unzipping = Command("`hermes import`", [args.hermes, "import", str(zipped), "--force"], home=target)
    pairs = [(Command("`herma import`, from nothing", [herma, "import"], clear=store), export),
             (Command("`herma import`, nothing new", [herma, "import"]), listing),
             (Command("`herma ls`", [herma, "ls"]), listing),
             (Command("`herma backup`", [herma, "backup", "--output", str(slim)], output=slim), zipping),
             (Command("`herma restore`, index rebuilt", [herma, "restore", str(slim)], home=target), unzipping),
             (Command("`herma backup --keep-index`", [herma, "backup", "--keep-index", "--output", str(whole)],
                      output=whole), zipping),
             (Command("`herma restore`, index kept", [herma, "restore", str(whole)], home=target), unzipping)]
    pairs = [pair for pair in pairs if re.search(args.only, pair[0].label)]
    commands = list({command.label: command for pair in pairs for command in pair}.values())
    for _ in range(args.runs):
        for command in commands:
            command.run(env)
    print("| herma | Time | Memory | Size | Hermes | Time | Memory | Size | Hermes's time ÷ herma's |")
    print("|---|--:|--:|--:|---|--:|--:|--:|--:|")
    for ours, peer in pairs:
        print(f"| {ours.cells()} | {peer.cells()} | {statistics.median(peer.seconds) / statistics.median(ours.seconds):.1f} |")


if __name__ == "__main__":
    main()
