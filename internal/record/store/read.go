package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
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

	id      string
	file    *os.File
	rawMeta []byte
	rawOwn  []byte
	label   *Label // set by Relabel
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

// openFolder reads the three files of a session, again if a writer replaces them meanwhile.
func openFolder(dir string) (*Log, error) {
	path := filepath.Join(dir, LogFile)
	for {
		log, err := openFile(path)
		if err != nil {
			return nil, err
		}
		log.rawMeta, log.MetaErr = os.ReadFile(filepath.Join(dir, MetaFile))
		if log.MetaErr == nil {
			log.Meta, log.MetaErr = eventlog.ParseMeta(log.rawMeta)
		}
		log.rawOwn, _ = os.ReadFile(filepath.Join(dir, sessionFile))
		// The three belong together unless a writer swapped the folder meanwhile.
		if now, err := os.Stat(path); err == nil && os.SameFile(now, log.Info) {
			return log, nil
		}
		log.Close()
	}
}

// Close releases the log.
func (l *Log) Close() { _ = l.file.Close() }

// Reader reads the events from the start. Readers are independent of each other.
func (l *Log) Reader() *io.SectionReader { return io.NewSectionReader(l.file, 0, l.Info.Size()) }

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

// listed is a Session as List last read it, with the state of the files that it came from.
type listed struct {
	session        *Session
	log, own, meta fileState
}

type fileState struct{ size, modified int64 }

func stateOf(path string) fileState {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}
	}
	return fileState{info.Size(), info.ModTime().UnixNano()}
}

// List describes every session, the most recently active first, and names those that cannot be
// read. Callers share the Sessions and must not change them.
func (s *Store) List() ([]*Session, []error) {
	ids, err := s.IDs()
	if err != nil {
		return nil, []error{err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := make([]listed, len(ids))
	errs := jobs.Each(context.Background(), len(ids), runtime.GOMAXPROCS(0), func(i int) (err error) {
		found[i], err = s.relist(ids[i])
		return err
	})
	var problems []error
	sessions := make([]*Session, 0, len(ids))
	s.listed = make(map[string]listed, len(ids))
	for i, id := range ids {
		if errs[i] != nil {
			problems = append(problems, errs[i])
		} else {
			s.listed[id] = found[i]
			sessions = append(sessions, found[i].session)
		}
	}
	s.markOverlaps(sessions)
	slices.SortFunc(sessions, func(a, b *Session) int {
		return cmp.Or(b.Summary.LastAt.Compare(a.Summary.LastAt), cmp.Compare(b.ID, a.ID))
	})
	return sessions, problems
}

// relist reads no more of a session than it must: nothing if it is unchanged, and as a rule
// only herma.json.
func (s *Store) relist(id string) (now listed, err error) {
	dir := s.folder(id) + string(filepath.Separator)
	now = listed{
		session: s.listed[id].session,
		log:     stateOf(dir + LogFile), own: stateOf(dir + sessionFile), meta: stateOf(dir + MetaFile),
	}
	if now.session != nil && now == s.listed[id] {
		return now, nil
	}
	now.session = &Session{ID: id}
	own, _ := os.ReadFile(dir + sessionFile)
	if now.session.decode(own) != nil || now.log.size == 0 || now.session.Log.Bytes != now.log.size {
		now.session, err = s.Describe(id)
	}
	if err == nil {
		now.session.metaMissing = now.meta == fileState{}
	}
	return now, err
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
