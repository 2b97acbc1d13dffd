// Package statedb reads Hermes's session database, and never writes to it.
//
// It reads every schema from Hermes 0.9 on by asking which columns exist. It sees the WAL, and holds a lock only for
// one session's index or one small batch of rows, because in rollback-journal mode a reader holds Hermes up. Damage
// costs only the rows that cannot be read.
package statedb

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/hermes/sqlite"
)

// maxValue is the size of the largest column value that is read.
const maxValue = 32 << 20

// ErrNotHermes says that a file is a sound SQLite database of something else.
var ErrNotHermes = errors.New("it has no sessions and messages tables, so it is not Hermes's state.db")

// ErrEmpty says that Hermes has not yet made any table.
var ErrEmpty = errors.New("it is empty")

// DB is one connection, for one goroutine at a time.
type DB struct {
	// Schema is Hermes's schema_version, or 0 if the file does not say.
	Schema int

	conn    *sqlite.Conn
	columns map[string][]string // by table
	queries queries
	// unlocked describes the file at path as it was opened, if it is read without locks.
	unlocked fs.FileInfo
	path     string
}

// Open opens a state.db for reading.
func Open(path string) (*DB, error) {
	db, err := open(path, sqlite.ReadOnly)
	if !errors.Is(err, sqlite3.CANTOPEN) && !errors.Is(err, sqlite3.READONLY) {
		return db, err
	}
	// The side files cannot be made, or not so that Hermes could use them. Without a WAL the main file is all there is.
	before, statErr := os.Stat(path)
	if _, walErr := os.Stat(path + "-wal"); statErr != nil || !errors.Is(walErr, fs.ErrNotExist) {
		return nil, err
	}
	db, err = open(path, sqlite.Immutable)
	if err == nil {
		db.path, db.unlocked = path, before
	}
	return db, err
}

func open(path string, access sqlite.Access) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	conn, err := sqlite.Open(context.Background(), path, access)
	if err != nil {
		return nil, err
	}
	db := &DB{conn: conn, columns: map[string][]string{}}
	if err := db.inspect(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// inspect finds out which columns the schema has, and writes the queries for them.
func (db *DB) inspect() error {
	conn := db.conn
	conn.Raw.Limit(sqlite3.LIMIT_LENGTH, maxValue)
	conn.Fail(conn.Raw.BusyTimeout(5 * time.Second))
	conn.TolerateDamage()
	tables := conn.Run("SELECT name FROM sqlite_schema WHERE type = 'table'")
	for _, table := range []string{"sessions", "messages", "session_model_usage"} {
		if slices.Contains(tables, table) {
			db.columns[table] = conn.Run("SELECT name FROM pragma_table_info(?)", table)
		}
	}
	switch {
	case conn.Err != nil:
		return conn.Err
	case len(tables) == 0:
		return ErrEmpty
	case !db.has("sessions", "id") || !db.has("messages", "session_id") || !db.has("messages", "role"):
		return ErrNotHermes
	}
	// The version only informs: columns arrive without it changing.
	db.Schema, _ = value(db, (*sqlite.Row).ColumnInt, "SELECT version FROM schema_version")
	db.queries = db.compose()
	return nil
}

// Close releases the connection.
func (db *DB) Close() { _ = db.conn.Close() }

// Columns lists the columns of the tables that are read, by table.
func (db *DB) Columns() map[string][]string { return db.columns }

func (db *DB) has(table, column string) bool { return slices.Contains(db.columns[table], column) }

// selectList joins column names for a SELECT, with NULL for those that this schema lacks.
func (db *DB) selectList(table, names string) string {
	picked := strings.Fields(names)
	for i, name := range picked {
		if !db.has(table, name) {
			picked[i] = "NULL"
		}
	}
	return strings.Join(picked, ", ")
}

// lookUp is Query for a query that ends in "FROM table" and is narrowed to one session.
// If the index is damaged it calls restart and reads the table itself.
func (db *DB) lookUp(query, column, id string, restart func(), visit func(*sqlite.Row)) error {
	where := " WHERE " + column + " = ?"
	err := db.conn.Query(query+where, visit, id)
	if isUnreadable(err) {
		restart()
		err = db.conn.Query(query+" NOT INDEXED"+where, visit, id)
	}
	return err
}

// inTransaction runs read against one state of the database.
func (db *DB) inTransaction(read func() error) error {
	if err := db.conn.Query("BEGIN", nil); err != nil {
		return err
	}
	defer func() { _ = db.conn.Query("ROLLBACK", nil) }()
	err := read()
	if db.changedWhileUnlocked() {
		return errors.New("it was written to while it was read without a lock: try again, or run herma as its owner")
	}
	return err
}

// changedWhileUnlocked reports whether a file that is read without locks has changed, which voids what was read.
func (db *DB) changedWhileUnlocked() bool {
	if db.unlocked == nil {
		return false
	}
	now, err := os.Stat(db.path)
	return err != nil || now.Size() != db.unlocked.Size() || !now.ModTime().Equal(db.unlocked.ModTime())
}

// isUnreadable reports whether an error costs only the rows that were being read.
func isUnreadable(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.TOOBIG) || errors.Is(err, sqlite3.IOERR_READ)
}

// value returns the one value that a query gives, as column reads it, or zero if there is no row.
func value[T any](db *DB, column func(*sqlite.Row, int) T, query string, args ...any) (result T, err error) {
	err = db.conn.Query(query, func(row *sqlite.Row) { result = column(row, 0) }, args...)
	return result, err
}
