package statedb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/base/lazy"
	"herma/internal/hermes/sqlite"
)

// A Probe is a quick look at a database.
type Probe struct {
	// Messages counts all of them, and Recent those since a time.
	Messages, Recent int64
	// PrunedAt changes when Hermes has deleted old sessions by itself.
	PrunedAt string
	// IndexFault says what is wrong with the search index. Hermes writes to it with each message, and fails then.
	IndexFault string
}

// ProbeOf counts a database's messages and tries its search index. It leaves no trace.
func ProbeOf(path string, recent time.Time) (Probe, error) {
	return sqlite.Viewed(path, func(c *sqlite.Conn) (p Probe) {
		tables := c.PlainTables("main")
		if slices.Contains(tables, "messages") {
			p.Messages = int64(c.Float("SELECT count(*) FROM messages"))
			p.Recent = int64(c.Float("SELECT count(*) FROM messages WHERE timestamp >= ?", recent.Unix()))
		}
		if slices.Contains(tables, "state_meta") {
			p.PrunedAt = strings.Join(c.Run("SELECT value FROM state_meta WHERE key = 'last_auto_prune'"), "")
		}
		if c.Err == nil {
			p.IndexFault = indexFault(c)
		}
		return p
	})
}

var indexName = lazy.Regexp(`(?i)\bINTO\s+["'\x60\[]?(messages_fts\w*)`)

// indexFault searches each index that a trigger writes to. That reads the same records as a write does.
func indexFault(c *sqlite.Conn) string {
	c.EnableFTS5()
	triggers := c.Run("SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'messages'")
	var indexes []string
	for _, match := range indexName().FindAllStringSubmatch(strings.Join(triggers, "\n"), -1) {
		indexes = append(indexes, match[1])
	}
	slices.Sort(indexes)
	for _, index := range slices.Compact(indexes) {
		for _, query := range []string{
			"SELECT rowid FROM %[1]s WHERE %[1]s MATCH 'the OR zzz' LIMIT 1",
			"SELECT count(*) FROM %[1]s_idx",
			"SELECT max(id) FROM %[1]s_data",
			"SELECT max(id) FROM %[1]s_docsize",
		} {
			err := c.Query(fmt.Sprintf(query, index), func(*sqlite.Row) {})
			// Only Hermes has its tokenizer for Chinese, Japanese and Korean.
			isBroken := errors.Is(err, sqlite3.ERROR) && !strings.Contains(err.Error(), "no such tokenizer")
			if isBroken || sqlite.IsDamage(err) {
				return index + ": " + err.Error()
			}
		}
	}
	return ""
}

// IsObserved reports whether a row is a message that Hermes only overheard in a group, and owes no reply.
func (db *DB) IsObserved(rowID int64) bool {
	query := "SELECT " + db.selectList("messages", "observed") + " FROM messages WHERE rowid = ?"
	observed, _ := value(db, (*sqlite.Row).ColumnBool, query, rowID) // damage is reported when the row is read
	return observed
}
