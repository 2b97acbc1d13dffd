package statedb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// Header is how every SQLite file starts.
const Header = "SQLite format 3\x00"

const (
	headerSize = 100
	// At this offset the header has 2 for WAL mode.
	journalModeAt = 18
)

// ErrNotSQLite says that a file is something else, whatever its name.
var ErrNotSQLite = errors.New("it is not a SQLite database")

// errFailsCheck says that SQLite's own check found damage.
var errFailsCheck = errors.New("it fails SQLite's check")

// A Snapshot describes a copy of a database.
type Snapshot struct {
	// Index has the statements that made the search index, if that was left out.
	Index []string
	WAL   bool
	// Verbatim says that the copy is of pages, deleted rows included, because herma's SQLite could not copy the rows.
	Verbatim bool
	// Damage is what is wrong with a verbatim copy, or nil.
	Damage error
	// Salvaged is the damage in the source that left no way but to copy its rows and build every index anew.
	Salvaged error
	// ShortTables names the tables of a salvaged source that hold fewer rows than one of their indexes.
	ShortTables []string
	// UnreadWAL says that the source is too damaged for its log to be applied, so the copy lacks what that holds.
	UnreadWAL bool
	Counts
}

// Counts are zero unless the database is one of sessions.
type Counts struct {
	Sessions, Messages int64
	// Prunable counts the messages of ended, unpinned sessions by the UTC date of each session's last one.
	Prunable map[string]int64
	// Pruned is when Hermes last deleted old sessions by itself, if it has.
	Pruned time.Time
}

// SnapshotOptions steer TakeSnapshot.
type SnapshotOptions struct {
	// DropIndex leaves out Hermes's search index. A damaged one is always left out.
	DropIndex bool
	// Patience is how long to wait for a lock, or for a pause in the writing.
	Patience time.Duration
}

// TakeSnapshot copies one state of the database at source, which others may be writing, into the new file target,
// and checks the copy. It opens the source read-only, and never holds up a writer for more than about a second.
func TakeSnapshot(ctx context.Context, source, target string, o SnapshotOptions) (s Snapshot, err error) {
	if source, err = filepath.EvalSymlinks(source); err != nil { // side files lie beside the real one
		return s, err
	}
	f, err := os.Open(source)
	if err != nil {
		return s, err
	}
	defer func() { _ = f.Close() }()
	header := readHeader(f)
	if !bytes.HasPrefix(header, []byte(Header)) {
		return s, ErrNotSQLite
	}
	s.WAL = header[journalModeAt] == 2 || hasWAL(source)
	pages := target + ".pages"
	defer removeDatabase(pages)
	var live *link // a reader of a WAL holds nobody up, so such a database is read in place
	if s.WAL {
		live, err = beginReading(ctx, source, o.Patience)
		if err != nil && !IsDamage(err) && (errors.Is(err, sqlite3.BUSY) || hasWAL(source)) {
			return s, err
		}
	}
	uri := fileURI(source, "mode=ro")
	if live == nil {
		s.UnreadWAL = s.WAL && hasWAL(source)
		uri = fileURI(pages, "immutable=1")
		err = copyAndRecover(ctx, f, pages, o.Patience)
	} else {
		defer func() { _ = live.close() }()
	}
	if err != nil {
		return s, err
	}
	isCompact, err := s.compactSomehow(ctx, uri, target, o.DropIndex)
	if err == nil && !isCompact && live != nil {
		err = live.conn.Backup("main", fileURI(pages, ""))
	}
	if err == nil && !isCompact {
		err = s.keepPages(ctx, pages, target)
	}
	if err == nil {
		s.Counts = count(target)
	}
	return s, cmp.Or(ctx.Err(), err)
}

func readHeader(f *os.File) []byte {
	header := make([]byte, headerSize)
	_, _ = f.ReadAt(header, 0) // what is missing stays zero
	return header
}

func removeDatabase(path string) {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		_ = os.Remove(path + suffix)
	}
}

