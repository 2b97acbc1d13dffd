package dbcopy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/sqlite"
)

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

// Counts say how much a database holds.
type Counts struct {
	// Rows counts those of each table. For a database of sessions it has the lasting tables, and as TABLE.COLUMN the
	// rows that have a value in a lasting column. The other fields are zero for any other database.
	Rows map[string]int64
	// PrunableRows is Prunable for each of Rows.
	PrunableRows       map[string]map[string]int64
	Sessions, Messages int64
	// Text is the bytes of the messages' text, and PrunableText is Prunable for those.
	Text         int64
	PrunableText map[string]int64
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
	source = fsutil.RealPath(source) // side files lie beside the real one
	f, err := os.Open(source)
	if err != nil {
		return s, err
	}
	defer f.Close()
	if !sqlite.IsDatabase(f) {
		return s, sqlite.ErrNotSQLite
	}
	s.WAL = sqlite.InWALMode(f)
	pages := target + ".pages"
	defer sqlite.Remove(pages)
	var live *sqlite.Conn // a reader of a WAL holds nobody up, so such a database is read in place
	if s.WAL {
		live, err = sqlite.BeginReading(ctx, f, o.Patience)
		if err != nil && !sqlite.IsDamage(err) && (sqlite.IsBusy(err) || sqlite.HasWAL(source)) {
			return s, err
		}
	}
	from := origin{path: source, access: sqlite.ReadOnly}
	if live == nil {
		s.UnreadWAL = s.WAL && sqlite.HasWAL(source)
		from = origin{path: pages, access: sqlite.Immutable}
		if err := sqlite.CopyPages(ctx, f, pages, o.Patience); err != nil {
			return s, err
		}
	} else {
		defer live.Close()
	}
	isCompact, err := s.copyRows(ctx, from, target, o.DropIndex)
	if err == nil && !isCompact {
		err = s.keepPages(ctx, live, pages, target)
	}
	if err == nil {
		s.Counts = count(ctx, target)
	}
	return s, cmp.Or(ctx.Err(), err)
}

// An origin is the database whose rows are copied: the live one, or a copy of its pages.
type origin struct {
	path   string
	access sqlite.Access
}

// copyRows tries each method in turn, and reports whether one gave a sound copy.
func (s *Snapshot) copyRows(ctx context.Context, from origin, target string, dropIndex bool) (bool, error) {
	methods := []method{vacuum, rowsOnly}
	if dropIndex {
		methods = []method{withoutIndex, vacuum, rowsOnly}
	}
	var failure error
	for _, how := range methods {
		index, err := compact(ctx, from, target, how)
		if err == nil {
			s.Index = index
			if how == rowsOnly {
				s.Salvaged = failure
				s.ShortTables, err = shortTables(ctx, from)
			}
			return true, err
		}
		failure = err
		sqlite.Remove(target)
		if ctx.Err() != nil || sqlite.IsDiskFull(err) || sqlite.IsBusy(err) {
			return false, err
		}
	}
	return false, nil
}

// shortTables names the tables that hold fewer rows than one of their indexes lists.
func shortTables(ctx context.Context, from origin) (tables []string, err error) {
	// Unlike count(*), count(1) reads the index that it is told to.
	const isShort = "SELECT 1 WHERE (SELECT count(1) FROM %s INDEXED BY %s) > (SELECT count(1) FROM %[1]s NOT INDEXED)"
	err = sqlite.With(ctx, from.path, from.access, func(c *sqlite.Conn) {
		c.TolerateDamage()
		for _, table := range c.PlainTables("main") {
			for _, index := range c.Run("SELECT name FROM pragma_index_list(?)", table) {
				// An index that cannot be read tells nothing.
				_ = c.Query(fmt.Sprintf(isShort, sqlite.Ident(table), sqlite.Ident(index)), func(*sqlite.Row) {
					tables = append(tables, table)
				})
			}
		}
	})
	return slices.Compact(tables), err
}

// keepPages makes the copy of the pages the snapshot. Of a live database with a WAL it first makes that copy.
func (s *Snapshot) keepPages(ctx context.Context, live *sqlite.Conn, pages, target string) error {
	s.Verbatim = true
	if live != nil {
		if err := live.Raw.Backup("main", sqlite.URI(pages, sqlite.Create)); err != nil {
			return err
		}
	}
	if err := os.Rename(pages, target); err != nil {
		return err
	}
	_, err := CheckSnapshot(ctx, target)
	if sqlite.IsDamage(err) {
		s.Damage = err
		return nil
	}
	return err
}

// count leaves at zero what it cannot read.
func count(ctx context.Context, path string) (c Counts) {
	_ = sqlite.With(ctx, path, sqlite.Immutable, func(conn *sqlite.Conn) {
		const totals = "SELECT (SELECT count(*) FROM sessions), count(*) FROM messages"
		err := conn.Query(totals, func(row *sqlite.Row) { c.Sessions, c.Messages = row.ColumnInt64(0), row.ColumnInt64(1) })
		if err != nil {
			c.Rows = countRows(conn)
			return
		}
		c.Text = int64(conn.Float("SELECT " + textBytes + " FROM messages"))
		db := readSchema(conn, "main")
		if seconds := db.lastPrune(); seconds != 0 {
			c.Pruned = time.Unix(int64(seconds), 0)
		}
		c.Prunable, c.PrunableText = map[string]int64{}, map[string]int64{}
		days := map[string]string{}
		conn.Each("SELECT id, date(idle_since, 'unixepoch') AS day, messages, text FROM ("+db.prunable()+") "+
			"WHERE day IS NOT NULL",
			func(row *sqlite.Row) {
				day := row.ColumnText(1)
				days[row.ColumnText(0)] = day
				if messages := row.ColumnInt64(2); messages > 0 {
					c.Prunable[day] += messages
					c.PrunableText[day] += row.ColumnInt64(3)
				}
			})
		c.countLasting(db, days)
	})
	return c
}

// CountMessages returns the number of messages in a private copy, or 0 if it cannot tell.
func CountMessages(ctx context.Context, path string) (messages int64) {
	_ = sqlite.With(
		ctx,
		path,
		sqlite.Immutable,
		func(c *sqlite.Conn) { messages = int64(c.Float("SELECT count(*) FROM messages")) },
	)
	return messages
}

// countRows leaves out the tables of a search index, which shrink whenever SQLite tidies it.
func countRows(conn *sqlite.Conn) map[string]int64 {
	rows := map[string]int64{}
	for _, table := range conn.Run("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*'") {
		_ = conn.Query("SELECT count(*) FROM "+sqlite.Ident(table), func(row *sqlite.Row) {
			rows[strings.ToValidUTF8(table, "?")] = row.ColumnInt64(0)
		})
	}
	return rows
}

// CheckSnapshot runs SQLite's integrity check on a private copy. It passes a database that only its own program can
// check, and says so. A search index is checked as the tables that hold it, since only Hermes may have its tokenizer.
func CheckSnapshot(ctx context.Context, path string) (checked bool, err error) {
	err = sqlite.With(ctx, path, sqlite.Immutable, func(c *sqlite.Conn) { checked = c.Check("integrity_check") })
	return checked, err
}
