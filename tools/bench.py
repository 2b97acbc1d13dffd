#!/usr/bin/env python3
"""Measures herma beside its peers on a home made by bighome.py, and then on larger ones. It prints Markdown tables.

usage: unshare -rn sh -c 'ip link set lo up && python3 tools/bench.py [--runs N] [--only REGEX] WORK_DIR'

It builds herma, and builds the homes in WORK_DIR unless they are there. It needs hermes and zstd on the PATH, and
measures restic and agentsview if they are too. The commands of a task take turns, so that a busy machine slows all
alike. Times are medians of wall time, with the files in the page cache; memory is the largest resident size.
"""

import argparse
import gzip
import os
import re
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
QUIET = {
    "DO_NOT_TRACK": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
    "RESTIC_PASSWORD": "benchmark",
}
# The least that any import or backup must do: read the rows, and hash or compress them.
FLOOR = """
import hashlib, sqlite3, sys
write = hashlib.sha256().update if sys.argv[2] == "hash" else sys.stdout.buffer.write
for row in sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True).execute(
        "SELECT CAST(content AS BLOB), CAST(tool_calls AS BLOB), CAST(reasoning AS BLOB) FROM messages"):
    write(b"".join(filter(None, row)))
"""
Env = dict[str, str]


@dataclass
class Command:
    label: str
    line: str  # for sh, in WORK_DIR
    before: str = ":"  # not timed
    output: str = ""  # a file or folder whose size is reported
    after: str = ":"  # not timed
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    def run(self, env: Env) -> None:
        subprocess.run(self.before, shell=True, env=env, check=True, stdout=subprocess.DEVNULL)
        os.sync()
        began = time.perf_counter()
        process = subprocess.Popen(self.line, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        self.seconds.append(time.perf_counter() - began)
        self.megabytes = max(self.megabytes, used.ru_maxrss * 1024 / 1e6)
        if status:
            sys.exit(f"{self.label} failed")
        subprocess.run(self.after, shell=True, env=env, check=True, stdout=subprocess.DEVNULL)

    def median(self) -> float:
        return statistics.median(self.seconds)

    def size(self) -> str:
        files = [Path(self.output), *Path(self.output).rglob("*")] if self.output else []
        return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB" if files else ""


def own(arguments: str, before: str = ":", output: str = "", after: str = ":") -> Command:
    return Command(f"`herma {arguments}`", f"./herma {arguments}", before, output, after)


def tasks() -> dict[str, list[Command]]:
    empty = "rm -rf restored; mkdir restored"
    search = "agentsview session search --include-one-shot --include-automated --include-children --limit 500"
    return {
        "First import": [
            own("import", "rm -rf store", "store"),
            Command("`hermes sessions export`", "hermes sessions export export.jsonl", output="export.jsonl"),
            Command("`agentsview sync`", "agentsview sync", "rm -rf .agentsview", ".agentsview"),
            Command("Floor: read and hash the rows", "python3 floor.py .hermes/state.db hash"),
        ],
        "Index": [own("index", "rm -rf store/index", "store/index")],
        "List": [own("ls"), own("import"), Command("`hermes sessions list`", "hermes sessions list")],
        "Search, few matches": [own("grep Traceback"), Command("`agentsview session search`", f"{search} Traceback")],
        "Search, many matches": [own("grep -i timeout"), Command("`agentsview session search`", f"{search} timeout")],
        "Backup": [
            own("backup --output slim.tar.zst", output="slim.tar.zst"),
            own("backup --keep-index --output whole.tar.zst", output="whole.tar.zst"),
            Command("`hermes backup`", "hermes backup -o hermes.zip", output="hermes.zip"),
            Command("`restic backup`", "restic -q -r repo backup .hermes/", "rm -rf repo; restic -r repo init", "repo"),
            Command(
                "Floor: read and compress the rows",
                "python3 floor.py .hermes/state.db copy | zstd -qfo rows.zst",
                output="rows.zst",
            ),
        ],
        "Restore": [
            own("restore slim.tar.zst --home restored --no-wait", empty, after="./herma restore --finish-index"),
            own("restore slim.tar.zst --home restored", empty),
            own("restore whole.tar.zst --home restored", empty),
            Command("`hermes import`", "HERMES_HOME=$PWD/restored hermes import hermes.zip --force", empty),
            Command("`restic restore`", "restic -q -r repo restore latest --target restored", empty),
        ],
    }


@contextmanager
def serving(argv: list[str], env: Env, ready: str) -> Iterator[tuple[str, int]]:
    """Runs a server, and gives the first address that it prints on a line that matches, and its process id."""
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout or () if (found := re.search(ready, line))), server.pid
        finally:
            server.terminate()
            server.communicate()


