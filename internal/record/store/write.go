package store

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"herma/internal/base/fsutil"
	"herma/internal/record/eventlog"
)

// Writer holds the store's lock. Goroutines may share it if each works on its own sessions.
type Writer struct {
	*Store
	lock *flock.Flock

	removedMu sync.Mutex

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
	w := &Writer{Store: s, lock: flock.New(s.path("lock"))}
	if _, err := w.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock the store: %w", err)
	}
	if err := w.recover(); err != nil {
		w.Unlock()
		return nil, fmt.Errorf("cannot clear up after an interrupted write: %w", err)
	}
	return w, nil
}

// Unlock lets other processes write.
func (w *Writer) Unlock() { _ = w.lock.Close() }

func (w *Writer) recover() error {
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
			_ = os.RemoveAll(w.path("tmp", name))
		}
	}
	return err
}

const draftPrefix = "draft-"

// Draft is a session's folder in the making. Write the log to it, then Commit. Discard it in any case.
type Draft struct {
	*bufio.Writer
	store *Writer
	dir   string
	file  *os.File
	// Queued lets a session that is new to the store wait for others, until Writer.Settle.
	Queued bool
}

// Draft begins a log.
func (w *Writer) Draft() (*Draft, error) {
	dir, err := os.MkdirTemp(w.path("tmp"), draftPrefix)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, LogFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Draft{Writer: bufio.NewWriterSize(file, 64<<10), store: w, dir: dir, file: file}, nil
}

// Inherit begins the draft with the first bytes of a log, which the kernel copies or shares.
func (d *Draft) Inherit(log *Log, size int64) error {
	if _, err := log.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(d.file, log.file, size)
	return err
}

// Discard removes whatever was not committed.
func (d *Draft) Discard() {
	_ = d.file.Close()
	if d.dir != "" {
		_ = os.RemoveAll(d.dir)
	}
}

// Commit makes the draft the session's folder, in one step.
func (d *Draft) Commit(session *Session, meta *eventlog.Meta) error {
	rawMeta, err := encode(meta, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return d.commit(session, rawMeta)
}

// CommitAs is Commit for a copy of a log, whose meta.json is kept byte for byte.
func (d *Draft) CommitAs(session *Session, original *Log) error {
	return d.commit(session, original.rawMeta)
}

func (d *Draft) commit(session *Session, rawMeta []byte) error {
	session.Version = formatVersion
	rawOwn, err := encode(session)
	if err != nil {
		return err
	}
	if err := errors.Join(d.add(MetaFile, rawMeta), d.add(sessionFile, rawOwn)); err != nil {
		return err
	}
	return d.finish(d.store.folder(session.ID), session.ID)
}

func (d *Draft) add(name string, data []byte) error {
	return os.WriteFile(filepath.Join(d.dir, name), data, 0o600)
}

// finish adds the files of a folder that the draft lacks, and puts the draft in place as the id.
func (d *Draft) finish(others, id string) error {
	if err := errors.Join(d.Flush(), d.file.Close()); err != nil {
		return err
	}
	if d.Queued {
		d.store.enqueue(d.dir, id)
		d.dir = ""
		return nil
	}
	entries, _ := os.ReadDir(others)
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(d.dir, entry.Name())); err == nil || !entry.Type().IsRegular() {
			continue
		}
		data, err := os.ReadFile(filepath.Join(others, entry.Name()))
		if err == nil {
			err = d.add(entry.Name(), data)
		}
		if err != nil {
			return err
		}
	}
	return fsutil.ReplaceDir(d.dir, d.store.folder(id), d.store.path("tmp", "parked", id))
}

func (w *Writer) enqueue(dir, id string) {
	const batch = 100
	w.queueMu.Lock()
	if w.queue == nil {
		w.queue = map[string]string{}
	}
	w.queue[dir] = id
	full := len(w.queue) >= batch
	w.queueMu.Unlock()
	if full {
		_ = w.Settle() // the last call returns it
	}
}

// Settle puts the queued sessions in place, and returns what went wrong with any so far.
func (w *Writer) Settle() (err error) {
	w.queueMu.Lock()
	queue := w.queue
	w.queue = nil
	w.queueMu.Unlock()
	if len(queue) > 0 {
		err = fsutil.AddDirs(w.path("sessions"), queue)
	}
	w.queueMu.Lock()
	defer w.queueMu.Unlock()
	w.queueErr = cmp.Or(w.queueErr, err)
	return w.queueErr
}

// KeepRevision copies a session as it stands to its revisions, and returns the copy's id.
func (w *Writer) KeepRevision(log *Log) (string, error) {
	revisions := w.Revisions(log.id)
	if len(revisions) > 0 { // a killed run may have kept it already
		if last, err := w.Open(revisions[len(revisions)-1]); err == nil {
			defer last.Close()
			if last.Info.Size() == log.Info.Size() && string(last.rawMeta) == string(log.rawMeta) && last.Verify().OK && log.Verify().OK {
				return last.id, nil
			}
		}
	}
	id := log.id + "@" + strconv.Itoa(len(revisions)+1)
	return id, w.KeepRevisionAs(log, id)
}

// KeepRevisionAs copies a session as it stands to the revision with the id, replacing any.
func (w *Writer) KeepRevisionAs(log *Log, id string) error {
	if err := os.MkdirAll(w.path("revisions", log.id), 0o700); err != nil {
		return err
	}
	d, err := w.Draft()
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := errors.Join(fsutil.SyncDir(w.path("revisions")), d.Inherit(log, log.Info.Size())); err != nil {
		return err
	}
	return d.finish(w.folder(log.id), id)
}

// AddRevision stores a log from elsewhere as a revision of a session, unless it is one already.
func (w *Writer) AddRevision(id string, log *Log, session Session) (revision string, added bool, err error) {
	revisions := w.Revisions(id)
	for _, revision := range revisions {
		if known, err := w.session(revision); err == nil && known.Log == session.Log {
			return revision, false, nil
		}
	}
	session.ID = id + "@" + strconv.Itoa(len(revisions)+1)
	if err := os.MkdirAll(w.path("revisions", id), 0o700); err != nil {
		return "", false, err
	}
	d, err := w.Draft()
	if err != nil {
		return "", false, err
	}
	defer d.Discard()
	if err := errors.Join(fsutil.SyncDir(w.path("revisions")), d.Inherit(log, log.Info.Size())); err != nil {
		return "", false, err
	}
	return session.ID, true, d.CommitAs(&session, log)
}

// Update rewrites what herma knows about a session, and leaves its log alone.
func (w *Writer) Update(session *Session) error {
	session.Version = formatVersion
	if err := w.save(filepath.Join(w.folder(session.ID), sessionFile), session); err != nil {
		return err
	}
	return os.Chtimes(w.path("sessions"), time.Time{}, time.Now()) // for ChangedAt
}

func (w *Writer) save(path string, v any) error {
	data, err := encode(v)
	if err != nil {
		return err
	}
	return fsutil.Write(path, data)
}

// load reads one of the store's own files, and leaves v as it is if there is none.
func (s *Store) load(name string, v any, version *int) error {
	data, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return decode(s.path(name), data, v, version)
}
