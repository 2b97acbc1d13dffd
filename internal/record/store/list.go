package store

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"herma/internal/base/jobs"
)

// Large is the number of sessions from which a command that lists them no longer looks at the files of each.
const Large = 5000

// A store that is followed looks at the files of all sessions for at most one part in this many of the time.
const relistShare = 500

// listed is a Session as it was last read, with the state of the files that it came from.
type listed struct {
	session        *Session
	err            error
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

// LogStamp is the size and time that the log's file had when the session was listed.
func (s *Session) LogStamp() (size, modified int64) { return s.logState.size, s.logState.modified }

// catalog is what List last found.
type catalog struct {
	byID map[string]listed
	// some is what ListOf last found.
	some map[string]listed
	// sessions and problems are List's results, at mark.
	sessions []*Session
	problems []error
	mark     Mark
	// relistAt is when the files of all sessions are to be looked at again. It is zero unless the store is followed.
	relistAt   time.Time
	isFollowed bool
}

// Follow is for a process that lists the store again and again. List then reads only the sessions that a herma has
// changed, and notices other changes to their files a little later.
func (s *Store) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.isFollowed = true
}

// IsFollowed reports whether Follow has been called.
func (s *Store) IsFollowed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.isFollowed
}

// List describes every session, the most recently active first, and names those that cannot be
// read. Callers share the Sessions and must not change them.
func (s *Store) List() ([]*Session, []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.catalog
	changed, mark, isComplete := s.ChangesSince(c.mark)
	switch began := time.Now(); {
	case !isComplete || !began.Before(c.relistAt):
		ids, err := s.IDs()
		if err != nil {
			return nil, []error{err}
		}
		c.byID = s.read(ids, c.byID, make(map[string]listed, len(ids)))
		if c.isFollowed {
			c.relistAt = time.Now().Add(relistShare * time.Since(began))
		}
	case len(changed) == 0:
		return slices.Clone(c.sessions), slices.Clone(c.problems)
	default:
		s.read(changed, nil, c.byID)
	}
	c.mark = mark
	c.sessions, c.problems = s.arrange(c.byID)
	return slices.Clone(c.sessions), slices.Clone(c.problems)
}

// Relist is List that looks at the files of every session, even if the store is followed.
func (s *Store) Relist() ([]*Session, []error) {
	s.mu.Lock()
	s.catalog.relistAt = time.Time{}
	s.mu.Unlock()
	return s.List()
}

// ListOf is List for the sessions with these ids. It passes over those that the store does not have.
func (s *Store) ListOf(ids []string) ([]*Session, []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.some = s.read(ids, s.catalog.some, map[string]listed{})
	return s.arrange(s.catalog.some)
}

// read puts the sessions with the ids into a map, which it returns. It takes those that have not changed from known.
func (s *Store) read(ids []string, known, into map[string]listed) map[string]listed {
	found := make([]listed, len(ids))
	crashes := jobs.Each(context.Background(), len(ids), runtime.GOMAXPROCS(0), func(i int) error {
		found[i] = s.relist(ids[i], known[ids[i]])
		return nil
	})
	for i, id := range ids {
		found[i].err = cmp.Or(crashes[i], found[i].err)
		into[id] = found[i]
		if found[i].err != nil && !s.Has(id) {
			delete(into, id) // it has been removed
		}
	}
	return into
}

// arrange sorts the sessions and marks their overlaps. The caller holds s.mu.
func (s *Store) arrange(byID map[string]listed) (sessions []*Session, problems []error) {
	sessions = make([]*Session, 0, len(byID))
	for _, entry := range byID {
		if entry.err != nil {
			problems = append(problems, entry.err)
		} else {
			sessions = append(sessions, entry.session)
		}
	}
	slices.SortFunc(problems, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	s.markOverlaps(sessions)
	slices.SortFunc(sessions, func(a, b *Session) int {
		if order := b.Summary.LastAt.Compare(a.Summary.LastAt); order != 0 {
			return order
		}
		return cmp.Compare(b.ID, a.ID)
	})
	return sessions, problems
}

// relist reads no more of a session than it must: nothing if it is as before, and as a rule only herma.json.
func (s *Store) relist(id string, before listed) listed {
	dir := s.folder(id) + string(filepath.Separator)
	now := listed{
		session: before.session,
		log:     stateOf(dir + LogFile),
		own:     stateOf(dir + sessionFile),
		meta:    stateOf(dir + MetaFile),
	}
	if before.err == nil && now.session != nil && now == before {
		return now
	}
	now.session = &Session{ID: id}
	own, _ := os.ReadFile(dir + sessionFile)
	if now.session.decode(own) != nil || now.log.size == 0 || now.session.Log.Bytes != now.log.size {
		now.session, now.err = s.Describe(id)
	}
	if now.err == nil {
		now.session.metaMissing, now.session.logState = now.meta == fileState{}, now.log
	}
	return now
}
