package hermestest

import (
	"fmt"
	"slices"
	"strings"
)

// SummaryText is how the summary of a compression begins.
const SummaryText = "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns."

// Active lists the ids of the session's rows that the model still sees.
func (db *DB) Active() []string {
	return db.Exec("SELECT id FROM messages WHERE session_id = ? AND active ORDER BY id", db.Session)
}

// Carry saves rows again as Hermes 0.19 does, with a summary for each "S".
func (db *DB) Carry(ids ...string) {
	step := db.Step
	db.Step = 1e-6
	for _, id := range ids {
		if id == "S" {
			db.Row("user", fmt.Sprint(SummaryText, db.Now), "", "")
			continue
		}
		db.Exec(`INSERT INTO messages(session_id, role, content, tool_calls, tool_call_id, timestamp)
			SELECT ?, role, iif(role = 'tool', '[shrunk]', content), tool_calls, tool_call_id, ? FROM messages WHERE id = ?`,
			db.Session, db.Now, id)
		db.Now += db.Step
	}
	db.Now, db.Step = db.Now+step, step
}

// Compress replaces all but the first and last few rows by a summary.
func (db *DB) Compress(head, tail int) {
	live := db.Active()
	db.Exec("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ? AND active", db.Session)
	db.Carry(slices.Concat(live[:head], []string{"S"}, live[len(live)-tail:])...)
}

// Undo takes back the last rows.
func (db *DB) Undo(rows int) {
	live := db.Active()
	db.Exec("UPDATE messages SET active = 0 WHERE session_id = ? AND active AND id >= ?", db.Session, live[len(live)-rows])
}

// Child starts a child of the session. In its model_config, PARENT stands for the parent's id.
func (db *DB) Child(id, config string) {
	parent := db.Session
	db.Start(id)
	db.Set("parent_session_id = ?, model_config = ?", parent, strings.ReplaceAll(config, "PARENT", parent))
}
