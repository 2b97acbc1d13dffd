package dbcopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3/ext/fts5"

	"herma/internal/base/lazy"
	"herma/internal/hermes/sqlite"
)

var (
	// indexStatement has groups for the kind and the name. An archive may hold any text, so
	// nothing else is run.
	indexStatement = lazy.Regexp(`(?i)^\s*CREATE\s+(VIRTUAL\s+TABLE|VIEW|TRIGGER|(?:UNIQUE\s+)?INDEX)\s+` +
		`(?:IF\s+NOT\s+EXISTS\s+)?["'\x60\[]?(\w+)`)
	externalContent = lazy.Regexp(`(?i)\bcontent\s*=`)
)

// Reindex makes and fills a search index in a private copy of a database, which is worthless after
// an error. It returns the tables that it left out because only Hermes has their tokenizer.
func Reindex(ctx context.Context, path string, statements []string, wal bool) (skipped []string, err error) {
	err = sqlite.With(ctx, path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		skipped = buildIndex(c, statements)
		if wal {
			c.Run("PRAGMA journal_mode=WAL")
		}
	})
	return skipped, err
}

func buildIndex(c *sqlite.Conn, statements []string) (skipped []string) {
	tables, skipped := createIndex(c, statements)
	for table, statement := range tables {
		fillIndex(c, table, statement)
	}
	// The copy may be of a database whose index was being filled. It is now complete.
	if len(tables) > 0 && slices.Contains(c.PlainTables("main"), "state_meta") {
		clearFillKeys(c)
	}
	return skipped
}

// createIndex runs the statements of a search index. It returns those that made a table, by its name.
func createIndex(c *sqlite.Conn, statements []string) (tables map[string]string, skipped []string) {
	c.Fail(fts5.Register(c.Raw))
	if len(statements) > 0 {
		c.Run("PRAGMA journal_mode=OFF")
		c.Run("PRAGMA synchronous=OFF")
		c.Run("PRAGMA cache_size=-8000")
	}
	tables = map[string]string{}
	for _, statement := range statements {
		m := indexStatement().FindStringSubmatch(statement)
		if m == nil {
			c.Err = errors.New("its search index is described by a statement that makes no index")
		}
		if c.Err != nil || slices.ContainsFunc(skipped, func(table string) bool { return strings.Contains(statement, table) }) {
			continue
		}
		c.Run(statement)
		switch {
		case !strings.HasPrefix(strings.ToUpper(m[1]), "VIRTUAL"):
		case c.Err != nil && strings.Contains(c.Err.Error(), "no such tokenizer"):
			c.Err = nil
			skipped = append(skipped, m[2])
		default:
			tables[m[2]] = statement
		}
	}
	return tables, skipped
}

// inlineText is what an index that holds its own copy of the text has for a message.
const inlineText = "coalesce(content, '') || ' ' || coalesce(tool_name, '') || ' ' || coalesce(tool_calls, '')"

// fillIndex fills the search index that a statement made.
func fillIndex(c *sqlite.Conn, table, statement string) {
	// Segments are then merged sixteen at a time and not four, so each is rewritten less often.
	c.Run(fmt.Sprintf("INSERT INTO %s(%[1]s, rank) VALUES('automerge', 0)", table))
	if externalContent().MatchString(statement) {
		c.Run(fmt.Sprintf("INSERT INTO %s(%[1]s) VALUES('rebuild')", table))
	} else {
		c.Run("INSERT INTO " + table + "(rowid, content) SELECT id, " + inlineText + " FROM messages ORDER BY id")
	}
	c.Run("DELETE FROM " + table + "_config WHERE k = 'automerge'")
}

// Unindexed names the search indexes of a database that lack messages.
func Unindexed(path string) ([]string, error) { return sqlite.Viewed(path, unindexed) }

// unindexed leaves out an index that is being filled, or that Hermes has yet to make.
func unindexed(c *sqlite.Conn) (tables []string) {
	has := func(table string) bool { return c.Any("SELECT 1 FROM main.sqlite_schema WHERE name = ?", table) }
	if has("state_meta") && c.Any("SELECT 1 FROM main.state_meta WHERE key GLOB 'fts_rebuild_*high_water'") {
		return nil
	}
	for _, index := range []struct{ table, isLacked string }{
		{"messages_fts", "id NOT IN (SELECT id FROM main.messages_fts_docsize)"},
		// Releases differ in which messages this one takes.
		{"messages_fts_trigram", "role = 'user' AND NOT EXISTS (SELECT 1 FROM main.messages_fts_trigram_docsize)"},
	} {
		if has(index.table+"_docsize") && c.Any("SELECT 1 FROM main.messages WHERE "+index.isLacked) {
			tables = append(tables, index.table)
		}
	}
	return tables
}
