package statedb

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// Contents is what a database holds, whatever its pages look like.
type Contents struct {
	// Sum is equal for two databases with the same rows. The search index does not count.
	Sum  string
	Rows int
	// Hermes says that it has sessions and messages.
	Hermes   bool
	Sessions int
}

// Survey reads every row of any SQLite database, and leaves no trace.
func Survey(path string) (Contents, error) { return viewed(path, survey) }

func survey(l *link) Contents {
	var c Contents
	sum, tables := sha256.New(), l.plainTables("main")
	for _, table := range tables {
		_, _ = fmt.Fprintln(sum, table)
		l.visit(func(s *sqlite3.Stmt) {
			c.Rows++
			if table == "sessions" {
				c.Sessions++
			}
			hashColumns(sum, s, s.ColumnCount())
		}, "SELECT * FROM "+ident(table))
	}
	c.Sum = hex.EncodeToString(sum.Sum(nil))
	c.Hermes = slices.Contains(tables, "sessions") && slices.Contains(tables, "messages")
	return c
}

func hashColumns(sum hash.Hash, s *sqlite3.Stmt, n int) {
	var length [8]byte
	for i := range n {
		value := s.ColumnRawBlob(i)
		binary.BigEndian.PutUint64(length[:], uint64(len(value)))
		sum.Write(length[:])
		sum.Write(value)
	}
}

// Sound returns an error if a database is damaged. It leaves no trace.
func Sound(path string) error {
	return view(path, func(l *link) { l.check("quick_check") })
}

// Clone copies a database page by page, with what its WAL holds, while others write to it.
func Clone(path, to string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if readHeader(f)[journalModeAt] != 2 && !hasWAL(path) {
		return copyAndRecover(context.Background(), f, to, 30*time.Second)
	}
	l, err := dial(path, "mode=rw")
	if err != nil {
		return err
	}
	l.err = l.conn.Backup("main", fileURI(to, ""))
	return l.close()
}

// Settle moves what a crashed writer left in the WAL into the main file, so that the side files
// can go. It is for a database that nobody has open.
func Settle(path string) error {
	l, err := dial(path, "mode=rw")
	if err != nil {
		return err
	}
	if busy := l.run("PRAGMA wal_checkpoint(TRUNCATE)"); l.err == nil && busy[0] != "0" {
		l.err = sqlite3.BUSY
	}
	return l.close()
}