def beside_peers(env: Env, runs: int, only: str) -> None:
    print("| Task | Command | Time | Memory | Size | Time ÷ the first's |\n|---|---|--:|--:|--:|--:|")
    for task, commands in tasks().items():
        commands = [
            c for c in commands if c.line.split()[0] not in ("restic", "agentsview") or shutil.which(c.line.split()[0])
        ]
        if not re.search(only, task, re.IGNORECASE):
            continue
        with ExitStack() as stack:
            if any("session search" in c.line for c in commands):  # its search needs its server
                stack.enter_context(serving(["agentsview", "serve", "--no-browser"], env, r"listening at http\S+"))
                subprocess.run(
                    ["agentsview", "sync"], env=env, check=True, capture_output=True
                )  # it syncs as it starts
            for _ in range(runs):
                for c in commands:
                    c.run(env)
        for c in commands:
            print(
                f"| {task * (c is commands[0])} | {c.label} | {c.median():.2f} s | {c.megabytes:.0f} MB | {c.size()} "
                f"| {c.median() / commands[0].median():.3g} |",
                flush=True,
            )


def multiply(home: Path, copies: int, one_session: bool) -> None:
    """Makes a home of copies of the first one's rows. It has no search index, which herma does not read."""
    home.mkdir()
    with closing(sqlite3.connect(home / "state.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; ATTACH '.hermes/state.db' AS first")
        for (sql,) in db.execute(
            "SELECT sql FROM first.sqlite_schema WHERE tbl_name IN ('sessions', 'messages', 'schema_version')"
            " AND type != 'trigger' AND sql NOT LIKE '%UNIQUE INDEX%'"
        ).fetchall():
            db.execute(sql)
        for copy in range(copies):
            named = "'long'" if one_session else f"{{}} || '_{copy}'"
            changes = {
                "sessions": {"id": named.format("id"), "parent_session_id": "NULL"},
                "schema_version": {},
                "messages": {"id": "NULL", "session_id": named.format("session_id")},
            }
            for table, changed in changes.items():
                columns = [changed.get(row[1], row[1]) for row in db.execute(f"PRAGMA first.table_info({table})")]
                db.execute(
                    f"INSERT OR IGNORE INTO main.{table} SELECT {', '.join(columns)} FROM first.{table} ORDER BY rowid"
                )
        db.commit()


HOMES = {
    "50,000 messages": ("x1", 1, False),
    "500,000 messages": ("x10", 10, False),
    "One session of 200,000": ("long", 4, True),
}


def add_rows(database: Path, session: str, count: int) -> None:
    with closing(sqlite3.connect(database)) as db, db:
        for i in range(count):
            db.execute(
                "INSERT INTO messages(session_id, role, content, timestamp) VALUES(?, ?, ?, ?)",
                (session, ("user", "assistant")[i % 2], f"Row {time.time_ns()}. {'Some words. ' * 20}", time.time()),
            )


def usage(pid: int) -> tuple[float, int]:
    """Gives the seconds of CPU that a process has used, and the bytes that it has written."""
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    written = re.findall(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[0]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), int(written)


def wait_until_calm(pid: int) -> None:
    while True:
        before, _ = usage(pid)
        time.sleep(5)
        if usage(pid)[0] - before < 0.25:
            return


def row_cost(pid: int, home: Path, session: str, meta: Path) -> str:
    """Adds a row each second, and gives all that the process used meanwhile for each, and the worst delay."""
    rows, delays = 30, []
    for _ in range(2):  # the first row after a start converts its whole session
        wait_until_calm(pid)
        add_rows(home / "state.db", session, 1)
    wait_until_calm(pid)
    seconds, written = usage(pid)
    for _ in range(rows):
        before, began = meta.read_text(), time.perf_counter()
        add_rows(home / "state.db", session, 1)
        while meta.read_text() == before:
            time.sleep(0.01)
        delays.append(time.perf_counter() - began)
        time.sleep(max(0, 1 - delays[-1]))
    now = usage(pid)
    return f"{(now[0] - seconds) / rows * 1000:.0f} ms, {(now[1] - written) / rows / 1000:.0f} kB, {max(delays):.2f} s"


def measure_commands(env: Env, runs: int) -> dict[str, str]:
    cells = {}
    for c, times in [
        (Command("`herma import`, from nothing", "./herma import", "rm -rf large-store"), 1),
        (Command("`herma grep Traceback`, with no index", "./herma grep Traceback"), runs),
        (own("index", output="large-store/index"), 1),
        *((own(line), runs) for line in ("import", "ls -n 30", "ls", "status", "grep Traceback", "search timeout")),
        (own("verify --all"), 1),
    ]:
        for _ in range(times):
            c.run(env)
        cells[c.label] = f"{c.median():.2f} s, {c.megabytes:.0f} MB" + (f"; {c.size()} on disk" if c.output else "")
    return cells


def measure_servers(env: Env, session: str) -> dict[str, str]:
    cells, home = {}, Path(env["HERMES_HOME"])
    meta = Path("large-store/sessions", session, "meta.json")
    subprocess.run(["./herma", "health"], env=env, check=False, capture_output=True)  # the first costly checks
    with serving(["./herma", "up", "--no-backup"], env, r"http://\S+") as (address, pid):
        origin, _, token = address.partition("/?")
        wait_until_calm(pid)
        for label, route in {
            "The overview": "overview?",
            "A phrase on the page": "search?words=%22connection+refused%22&",
            "A common word on the page": "search?words=timeout&",
            "Opening the long chat": f"sessions/{session}?peek=start&",
        }.items():
            began = time.perf_counter()
            with urllib.request.urlopen(f"{origin}/api/{route}{token}") as answer:
                answer.read()
            cells[label] = f"{time.perf_counter() - began:.2f} s"
        cells["A new row under `up`: CPU, written, worst delay"] = row_cost(pid, home, session, meta)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        cells["`up`, through all of that"] = f"{int(peak) * 1024 / 1e6:.0f} MB"
    if home.name != "long":  # sending all of that one first takes minutes
        with serving(["./herma", "share", session], env, r"http://\S+") as (_, pid):
            cells["A new row of a live share, with its relay"] = row_cost(pid, home, session, meta)
    return cells


def at_scale(env: Env, runs: int, only: str) -> None:
    columns = {}
    for title, (name, copies, one_session) in HOMES.items():
        if not re.search(only, f"scale {name}"):
            continue
        if not Path(name).exists():
            multiply(Path(name), copies, one_session)
            with closing(sqlite3.connect(f"{name}/state.db")) as db, db:
                db.execute("INSERT OR IGNORE INTO sessions(id, source, started_at) VALUES('long', 'telegram', 1)")
                db.execute("UPDATE sessions SET ended_at = NULL, end_reason = NULL WHERE id = 'long'")
            add_rows(Path(name, "state.db"), "long", 0 if one_session else 2000 * copies)
        env = {**env, "HERMES_HOME": os.path.abspath(name), "HERMA_HOME": os.path.abspath("large-store")}
        columns[title] = measure_commands(env, runs) | measure_servers(env, "long")
    if columns:
        print(f"\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label in next(iter(columns.values()), {}):
        print(f"| {label} | {' | '.join(cells.get(label, '') for cells in columns.values())} |")


def bytes_in(folder: str) -> int:
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def cost_of_points(env: Env, runs: int) -> None:
    """Measures saving three new rows and an edited memory, on a copy of the home and with ten times its messages."""
    subprocess.run(
        ["go", "test", "-c", "-o", os.path.abspath("points.test"), "./internal/backup"], cwd=ROOT, check=True
    )
    print("\n| A point after three rows and a memory | CPU | Stored | The first |\n|---|--:|--:|--:|")
    for copies in (1, 10):
        home = Path("points-home")
        shutil.rmtree(home, ignore_errors=True)
        if copies > 1:
            multiply(home, copies, one_session=False)
        made = shutil.ignore_patterns("state.db") if copies > 1 else None
        shutil.copytree(".hermes", home, symlinks=True, ignore=made, dirs_exist_ok=True)
        bench = ["./points.test", "-test.run=^$", "-test.bench=Point", "-test.benchtime=20x"]
        out = subprocess.check_output(bench, env={**env, "HERMA_BENCH_HOME": str(home.resolve())}, text=True)
        got = {unit: float(number) for number, unit in re.findall(r"([\d.]+) (\S+)", out.partition("\nBenchmark")[2])}
        print(
            f"| herma, {50_000 * copies:,} messages | {got['cpu-ms/op']:.0f} ms | {got['stored-B/op'] / 1e3:.0f} kB "
            f"| {got['first-cpu-s']:.1f} s, {got['first-MB']:.0f} MB |"
        )
        print(f"| Its rolling pass, for each minute | {got['rolling-cpu-ms/min']:.0f} ms | | |", flush=True)
        if shutil.which("restic"):
            print(f"| restic, {50_000 * copies:,} messages | {restic_point(env, home, runs)} |", flush=True)
        shutil.rmtree(home)


def restic_point(env: Env, home: Path, runs: int) -> str:
    subprocess.run("rm -rf repo; restic -q -r repo init", shell=True, env=env, check=True, stdout=subprocess.DEVNULL)
    costs = []
    for run in range(runs + 1):
        add_rows(home / "state.db", "bench", 3)
        (home / "memories/MEMORY.md").write_text(f"Run {run}")
        before = bytes_in("repo")
        restic = subprocess.Popen(["restic", "-q", "-r", "repo", "backup", home], env=env)
        used = os.wait4(restic.pid, 0)[2]
        costs.append((used.ru_utime + used.ru_stime, bytes_in("repo") - before))
    seconds, stored = (statistics.median(column) for column in zip(*costs[1:], strict=True))
    return f"{seconds * 1000:,.0f} ms | {stored / 1e3:,.0f} kB | {costs[0][0]:.1f} s, {costs[0][1] / 1e6:.0f} MB"


def idle(env: Env) -> None:
    """Measures the CPU that `herma up` uses while nothing happens, with health checks and an alert route."""
    seconds = 300
    env = {**env, "HERMA_HOME": os.path.abspath("idle-store")}
    Path("idle-store").mkdir(exist_ok=True)
    Path("idle-store/config.yaml").write_text("notify: {command: 'true'}\n")
    for arguments in (["guard", "install"], ["up", "--once"]):
        subprocess.run(["./herma", *arguments], env=env, check=True, capture_output=True)
    with subprocess.Popen(["./herma", "up"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as up:
        wait_until_calm(up.pid)  # it builds the index first
        before, _ = usage(up.pid)
        time.sleep(seconds)
        share = (usage(up.pid)[0] - before) / seconds
        up.terminate()
    subprocess.run(["./herma", "guard", "uninstall"], env=env, check=True, capture_output=True)
    print(f"\nAn idle `herma up` used {share:.2%} of a core over {seconds} s.")


def with_hermes_python(script: str, folder: str, env: Env) -> None:
    python = Path(shutil.which("hermes") or "hermes").resolve().with_name("python")
    subprocess.run([python, ROOT / "tools" / script, Path("herma").resolve(), folder], env=env, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--only", default="", help="'calls', 'track', 'scale', 'points', 'idle' or the tasks that match, in order"
    )
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Hermes calls out: run this inside 'unshare -rn'")
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    subprocess.run(["go", "build", "-o", work / "herma", "./cmd/herma"], cwd=ROOT, check=True)
    os.chdir(work)
    env = {**QUIET, "PATH": os.environ["PATH"], "HOME": str(work), "HERMA_HOME": str(work / "store")}
    if re.search(args.only, "calls"):
        with_hermes_python("bench_calls.py", "calls", env)
    if re.search(args.only, "track"):
        with_hermes_python("bench_track.py", "track", env)
    if args.only in ("calls", "track"):  # they need no large home
        return
    Path("floor.py").write_text(FLOOR)
    if not Path(".hermes").exists():
        Path("template.db").write_bytes(
            gzip.decompress((ROOT / "internal/hermes/hermestest/testdata/hermes-0.19.0.db.gz").read_bytes())
        )
        subprocess.run(
            [sys.executable, ROOT / "tools/bighome.py", "--template", "template.db", ".hermes", "50000"], check=True
        )
    beside_peers(env, args.runs, args.only)
    at_scale(env, args.runs, args.only)
    if re.search(args.only, "points"):
        cost_of_points(env, args.runs)
    if re.search(args.only, "idle"):
        idle(env)


if __name__ == "__main__":
    main()
