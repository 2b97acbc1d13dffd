package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
)

// Each change that herma makes moves the time of the folder sessions/, and adds a line to index/changes with the times
// before and after, and the ids. A change by anything else breaks that chain of times, and then all sessions count as changed.
const (
	changesFile = "changes"
	// Once the file is longer than this, its first half goes.
	longestChanges = 64 << 10
	// anySession stands for changes to more sessions than mostNamed.
	anySession, mostNamed = "*", 16
)

// A Mark is a moment in the store's history. The zero Mark is before all of it.
type Mark int64

func (s *Store) mark() Mark {
	if changed := s.ChangedAt(); !changed.IsZero() {
		return Mark(changed.UnixNano())
	}
	return 0
}

// IndexDir is the folder of all that can be made again from the sessions.
func (s *Store) IndexDir() string { return s.path("index") }

// ChangesSince lists the sessions that were added, changed or removed after a mark, and returns the present mark.
// If that list is not complete, any session may have changed.
func (s *Store) ChangesSince(since Mark) (ids []string, now Mark, isComplete bool) {
	now = s.mark()
	text := fsutil.Head(filepath.Join(s.IndexDir(), changesFile), 2*longestChanges)
	reached := strconv.FormatInt(int64(since), 10)
	_, rest, isListed := strings.Cut(text, "\n"+reached+" ")
	if !isListed {
		return nil, now, since == now && since != 0
	}
	hasReachedNow := since == now
	for line := range strings.Lines(reached + " " + rest) {
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[0] != reached || fields[2] == anySession {
			return nil, now, false
		}
		reached, ids = fields[1], append(ids, fields[2:]...)
		hasReachedNow = hasReachedNow || reached == strconv.FormatInt(int64(now), 10)
	}
	return lists.Distinct(ids), now, hasReachedNow
}

// changing runs what changes some sessions, and notes that it has. Without ids, any may have changed.
func (w *Writer) changing(change func() error, ids ...string) error {
	w.changesMu.Lock()
	defer w.changesMu.Unlock()
	before := w.mark()
	err := change()
	if touchErr := os.Chtimes(w.path("sessions"), time.Time{}, time.Now()); err == nil {
		err = touchErr
	}
	if len(ids) == 0 || len(ids) > mostNamed {
		ids = []string{anySession}
	}
	// A line that cannot be written only breaks the chain.
	_ = w.noteChange(fmt.Sprintf("\n%d %d %s", before, w.mark(), strings.Join(ids, " ")))
	return err
}

func (w *Writer) noteChange(line string) error {
	path := filepath.Join(w.IndexDir(), changesFile)
	if err := os.MkdirAll(w.IndexDir(), 0o700); err != nil {
		return err
	}
	if stateOf(path).size > longestChanges {
		return fsutil.Write(path, []byte(fsutil.Head(path, 2*longestChanges)[longestChanges/2:]+line))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(line)
	return err
}

// IndexLock is held by whoever writes or deletes the files of the index.
func (s *Store) IndexLock() string { return s.path("index.lock") }

// WithoutIndex deletes the index, and keeps it from being built again while some bytes are taken out of the store.
// Deleting the files is the one sure way to leave nothing in their free pages.
func (w *Writer) WithoutIndex(remove func() error) error {
	// Whoever holds the lock for longer is stuck, and writes only to files that are gone.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if unlock, err := fsutil.Lock(ctx, w.IndexLock()); err == nil {
		defer unlock()
	}
	if err := os.RemoveAll(w.IndexDir()); err != nil {
		return fmt.Errorf("cannot delete the index: %w", err)
	}
	return remove()
}
