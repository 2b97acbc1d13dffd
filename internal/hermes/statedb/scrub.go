package statedb

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// ScrubSnapshot passes every text and blob of a snapshot through scrub, and leaves no trace of
// what that changed.
func ScrubSnapshot(ctx context.Context, path string, scrub func(string) string) (err error) {
	c, err := openCopy(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	err = c.CreateFunction("scrub", 1, sqlite3.DETERMINISTIC, func(call sqlite3.Context, arg ...sqlite3.Value) {
		switch arg[0].Type() {
		case sqlite3.TEXT:
			call.ResultText(scrub(arg[0].Text()))
		case sqlite3.BLOB:
			call.ResultBlob([]byte(scrub(string(arg[0].RawBlob()))))
		default:
			call.ResultValue(arg[0])
		}
	})
	_, configErr := c.Config(sqlite3.DBCONFIG_ENABLE_TRIGGER, false)
	if err := errors.Join(err, configErr, fts5.Register(c.Conn)); err != nil {
		return err
	}
	columns, err := c.rows(`SELECT t.name, c.name FROM (SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 LIMIT -1) t,
		pragma_table_info(t.name) c WHERE t.name NOT LIKE 'sqlite\_%' ESCAPE '\'`)
	if err != nil {
		return err
	}
	for _, column := range columns {
		if err := c.Exec(fmt.Sprintf("UPDATE %s SET %[2]s = scrub(%[2]s) WHERE %[2]s != scrub(%[2]s)",
			sqlite3.QuoteIdentifier(column[0]), sqlite3.QuoteIdentifier(column[1]))); err != nil {
			return err
		}
	}
	if c.TotalChanges() == 0 {
		return nil
	}
	indexes, err := c.rows("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%USING fts%'")
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if err := c.Exec(fmt.Sprintf("INSERT INTO %s(%[1]s) VALUES('rebuild')", sqlite3.QuoteIdentifier(index[0]))); err != nil {
			return err
		}
	}
	return c.Exec("VACUUM")
}