// copyAndRecover copies a database's pages, and rolls back in the copy what a dead writer left unfinished.
func copyAndRecover(ctx context.Context, source *os.File, target string, patience time.Duration) error {
	if err := copyPages(ctx, source, target, maxHold, patience); err != nil {
		return err
	}
	if _, err := os.Stat(target + "-journal"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l, err := dial(target, "mode=rw")
	if err != nil {
		return err
	}
	l.run("PRAGMA schema_version")
	return l.close()
}

// compactSomehow tries each method in turn, and reports whether one gave a sound copy.
func (s *Snapshot) compactSomehow(ctx context.Context, uri, target string, dropIndex bool) (bool, error) {
	methods := []method{vacuum, rowsOnly}
	if dropIndex {
		methods = []method{withoutIndex, vacuum, rowsOnly}
	}
	var failure error
	for _, how := range methods {
		index, err := compact(ctx, uri, target, how)
		if err == nil {
			s.Index = index
			if how == rowsOnly {
				s.Salvaged = failure
				s.ShortTables, err = shortTables(ctx, uri)
			}
			return true, err
		}
		failure = err
		removeDatabase(target)
		if ctx.Err() != nil || IsDiskFull(err) || errors.Is(err, sqlite3.BUSY) {
			return false, err
		}
	}
	return false, nil
}

// shortTables names the tables that hold fewer rows than one of their indexes lists.
func shortTables(ctx context.Context, uri string) (tables []string, err error) {
	conn, err := sqlite3.OpenFlags(uri, sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	l := &link{conn: conn}
	l.run("PRAGMA writable_schema=ON") // see DB.inspect
	for _, table := range l.plainTables("main") {
		for _, index := range l.run("SELECT name FROM pragma_index_list(?)", table) {
			// Unlike count(*), count(1) reads the index that it is told to.
			isShort := l.any(fmt.Sprintf("SELECT 1 WHERE (SELECT count(1) FROM %s INDEXED BY %s) > "+
				"(SELECT count(1) FROM %[1]s NOT INDEXED)", ident(table), ident(index)))
			l.err = nil // an index that cannot be read tells nothing
			if isShort {
				tables = append(tables, table)
				break
			}
		}
	}
	return tables, l.close()
}

// keepPages makes the copy of the pages the snapshot.
func (s *Snapshot) keepPages(ctx context.Context, pages, target string) error {
	s.Verbatim = true
	if err := os.Rename(pages, target); err != nil {
		return err
	}
	_, err := CheckSnapshot(ctx, target)
	if IsDamage(err) {
		s.Damage = err
		return nil
	}
	return err
}

// count leaves at zero what it cannot read, since other databases have no such tables.
func count(path string) (c Counts) {
	query := func(row func(*sqlite3.Stmt), sql string) bool {
		l, err := dial(path, immutable)
		if err != nil {
			return false
		}
		l.visit(row, sql)
		return l.close() == nil
	}
	totals := func(s *sqlite3.Stmt) {
		c.Sessions = s.ColumnInt64(0)
		c.Messages = s.ColumnInt64(1)
	}
	if !query(totals, "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages)") {
		return c
	}
	c.Prunable = map[string]int64{}
	for _, unpinned := range []string{"NOT coalesce(pinned, 0)", "true"} { // older schemas have no pins
		if query(func(s *sqlite3.Stmt) { c.Prunable[s.ColumnText(0)] = s.ColumnInt64(1) },
			`SELECT date(last, 'unixepoch') AS day, sum(n) FROM (SELECT max(timestamp) AS last, count(*) AS n FROM messages
			WHERE session_id IN (SELECT id FROM sessions WHERE ended_at IS NOT NULL AND `+unpinned+`) GROUP BY session_id)
			WHERE day IS NOT NULL GROUP BY day`) {
			break
		}
	}
	query(func(s *sqlite3.Stmt) { c.Pruned = time.Unix(int64(s.ColumnFloat(0)), 0) },
		"SELECT value FROM state_meta WHERE key = 'last_auto_prune'")
	return c
}

// IsDamage reports whether an error says that a database is damaged.
func IsDamage(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB) || errors.Is(err, errFailsCheck)
}

// IsDiskFull reports whether an error says that a copy could not be written.
func IsDiskFull(err error) bool {
	failedWrite, isPathError := errors.AsType[*fs.PathError](err)
	return errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR_WRITE) || errors.Is(err, syscall.ENOSPC) ||
		isPathError && failedWrite.Op == "write"
}

// CheckSnapshot runs SQLite's integrity check on a private copy. It passes a database that only its own program can
// check, and says so. A search index is checked as the tables that hold it, since only Hermes may have its tokenizer.
func CheckSnapshot(ctx context.Context, path string) (checked bool, err error) {
	l, err := dial(path, immutable)
	if err != nil {
		return false, err
	}
	l.conn.SetInterrupt(ctx)
	checked = l.check("integrity_check")
	return checked, cmp.Or(ctx.Err(), l.close())
}

// check runs one of SQLite's checks, and reports whether it could. Damage becomes the connection's error.
func (l *link) check(pragma string) (checked bool) {
	l.run("PRAGMA ignore_check_constraints=ON")
	verdict := strings.Join(l.run("PRAGMA "+pragma+"(1)"), " ")
	if needsOwnProgram(l.err) {
		l.err = nil
		return false
	}
	if l.err == nil && verdict != "ok" {
		l.err = fmt.Errorf("%w: %s", errFailsCheck, strings.Join(strings.Fields(verdict), " "))
	}
	return true
}

// needsOwnProgram reports whether a statement failed for want of a function, a collation or a module.
func needsOwnProgram(err error) bool {
	return errors.Is(err, sqlite3.ERROR) && !strings.Contains(err.Error(), "unsupported file format")
}
