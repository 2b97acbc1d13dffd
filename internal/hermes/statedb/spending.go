package statedb

import (
	"fmt"
	"strings"

	"herma/internal/hermes/sqlite"
)

// lastMessage is the time of a session's latest message, which an index gives.
const lastMessage = "(SELECT max(timestamp) FROM messages WHERE session_id = sessions.id)"

// UsageSince returns, by session, all the usage of the sessions that may have called a model since a time in epoch
// seconds. Each entry has its FirstSeen and LastSeen.
func (db *DB) UsageSince(since int64) (map[string][]Usage, error) {
	active := fmt.Sprintf("SELECT id FROM sessions WHERE started_at >= ?1 OR ended_at >= ?1 OR "+
		"ended_at IS NULL AND %s >= ?1", lastMessage)
	hasRows := db.has("session_model_usage", "last_seen")
	if hasRows {
		active += " UNION SELECT session_id FROM session_model_usage WHERE last_seen >= ?1"
	}
	columns := len(strings.Fields(usageColumns))
	usage := map[string][]Usage{}
	err := db.inTransaction(func() error {
		if hasRows {
			query := fmt.Sprintf("SELECT %s, session_id FROM session_model_usage WHERE session_id IN (%s)",
				db.selectList("session_model_usage", usageColumns), active)
			err := db.conn.Query(query, func(row *sqlite.Row) {
				usage[row.ColumnText(columns)] = append(usage[row.ColumnText(columns)], readUsage(row))
			}, since)
			if err != nil {
				return err
			}
		}
		query := fmt.Sprintf("SELECT %s, id, started_at, %s FROM sessions WHERE id IN (%s)",
			db.selectList("sessions", usageColumns), lastMessage, active)
		return db.conn.Query(query, func(row *sqlite.Row) {
			id, started := row.ColumnText(columns), row.ColumnFloat(columns+1)
			usage[id] = withRemainder(usage[id], readUsage(row))
			for i, u := range usage[id] {
				if u.LastSeen == 0 {
					usage[id][i].FirstSeen, usage[id][i].LastSeen = started, max(started, row.ColumnFloat(columns+2))
				}
			}
		}, since)
	})
	return usage, err
}

// ReplyTimes lists when the model answered in a session, in epoch seconds.
func (db *DB) ReplyTimes(id string) (times []float64, err error) {
	err = db.conn.Query("SELECT timestamp FROM messages WHERE session_id = ? AND role = 'assistant'",
		func(row *sqlite.Row) { times = append(times, row.ColumnFloat(0)) }, id)
	return times, err
}

// RootOf follows a session's parents, and returns the first of them all.
func (db *DB) RootOf(id string) (string, error) {
	const deepest = 1000 // a damaged file could have a cycle
	for range deepest {
		parent := ""
		err := db.conn.Query("SELECT parent_session_id FROM sessions WHERE id = ?",
			func(row *sqlite.Row) { parent = row.ColumnText(0) }, id)
		if err != nil || parent == "" {
			return id, err
		}
		id = parent
	}
	return id, nil
}
