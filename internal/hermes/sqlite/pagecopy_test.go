package sqlite

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// newLedgers makes a database in rollback-journal mode with a row at each end, and megabytes between them.
func newLedgers(t *testing.T, megabytes string) (string, *sqlite3.Conn) {
	path := filepath.Join(t.TempDir(), "large.db")
	conn, err := sqlite3.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	if err := cmp.Or(conn.BusyTimeout(time.Minute), conn.Exec(`PRAGMA synchronous=OFF;
		CREATE TABLE first(n); INSERT INTO first VALUES(0);
		CREATE TABLE filler(b);
		WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < `+megabytes+`)
		INSERT INTO filler SELECT zeroblob(1 << 20) FROM c;
		CREATE TABLE last(n); INSERT INTO last VALUES(0)`)); err != nil {
		t.Fatal(err)
	}
	return path, conn
}

func keepWriting(t *testing.T, conn *sqlite3.Conn) {
	var writer sync.WaitGroup
	writer.Go(func() {
		for t.Context().Err() == nil {
			if err := conn.Exec("BEGIN IMMEDIATE; UPDATE first SET n = n + 1; UPDATE last SET n = n + 1; COMMIT"); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Millisecond) // SQLite's lock is not fair
		}
	})
	t.Cleanup(writer.Wait)
}

func endsAgree(t *testing.T, path string) (agree bool) {
	err := With(t.Context(), path, ReadOnly, func(c *Conn) { agree = c.Any("SELECT 1 FROM first, last WHERE first.n = last.n") })
	return err == nil && agree
}

func TestACopyThatOutlastsItsLockIsOneStateOrFails(t *testing.T) {
	t.Parallel()
	path, conn := newLedgers(t, "20")
	keepWriting(t, conn)
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for range 5 {
		err := copyPages(t.Context(), f, path+".copy", 0, 50*time.Millisecond)
		gaveUp := errors.Is(err, errRestless) || errors.Is(err, sqlite3.BUSY)
		if !gaveUp && (err != nil || !endsAgree(t, path+".copy")) {
			t.Fatalf("the copy is of two states: %v", err)
		}
	}
}

func TestAViewIsOneStateAndHoldsNoLock(t *testing.T) {
	t.Parallel()
	path, conn := newLedgers(t, "1")
	for _, start := range []string{"BEGIN", "BEGIN; UPDATE first SET n = n"} { // the second leaves a journal
		err := cmp.Or(conn.BusyTimeout(0), conn.Exec(start))
		commit := sync.OnceValue(
			func() error { return conn.Exec("UPDATE first SET n = n + 1; UPDATE last SET n = n + 1; COMMIT") },
		)
		agree, viewErr := Viewed(path, func(c *Conn) bool {
			first := c.Run("SELECT n FROM first")
			err = cmp.Or(err, commit())
			return slices.Equal(first, c.Run("SELECT n FROM last"))
		})
		if err := cmp.Or(err, viewErr); err != nil || !agree {
			t.Errorf("%s: the ends agree: %v, with %v", start, agree, err)
		}
	}
}
