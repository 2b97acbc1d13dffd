#!/usr/bin/env python3
"""Builds a large, realistic Hermes home for benchmarks and for backup, restore and redaction trials.

usage: bighome.py --template STATE_DB [--seed N] [--user-home DIR] [--corpus DIR] OUT_DIR MESSAGES

STATE_DB is a state.db that a real Hermes made. Its schema, schema version and journal mode are read at run
time, and none of its sessions is copied. Text is cut from the Go source tree (`go env GOROOT`), so the same
seed, template, corpus and --user-home give the same files and rows. Homes of different seeds share no session
id or title. Every planted secret holds the word CANARY: `grep -a CANARY` finds a leak.
"""

import argparse
import difflib
import json
import os
import random
import re
import sqlite3
import string
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Object = dict[str, Any]

START, SPAN = 1772323200, 120 * 86400  # 120 days from 2026-03-01 UTC
# model, provider, base URL, dollars per million input and output tokens
MODELS = [
    ("anthropic/claude-sonnet-4.6", "openrouter", "https://openrouter.ai/api/v1", 3.0, 15.0),
    ("claude-opus-4-6", "anthropic", "https://api.anthropic.com", 5.0, 25.0),
    ("qwen3:32b", "custom", "http://192.168.1.40:11434/v1", 0.0, 0.0),
]
PROJECTS = ["billing", "gateway", "infra", "notes-app", "scraper", "telemetry"]
TOOLS = {"read_file": 30, "terminal": 24, "patch": 19, "write_file": 12, "search_files": 10, "web_search": 5}
LINT = {"status": "ok", "output": ""}


class Text:
    """Random cuts of real code, and of the prose in its comments."""

    def __init__(self, root: str, rng: random.Random) -> None:
        self.rng = rng
        self.files = sorted(
            p
            for p in Path(root).rglob("*.go")
            if "testdata" not in p.parts and p.is_file() and 6000 < p.stat().st_size < 250000
        )
        if not self.files:
            sys.exit(f"no Go source under {root}")
        self.cache: dict[Path, list[str]] = {}
        self.comments = [
            line[3:]
            for path in self.files[::3]
            for line in map(str.strip, self.lines(path))
            if line.startswith("// ")
            and line.count(" ") > 6
            and "opyright" not in line
            and "LICENSE" not in line
            and "governed by" not in line
        ]

    def lines(self, path: Path) -> list[str]:
        if path not in self.cache:
            self.cache[path] = path.read_text(encoding="utf-8", errors="replace").split("\n")
        return self.cache[path]

    def size(self, median: int) -> int:
        return min(60000, max(20, int(median * self.rng.lognormvariate(0, 0.95))))

    def cut(self, lines: list[str], size: int) -> list[str]:
        at = self.rng.randrange(len(lines))
        taken: list[str] = []
        while size > 0 and len(taken) < len(lines):
            taken.append(lines[(at + len(taken)) % len(lines)])
            size -= len(taken[-1]) + 1
        return taken

    def code(self, median: int) -> str:
        return "\n".join(self.cut(self.lines(self.rng.choice(self.files)), self.size(median))) + "\n"

    def prose(self, median: int) -> str:
        return " ".join(self.cut(self.comments, self.size(median)))

    def words(self, count: int) -> list[str]:
        return [
            self.rng.choice(re.findall("[a-z]{4,}", self.rng.choice(self.comments)) or ["work"]) for _ in range(count)
        ]


class Store:
    """A new state.db with the template's schema. Columns that the template lacks are left out of rows."""

    def __init__(self, template: str, path: Path) -> None:
        source = sqlite3.connect(Path(template).resolve().as_uri() + "?mode=ro", uri=True)
        self.journal = source.execute("PRAGMA journal_mode").fetchone()[0]
        self.db = sqlite3.connect(path)
        self.db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-200000")
        schema = source.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid").fetchall()
        virtual = [name for name, sql in schema if sql.upper().startswith("CREATE VIRTUAL")]
        shadow = {f"{name}_{end}" for name in virtual for end in ("data", "idx", "content", "docsize", "config")}
        for name, sql in schema:
            if name not in shadow and not name.startswith("sqlite_"):
                self.db.execute(sql)
        self.columns = {
            name: {row[1] for row in self.db.execute(f'PRAGMA table_info("{name}")')}
            for (name,) in self.db.execute("SELECT name FROM sqlite_master WHERE type='table'").fetchall()
        }
        for table in ("schema_version", "state_meta"):
            if table in self.columns:
                rows = source.execute(f"SELECT * FROM {table}")
                for row in rows:
                    self.add(table, dict(zip((d[0] for d in rows.description), row, strict=True)))
        source.close()

    def add(self, table: str, row: Object) -> None:
        row = {key: value for key, value in row.items() if key in self.columns.get(table, ())}
        if row:
            self.db.execute(
                f"INSERT INTO {table}({','.join(row)}) VALUES({','.join('?' * len(row))})", list(row.values())
            )

    def close(self) -> None:
        self.db.commit()
        self.db.execute(f"PRAGMA journal_mode={self.journal}")
        self.db.close()


