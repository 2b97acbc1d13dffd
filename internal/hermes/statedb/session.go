package statedb

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

// Session is a row of the sessions table. Times are epoch seconds, or NaN where there is none.
type Session struct {
	ID, Source, Parent, Cwd, GitBranch, Title, EndReason string
	// ModelConfig is JSON. From Hermes 0.16 on it marks branches and subagents.
	ModelConfig        string
	StartedAt, EndedAt float64
	// LastAt is the latest time of the session and its messages, or 0.
	LastAt float64
	// LastMessageAt is the time of its latest message, or 0.
	LastMessageAt float64
	// Usage has no two entries that count the same tokens.
	Usage []Usage
	// Missing says that only the session's messages could be found.
	Missing bool
	// Damage is what could not be read, of the session's own row and its usage.
	Damage error
	// Stamp changes when the session does. A Quick stamp is a prefix of the other kinds.
	Stamp string
	// RowIDs are the ids of its messages, in order. Only depth WithRows is sure to fill them.
	RowIDs []int64

	// Confirm compares these with the database.
	dataVersion     int64
	active, lengths []string
	// Since goes on from these. quick and allLengths are the totals behind the Stamp, and edges those of db.edges.
	quick, allLengths []string
	revision, edges   string
}

// Depth is how closely a session is looked at.
type Depth int

const (
	// Quick reads only indexes. It notices rows that were added, removed or undone.
	Quick Depth = iota
	// Thorough also notices a row that was edited in place, if its length changed.
	Thorough
	// WithRows is Thorough, and lists the rows.
	WithRows
)

type queries struct{ session, usage, quick, active, thorough, row string }

// compose writes the queries for the columns that this schema has.
func (db *DB) compose() queries {
	const sessionColumns = usageColumns +
		"source parent_session_id cwd git_branch title end_reason model_config started_at ended_at transcript_revision"
	lengths := lists.Map([]string{"content", "tool_calls", "reasoning", "compacted"}, func(column string) string {
		return "total(octet_length(" + db.selectList("messages", column) + "))"
	})
	activeSum := "total(rowid * " + db.selectList("messages", "active") + ")"
	return queries{
		session: "SELECT " + db.selectList("sessions", sessionColumns) + " FROM sessions",
		usage:   "SELECT " + db.selectList("session_model_usage", usageColumns) + " FROM session_model_usage",
		quick: "SELECT max(" + db.selectList("messages", "timestamp") + "), count(*), max(rowid), " +
			activeSum + " FROM messages",
		active:   "SELECT " + activeSum + " FROM messages",
		thorough: "SELECT " + strings.Join(lengths, ", ") + " FROM messages",
		row:      "SELECT " + db.selectList("messages", rowColumns) + " FROM messages WHERE rowid = ?",
	}
}

// SessionIDs lists, sorted, every session that has a row or a message. If part of the sessions
// table is damaged it returns the rest, with an error.
func (db *DB) SessionIDs() ([]string, error) {
	ids := map[string]bool{}
	note := func(s *sqlite.Row) {
		if s.ColumnType(0) != sqlite3.NULL {
			ids[s.ColumnText(0)] = true
		}
	}
	err := db.conn.Query("SELECT id FROM sessions", note)
	if isUnreadable(err) {
		err = db.conn.Query("SELECT id FROM sessions NOT INDEXED", note)
	}
	if err != nil && !isUnreadable(err) {
		return nil, err
	}
	// Jumping through the index keeps each read short.
	const next = "SELECT session_id FROM messages WHERE session_id > ? ORDER BY session_id LIMIT 1"
	for after, last := "", "-"; after != last; {
		last = after
		err := db.conn.Query(next, func(s *sqlite.Row) {
			after = max(after, s.ColumnText(0))
			note(s)
		}, last)
		if isUnreadable(err) {
			_ = db.conn.Query("SELECT session_id FROM messages NOT INDEXED", note)
			break
		}
	}
	return slices.Sorted(maps.Keys(ids)), err
}

