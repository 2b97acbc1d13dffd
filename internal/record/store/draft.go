package store

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
)

const draftPrefix = "draft-"

// Draft is a session's folder in the making. Write the log to it, then Commit. Discard it in any case.
type Draft struct {
	*bufio.Writer
	store *Writer
	dir   string
	file  *os.File
	// base is the log whose first body bytes the draft continues, or nil if it holds a whole log.
	base *Log
	body int64
	// afterStep, which tests set, is called wherever a crash could interrupt an append.
	afterStep func()
	// Queued batches the fsync of new sessions. Writer.Flush stores them.
	Queued bool
}

// Draft begins a log.
func (w *Writer) Draft() (*Draft, error) {
	dir, err := os.MkdirTemp(w.path("tmp"), draftPrefix)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, LogFile), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Draft{Writer: bufio.NewWriterSize(file, 64<<10), store: w, dir: dir, file: file}, nil
}

// Inherit begins the draft with the first bytes of a log, which the kernel copies or shares.
func (d *Draft) Inherit(log *Log, size int64) error {
	inFile := min(size, log.Info.Size()-int64(len(log.end)))
	if _, err := log.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := io.CopyN(d.file, log.file, inFile); err != nil {
		return err
	}
	_, err := io.CopyN(d.file, bytes.NewReader(log.end), size-inFile)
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
	rawMeta, err := statefile.Encode(meta, jsontext.WithIndent("  "))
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
	rawOwn, err := statefile.Encode(session)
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
	if d.base != nil {
		return d.appendToBase(id)
	}
	if err := d.store.rollBack(SessionOf(id)); err != nil {
		return err
	}
	entries, _ := os.ReadDir(others)
	for _, entry := range entries {
		own := filepath.Join(d.dir, entry.Name())
		if fsutil.Reachable(own) || !entry.Type().IsRegular() {
			continue
		}
		if err := fsutil.CopyNew(filepath.Join(others, entry.Name()), own); err != nil {
			return err
		}
	}
	return d.store.changing(func() error {
		return fsutil.ReplaceDir(d.dir, d.store.folder(id), d.store.path("tmp", "parked", id))
	}, SessionOf(id))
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
		_ = w.Flush() // the final call of Flush returns the error
	}
}

// Flush puts the queued sessions in place, and returns what went wrong with any so far.
func (w *Writer) Flush() (err error) {
	w.queueMu.Lock()
	queue := w.queue
	w.queue = nil
	w.queueMu.Unlock()
	if len(queue) > 0 {
		add := func() error { return fsutil.AddDirs(w.path("sessions"), queue) }
		err = w.changing(add, slices.Collect(maps.Values(queue))...)
	}
	w.queueMu.Lock()
	defer w.queueMu.Unlock()
	w.queueErr = cmp.Or(w.queueErr, err)
	return w.queueErr
}

// Preview reads the log as it will be once the draft is committed.
// If the draft cannot be written, Commit fails too.
func (d *Draft) Preview() io.Reader {
	_ = d.Flush()
	written := io.NewSectionReader(d.file, 0, math.MaxInt64)
	if d.base != nil {
		return io.MultiReader(io.LimitReader(d.base.Reader(), d.body), written)
	}
	return written
}
