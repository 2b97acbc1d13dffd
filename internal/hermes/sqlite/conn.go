// Package sqlite is the one way in which herma opens a SQLite file.
//
// Invariants:
//   - A side file that a connection makes is usable by the database's owner.
//   - View and CopyPages see one state of a database that is being written, and never hold up its writer for more
//     than about a second.
//
// CopyPages is written by hand, because SQLite's own backup either holds the read lock throughout or starts again at
// each write, and in rollback-journal mode either stalls Hermes.
package sqlite

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash"
	"net/url"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// An Access says how a database is opened. It is the query of a SQLite URI.
type Access string

// The kinds of access.
const (
	ReadOnly  Access = "mode=ro"
	ReadWrite Access = "mode=rw"
	Create    Access = "mode=rwc"
	// Immutable reads without locks and side files, so it is right only while nobody writes.
	Immutable Access = "mode=ro&immutable=1"
)

// URI names a database for ATTACH, VACUUM INTO and the like.
func URI(path string, access Access) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	query := "vfs=" + ownersVFS() + "&" + string(access)
	return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: query}).String()
}

// A Row is the current row of a statement.
type Row = sqlite3.Stmt

// A Conn is a connection for one goroutine at a time.
//
// Query returns its error. The other methods keep the first error in Err and then do nothing, so that a run of
// statements is checked once, before it is committed.
type Conn struct {
	Raw *sqlite3.Conn
	Err error

	prepared map[string]*sqlite3.Stmt
}

// maxPrepared bounds the statements that a connection keeps for their next use.
const maxPrepared = 64

// Open opens a database. Ending the context interrupts its statements.
func Open(ctx context.Context, path string, access Access) (*Conn, error) {
	raw, err := sqlite3.OpenFlags(URI(path, access), sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	raw.SetInterrupt(ctx)
	return &Conn{Raw: raw, Err: raw.BusyTimeout(15 * time.Second), prepared: map[string]*sqlite3.Stmt{}}, nil
}

// With opens a database, calls use, and returns the connection's first error.
func With(ctx context.Context, path string, access Access, use func(*Conn)) error {
	c, err := Open(ctx, path, access)
	if err != nil {
		return err
	}
	use(c)
	if err := c.Close(); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Close rolls back what is not committed, and returns the first error.
func (c *Conn) Close() error {
	for _, stmt := range c.prepared {
		_ = stmt.Close()
	}
	return cmp.Or(c.Err, c.Raw.Close())
}

// Fail keeps an error, unless an earlier one is kept already.
func (c *Conn) Fail(err error) { c.Err = cmp.Or(c.Err, err) }

// Query runs one statement, and calls visit for each row. The arguments are strings and int64s, and those beyond the
// statement's parameters are ignored.
func (c *Conn) Query(sql string, visit func(*Row), args ...any) error {
	return c.query(sql, func(row *Row) bool { visit(row); return true }, args)
}

func (c *Conn) query(sql string, visit func(*Row) bool, args []any) (err error) {
	stmt := c.prepared[sql]
	if stmt == nil {
		stmt, _, err = c.Raw.Prepare(sql)
		if stmt == nil {
			return err
		}
		if len(c.prepared) < maxPrepared {
			c.prepared[sql] = stmt
		} else {
			defer stmt.Close()
		}
	}
	for i, arg := range args[:min(len(args), stmt.BindCount())] {
		if number, ok := arg.(int64); ok {
			err = cmp.Or(err, stmt.BindInt64(i+1, number))
		} else {
			err = cmp.Or(err, stmt.BindText(i+1, arg.(string)))
		}
	}
	for err == nil && stmt.Step() {
		if !visit(stmt) {
			break
		}
	}
	return cmp.Or(err, stmt.Err(), stmt.Reset())
}

// Each is Query that keeps its error.
func (c *Conn) Each(sql string, visit func(*Row), args ...any) {
	if c.Err == nil {
		c.Fail(c.Query(sql, visit, args...))
	}
}

// EachWhile is Each that stops when visit returns false.
func (c *Conn) EachWhile(sql string, visit func(*Row) bool, args ...any) {
	if c.Err == nil {
		c.Fail(c.query(sql, visit, args))
	}
}

// Run runs one statement, and returns the first column of its rows.
func (c *Conn) Run(sql string, args ...any) (column []string) {
	c.Each(sql, func(row *Row) { column = append(column, row.ColumnText(0)) }, args...)
	return column
}

// Any reports whether a query has a row.
func (c *Conn) Any(sql string, args ...any) bool { return len(c.Run(sql+" LIMIT 1", args...)) > 0 }

// Float returns the number that a query gives, or 0 if it has no row.
func (c *Conn) Float(sql string, args ...any) (number float64) {
	c.Each(sql, func(row *Row) { number = row.ColumnFloat(0) }, args...)
	return number
}

// TolerateDamage lets the connection read a file that was cut short, or whose schema is partly damaged.
// Despite its name, the pragma writes nothing.
func (c *Conn) TolerateDamage() { c.Run("PRAGMA writable_schema=ON") }

// Ident quotes the name of a table or a column.
func Ident(name string) string { return sqlite3.QuoteIdentifier(name) }

// HashColumns adds the first n columns of a row to a hash.
func HashColumns(sum hash.Hash, s *Row, n int) {
	var length [8]byte
	for i := range n {
		value := s.ColumnRawBlob(i)
		binary.BigEndian.PutUint64(length[:], uint64(len(value)))
		sum.Write(length[:])
		sum.Write(value)
	}
}

// PlainTables lists the tables of an attached database, without SQLite's own and those of Hermes's search index.
func (c *Conn) PlainTables(schema string) []string {
	return c.Run("SELECT name FROM " + schema + ".sqlite_schema WHERE type = 'table' AND rootpage > 0 " +
		"AND name NOT GLOB 'messages_fts*' AND name NOT GLOB 'sqlite_*' ORDER BY name")
}
