package statedb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"herma/internal/hermes/sqlite"
)

// Contents is what a database holds, whatever its pages look like.
type Contents struct {
	// Sum is equal for two databases with the same rows. The search index does not count.
	Sum  string
	Rows int
	// Hermes says that it has the tables of sessions and messages, and Neither that it lacks both.
	Hermes, Neither bool
	Sessions        int
}

// Survey reads every row of any SQLite database, and leaves no trace.
func Survey(path string) (Contents, error) { return sqlite.Viewed(path, survey) }

func survey(conn *sqlite.Conn) Contents {
	var c Contents
	sum, tables := sha256.New(), conn.PlainTables("main")
	for _, table := range tables {
		_, _ = fmt.Fprintln(sum, table)
		rows := "SELECT * FROM " + sqlite.Ident(table)
		if table == "state_meta" && conn.Any("SELECT 1 FROM pragma_table_info('state_meta') WHERE name = 'key'") {
			rows += " NOT INDEXED WHERE key NOT GLOB 'fts_rebuild_*'" // how far the search index is
		}
		conn.Each(rows, func(s *sqlite.Row) {
			c.Rows++
			if table == "sessions" {
				c.Sessions++
			}
			sqlite.HashColumns(sum, s, s.ColumnCount())
		})
	}
	c.Sum = hex.EncodeToString(sum.Sum(nil))
	c.Hermes = slices.Contains(tables, "sessions") && slices.Contains(tables, "messages")
	c.Neither = !slices.Contains(tables, "sessions") && !slices.Contains(tables, "messages")
	return c
}

// Sound returns an error if a database is damaged. It leaves no trace.
func Sound(path string) error { return SoundContext(context.Background(), path) }

// SoundContext is Sound that ends with a context.
func SoundContext(ctx context.Context, path string) error {
	return sqlite.View(ctx, path, func(conn *sqlite.Conn) { conn.Check("quick_check") })
}
