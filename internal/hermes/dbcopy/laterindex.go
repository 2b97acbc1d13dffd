package dbcopy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

// While an index is being filled, state_meta has two keys. The messages above the progress, up to the high water, may
// be missing from it. From 0.20 Hermes has such keys itself, and its triggers leave those messages alone. Before that
// an index holds its own copy of the text, so that Hermes may change any row, and herma uses keys of its own.
const (
	hermesFill, ownFill  = "fts_rebuild_", "fts_rebuild_herma_"
	highWater, fillLevel = "high_water", "progress"
)

const (
	// fillHold is how long a transaction goes on adding messages. Committing them takes about as long again.
	fillHold = 200 * time.Millisecond
	// FillPause is longer than SQLite sleeps between two tries for a lock, so a waiting Hermes gets its turn.
	FillPause = 110 * time.Millisecond
	fillRows  = 20
)

var contentSource = lazy.Regexp(`(?i)\bcontent\s*=\s*['"]?(\w+)`)

// DeferIndex is Reindex that leaves the index empty, and marked for FillIndex, where Hermes can write to the database
// meanwhile. Otherwise the index is complete.
func DeferIndex(ctx context.Context, path string, statements []string, wal bool) (skipped []string, err error) {
	err = sqlite.With(ctx, path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		keys := fillKeys(statements)
		if keys != "" && slices.Contains(c.PlainTables("main"), "state_meta") && c.Any("SELECT 1 FROM messages") {
			_, skipped = createIndex(c, statements)
			clearFillKeys(c)
			c.Run("INSERT INTO state_meta(key, value) VALUES(?1, (SELECT max(id) FROM messages)), (?2, 0)",
				keys+highWater, keys+fillLevel)
		} else {
			skipped = buildIndex(c, statements)
		}
		if wal {
			c.Run("PRAGMA journal_mode=WAL")
		}
	})
	return skipped, err
}

// fillKeys returns the beginning of the keys that mark an unfilled index, or "" if a write would damage it.
func fillKeys(statements []string) string {
	var tables, external int
	areTriggersGated := true
	for _, statement := range statements {
		name := nameMadeBy(statement)
		switch {
		case knownIndex(name):
			tables++
			if externalContent().MatchString(statement) {
				external++
			}
		case strings.Contains(strings.ToUpper(statement), "CREATE TRIGGER") && !strings.Contains(name, "_cjk"):
			areTriggersGated = areTriggersGated && strings.Contains(statement, hermesFill+highWater)
		}
	}
	switch {
	case tables > 0 && external == 0:
		return ownFill
	case tables > 0 && external == tables && areTriggersGated:
		return hermesFill
	}
	return ""
}

func clearFillKeys(c *sqlite.Conn) {
	c.Run("DELETE FROM state_meta WHERE key IN (?, ?, ?, ?)",
		hermesFill+highWater, hermesFill+fillLevel, ownFill+highWater, ownFill+fillLevel)
}

// Filled says how far an index is, in ids of messages.
type Filled struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// IsComplete reports whether nothing is left to do.
func (f Filled) IsComplete() bool { return f.Done >= f.Total }

// FillIndex adds messages to a deferred index for about so long, in short transactions between which Hermes can write.
// Each transaction notes how far it came, so the work survives a kill.
func FillIndex(ctx context.Context, path string, length time.Duration) (filled Filled, err error) {
	err = sqlite.With(ctx, path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.EnableFTS5()
		c.Run("PRAGMA cache_size=-16000")
		for end := time.Now().Add(length); c.Err == nil; {
			c.Run("BEGIN IMMEDIATE")
			filled = fillSome(c)
			c.Run("COMMIT")
			if filled.IsComplete() || time.Now().After(end) {
				return
			}
			c.Fail(jobs.Sleep(ctx, FillPause))
		}
	})
	return filled, err
}

// IndexFilled returns how far the index of a database is.
func IndexFilled(path string) (Filled, error) {
	return sqlite.Viewed(path, func(c *sqlite.Conn) Filled {
		_, filled := readFillKeys(c)
		return filled
	})
}

// readFillKeys returns the beginning of the keys that a database has, or "" if it has none, and what they say.
func readFillKeys(c *sqlite.Conn) (keys string, f Filled) {
	if !slices.Contains(c.PlainTables("main"), "state_meta") {
		return "", f
	}
	const value = "SELECT value FROM state_meta WHERE key = ?"
	for _, keys := range []string{hermesFill, ownFill} {
		if c.Any(value, keys+highWater) {
			return keys, Filled{Done: int64(c.Float(value, keys+fillLevel)), Total: int64(c.Float(value, keys+highWater))}
		}
	}
	return "", f
}

// fillSome reads the keys and the schema anew, because Hermes may have gone on with the index, or migrated it.
func fillSome(c *sqlite.Conn) Filled {
	keys, f := readFillKeys(c)
	if keys == "" {
		return f
	}
	inserts := fillStatements(c)
	for end := time.Now().Add(fillHold); !f.IsComplete() && c.Err == nil && time.Now().Before(end); {
		upTo := int64(
			c.Float("SELECT coalesce((SELECT id FROM messages WHERE id > ?1 AND id < ?2 ORDER BY id LIMIT 1 OFFSET ?3), ?2)",
				f.Done, f.Total, int64(fillRows)),
		)
		for _, insert := range inserts {
			c.Run(insert, f.Done, upTo)
		}
		f.Done = upTo
	}
	if f.IsComplete() {
		clearFillKeys(c)
	} else {
		c.Run("INSERT OR REPLACE INTO state_meta(key, value) VALUES(?, ?)", keys+fillLevel, f.Done)
	}
	return f
}

// fillStatements returns, for each index, a statement that adds the messages between two ids that it lacks.
func fillStatements(c *sqlite.Conn) (inserts []string) {
	for _, statement := range c.Run("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name GLOB 'messages_fts*'") {
		table := nameMadeBy(statement)
		if !knownIndex(table) {
			continue
		}
		columns, values, source := "content", inlineText, "messages"
		if m := contentSource().FindStringSubmatch(statement); m != nil {
			columns = strings.Join(lists.Map(c.Run("SELECT name FROM pragma_table_info(?)", table), sqlite.Ident), ", ")
			values, source = columns, m[1]
		}
		inserts = append(inserts, fmt.Sprintf("INSERT INTO %[1]s(rowid, %s) SELECT id, %s FROM %s WHERE id > ?1 AND id <= ?2 "+
			"AND id NOT IN (SELECT id FROM %[1]s_docsize WHERE id > ?1 AND id <= ?2) ORDER BY id", table, columns, values, source))
	}
	return inserts
}

// AddEmptyIndex makes a search index in a private copy and leaves it empty, for a snapshot that only notes its statements.
func AddEmptyIndex(ctx context.Context, path string, statements []string, wal bool) error {
	return sqlite.With(ctx, path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		createIndex(c, statements)
		if wal {
			c.Run("PRAGMA journal_mode=WAL")
		}
	})
}
