package ingest

import (
	"cmp"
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
}

// lock waits for the store's lock, and indexes the store. The caller unlocks it.
func (im *Importer) lock(ctx context.Context) (*lockedStore, error) {
	writer, err := im.Store.Lock(ctx)
	if err != nil {
		return nil, err
	}
	s := &lockedStore{Writer: writer, now: im.Now, removed: map[store.Identity]store.Removal{}}
	removed, err := s.Removed()
	for _, removal := range removed {
		s.removed[removal.Identity] = removal
	}
	if err := cmp.Or(err, s.survey()); err != nil {
		s.Unlock()
		return nil, err
	}
	return s, nil
}

// survey indexes the sessions anew.
func (s *lockedStore) survey() error {
	sessions, _ := s.List() // findUnreadable describes the rest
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

// setAside keeps a log as a revision, and says so in a note on the session that replaces it. It returns the note,
// which is lead followed by the revision's id.
func (s *lockedStore) setAside(log *store.Log, successor *store.Session, lead string) (string, error) {
	revision, err := s.KeepRevision(log)
	if err != nil {
		return "", err
	}
	note := s.note(successor, lead+revision)
	if !log.Verify().OK {
		successor.Notes[len(successor.Notes)-1].Damaged = revision
	}
	return note, nil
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
