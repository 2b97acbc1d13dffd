package statedb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// Header is how every SQLite file starts.
const Header = "SQLite format 3\x00"

// ErrNotSQLite says that a file is something else, whatever its name.
var ErrNotSQLite = errors.New("it is not a SQLite database")

// A Snapshot describes a copy of a database.
type Snapshot struct {
	// Index has the statements that made the search index, if that was left out.
	Index []string
	WAL   bool
	// Sessions and Messages are 0 unless it is a session database.
	Sessions, Messages int64
}

// copier is a private file, with a database attached as "live" if one is being copied.
type copier struct{ *sqlite3.Conn }

func openCopy(ctx context.Context, path string) (copier, error) {
	conn, err := sqlite3.OpenFlags(fileURI(path, ""), sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE|sqlite3.OPEN_URI)
	if err != nil {
		return copier{}, err
	}
	conn.SetInterrupt(ctx)
	// A copy that is cut short is thrown away, so it needs neither journal nor sync.
	err = errors.Join(conn.BusyTimeout(30*time.Second),
		conn.Exec("PRAGMA main.journal_mode=OFF; PRAGMA main.synchronous=OFF; PRAGMA foreign_keys=OFF"))
	if err != nil {
		return copier{}, errors.Join(err, conn.Close())
	}
	return copier{conn}, nil
}

// rows returns a query's answer as text.
func (c copier) rows(query string) (rows [][]string, err error) {
	stmt, _, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	for stmt.Step() {
		row := make([]string, stmt.ColumnCount())
		for i := range row {
			row[i] = stmt.ColumnText(i)
		}
		rows = append(rows, row)
	}
	return rows, stmt.Close() // which repeats the error of the last step
}

// TakeSnapshot copies one state of the database at source, which others may be writing, into the new
// file target. Deleted rows are not copied, and with dropIndex neither is
// Hermes's search index. The source is opened read-only.
func TakeSnapshot(ctx context.Context, source, target string, dropIndex bool) (s Snapshot, err error) {
	c, err := openCopy(ctx, target)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, c.Close(), ctx.Err()) }()
	attach := func(options string) error {
		return c.Exec("ATTACH " + sqlite3.Quote(fileURI(source, options)) + " AS live")
	}
	err = attach("mode=ro")
	if errors.Is(err, sqlite3.CANTOPEN) || errors.Is(err, sqlite3.READONLY) { // see Open
		if _, walErr := os.Stat(source + "-wal"); errors.Is(walErr, fs.ErrNotExist) {
			err = attach("immutable=1")
		}
	}
	if errors.Is(err, sqlite3.NOTADB) {
		return s, ErrNotSQLite
	} else if err != nil {
		return s, err
	}
	mode, err := c.rows("PRAGMA live.journal_mode")
	if err != nil {
		return s, err
	}
	s.WAL = mode[0][0] == "wal"
	if dropIndex {
		if s.Index, err = c.copyWithoutIndex(); err != nil {
			return s, err
		}
	}
	if s.Index == nil {
		if err := c.Exec("VACUUM live INTO " + sqlite3.Quote(fileURI(target, ""))); err != nil {
			return s, err
		}
	}
	if err := c.Exec("DETACH live"); err != nil {
		return s, err
	}
	// Other databases have no such tables.
	if counts, err := c.rows("SELECT (SELECT count(*) FROM sessions) || ' ' || (SELECT count(*) FROM messages)"); err == nil {
		_, _ = fmt.Sscan(counts[0][0], &s.Sessions, &s.Messages)
	}
	return s, nil
}

// copyWithoutIndex copies table by table in one read transaction, and so never reads the index. It
// copies nothing, and returns nil, if there is no index or there is a virtual table of another kind.
func (c copier) copyWithoutIndex() (index []string, err error) {
	for _, pragma := range []string{"page_size", "auto_vacuum"} { // which come before the first table
		if err := c.copyPragma(pragma); err != nil {
			return nil, err
		}
	}
	if err := c.Exec("BEGIN"); err != nil {
		return nil, err
	}
	objects, err := c.rows(`SELECT type, name, sql FROM live.sqlite_schema WHERE sql IS NOT NULL
		ORDER BY type = 'trigger', type = 'index', rowid`)
	if err != nil {
		return nil, err
	}
	var before, fill, after []string
	for _, object := range objects {
		kind, name, sql := object[0], object[1], object[2]
		virtual, quoted := strings.HasPrefix(strings.ToUpper(sql), "CREATE VIRTUAL"), sqlite3.QuoteIdentifier(name)
		inIndex := strings.HasPrefix(name, "messages_fts")
		switch {
		case virtual && (!inIndex || !knownIndex(name)):
			return nil, c.Exec("ROLLBACK")
		case inIndex && (virtual || kind == "view" || kind == "trigger"):
			index = append(index, sql)
		case inIndex && isShadow(name), strings.HasPrefix(name, "sqlite_stat"):
		case name == "sqlite_sequence":
			after = append(after, "DELETE FROM main.sqlite_sequence; INSERT INTO main.sqlite_sequence SELECT * FROM live.sqlite_sequence")
		case kind == "table":
			before, fill = append(before, sql), append(fill, "INSERT INTO main."+quoted+" SELECT * FROM live."+quoted)
		case kind == "index": // made first, it is copied rather than sorted anew
			before = append(before, sql)
		default:
			after = append(after, sql)
		}
	}
	if index == nil {
		return nil, c.Exec("ROLLBACK")
	}
	for _, sql := range slices.Concat(before, fill, after) {
		if err := c.Exec(sql); err != nil {
			return nil, err
		}
	}
	return index, errors.Join(c.copyPragma("user_version"), c.copyPragma("application_id"), c.Exec("COMMIT"))
}

// knownIndex reports whether herma can build an index again. That for CJK needs Hermes's own tokenizer.
func knownIndex(name string) bool { return name == "messages_fts" || name == "messages_fts_trigram" }

// isShadow reports whether a name is one that FTS5 gives to the tables behind an index.
func isShadow(name string) bool {
	return slices.Contains([]string{"data", "idx", "content", "docsize", "config"}, name[strings.LastIndex(name, "_")+1:])
}

func (c copier) copyPragma(name string) error {
	value, err := c.rows("PRAGMA live." + name)
	if err != nil {
		return err
	}
	return c.Exec("PRAGMA main." + name + "=" + value[0][0])
}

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

// CheckSnapshot runs SQLite's integrity check on a private copy. A search index is checked as the
// tables that hold it, since only Hermes may have its tokenizer.
func CheckSnapshot(ctx context.Context, path string) (err error) {
	c, err := openCopy(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close(), ctx.Err()) }()
	answer, err := c.rows("PRAGMA integrity_check(1)")
	if err == nil && answer[0][0] != "ok" {
		err = errors.New(strings.Join(strings.Fields(answer[0][0]), " "))
	}
	return err
}
