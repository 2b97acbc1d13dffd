package store

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
)

// A log grows in place: new events take the place of its costs and its end, and its body never changes.
//
//  1. The writer prepares the new end of the log, meta.json and herma.json in a draft.
//  2. It puts append.json into the session's folder. That holds all that is about to be overwritten.
//  3. It writes the log, and renames meta.json and then herma.json into place. The last rename commits.
//  4. It removes append.json.
//
// While append.json belongs to the herma.json beside it, a reader takes the old version from it, and the next writer
// puts that version back.
const (
	appendFile = "append.json"
	// targetFile, in a draft, names the session that it is being appended to.
	targetFile = "target"
	// heldEnd is how much of a log's end a reader keeps in memory. A log with longer closing events is copied instead.
	heldEnd = 32 << 10
)

// beforeAppend is the content of append.json.
type beforeAppend struct {
	Version int `json:"version"`
	// Own is the hash of the old herma.json.
	Own     eventlog.Hash `json:"own"`
	Body    int64         `json:"body"`
	Closing []byte        `json:"closing"`
	Meta    []byte        `json:"meta"`
}

// unfinishedAppend returns the version that a folder had before an append that has not committed, or nil.
func unfinishedAppend(dir string, rawOwn []byte) *beforeAppend {
	var before beforeAppend
	err := statefile.Load(filepath.Join(dir, appendFile), &before, &before.Version, formatVersion)
	if err != nil || before.Own != eventlog.Sum(rawOwn) || before.Body < 0 {
		return nil
	}
	return &before
}

// Continue begins the draft with the body of the session's current log. Commit then appends to that log, or replaces it
// if that cannot be done.
func (d *Draft) Continue(log *Log, body int64) error {
	writable, err := os.OpenFile(log.file.Name(), os.O_WRONLY, 0)
	if err == nil {
		defer writable.Close()
	}
	if closing := log.Info.Size() - body; err != nil || closing < 0 || closing > int64(len(log.end)) {
		return d.Inherit(log, body)
	}
	d.base, d.body = log, body
	return nil
}

// appendToBase commits a draft that holds only the new end of a log.
func (d *Draft) appendToBase(id string) error {
	dir := d.store.folder(id)
	closing := d.base.end[int64(len(d.base.end))-(d.base.Info.Size()-d.body):]
	before, err := statefile.Encode(beforeAppend{
		Version: formatVersion, Own: eventlog.Sum(d.base.rawOwn), Body: d.body, Closing: closing, Meta: d.base.rawMeta,
	})
	if err := cmp.Or(err, d.add(appendFile, before), d.add(targetFile, []byte(id)), d.store.rollBack(id)); err != nil {
		return err
	}
	for _, name := range []string{appendFile, MetaFile, sessionFile} {
		if err := fsutil.SyncFile(filepath.Join(d.dir, name)); err != nil {
			return err
		}
	}
	moveIn := func(name string) func() error {
		return func() error {
			if err := os.Rename(filepath.Join(d.dir, name), filepath.Join(dir, name)); err != nil {
				return err
			}
			return fsutil.SyncDir(dir)
		}
	}
	writeLog := func() error {
		tail, err := os.Open(filepath.Join(d.dir, LogFile))
		if err != nil {
			return err
		}
		defer tail.Close()
		return replaceEnd(filepath.Join(dir, LogFile), d.body, tail)
	}
	for _, step := range []func() error{moveIn(appendFile), writeLog, moveIn(MetaFile), moveIn(sessionFile)} {
		if err = step(); err != nil {
			break
		}
		if d.afterStep != nil {
			d.afterStep()
		}
	}
	// After the commit this only removes append.json.
	if undoErr := d.store.rollBack(id); undoErr != nil {
		d.dir = "" // the draft stays, so that the next writer tries again
		err = cmp.Or(err, undoErr)
	}
	return errors.Join(err, d.store.changing(func() error { return nil }, id))
}

// replaceEnd replaces what follows the body of a log, and waits for the disk.
func replaceEnd(path string, body int64, end io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(io.NewOffsetWriter(file, body), end)
	if err != nil {
		return err
	}
	return cmp.Or(file.Truncate(body+size), file.Sync())
}

// rollBack puts back the version that a session had before an append that did not commit. Unless meta.json was
// replaced already, that needs no room on the disk.
func (w *Writer) rollBack(id string) error {
	dir := w.folder(id)
	if !fsutil.Exists(filepath.Join(dir, appendFile)) {
		return nil
	}
	rawOwn, err := os.ReadFile(filepath.Join(dir, sessionFile))
	if err := fsutil.IgnoreMissing(err); err != nil {
		return err
	}
	if before := unfinishedAppend(dir, rawOwn); before != nil {
		err := fsutil.IgnoreMissing(replaceEnd(filepath.Join(dir, LogFile), before.Body, bytes.NewReader(before.Closing)))
		if meta, _ := os.ReadFile(filepath.Join(dir, MetaFile)); err == nil && !bytes.Equal(meta, before.Meta) {
			err = fsutil.Write(filepath.Join(dir, MetaFile), before.Meta)
		}
		if err != nil {
			return err
		}
	}
	return os.Remove(filepath.Join(dir, appendFile))
}

// sizedInfo describes a log file as it was before an append.
type sizedInfo struct {
	fs.FileInfo
	size int64
}

func (i sizedInfo) Size() int64 { return i.size }

// SameFile is os.SameFile for the Info of two logs.
func SameFile(a, b fs.FileInfo) bool {
	if sized, ok := a.(sizedInfo); ok {
		a = sized.FileInfo
	}
	if sized, ok := b.(sizedInfo); ok {
		b = sized.FileInfo
	}
	return os.SameFile(a, b)
}

// snapshot reads one version of a log: its body from the file, and its end from memory.
type snapshot struct{ *Log }

func (s snapshot) ReadAt(p []byte, offset int64) (n int, err error) {
	endAt := s.Info.Size() - int64(len(s.end))
	if offset < endAt {
		n, err = s.file.ReadAt(p[:min(int64(len(p)), endAt-offset)], offset)
	}
	if err == nil && n < len(p) {
		n += copy(p[n:], s.end[min(offset+int64(n)-endAt, int64(len(s.end))):])
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}
