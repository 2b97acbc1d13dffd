package ingest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// lockedStore is a store that this process has locked, with an index of what it holds.
type lockedStore struct {
	*store.Writer
	now        func() time.Time
	recorded   map[string][]*store.Session // by native id
	unreadable []unreadable
	removed    map[store.Identity]store.Removal
	names      names
	// isSurveyed says that the fields above cover the whole store.
	isSurveyed bool
}

// lock waits for the store's lock, and indexes the store. The caller unlocks it.
func (im *Importer) lock(ctx context.Context) (*lockedStore, error) {
	s, err := im.lockWithoutSurvey(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.survey(); err != nil {
		s.Unlock()
		return nil, err
	}
	return s, nil
}

func (im *Importer) lockWithoutSurvey(ctx context.Context) (*lockedStore, error) {
	writer, err := im.Store.Lock(ctx)
	if err != nil {
		return nil, err
	}
	s := &lockedStore{Writer: writer, now: im.Now}
	s.recorded = map[string][]*store.Session{}
	s.removed, err = im.removals.Get("", s.RemovedStamp(), func() (map[store.Identity]store.Removal, error) {
		removed, err := s.Removed()
		byIdentity := map[store.Identity]store.Removal{}
		for _, removal := range removed {
			byIdentity[removal.Identity] = removal
		}
		return byIdentity, err
	})
	if err != nil {
		s.Unlock()
		return nil, err
	}
	return s, nil
}

// survey indexes the sessions anew.
func (s *lockedStore) survey() error {
	sessions, _ := s.Relist() // findUnreadable describes the rest
	return s.index(sessions)
}

// find indexes the log of one session. Only if that does not lie under the session's id does it index all.
func (s *lockedStore) find(database, id string) error {
	if s.isSurveyed {
		return nil
	}
	if session, err := s.Describe(id); err == nil && session.IsFrom(database) && session.Summary.NativeID == id {
		s.recorded[id] = []*store.Session{session}
		return nil
	}
	sessions, _ := s.List()
	return s.index(sessions)
}

func (s *lockedStore) index(sessions []*store.Session) error {
	s.isSurveyed = true
	s.recorded = map[string][]*store.Session{}
	for _, session := range sessions {
		s.recorded[session.Summary.NativeID] = append(s.recorded[session.Summary.NativeID], session)
	}
	ids, err := s.IDs()
	s.names.reset(ids)
	s.unreadable = s.findUnreadable(ids, sessions)
	return err
}

// removal reports whether a session was removed, and whether it was removed for its age and has been used since.
func (s *lockedStore) removal(identity store.Identity, lastUsed time.Time) (removed, usedAgain bool) {
	removal, removed := s.findRemoval(identity)
	return removed, !removal.IdleSince.IsZero() && lastUsed.After(removal.IdleSince)
}

func (s *lockedStore) findRemoval(identity store.Identity) (store.Removal, bool) {
	removal, found := s.removed[identity]
	if !found { // its start was not known when it was removed
		removal, found = s.removed[store.Identity{NativeID: identity.NativeID}]
	}
	return removal, found
}

// note adds a dated note to a session, and returns its text.
func (s *lockedStore) note(session *store.Session, text string) string {
	session.Notes = append(slices.Clone(session.Notes), store.Note{At: s.now().UTC(), Text: text})
	return text
}

// setAside keeps a log as a revision, and says so in a note on the session that replaces it. The note is lead
// followed by the revision's id.
func (s *lockedStore) setAside(log *store.Log, successor *store.Session, lead string) (revision, note string, err error) {
	if revision, err = s.KeepRevision(log); err != nil {
		return "", "", err
	}
	note = s.note(successor, lead+revision)
	if !log.Verify().OK {
		successor.Notes[len(successor.Notes)-1].Damaged = revision
	}
	return revision, note, nil
}

// names hands out folder names. It ignores case, as some file systems do.
type names struct {
	mu    sync.Mutex
	taken map[string]bool
}

func (n *names) reset(ids []string) {
	n.taken = make(map[string]bool, len(ids))
	for _, id := range ids {
		n.taken[strings.ToLower(id)] = true
	}
}

// claim returns the session's own id if that is free, and otherwise adds "-2", "-3" and so on.
// An id that cannot name a folder is hashed as agit does it.
func (n *names) claim(id string) string {
	if !store.ValidID(id) || len(id) > 190 {
		id = "hermes-" + string(eventlog.Sum([]byte(id))[:16])
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	name := id
	for i := 2; n.taken[strings.ToLower(name)]; i++ {
		name = id + "-" + strconv.Itoa(i)
	}
	n.taken[strings.ToLower(name)] = true
	return name
}