class Home:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.out, self.user = args, Path(args.out), args.user_home
        self.rng = random.Random(args.seed)
        self.text = Text(args.corpus, self.rng)
        self.disk: dict[str, dict[str, str]] = {}  # the project files as write_file and patch have left them
        self.log: list[tuple[float, str, str]] = []
        self.keys = {
            "OPENROUTER_API_KEY": self.secret("sk-or-v1-", 58),
            "ANTHROPIC_API_KEY": self.secret("sk-ant-api03-", 80),
            "GITHUB_TOKEN": self.secret("ghp_", 30),
            "TELEGRAM_BOT_TOKEN": self.secret("7012345678:AA", 27),
            "WEBHOOK_SECRET": self.secret("", 40),
            "SUDO_PASSWORD": self.secret("", 8),
        }

    def token(self, length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
        return "".join(self.rng.choices(alphabet, k=length))

    def secret(self, prefix: str, length: int) -> str:
        return prefix + "CANARY" + self.token(length)

    def put(self, name: str, body: str | Object, mode: int = 0o644) -> None:
        path = self.out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((body if isinstance(body, str) else json.dumps(body, indent=2)).encode())
        path.chmod(mode)
        os.utime(path, (START + SPAN, START + SPAN))

    def tool(self, cwd: str) -> tuple[str, Object, Object]:
        """One call: its name, arguments and result. Reads and patches agree with earlier writes."""
        rng, text, files = self.rng, self.text, self.disk.setdefault(cwd, {})
        name = rng.choices(list(TOOLS), list(TOOLS.values()))[0]
        path = rng.choice(list(files)[-12:]) if files else ""
        if name == "write_file" or (name == "patch" and not path):
            if not path or rng.random() < 0.85:
                path = "internal/{}/{}.go".format(*text.words(2))
            files[path] = body = text.code(3000)
            return (
                "write_file",
                {"path": path, "content": body},
                {
                    "bytes_written": len(body.encode()),
                    "dirs_created": True,
                    "lint": LINT,
                    "resolved_path": f"{cwd}/{path}",
                    "files_modified": [f"{cwd}/{path}"],
                },
            )
        if name == "patch":
            before, full = files[path], f"{cwd}/{path}"
            lines = before.split("\n")
            at = rng.randrange(len(lines))
            old, new = "\n".join(lines[at : at + rng.randint(2, 10)]), text.code(350).rstrip("\n")
            if not old.strip() or before.find(old) != before.rfind(old) or old == new or rng.random() < 0.03:
                old = f"func missing{self.token(8)}() {{"
            arguments = {"mode": "replace", "path": path, "old_string": old, "new_string": new}
            if old not in before:
                return name, arguments, {"success": False, "error": "Could not find a match for old_string in the file"}
            files[path] = before.replace(old, new)
            diff = difflib.unified_diff(before.splitlines(True), files[path].splitlines(True), f"a/{full}", f"b/{full}")
            return (
                name,
                arguments,
                {"success": True, "diff": "".join(diff), "files_modified": [full], "lint": LINT, "resolved_path": full},
            )
        if name == "read_file":
            if path and rng.random() < 0.2:
                body = files[path]
            else:
                path, body = "pkg/{}/{}_{}.go".format(*text.words(2), self.token(4, string.digits)), text.code(3200)
            lines = body.split("\n")
            return (
                name,
                {"path": path},
                {
                    "content": "\n".join(f"{n}|{line}" for n, line in enumerate(lines[:500], 1)),
                    "total_lines": len(lines) - 1,
                    "file_size": len(body.encode()),
                    "truncated": len(lines) > 500,
                    "is_binary": False,
                    "is_image": False,
                },
            )
        word = text.words(1)[0]
        if name == "terminal":
            if rng.random() < 0.003:
                return (
                    name,
                    {"command": "printenv WEBHOOK_SECRET"},
                    {"output": self.keys["WEBHOOK_SECRET"], "exit_code": 0, "error": None},
                )
            command = rng.choice([f"go test ./internal/{word}/...", "git diff", f"grep -rn {word} .", "go vet ./..."])
            return (
                name,
                {"command": command},
                {"output": text.code(1100), "exit_code": int(rng.random() < 0.12), "error": None},
            )
        if name == "search_files":
            found = [
                {"path": f"./pkg/{word}.go", "line": rng.randint(1, 900), "content": line}
                for line in text.code(450).split("\n")[:50]
                if line.strip()
            ]
            return name, {"pattern": word}, {"total_count": len(found), "matches": found}
        pages = [
            {
                "title": " ".join(text.words(4)),
                "url": f"https://example.org/{word}/{n}",
                "description": text.prose(250),
                "position": n,
            }
            for n in range(1, 6)
        ]
        return name, {"query": " ".join(text.words(3))}, {"success": True, "data": {"web": pages}}

    def conversation(self, cwd: str, count: int) -> list[Object]:
        """Exactly `count` rows. No call lacks its result."""
        rng, text = self.rng, self.text
        rows: list[Object] = []
        while len(rows) < count:
            said = text.prose(140) + rng.choice([""] * 20 + [" 请检查这个错误。", " Merci, déjà vu 🙂"])
            if rng.random() < 0.004:
                said = f"use this token {self.keys['GITHUB_TOKEN']} " + said
            rows.append({"role": "user", "content": said})
            for _ in range(int(rng.expovariate(1 / 6))):
                calls = [
                    (f"call_{self.token(20)}", *self.tool(cwd))
                    for _ in range(min(rng.choice([1, 1, 1, 1, 2, 3]), count - len(rows) - 2))
                ]
                if not calls:
                    break
                thought = text.prose(300) if rng.random() < 0.3 else None
                rows.append(
                    {
                        "role": "assistant",
                        "content": text.prose(110) if rng.random() < 0.5 else "",
                        "finish_reason": "tool_calls",
                        "reasoning": thought,
                        "reasoning_content": thought,
                        "tool_calls": json.dumps(
                            [
                                {
                                    "id": key,
                                    "call_id": key,
                                    "response_item_id": "fc" + key[4:],
                                    "type": "function",
                                    "function": {"name": name, "arguments": json.dumps(arguments)},
                                }
                                for key, name, arguments, _ in calls
                            ]
                        ),
                    }
                )
                rows += [
                    {
                        "role": "tool",
                        "content": json.dumps(result, ensure_ascii=False),
                        "tool_call_id": key,
                        "tool_name": name,
                    }
                    for key, name, _, result in calls
                ]
            if len(rows) < count:
                rows.append({"role": "assistant", "content": text.prose(600), "finish_reason": "stop"})
        return rows

    def sessions(self, name: str, total: int) -> int:
        rng, store = self.rng, Store(self.args.template, self.out / name)
        prompt = "\n\n".join(self.text.prose(380) for _ in range(25))
        done, number, now = 0, 0, float(START)
        previous: Object = {}
        while done < total:
            count = min(total - done, 2 + min(1500, int(30 * rng.lognormvariate(0, 1.1))))
            now = max(now, START + SPAN * done / total) + rng.uniform(1, 60)
            source = rng.choices(["cli", "telegram", "cron", "subagent"], [60, 25, 7, 8 if previous else 0])[0]
            cwd = previous["cwd"] if source == "subagent" else f"{self.user}/src/{rng.choice(PROJECTS)}"
            model, provider, url, price_in, price_out = rng.choices(MODELS, [6, 2, 2])[0]
            key = time.strftime("%Y%m%d_%H%M%S_", time.gmtime(now)) + self.token(6, "0123456789abcdef")
            rows, started, context = self.conversation(cwd, count), now, 15000
            fresh = cached = output = calls = 0
            for row in rows:
                now += rng.uniform(0.05, 9)
                row.update(session_id=key, timestamp=round(now, 6))
                tokens = (len(row["content"]) + len(row.get("tool_calls", ""))) // 4
                if row["role"] == "assistant":
                    fresh, cached, output, calls = fresh + context // 8, cached + context, output + tokens, calls + 1
                    line = (
                        f"[{key}] agent.conversation_loop: API call #{calls}: model={model} "
                        f"provider={provider} in={context} out={tokens} latency={rng.uniform(1, 9):.1f}s"
                    )
                    self.log.append((now, "INFO", line))
                elif row["role"] == "user" and source == "telegram":
                    line = (
                        "gateway.run: inbound message: platform=telegram user=Alice Example "
                        f"chat=551234987 msg={row['content'][:80]!r}"
                    )
                    self.log.append((now, "INFO", line))
                elif row["role"] == "tool" and row["content"].startswith('{"success": false'):
                    self.log.append(
                        (now, "WARNING", f"[{key}] agent.tool_executor: Tool patch returned error: " + row["content"])
                    )
                context = min(180000, context + tokens)
            usage = {
                "model": model,
                "billing_provider": provider,
                "billing_base_url": url,
                "api_call_count": calls,
                "input_tokens": fresh,
                "output_tokens": output,
                "cache_read_tokens": cached,
                "estimated_cost_usd": round(((fresh + cached / 10) * price_in + output * price_out) / 1e6, 6),
                "cost_status": "estimated" if price_in else "unknown",
                "cost_source": "provider_models_api" if price_in else "none",
            }
            number, ended = number + 1, rng.random() < 0.9
            session = {
                "id": key,
                "source": source,
                "cwd": cwd,
                "started_at": round(started, 6),
                "message_count": count,
                "model_config": '{"max_iterations": 90, "reasoning_config": null, "max_tokens": null}',
                "system_prompt": f"{prompt}\n\nCurrent working directory: {cwd}\nModel: {model}",
                "ended_at": round(now, 6) if ended else None,
                "end_reason": "cli_close" if ended else None,
                "tool_call_count": sum(row["role"] == "tool" for row in rows),
                **usage,
            }
            if source == "subagent":
                session["parent_session_id"] = previous["id"]
            elif rng.random() < 0.8:
                session["title"] = f"{' '.join(self.text.words(4)).capitalize()} {self.args.seed}.{number}"
            if source == "telegram":
                session.update(
                    user_id="551234987",
                    chat_id="551234987",
                    chat_type="dm",
                    display_name="Alice Example",
                    session_key="agent:main:telegram:dm:551234987",
                )
            store.add("sessions", session)
            for row in rows:
                store.add("messages", row)
            store.add("session_model_usage", {"session_id": key, "first_seen": started, "last_seen": now, **usage})
            done, previous = done + count, session
        store.close()
        return number

    def settings(self, prefix: str) -> None:
        user = self.user
        self.put(
            prefix + "config.yaml",
            f"""\
# Tuned by hand. Keep the comments.
model:
  default: {MODELS[0][0]}  # the daily driver
  provider: openrouter
custom_providers:
  - name: lan  # the box under the desk
    base_url: {MODELS[2][2]}
    api_key: {self.secret("lan-", 20)}
terminal:
  backend: local
  cwd: {user}/src
  docker_volumes:
    - "{user}/src:/workspace"
    - /mnt/data:/data:ro
skills:
  external_dirs: [{user}/team-skills]
# The tokens below are inline on purpose.
mcp_servers:
  github:
    enabled: false
    command: {user}/.local/bin/github-mcp
    env:
      GITHUB_PERSONAL_ACCESS_TOKEN: {self.secret("ghp_", 30)}
  db:
    enabled: false
    command: {user}/.local/bin/pg-mcp
    args: ["--dsn", "postgres://app:{self.secret("", 10)}@db.example.org/app", "--token", "{self.secret("", 24)}"]
  docs:
    enabled: false
    url: https://mcp.example.org/sse?key={self.secret("", 24)}
    headers:
      Authorization: "Bearer {self.secret("", 32)}"
      X-Team: ${{TEAM_NAME}}
memory:
  memory_enabled: true
""",
            0o600,
        )
        self.put(
            prefix + ".env",
            "# Keys\n"
            + "".join(f"{k}={v}\n" for k, v in self.keys.items())
            + f"""\
# OLD_OPENAI_API_KEY={self.secret("sk-proj-", 40)}
export DATABASE_URL="postgres://app:{self.secret("", 10)}@db.example.org/app"
TEAM_NAME='platform team'  # not a secret
TELEGRAM_ALLOWED_USERS=551234987
OBSIDIAN_VAULT_PATH={user}/vault
""",
            0o600,
        )
        self.put(prefix + "SOUL.md", self.text.prose(900) + "\n")
        for name, count in (("MEMORY", 12), ("USER", 6)):
            entries = dict.fromkeys(self.text.prose(110)[:160].strip() for _ in range(count))
            self.put(f"{prefix}memories/{name}.md", "\n§\n".join(entries), 0o600)
            self.put(f"{prefix}memories/{name}.md.lock", "")

    def skills(self, prefix: str, count: int) -> None:
        for n in range(count):
            name = "{}-{}-{}".format(*self.text.words(2), n)
            folder = f"{prefix}skills/{self.rng.choice(['devops', 'research', 'writing'])}/{name}"
            about = " ".join(self.text.words(7))
            self.put(f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: {about}\n---\n\n{self.text.prose(3500)}\n")
            for word in self.text.words(self.rng.randint(0, 5)):
                self.put(f"{folder}/references/{word}.md", self.text.prose(5000) + "\n")
            if n % 3 == 0:
                token = f"TOKEN={self.keys['GITHUB_TOKEN']}\n" if n == 0 else ""
                self.put(f"{folder}/scripts/run.sh", f"#!/bin/sh\n{token}cd {self.user}/src && echo {name}\n", 0o755)

    def logs(self) -> None:
        line = "agent.conversation_loop: API call failed: HTTP 401: bad credential " + self.keys["WEBHOOK_SECRET"]
        entries = [*sorted(self.log), (START + SPAN, "ERROR", line)]
        lines = [
            (
                level,
                text,
                time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(at)) + f",{int(at % 1 * 1000):03d} {level} {text}\n",
            )
            for at, level, text in entries
        ]
        self.put("logs/agent.log", "".join(full for _, _, full in lines[-25000:]))
        self.put("logs/errors.log", "".join(full for level, _, full in lines if level != "INFO"))
        self.put("logs/gateway.log", "".join(full for _, text, full in lines if text.startswith("gateway")))

    def build(self) -> None:
        (self.out / "profiles/work").mkdir(parents=True)
        self.out.chmod(0o700)
        self.settings("")
        self.settings("profiles/work/")
        self.skills("", 60)
        self.skills("profiles/work/", 6)
        self.put(
            "auth.json",
            {
                "version": 1,
                "providers": {
                    "example": {"access_token": self.secret("at-", 60), "refresh_token": self.secret("rt-", 40)}
                },
            },
            0o600,
        )
        self.put("mcp-tokens/docs.json", {"access_token": self.secret("", 40), "token_type": "Bearer"}, 0o600)
        self.put(
            "pairing/telegram-approved.json", {"551234987": {"user_name": "Alice Example", "approved_at": START}}, 0o600
        )
        for name in ("audit-trail", "standup"):
            self.put(f"plugins/{name}/plugin.yaml", f"name: {name}\nversion: 1.0.0\ndescription: A local plugin\n")
            self.put(f"plugins/{name}/__init__.py", "def register(ctx):\n    pass\n")
        self.put("scripts/disk.sh", "#!/bin/sh\ndf -h\n", 0o755)
        jobs: list[Object] = [
            {
                "id": self.token(12, "0123456789abcdef"),
                "name": name,
                "prompt": self.text.prose(200),
                "skills": [],
                "script": script,
                "schedule": {"kind": "cron", "expr": when, "display": when},
                "schedule_display": when,
                "repeat": {"times": None, "completed": 20},
                "enabled": True,
                "state": "scheduled",
                "created_at": "2026-03-01T00:00:00+00:00",
                "next_run_at": "2026-06-30T03:00:00+00:00",
                "deliver": "local",
                "workdir": f"{self.user}/src/infra",
            }
            for name, when, script in (("nightly", "0 3 * * *", None), ("disk", "0 * * * *", "disk.sh"))
        ]
        self.put("cron/jobs.json", {"jobs": jobs, "updated_at": "2026-06-29T03:00:00+00:00"}, 0o600)
        for day in range(1, 21):
            self.put(f"cron/output/{jobs[0]['id']}/2026-06-{day:02d}_03-00-00.md", self.text.prose(1500) + "\n", 0o600)
        count = self.sessions("state.db", self.args.messages)
        self.logs()
        self.sessions("profiles/work/state.db", min(200, self.args.messages))
        print(
            f"{self.out}: {self.args.messages} messages in {count} sessions, "
            f"state.db {(self.out / 'state.db').stat().st_size / 1e6:.1f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--template", required=True, help="a state.db made by a real Hermes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--user-home", default="/home/alice", help="where the absolute paths point")
    parser.add_argument("--corpus", help="a folder of Go source (default: GOROOT/src)")
    parser.add_argument("out", help="a folder that is new or empty")
    parser.add_argument("messages", type=int)
    args = parser.parse_args()
    if not os.path.isfile(args.template):
        sys.exit(f"no template at {args.template}")
    if os.path.exists(args.out) and os.listdir(args.out):
        sys.exit(f"{args.out} is not empty")
    args.corpus = args.corpus or subprocess.check_output(["go", "env", "GOROOT"], text=True).strip() + "/src"
    Home(args).build()


if __name__ == "__main__":
    main()
