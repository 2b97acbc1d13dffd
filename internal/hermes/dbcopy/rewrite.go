package dbcopy

import (
	"context"
	"fmt"
	"time"

	"herma/internal/hermes/sqlite"
)

// ShiftTimes moves every time in a database by one amount, so that its newest
// message is at latest. It writes, and so is only for herma's own sample, never
// for a user's database.
func ShiftTimes(path string, latest time.Time) error {
	script := fmt.Sprintf(`
		PRAGMA temp_store = MEMORY;
		BEGIN;
		CREATE TEMP TABLE shift AS SELECT %d - max(timestamp) AS seconds FROM messages;
		UPDATE messages SET timestamp = timestamp + seconds FROM shift;
		UPDATE sessions SET started_at = started_at + seconds, ended_at = ended_at + seconds FROM shift;
		UPDATE session_model_usage SET first_seen = first_seen + seconds, last_seen = last_seen + seconds FROM shift;
		COMMIT`, latest.Unix())
	err := sqlite.With(context.Background(), path, sqlite.ReadWrite, func(c *sqlite.Conn) { c.Fail(c.Raw.Exec(script)) })
	if err != nil {
		return fmt.Errorf("shift the times in %s: %w", path, err)
	}
	return nil
}

// MoveFolders changes the working folders of the sessions in a private copy of a database.
func MoveFolders(path string, move func(string) string) error {
	return sqlite.With(context.Background(), path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.Run("BEGIN")
		for _, name := range c.Run("SELECT name FROM pragma_table_info('sessions') WHERE name IN ('cwd', 'git_repo_root')") {
			for _, folder := range c.Run("SELECT DISTINCT " + name + " FROM sessions") {
				if moved := move(folder); moved != folder {
					c.Run("UPDATE sessions SET "+name+" = ? WHERE "+name+" = ?", moved, folder)
				}
			}
		}
		c.Run("COMMIT")
	})
}
