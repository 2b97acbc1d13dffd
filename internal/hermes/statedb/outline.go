package statedb

import (
	"cmp"
	"fmt"
	"slices"

	"herma/internal/hermes/sqlite"
)

// An Outline tells of a session without a word of what was said.
type Outline struct {
	ID, Parent, Source, Model, Provider, EndReason string
	// The times are epoch seconds, or 0.
	StartedAt, EndedAt, LastAt float64
	Messages, ToolCalls        int64
	// Compacted says that some of the Messages are copies.
	Compacted bool
}

// Outlines lists the sessions, the last to be active first. With an error it returns those that it could read.
func (db *DB) Outlines() (outlines []Outline, err error) {
	const columns = "id parent_session_id source model billing_provider end_reason started_at ended_at tool_call_count"
	query := fmt.Sprintf("SELECT %s, (SELECT max(%s) %[4]s), (SELECT count(*) %[4]s), (SELECT max(%[3]s) %[4]s) FROM sessions",
		db.selectList("sessions", columns), db.selectList("messages", "timestamp"), db.selectList("messages", "compacted"),
		"FROM messages WHERE session_id = sessions.id")
	err = db.conn.Query(query, func(s *sqlite.Row) {
		outlines = append(outlines, Outline{
			ID: s.ColumnText(0), Parent: s.ColumnText(1), Source: s.ColumnText(2), Model: s.ColumnText(3),
			Provider: s.ColumnText(4), EndReason: s.ColumnText(5), StartedAt: s.ColumnFloat(6), EndedAt: s.ColumnFloat(7),
			ToolCalls: s.ColumnInt64(8), LastAt: s.ColumnFloat(9), Messages: s.ColumnInt64(10), Compacted: s.ColumnBool(11),
		})
	})
	slices.SortStableFunc(outlines, func(a, b Outline) int {
		return cmp.Compare(max(b.LastAt, b.StartedAt), max(a.LastAt, a.StartedAt))
	})
	return outlines, err
}

// Heads is Outlines for a caller in a hurry. It reads no message, and gives only the ids, the source and the times.
// LastAt is 0 for a session that has ended.
func (db *DB) Heads() (heads []Outline, err error) {
	const query = "SELECT id, parent_session_id, source, started_at, ended_at, CASE WHEN ended_at IS NULL THEN " +
		lastMessage + " END FROM sessions"
	err = db.conn.Query(query, func(s *sqlite.Row) {
		heads = append(heads, Outline{
			ID: s.ColumnText(0), Parent: s.ColumnText(1), Source: s.ColumnText(2),
			StartedAt: s.ColumnFloat(3), EndedAt: s.ColumnFloat(4), LastAt: s.ColumnFloat(5),
		})
	})
	return heads, err
}
