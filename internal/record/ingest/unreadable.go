package ingest

import (
	"errors"

	"herma/internal/base/lists"
	"herma/internal/record/store"
)

// unreadable is a stored session that cannot be opened. It keeps its place, so that it is not imported a second time.
type unreadable struct {
	remains *store.Session
	err     error
}

// findUnreadable describes the ids that are not among the listed sessions.
func (s *lockedStore) findUnreadable(ids []string, listed []*store.Session) (found []unreadable) {
	readable := lists.Set(lists.Map(listed, func(session *store.Session) string { return session.ID }))
	for _, id := range ids {
		if readable[id] {
			continue
		}
		if _, err := s.Describe(id); err != nil {
			found = append(found, unreadable{remains: s.Remains(id), err: err})
		}
	}
	return found
}

// unreadableAs returns the unreadable session that has the identity, or nil.
func (s *lockedStore) unreadableAs(identity store.Identity) *unreadable {
	for i, u := range s.unreadable {
		if left := u.remains.Identity(); left == identity || left == (store.Identity{NativeID: identity.NativeID}) {
			return &s.unreadable[i]
		}
	}
	return nil
}

func (u *unreadable) lostItsLog() bool { return errors.Is(u.err, store.ErrLogMissing) }

// reportDamage names the stored sessions that have lost a file, or cannot be opened.
func (s *lockedStore) reportDamage(report *Report) {
	for _, u := range s.unreadable {
		report.fail(s.Dir(), u.err)
	}
	for _, sessions := range s.recorded {
		for _, session := range sessions {
			if err := s.MissingMeta(session); err != nil {
				report.fail(s.Dir(), err)
			}
		}
	}
}
