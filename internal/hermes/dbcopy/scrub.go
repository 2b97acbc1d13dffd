package dbcopy

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"herma/internal/hermes/sqlite"
)

// ScrubSnapshot passes every text and blob of a snapshot through scrub, and leaves no trace of
// what that changed.
func ScrubSnapshot(ctx context.Context, path string, scrub func(string) string) error {
	const (
		columns = `SELECT t.name, c.name
			FROM (SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 LIMIT -1) t, pragma_table_info(t.name) c
			WHERE t.name NOT LIKE 'sqlite\_%' ESCAPE '\'`
		update = "UPDATE %s SET %[2]s = scrub(%[2]s) WHERE %[2]s != scrub(%[2]s)"
	)
	return withPrivate(ctx, path, func(c *sqlite.Conn) {
		_, err := c.Raw.Config(sqlite3.DBCONFIG_ENABLE_TRIGGER, false)
		c.Fail(errors.Join(err, fts5.Register(c.Raw), c.Raw.CreateFunction("scrub", 1, sqlite3.DETERMINISTIC, asSQL(scrub))))
		var updates []string
		c.Each(columns, func(row *sqlite.Row) {
			updates = append(updates, fmt.Sprintf(update, sqlite.Ident(row.ColumnText(0)), sqlite.Ident(row.ColumnText(1))))
		})
		for _, sql := range updates {
			c.Run(sql)
		}
		if c.Raw.TotalChanges() == 0 {
			return
		}
		for _, index := range c.Run("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%USING fts%'") {
			c.Run(fmt.Sprintf("INSERT INTO %s(%[1]s) VALUES('rebuild')", sqlite.Ident(index)))
		}
		c.Run("VACUUM")
	})
}

// asSQL makes a SQL function that changes texts and blobs, and passes other values through.
func asSQL(change func(string) string) sqlite3.ScalarFunction {
	return func(call sqlite3.Context, arg ...sqlite3.Value) {
		switch arg[0].Type() {
		case sqlite3.TEXT:
			call.ResultText(change(arg[0].Text()))
		case sqlite3.BLOB:
			call.ResultBlob([]byte(change(string(arg[0].RawBlob()))))
		default:
			call.ResultValue(arg[0])
		}
	}
}
