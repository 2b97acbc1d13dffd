"""Writes to $HERMES_HOME/state.db through Hermes's own code for some seconds, and prints what it wrote and met."""

import json
import random
import sys
import time
import types

import hermes_state

waits = []
# Hermes sleeps only to try again after "database is locked".
hermes_state.time = types.SimpleNamespace(
    **{**vars(time), "sleep": lambda seconds: (waits.append(seconds), time.sleep(seconds))}
)
rng, rows, end = random.Random(1), 0, time.time() + float(sys.argv[1])
while time.time() < end:
    db = hermes_state.SessionDB()  # closing it checkpoints and removes the WAL, as the end of a run does
    sessions = [f"20260101_000000_{rows}_{i}" for i in range(3)]
    for session in sessions:
        db.create_session(session, "cli", model="scripted")
    for _ in range(100):
        session = rng.choice(sessions)
        for role in ("user", "assistant"):
            db.append_message(session, role, f"row {rows} " + "text " * rng.randrange(200))
            rows += 1
        db.update_token_counts(session, input_tokens=10, output_tokens=1)
        time.sleep(rng.random() / 20)
    db.close()
print(json.dumps({"rows": rows, "waits": len(waits)}))
