package statedb

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// link is a connection for restoring. Its first error sticks and turns later calls into no-ops,
// so that a run of statements is checked once, before it is committed.
type link struct {
	conn *sqlite3.Conn
	err  error
}

func fileURI(path, options string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	options = strings.TrimSuffix("vfs="+ownersVFS()+"&"+options, "&")
	return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options}).String()
}

// immutable opens a file without locks and side files.
const immutable = "mode=ro&immutable=1"

func dial(path, options string) (*link, error) {
	conn, err := sqlite3.OpenFlags(fileURI(path, options), sqlite3.OPEN_READWRITE|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	return &link{conn, conn.BusyTimeout(15 * time.Second)}, nil
}

// close rolls back what is not committed, and returns the first error.
func (l *link) close() error {
	if err := l.conn.Close(); l.err == nil {
		return err
	}
	return l.err
}

// visit runs one statement with text parameters, and calls row for each row.
func (l *link) visit(row func(*sqlite3.Stmt), sql string, args ...string) {
	if l.err != nil {
		return
	}
	stmt, _, err := l.conn.Prepare(sql)
	l.err = err
	if stmt == nil {
		return
	}
	for i, arg := range args[:min(len(args), stmt.BindCount())] {
		err = errors.Join(err, stmt.BindText(i+1, arg))
	}
	for err == nil && l.err == nil && stmt.Step() {
		row(stmt)
	}
	err = errors.Join(err, stmt.Close())
	if l.err == nil {
		l.err = err
	}
}

// run runs one statement, and returns the first column of its rows.
func (l *link) run(sql string, args ...string) (column []string) {
	l.visit(func(s *sqlite3.Stmt) { column = append(column, s.ColumnText(0)) }, sql, args...)
	return column
}

func (l *link) any(sql string, args ...string) bool { return len(l.run(sql+" LIMIT 1", args...)) > 0 }

// plainTables lists a schema's tables, less the search index and SQLite's own.
func (l *link) plainTables(schema string) []string {
	return l.run("SELECT name FROM " + schema + ".sqlite_schema WHERE type = 'table' AND rootpage > 0 " +
		"AND name NOT GLOB 'messages_fts*' AND name NOT GLOB 'sqlite_*' ORDER BY name")
}

func ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
