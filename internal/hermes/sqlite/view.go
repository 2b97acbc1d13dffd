package sqlite

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
)

// View calls read with one state of a database that Hermes may be writing. It makes no side files, and never holds up
// a writer for more than about a second. If a write voids what was read, it calls read again.
func View(ctx context.Context, path string, read func(*Conn)) error {
	path = fsutil.RealPath(path) // side files lie beside the real one
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Without a journal nobody is writing, so the file is read in place and without a lock.
	if before, _, _ := stampOf(f); !usesWAL(f) && !hasContent(path+"-journal") {
		err := With(ctx, path, Immutable, read)
		if after, _, _ := stampOf(f); after == before {
			return err
		}
	}
	if usesWAL(f) { // where a reader holds nobody up
		return With(ctx, path, ReadOnly, read)
	}
	if info, err := f.Stat(); err == nil && !fsutil.HasRoom(os.TempDir(), info.Size()) {
		return fmt.Errorf("it is being written to, and %s has no room for a copy: set TMPDIR", os.TempDir())
	}
	dir, err := os.MkdirTemp("", "herma-view-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	clone := filepath.Join(dir, "clone.db")
	if err := CopyPages(ctx, f, clone, 30*time.Second); err != nil {
		return err
	}
	return With(ctx, clone, Immutable, read)
}

// usesWAL reports whether a database is in WAL mode and has its log beside it.
func usesWAL(f *os.File) bool {
	return InWALMode(f) && fsutil.Exists(f.Name()+"-wal")
}

// Viewed is View for a function with a result, which it calls within one transaction.
func Viewed[T any](path string, read func(*Conn) T) (result T, err error) {
	err = View(context.Background(), path, func(c *Conn) {
		c.Run("BEGIN")
		result = read(c)
	})
	return result, err
}
