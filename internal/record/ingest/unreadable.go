package ingest

import (
	"errors"

	"herma/internal/record/store"
)

// unreadable is a stored session that cannot be opened. It keeps its place, so that it is not imported a second time.
type unreadable struct {
	remains *store.Session
	err     error
}

// findUnreadable describes the ids that are not among the listed sessions.
func (r *run) findUnreadable(ids []string, listed []*store.Session) (found []unreadable) {
	readable := make(map[string]bool, len(listed))
	for _, session := range listed {
		readable[session.ID] = true
	}
	for _, id := range ids {
		if readable[id] {
			continue
		}
		if log, err := r.w.Open(id); err != nil {
			found = append(found, unreadable{r.w.Remains(id), err})
		} else {
			_, err := log.Session()
			log.Close()
			if err != nil {
				found = append(found, unreadable{r.w.Remains(id), err})
			}
		}
	}
	return found
}

// unreadableAs returns the unreadable session that has the identity, or nil.
func (r *run) unreadableAs(identity store.Identity) *unreadable {
	for i, u := range r.unreadable {
		if left := u.remains.Identity(); left == identity || left == (store.Identity{NativeID: identity.NativeID}) {
			return &r.unreadable[i]
		}
	}
	return nil
}

func (u *unreadable) lostItsLog() bool { return errors.Is(u.err, store.ErrLogMissing) }

// reportDamage names the stored sessions that have lost a file, or cannot be opened.
func (r *run) reportDamage(report *Report) {
	for _, u := range r.unreadable {
		report.fail(r.w.Dir(), u.err)
	}
	for _, sessions := range r.recorded {
		for _, session := range sessions {
			if err := r.w.MissingMeta(session); err != nil {
				report.fail(r.w.Dir(), err)
			}
		}
	}
}

// recordAnew puts a new log in the place of one that is missing, if the user named the session.
func (j *job) recordAnew(u *unreadable) (Outcome, error) {
	if j.Thread == "" || !u.lostItsLog() {
		return Outcome{ID: u.remains.ID, Status: Damaged}, nil
	}
	v, err := j.convert(u.remains.ID, nil, 0)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	v.session.Notes = u.remains.Notes
	v.notesBefore = len(u.remains.Notes)
	j.note(v.session, "its log was missing, so it was made anew; the head hash was "+string(u.remains.Log.Head))
	return v.commit(Imported)
}