// Session reads one session as it stands at one moment.
func (db *DB) Session(id string, depth Depth) (*Session, error) {
	s := &Session{ID: id, Missing: true, StartedAt: math.NaN(), EndedAt: math.NaN()}
	var long bool // its rows are too many to visit under one lock
	err := db.inTransaction(func() (err error) {
		long, err = db.readOutline(s)
		if err != nil || depth == Quick {
			return err
		}
		if !long {
			s.lengths, err = db.measure(db.queries.thorough, id)
			if err != nil || depth == Thorough {
				return err
			}
		}
		if s.dataVersion, err = db.dataVersion(); err != nil {
			return err
		}
		err = db.lookUp("SELECT rowid FROM messages", "session_id", id, func() { s.RowIDs = nil }, func(row *sqlite.Row) {
			s.RowIDs = append(s.RowIDs, row.ColumnInt64(0))
		})
		slices.Sort(s.RowIDs)
		if long && err == nil && len(s.RowIDs) > 0 {
			s.edges, err = db.edges(id, s.RowIDs[len(s.RowIDs)-1])
		}
		return err
	})
	if err != nil || depth == Quick {
		return s, err
	}
	if long {
		s.lengths, err = db.measureRows(db.queries.thorough, s.RowIDs)
	}
	s.allLengths = s.lengths
	s.Stamp += digest(s.lengths)
	return s, err
}

// readOutline reads the session's own row and what the indexes say of its messages. It reports whether those are
// more than one batch.
func (db *DB) readOutline(s *Session) (long bool, err error) {
	if s.revision, err = db.readSession(s); err != nil {
		return false, err
	}
	quick, err := db.measure(db.queries.quick, s.ID)
	if err != nil {
		return false, err
	}
	s.takeQuick(quick)
	s.active = quick[len(quick)-1:]
	if len(quick) == 1 { // damaged
		return false, nil
	}
	count, _ := strconv.Atoi(quick[1])
	return count > batchRows, nil
}

// takeQuick sets the times and the Quick stamp from what the indexes say of the messages.
func (s *Session) takeQuick(quick []string) {
	s.quick = quick
	s.LastMessageAt, _ = strconv.ParseFloat(quick[0], 64)
	for _, at := range []float64{s.LastMessageAt, s.StartedAt, s.EndedAt} {
		if at > s.LastAt {
			s.LastAt = at
		}
	}
	s.Stamp = digest(s.Title, s.EndReason, s.StartedAt, s.EndedAt, s.Usage, s.revision, quick)
}

func digest(values ...any) string {
	return fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))
}

func (db *DB) readSession(s *Session) (revision string, err error) {
	var totals Usage
	err = db.lookUp(db.queries.session, "id", s.ID, func() {}, func(row *sqlite.Row) {
		const n = 13 // after the columns of usage
		totals = readUsage(row)
		s.Missing = false
		for i, field := range []*string{&s.Source, &s.Parent, &s.Cwd, &s.GitBranch, &s.Title, &s.EndReason, &s.ModelConfig} {
			*field = strings.ToValidUTF8(row.ColumnText(n+i), "\ufffd")
		}
		s.StartedAt = seconds(row, n+7)
		s.EndedAt = seconds(row, n+8)
		revision = row.ColumnText(n + 9)
	})
	if db.has("session_model_usage", "session_id") {
		err = errors.Join(err, db.lookUp(db.queries.usage, "session_id", s.ID, func() { s.Usage = nil }, func(row *sqlite.Row) {
			s.Usage = append(s.Usage, readUsage(row))
		}))
	}
	s.Usage = withRemainder(s.Usage, totals)
	if isUnreadable(err) {
		s.Damage, err = err, nil
	}
	return revision, err
}

func seconds(row *sqlite.Row, column int) float64 {
	if kind := row.ColumnType(column); kind != sqlite3.FLOAT && kind != sqlite3.INTEGER {
		return math.NaN()
	}
	return row.ColumnFloat(column)
}
