// Package index keeps a SQLite file beside the logs, which tells where text cannot be and when each session was active.
//
// It is a cache, and only ever says what need not be read. Whatever it does not cover, or covers as it no longer is, is
// read from the logs, and so is everything if the file is missing, locked or damaged. Each page has a checksum.
// It holds no text, only hashes of short runs of letters.
package index

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/store"
)

// version changes with the schema, and with what text an event has. An index of another version is made anew.
const version = 1

const schema = `
PRAGMA user_version = 1;
CREATE TABLE state (generation INTEGER NOT NULL, mark INTEGER NOT NULL, chunks INTEGER NOT NULL, dead INTEGER NOT NULL);
INSERT INTO state VALUES (random(), 0, 0, 0);
CREATE TABLE outline (id TEXT PRIMARY KEY, native TEXT NOT NULL, last_at INTEGER NOT NULL, odd INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX outline_native ON outline (native);
CREATE INDEX outline_time ON outline (last_at);
CREATE INDEX outline_odd ON outline (odd) WHERE odd;
CREATE TABLE logs (id TEXT PRIMARY KEY, size INTEGER NOT NULL, modified INTEGER NOT NULL, edge TEXT NOT NULL, chunks TEXT NOT NULL)
	WITHOUT ROWID;
CREATE VIRTUAL TABLE grams USING fts5 (text, content = '', columnsize = 0, detail = none, tokenize = ascii);
INSERT INTO grams (grams, rank) VALUES ('hashsize', 8388608);
`

// busyTimeout is how long a reader waits for the writer, before it reads the logs instead.
const busyTimeout = 300 * time.Millisecond

var errUnusable = errors.New("the index is damaged, or of another version")

// An Index is that of one store. It is safe for concurrent use.
type Index struct {
	store *store.Store

	mu sync.Mutex
	// logs is the table of that name, as it was at generation.
	logs       map[string]covered
	generation string
}

// Of returns the index of a store, which need not exist.
func Of(st *store.Store) *Index { return &Index{store: st} }

func (x *Index) path() string { return filepath.Join(x.store.IndexDir(), "index.db") }

// Size is that of the index's file.
func (x *Index) Size() int64 {
	if info, err := os.Stat(x.path()); err == nil {
		return info.Size()
	}
	return 0
}

// read runs queries on one state of the index. It deletes an index that it finds damaged.
func (x *Index) read(queries func(*sqlite.Conn)) error {
	err := x.transact(sqlite.ReadOnly, queries)
	if isDamage(err) {
		if unlock, err := fsutil.TryLock(x.store.IndexLock()); err == nil {
			defer unlock()
			_ = x.remove() // the next writer tries again
		}
	}
	return err
}

// write runs statements in one transaction, on a new index if there is no sound one. It fails with fsutil.ErrLocked
// while another herma writes the index or removes something from the store.
func (x *Index) write(statements func(*sqlite.Conn)) error {
	unlock, err := fsutil.TryLock(x.store.IndexLock())
	if err != nil {
		return err
	}
	defer unlock()
	change := func(c *sqlite.Conn) {
		statements(c)
		c.Run("UPDATE state SET generation = random()")
		c.Run("COMMIT")
	}
	if err = errUnusable; x.Size() > 0 {
		err = x.transact(sqlite.ReadWrite, change)
	}
	if !isDamage(err) {
		return err
	}
	if err := x.create(); err != nil {
		return err
	}
	return x.transact(sqlite.ReadWrite, change)
}

func (x *Index) transact(access sqlite.Access, use func(*sqlite.Conn)) error {
	return sqlite.With(context.Background(), x.path(), access, func(c *sqlite.Conn) {
		c.EnableFTS5()
		c.Fail(c.Raw.BusyTimeout(busyTimeout))
		c.Run("BEGIN")
		if c.Float("PRAGMA user_version") != version {
			c.Fail(errUnusable)
		}
		if c.Err == nil {
			use(c)
		}
	})
}

// create makes an empty index in place of any other. Readers never meet one that is half made.
func (x *Index) create() error {
	draft := x.path() + ".new"
	if err := errors.Join(x.remove(), os.MkdirAll(x.store.IndexDir(), 0o700)); err != nil {
		return err
	}
	err := errors.Join(os.WriteFile(draft, nil, 0o600), fsutil.IgnoreMissing(os.Remove(draft+"-journal")))
	if err == nil {
		err = sqlite.With(context.Background(), draft, sqlite.ReadWrite, func(c *sqlite.Conn) {
			c.Run("PRAGMA synchronous = OFF")
			c.EnableFTS5()
			c.Fail(errors.Join(c.Raw.EnableChecksums("main"), c.Raw.Exec(schema)))
		})
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, x.path())
}

func (x *Index) remove() error {
	return errors.Join(os.RemoveAll(x.path()), os.RemoveAll(x.path()+"-journal"))
}

func isDamage(err error) bool {
	return errors.Is(err, errUnusable) || sqlite.IsDamage(err) || sqlite.IsBadChecksum(err) || sqlite.IsRefusal(err)
}
