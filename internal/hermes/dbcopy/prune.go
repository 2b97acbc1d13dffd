package dbcopy

// From 0.20.6 Hermes prunes: it deletes the ended sessions that have been idle for long and are not pinned.

// textBytes is the SQL for the size of some messages' text. SQLite does not read the text for it.
const textBytes = "sum(octet_length(content))"

// prunable is a query for those sessions, whatever their age. It gives each one's id, its number of messages, the
// bytes of their text, and idle_since, the time from which its age counts.
func (s schema) prunable() string {
	const messages = "FROM messages WHERE session_id = sessions.id"
	query := "SELECT id, (SELECT count(*) " + messages + ") AS messages, " +
		"(SELECT " + textBytes + " " + messages + ") AS text, " +
		"coalesce((SELECT max(timestamp) " + messages + "), started_at) AS idle_since FROM sessions WHERE ended_at IS NOT NULL"
	if s.has("sessions", "pinned") {
		query += " AND NOT coalesce(pinned, 0)"
	}
	return query
}

// LastPrune returns when Hermes last deleted old sessions by itself, in epoch seconds, or 0.
func LastPrune(path string) (float64, error) { return look(path, schema.lastPrune) }

func (s schema) lastPrune() float64 {
	if !s.hasTable("state_meta") {
		return 0
	}
	return s.Float("SELECT value FROM state_meta WHERE key = 'last_auto_prune'")
}
