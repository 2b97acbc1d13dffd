package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// Log is one revision of a session, which stays as it is however the store changes. Close it.
type Log struct {
	// Meta is nil if meta.json cannot be read; MetaErr then says why.
	Meta    *eventlog.Meta
	MetaErr error
	// Info describes the open events.jsonl.
	Info fs.FileInfo

	id   string
	file *os.File
	// end is the last bytes of this version, which an append may overwrite in the file.
	end     []byte
	rawMeta []byte
	rawOwn  []byte
	label   *Label // set by Relabel
	sent    Label  // set by SetMoney and SetHost
}

// Open opens a session by its whole id, or an earlier revision by "ID@N".
func (s *Store) Open(id string) (*Log, error) {
	if !validRevisionID(id) {
		return nil, fmt.Errorf("%w %q", ErrNoSession, id)
	}
	log, err := openFolder(s.folder(id))
	if err != nil {
		return nil, fmt.Errorf("session %s: %w", id, s.explainMissing(id, err))
	}
	log.id = id
	return log, nil
}

// OpenPath opens a session's folder or a log file that lies outside the store.
// A log has a meta.json only under its usual name.
func OpenPath(path string) (*Log, error) {
	if fsutil.IsDir(path) {
		return openFolder(path)
	}
	if filepath.Base(path) == LogFile {
		return openFolder(filepath.Dir(path))
	}
	return openFile(path)
}

func openFile(path string) (*Log, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Log{file: file, Info: info, MetaErr: fs.ErrNotExist}, nil
}

// openFolder reads the three files of a session, again if a writer changes them meanwhile.
func openFolder(dir string) (*Log, error) {
	for {
		log, isWhole, err := openVersion(dir)
		if err != nil || isWhole {
			return log, err
		}
		log.Close()
	}
}

// openVersion reports whether the files that it read belong together.
func openVersion(dir string) (log *Log, isWhole bool, err error) {
	rawOwn, _ := os.ReadFile(filepath.Join(dir, sessionFile))
	log, err = openFile(filepath.Join(dir, LogFile))
	if err != nil {
		return nil, false, err
	}
	opened := log.Info
	log.rawOwn = rawOwn
	before := unfinishedAppend(dir, rawOwn)
	if before != nil {
		log.Info = sizedInfo{opened, before.Body + int64(len(before.Closing))}
		log.end, log.rawMeta, log.MetaErr = before.Closing, before.Meta, nil
	} else {
		log.end = make([]byte, min(heldEnd, opened.Size()))
		if n, _ := log.file.ReadAt(log.end, opened.Size()-int64(len(log.end))); n < len(log.end) {
			log.end = nil // whoever reads the log meets the error
		}
		log.rawMeta, log.MetaErr = os.ReadFile(filepath.Join(dir, MetaFile))
	}
	if log.MetaErr == nil {
		log.Meta, log.MetaErr = eventlog.ParseMeta(log.rawMeta)
	}
	// An append that began meanwhile is still under way, has replaced herma.json, or has touched the log.
	hasBegun := before == nil && unfinishedAppend(dir, rawOwn) != nil
	ownNow, _ := os.ReadFile(filepath.Join(dir, sessionFile))
	now, err := os.Stat(filepath.Join(dir, LogFile))
	if err != nil || !os.SameFile(now, opened) || hasBegun || !bytes.Equal(ownNow, rawOwn) {
		return log, false, nil
	}
	// A relay's log has no herma.json, and is appended to in its own way.
	isUntouched := now.Size() == opened.Size() && now.ModTime().Equal(opened.ModTime())
	return log, isUntouched || before != nil || rawOwn == nil, nil
}

// Close releases the log.
func (l *Log) Close() { _ = l.file.Close() }

// Reader reads the events from the start. Readers are independent of each other.
func (l *Log) Reader() *io.SectionReader { return io.NewSectionReader(snapshot{l}, 0, l.Info.Size()) }

// Verify checks every event, and the whole against meta.json.
func (l *Log) Verify() eventlog.Verdict { return l.Judge(eventlog.Verify(l.Reader(), l.Meta)) }

// Judge fails a sound chain whose meta.json is damaged, or missing from a store.
func (l *Log) Judge(v eventlog.Verdict) eventlog.Verdict {
	if v.OK && l.MetaErr != nil && (l.id != "" || !errors.Is(l.MetaErr, fs.ErrNotExist)) {
		v.OK = false
		v.Problem = fmt.Sprintf("the chain is whole, but its meta.json cannot be read: %v", l.MetaErr)
	}
	return v
}

// Session describes the log, from herma.json if that fits it and from the events if not.
func (l *Log) Session() (*Session, error) {
	session := &Session{ID: l.id}
	if err := session.decode(l.rawOwn); errors.Is(err, statefile.ErrNewer) {
		return nil, fmt.Errorf("session %s: %s: %w", l.id, sessionFile, err)
	} else if err != nil {
		session = &Session{ID: l.id}
	}
	if session.Version == 0 || session.Log.Bytes != l.Info.Size() {
		was := session.Summary
		session.Summary = summary.Of(l.Reader())
		session.Log = eventlog.Position{Bytes: l.Info.Size()}
		session.Resized = session.Version != 0
		if session.Resized { // it may have lost its first line
			session.Summary.NativeID, session.Summary.StartedAt = was.NativeID, was.StartedAt
		}
		if l.Meta != nil {
			session.Log.Events, session.Log.Head = l.Meta.EventCount, l.Meta.HeadHash
		}
	}
	return session, nil
}

// Describe returns what the store knows of one session or revision.
func (s *Store) Describe(id string) (*Session, error) {
	log, err := s.Open(id)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return log.Session()
}
