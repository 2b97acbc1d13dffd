package statedb

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
)

// view calls read with one state of a database that Hermes may be writing. It makes no side files, and never holds up
// a writer for more than about a second. If a write voids what was read, it calls read again.
func view(path string, read func(*link)) error {
	path = fsutil.RealPath(path) // side files lie beside the real one
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	// Without a journal nobody is writing, so the file is read in place and without a lock.
	if before, _, _ := stampOf(f); !usesWAL(f) && !hasContent(path+"-journal") {
		err := with(path, immutable, read)
		if after, _, _ := stampOf(f); after == before {
			return err
		}
	}
	if usesWAL(f) { // where a reader holds nobody up
		return with(path, "mode=ro", read)
	}
	dir, err := os.MkdirTemp("", "herma-view-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	clone := filepath.Join(dir, "clone.db")
	if err := copyAndRecover(context.Background(), f, clone, 30*time.Second); err != nil {
		return err
	}
	return with(clone, immutable, read)
}

// usesWAL reports whether a database is in WAL mode and has its log beside it.
func usesWAL(f *os.File) bool {
	return hasWAL(f.Name()) || readHeader(f)[journalModeAt] == 2 && fsutil.Exists(f.Name()+"-wal")
}

// with opens a database, calls use, and returns the first error.
func with(path, options string, use func(*link)) error {
	l, err := dial(path, options)
	if err != nil {
		return err
	}
	use(l)
	return l.close()
}

// viewed is view for a function with a result.
func viewed[T any](path string, read func(*link) T) (result T, err error) {
	err = view(path, func(l *link) {
		l.run("BEGIN")
		result = read(l)
	})
	return result, err
}
