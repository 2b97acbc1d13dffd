package statedb

import (
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// ShiftTimes moves every time in a database by one amount, so that its newest
// message is at latest. It writes, and so is only for herma's own sample, never
// for a user's database.
func ShiftTimes(path string, latest time.Time) error {
	conn, err := sqlite3.OpenFlags(fileURI(path, ""), sqlite3.OPEN_READWRITE|sqlite3.OPEN_URI)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	err = conn.Exec(fmt.Sprintf(`
		PRAGMA temp_store = MEMORY;
		BEGIN;
		CREATE TEMP TABLE shift AS SELECT %d - max(timestamp) AS seconds FROM messages;
		UPDATE messages SET timestamp = timestamp + seconds FROM shift;
		UPDATE sessions SET started_at = started_at + seconds, ended_at = ended_at + seconds FROM shift;
		UPDATE session_model_usage SET first_seen = first_seen + seconds, last_seen = last_seen + seconds FROM shift;
		COMMIT`, latest.Unix()))
	if err := errors.Join(err, conn.Close()); err != nil {
		return fmt.Errorf("shift the times in %s: %w", path, err)
	}
	return nil
}
