package hermestest

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// DB writes to a state.db.
type DB struct {
	Path string
	// Now stamps the next row, and then moves on by Step.
	Now, Step float64
	// Session is the id that rows are added to.
	Session string

	t     testing.TB
	conn  *sqlite3.Conn
	calls int
}

// Fields is a JSON object.
type Fields = map[string]any

// Open opens a database for writing until the test ends.
func Open(t testing.TB, path string) *DB {
	t.Helper()
	db := &DB{Path: path, Now: 1_800_000_000, Step: 3, t: t, conn: must(sqlite3.Open(path))(t)}
	t.Cleanup(db.Close)
	must(0, fts5.Register(db.conn))(t)
	db.Exec("PRAGMA busy_timeout=5000")
	db.Exec("PRAGMA synchronous=OFF")
	db.Exec("PRAGMA foreign_keys=OFF")
	// Keeping the search index up would take most of a test's time.
	for _, name := range db.Exec("SELECT name FROM sqlite_schema WHERE type = 'trigger'") {
		db.Exec("DROP TRIGGER " + name)
	}
	return db
}

// New returns a database with a release's schema and one empty session, "s", that started in /p.
func New(t testing.TB, release string) *DB {
	t.Helper()
	path, _ := Corpus(t, release)
	db := Open(t, path)
	const tables = "('messages', 'sessions', 'session_model_usage', 'sqlite_sequence')"
	for _, table := range db.Exec("SELECT name FROM sqlite_schema WHERE name IN " + tables) {
		db.Exec("DELETE FROM " + table)
	}
	db.Start("s")
	return db
}

// Close checkpoints and closes the database. It may be called twice.
func (db *DB) Close() { _ = db.conn.Close() }

// Exec runs a statement, and returns the first column of its rows.
func (db *DB) Exec(sql string, args ...any) (column []string) {
	db.t.Helper()
	stmt, _, err := db.conn.Prepare(sql)
	must(0, err)(db.t)
	for i, arg := range args {
		if number, ok := arg.(float64); ok {
			err = stmt.BindFloat(i+1, number)
		} else if arg != "" {
			err = stmt.BindText(i+1, fmt.Sprint(arg))
		}
		must(0, err)(db.t)
	}
	for stmt.Step() {
		column = append(column, stmt.ColumnText(0))
	}
	must(0, stmt.Close())(db.t)
	return column
}

// Start begins a session.
func (db *DB) Start(id string) {
	db.t.Helper()
	db.Session = id
	db.Exec("INSERT INTO sessions(id, source, model, started_at) VALUES(?, 'cli', 'm', ?)", id, db.Now)
	if len(db.Exec("SELECT name FROM pragma_table_info('sessions') WHERE name = 'cwd'")) > 0 {
		db.Set("cwd = '/p'")
	}
}

// Set changes the session's row.
func (db *DB) Set(assignments string, args ...any) {
	db.t.Helper()
	db.Exec("UPDATE sessions SET "+assignments+" WHERE id = ?", append(args, db.Session)...)
}

// Row adds a row. An empty string is NULL.
func (db *DB) Row(role, content, calls, callID string) {
	db.t.Helper()
	db.Exec("INSERT INTO messages(session_id, role, content, tool_calls, tool_call_id, timestamp) VALUES(?, ?, ?, ?, ?, ?)",
		db.Session, role, content, calls, callID, db.Now)
	db.Now += db.Step
}

// Turn adds a message and its answer.
func (db *DB) Turn(message, answer string) {
	db.t.Helper()
	db.Row("user", message, "", "")
	db.Row("assistant", answer, "", "")
}

// Tool adds a call and its result. An empty id makes one up.
func (db *DB) Tool(id, name string, args, result Fields) {
	db.t.Helper()
	db.calls++
	if id == "" {
		id = fmt.Sprint("call_", db.calls)
	}
	db.Row("assistant", "", JSON([]Fields{{"id": id, "function": Fields{"name": name, "arguments": JSON(args)}}}), "")
	db.Row("tool", JSON(result), "", id)
}

// JSON encodes a value.
func JSON(v any) string {
	data, _ := json.Marshal(v, json.Deterministic(true))
	return string(data)
}

// In returns the database for use in a subtest.
func (db *DB) In(t testing.TB) *DB {
	sub := *db
	sub.t = t
	return &sub
}
