// Package statedb is the only user of Hermes's SQLite files.
//
// It reads every schema from Hermes 0.9 on by asking which columns exist. It opens files
// read-only, sees the WAL, and holds a lock only for one session's index or one small batch of
// rows, because in rollback-journal mode a reader holds Hermes up. Damage costs only the rows
// that cannot be read.
package statedb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// MaxValue is the size of the largest column value that is read.
const MaxValue = 32 << 20

// ErrNotHermes says that a file is a sound SQLite database of something else.
var ErrNotHermes = errors.New("it has no sessions and messages tables, so it is not Hermes's state.db")

// ErrEmpty says that Hermes has not yet made any table.
var ErrEmpty = errors.New("it is empty")

// DB is one connection, for one goroutine at a time.
type DB struct {
	// Schema is Hermes's schema_version, or 0 if the file does not say.
	Schema int

	conn       *sqlite3.Conn
	columns    map[string][]string // by table
	statements map[string]*sqlite3.Stmt
	queries    queries
	// unlocked describes the file at path as it was opened, if it is read without locks.
	unlocked fs.FileInfo
	path     string
}

// Open opens a state.db for reading.
func Open(path string) (*DB, error) {
	db, err := open(path, "mode=ro")
	if !errors.Is(err, sqlite3.CANTOPEN) && !errors.Is(err, sqlite3.READONLY) {
		return db, err
	}
	// The side files cannot be made, or not so that Hermes could use them. Without a WAL the main file is all there is.
	before, statErr := os.Stat(path)
	if _, walErr := os.Stat(path + "-wal"); statErr != nil || !errors.Is(walErr, fs.ErrNotExist) {
		return nil, err
	}
	db, err = open(path, "immutable=1")
	if err == nil {
		db.path, db.unlocked = path, before
	}
	return db, err
}

func open(path, options string) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	conn, err := sqlite3.OpenFlags(fileURI(path, options), sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	db := &DB{conn: conn, columns: map[string][]string{}, statements: map[string]*sqlite3.Stmt{}}
	if err := db.inspect(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) inspect() error {
	db.conn.Limit(sqlite3.LIMIT_LENGTH, MaxValue)
	// Despite its name writable_schema writes nothing here: it lets a file that was cut short be read.
	if err := errors.Join(db.conn.BusyTimeout(5*time.Second), db.conn.Exec("PRAGMA writable_schema=ON")); err != nil {
		return err
	}
	var tables []string
	err := db.each("SELECT name FROM sqlite_schema WHERE type = 'table'", nil, func(s *sqlite3.Stmt) {
		tables = append(tables, s.ColumnText(0))
	})
	if err != nil {
		return err
	}
	for _, table := range []string{"sessions", "messages", "session_model_usage"} {
		if !slices.Contains(tables, table) {
			continue
		}
		if err := db.each("PRAGMA table_info("+table+")", nil, func(s *sqlite3.Stmt) {
			db.columns[table] = append(db.columns[table], s.ColumnText(1))
		}); err != nil {
			return err
		}
	}
	if len(tables) == 0 {
		return ErrEmpty
	}
	if !db.has("sessions", "id") || !db.has("messages", "session_id") || !db.has("messages", "role") {
		return ErrNotHermes
	}
	// The version only informs: columns arrive without it changing.
	_ = db.each("SELECT version FROM schema_version", nil, func(s *sqlite3.Stmt) { db.Schema = s.ColumnInt(0) })
	db.queries = db.compose()
	return nil
}

// Close releases the connection.
func (db *DB) Close() {
	for _, stmt := range db.statements {
		_ = stmt.Close()
	}
	_ = db.conn.Close()
}

// Columns lists the columns of the tables that are read, by table.
func (db *DB) Columns() map[string][]string { return db.columns }

func (db *DB) has(table, column string) bool { return slices.Contains(db.columns[table], column) }

// pick joins column names for a SELECT, with NULL for those that this schema lacks.
func (db *DB) pick(table, names string) string {
	picked := strings.Fields(names)
	for i, name := range picked {
		if !db.has(table, name) {
			picked[i] = "NULL"
		}
	}
	return strings.Join(picked, ", ")
}

// each runs a query with at most one parameter and calls visit for every row.
func (db *DB) each(query string, parameter any, visit func(*sqlite3.Stmt)) (err error) {
	stmt := db.statements[query]
	if stmt == nil {
		if stmt, _, err = db.conn.Prepare(query); err != nil {
			return err
		}
		db.statements[query] = stmt
	}
	switch value := parameter.(type) {
	case string:
		err = stmt.BindText(1, value)
	case int64:
		err = stmt.BindInt64(1, value)
	}
	if err != nil {
		return err
	}
	for stmt.Step() {
		visit(stmt)
	}
	err = stmt.Err()
	_ = stmt.Reset() // repeats the error of the last step
	return err
}

// lookUp is each for a query that ends in "FROM table" and is narrowed to one session.
// If the index is damaged it calls restart and reads the table itself.
func (db *DB) lookUp(query, column, id string, restart func(), visit func(*sqlite3.Stmt)) error {
	where := " WHERE " + column + " = ?"
	err := db.each(query+where, id, visit)
	if damaged(err) {
		restart()
		err = db.each(query+" NOT INDEXED"+where, id, visit)
	}
	return err
}

// together runs read against one state of the database.
func (db *DB) together(read func() error) error {
	if err := db.each("BEGIN", nil, nil); err != nil {
		return err
	}
	defer func() { _ = db.each("ROLLBACK", nil, nil) }()
	err := read()
	if db.writtenUnderfoot() {
		return errors.New("it was written to while it was read without a lock: try again, or run herma as its owner")
	}
	return err
}

// writtenUnderfoot reports whether a file that is read without locks has changed, which voids what was read.
func (db *DB) writtenUnderfoot() bool {
	if db.unlocked == nil {
		return false
	}
	now, err := os.Stat(db.path)
	return err != nil || now.Size() != db.unlocked.Size() || !now.ModTime().Equal(db.unlocked.ModTime())
}

func damaged(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.TOOBIG) || errors.Is(err, sqlite3.IOERR_READ)
}

// State changes whenever anything is written to the database at the path. It costs two stats,
// and opens nothing.
//
// A commit becomes visible a little after the WAL's time moves, and some file systems keep whole
// seconds, so a recent state may yet come to stand for more rows. Still says that it cannot.
func State(path string, now time.Time) (state string, still bool) {
	still = true
	for _, name := range []string{path, path + "-wal"} {
		// A reader leaves an empty WAL behind, which is no change.
		if info, err := os.Stat(name); err == nil && info.Size() > 0 {
			state += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
			age := now.Sub(info.ModTime()).Abs()
			still = still && (age > 2*time.Second || name == path && info.ModTime().Nanosecond() != 0 && age > 20*time.Millisecond)
		}
	}
	return state, still
}
