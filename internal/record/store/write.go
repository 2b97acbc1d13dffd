package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

// Writer holds the store's lock. Goroutines may share it if each works on its own sessions.
type Writer struct {
	*Store
	// Unlock lets other processes write.
	Unlock func()

	removedMu, changesMu sync.Mutex

	queueMu  sync.Mutex
	queue    map[string]string // ids, by the folder of their draft
	queueErr error
}

// Lock makes the store if need be, waits until no other process writes to it, and clears up after
// any that was killed.
func (s *Store) Lock(ctx context.Context) (*Writer, error) {
	// A folder that already holds other things is not herma's to close.
	if entries, err := os.ReadDir(s.dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(s.dir, 0o700)
	}
	for _, dir := range []string{s.path("sessions"), s.path("tmp", "parked")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot make the store: %w", err)
		}
	}
	unlock, err := fsutil.Lock(ctx, s.path("lock"))
	if err != nil {
		return nil, fmt.Errorf("cannot lock the store: %w", err)
	}
	w := &Writer{Store: s, Unlock: unlock}
	if err := w.cleanUp(); err != nil {
		w.Unlock()
		return nil, fmt.Errorf("cannot clear up after an interrupted write: %w", err)
	}
	return w, nil
}

// cleanUp puts back the folders that a killed writer had moved aside, and deletes its drafts.
func (w *Writer) cleanUp() error {
	parked, err := os.ReadDir(w.path("tmp", "parked"))
	if err != nil {
		return err
	}
	for _, entry := range parked {
		old, target := w.path("tmp", "parked", entry.Name()), w.folder(entry.Name())
		if _, err := os.Lstat(target); errors.Is(err, fs.ErrNotExist) {
			if err := os.Rename(old, target); err != nil {
				return err
			}
		}
		_ = os.RemoveAll(old)
	}
	leftovers, err := os.ReadDir(w.path("tmp"))
	for _, entry := range leftovers {
		if name := entry.Name(); strings.HasPrefix(name, draftPrefix) {
			w.discardLeftover(w.path("tmp", name))
		}
	}
	return err
}

// discardLeftover deletes a draft, after rolling back the append that it may have been in the middle of.
// If that fails, the draft stays, and so does the failure for whoever writes to that session.
func (w *Writer) discardLeftover(draft string) {
	id := fsutil.Head(filepath.Join(draft, targetFile), 1000)
	if !ValidID(id) || w.changing(func() error { return w.rollBack(id) }, id) == nil {
		_ = os.RemoveAll(draft)
	}
}

// Update rewrites what herma knows about a session, and leaves its log alone.
func (w *Writer) Update(session *Session) error {
	session.Version = formatVersion
	if err := w.rollBack(session.ID); err != nil {
		return err
	}
	return w.changing(func() error {
		return statefile.Save(filepath.Join(w.folder(session.ID), sessionFile), session)
	}, SessionOf(session.ID))
}
