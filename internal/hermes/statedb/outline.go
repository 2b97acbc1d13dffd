package statedb

import (
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"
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
	const ofSession = " FROM messages WHERE session_id = sessions.id)"
	err = db.each("SELECT "+db.pick("sessions", "id parent_session_id source model billing_provider end_reason started_at ended_at tool_call_count")+
		", (SELECT max("+db.pick("messages", "timestamp")+")"+ofSession+", (SELECT count(*)"+ofSession+
		", (SELECT max("+db.pick("messages", "compacted")+")"+ofSession+" FROM sessions", nil, func(s *sqlite3.Stmt) {
		outlines = append(outlines, Outline{s.ColumnText(0), s.ColumnText(1), s.ColumnText(2), s.ColumnText(3), s.ColumnText(4), s.ColumnText(5),
			s.ColumnFloat(6), s.ColumnFloat(7), s.ColumnFloat(9), s.ColumnInt64(10), s.ColumnInt64(8), s.ColumnBool(11)})
	})
	slices.SortStableFunc(outlines, func(a, b Outline) int { return cmp.Compare(max(b.LastAt, b.StartedAt), max(a.LastAt, a.StartedAt)) })
	return outlines, err
}

// A Mark stands for the first so many messages of a session.
type Mark struct {
	Messages int    `json:"messages"`
	Print    string `json:"print"`
	// Held counts the lasting values in those messages and in the session, and Rewinds the user's undos.
	Held    map[string]int `json:"held,omitempty"`
	Rewinds int            `json:"rewinds,omitzero"`
	// IdleSince is the last activity, in epoch seconds, of a session that Hermes may prune. It is 0 for any other.
	IdleSince float64 `json:"idleSince,omitzero"`
}

// Marks returns a mark for each session. It goes no further than the session's earlier mark, so the
// two have one Print unless a message was lost or changed.
func Marks(path string, earlier map[string]Mark) (map[string]Mark, error) {
	return viewed(path, func(l *link) map[string]Mark {
		marks, tables := map[string]Mark{}, l.tableColumns("main")
		for _, id := range l.run("SELECT id FROM sessions") {
			t := l.thread("main", id, false)
			if mark, ok := earlier[id]; ok {
				t = t[:max(0, min(len(t), mark.Messages))]
			}
			mark := l.mark("main", tables, id, t)
			mark.IdleSince = l.idleSince(tables, id)
			marks[id] = mark
		}
		return marks
	})
}

func (l *link) idleSince(tables map[string][]column, id string) (seconds float64) {
	prunable := "ended_at IS NOT NULL"
	if hasColumn(tables["sessions"], "pinned") {
		prunable += " AND NOT coalesce(pinned, 0)"
	}
	l.visit(func(s *sqlite3.Stmt) { seconds = s.ColumnFloat(0) },
		"SELECT coalesce((SELECT max(timestamp) FROM messages WHERE session_id = ?1), started_at) "+
			"FROM sessions WHERE id = ?1 AND "+prunable, id)
	return seconds
}

// LastPrune returns when Hermes last deleted old sessions by itself, in epoch seconds, or 0.
func LastPrune(path string) (float64, error) { return viewed(path, (*link).lastPrune) }

func (l *link) lastPrune() (seconds float64) {
	if slices.Contains(l.plainTables("main"), "state_meta") {
		l.visit(func(s *sqlite3.Stmt) { seconds = s.ColumnFloat(0) }, "SELECT value FROM state_meta WHERE key = 'last_auto_prune'")
	}
	return seconds
}
