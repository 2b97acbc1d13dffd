package statedb

import (
	"fmt"

	"herma/internal/hermes/sqlite"
)

// LastRowID is the id of the latest message of any session, or 0. Later messages get higher ones.
func (db *DB) LastRowID() (int64, error) {
	return value(db, (*sqlite.Row).ColumnInt64, "SELECT max(rowid) FROM messages")
}

// SessionTold returns the session that first got, after a row, a user's message that begins with
// the text. It is empty if there is none.
func (db *DB) SessionTold(afterRow int64, start string) (id string, err error) {
	query := fmt.Sprintf("SELECT session_id FROM messages WHERE rowid > %d AND role = 'user' "+
		"AND substr(content, 1, length(?1)) = ?1 ORDER BY rowid LIMIT 1", afterRow)
	return value(db, (*sqlite.Row).ColumnText, query, start)
}

// Children lists a session's subagents, branches and continuations, oldest first.
func (db *DB) Children(id string) (ids []string, err error) {
	query := "SELECT id FROM sessions WHERE " + db.selectList("sessions", "parent_session_id") + " = ? ORDER BY rowid"
	err = db.conn.Query(query, func(s *sqlite.Row) { ids = append(ids, s.ColumnText(0)) }, id)
	return ids, err
}

// Provider names who served a session's conversation last, or is empty.
func (db *DB) Provider(id string) (provider string, err error) {
	query := "SELECT " + db.selectList("sessions", "billing_provider") + " FROM sessions WHERE id = ?"
	if db.has("session_model_usage", "last_seen") {
		query = "SELECT billing_provider FROM session_model_usage WHERE session_id = ? AND task = '' ORDER BY " +
			"last_seen DESC LIMIT 1"
	}
	return value(db, (*sqlite.Row).ColumnText, query, id)
}
