package dbcopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"herma/internal/hermes/sqlite"
)

// withPrivate opens a private file for writing, and makes it if need be. A copy that is cut short is thrown away, so it
// needs neither journal nor sync. Its constraints are for the database's own program to judge.
func withPrivate(ctx context.Context, path string, use func(*sqlite.Conn)) error {
	return sqlite.With(ctx, path, sqlite.Create, func(c *sqlite.Conn) {
		c.Fail(c.Raw.BusyTimeout(30 * time.Second))
		c.Fail(c.Raw.Exec(`PRAGMA main.journal_mode=OFF; PRAGMA main.synchronous=OFF;
			PRAGMA foreign_keys=OFF; PRAGMA ignore_check_constraints=ON`))
		use(c)
	})
}

// A method is a way to copy a database's rows into a new file, without the deleted ones.
type method int

const (
	vacuum       method = iota // everything, by SQLite's own means
	withoutIndex               // all but Hermes's search index, if herma can build that again
	rowsOnly                   // no index of any kind is read, so damage to one does no harm
)

// errUnfit says that a method does not suit a database.
var errUnfit = errors.New("its tables cannot be copied one by one")

// compact copies a database into the new file target, and checks the copy.
// It returns the statements of the search index that it left out.
func compact(ctx context.Context, from origin, target string, how method) (index []string, err error) {
	err = withPrivate(ctx, target, func(c *sqlite.Conn) {
		if how == rowsOnly { // which also gets past a search index whose definition is damaged
			c.TolerateDamage()
		}
		c.Run("ATTACH ? AS live", sqlite.URI(from.path, from.access))
		if how == vacuum {
			c.Run("VACUUM live INTO ?", sqlite.URI(target, sqlite.Create))
		} else {
			index = copyTables(c, how)
		}
	})
	if err == nil {
		_, err = CheckSnapshot(ctx, target)
	}
	return index, err
}

// copyTables copies the database "live" table by table, in one read transaction, and so never reads the search index.
func copyTables(c *sqlite.Conn, how method) (index []string) {
	copyPragmas(c, "page_size", "auto_vacuum") // which come before the first table
	c.Run("BEGIN")
	const objects = `SELECT type, name, sql FROM live.sqlite_schema WHERE sql IS NOT NULL
		ORDER BY type = 'trigger', type = 'index', rowid`
	var before, fill, after []string
	c.Each(objects, func(object *sqlite.Row) {
		kind, name, sql := object.ColumnText(0), object.ColumnText(1), object.ColumnText(2)
		isVirtual := strings.HasPrefix(strings.ToUpper(sql), "CREATE VIRTUAL")
		inIndex := strings.HasPrefix(name, "messages_fts")
		switch {
		case isVirtual && !inIndex, isVirtual && !knownIndex(name) && how != rowsOnly:
			c.Fail(errUnfit)
		case slices.Contains(index, sql): // a damaged schema may define the index twice
		case inIndex && (isVirtual || kind == "view" || kind == "trigger"):
			index = append(index, sql)
		case inIndex && isShadow(name), strings.HasPrefix(name, "sqlite_stat"):
		case name == "sqlite_sequence":
			after = append(after, "DELETE FROM main.sqlite_sequence",
				"INSERT INTO main.sqlite_sequence SELECT * FROM live.sqlite_sequence")
		case kind == "table":
			before = append(before, sql)
			fill = append(fill, fmt.Sprintf("INSERT INTO main.%s SELECT * FROM live.%[1]s", sqlite.Ident(name)))
		case kind == "index" && how != rowsOnly: // made first, it is copied rather than sorted anew
			before = append(before, sql)
		default:
			after = append(after, sql)
		}
	})
	if index == nil && how != rowsOnly {
		c.Fail(errUnfit)
	}
	for _, sql := range slices.Concat(before, fill, after) {
		c.Run(sql)
	}
	copyPragmas(c, "user_version", "application_id")
	c.Run("COMMIT")
	return index
}

// knownIndex reports whether herma can build an index again. That for CJK needs Hermes's own tokenizer.
func knownIndex(name string) bool { return name == "messages_fts" || name == "messages_fts_trigram" }

// isShadow reports whether a name is one that FTS5 gives to the tables behind an index.
func isShadow(name string) bool {
	return slices.Contains([]string{"data", "idx", "content", "docsize", "config"}, name[strings.LastIndex(name, "_")+1:])
}

func copyPragmas(c *sqlite.Conn, names ...string) {
	for _, name := range names {
		c.Run(fmt.Sprintf("PRAGMA main.%s=%.0f", name, c.Float("PRAGMA live."+name)))
	}
}
