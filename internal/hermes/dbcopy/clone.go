package dbcopy

import (
	"context"
	"os"
	"time"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/hermes/sqlite"
)

// Clone copies a database page by page, with what its WAL holds, while others write to it.
func Clone(path, to string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if !sqlite.InWALMode(f) {
		return sqlite.CopyPages(context.Background(), f, to, 30*time.Second)
	}
	return sqlite.With(context.Background(), path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.Fail(c.Raw.Backup("main", sqlite.URI(to, sqlite.Create)))
	})
}

// Settle moves what a crashed writer left in the WAL into the main file, so that the side files
// can go. It is for a database that nobody has open.
func Settle(path string) error {
	return sqlite.With(context.Background(), path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		if isBusy := c.Float("PRAGMA wal_checkpoint(TRUNCATE)") != 0; isBusy {
			c.Fail(sqlite3.BUSY)
		}
	})
}
