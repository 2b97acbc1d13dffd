// Package dbcopy makes and uses copies of Hermes's databases: it snapshots one or mirrors its rows, merges a copy into
// a live one, builds a search index again, and compares two states.
//
// Merge, Settle and FillIndex are the only functions that write to a database of the user's. All others read it, or
// work on a private copy.
package dbcopy

import (
	"cmp"
	"slices"

	"herma/internal/hermes/sqlite"
)

// A schema is one of the databases that a connection has open, with the columns that its release of Hermes has.
type schema struct {
	*sqlite.Conn
	name   string
	tables map[string][]column
}

type column struct {
	name     string
	fallback string // the default, as SQL
	required bool
}

func readSchema(conn *sqlite.Conn, name string) schema {
	tables := map[string][]column{}
	for _, table := range conn.PlainTables(name) {
		conn.Each(`SELECT name, dflt_value, "notnull" FROM pragma_table_info(?, ?)`, func(row *sqlite.Row) {
			c := column{name: row.ColumnText(0), fallback: cmp.Or(row.ColumnText(1), "NULL"), required: row.ColumnBool(2)}
			tables[table] = append(tables[table], c)
		}, table, name)
	}
	return schema{Conn: conn, name: name, tables: tables}
}

// look reads one state of a database that Hermes may be writing.
func look[T any](path string, read func(schema) T) (T, error) {
	return sqlite.Viewed(path, func(conn *sqlite.Conn) T { return read(readSchema(conn, "main")) })
}

func (s schema) hasTable(table string) bool { return s.tables[table] != nil }

func (s schema) has(table, name string) bool {
	return slices.ContainsFunc(s.tables[table], func(c column) bool { return c.name == name })
}

// messageTest returns a test of a column of messages, or what stands for it in a schema without that column.
func (s schema) messageTest(name, test, otherwise string) string {
	if s.has("messages", name) {
		return test
	}
	return otherwise
}
