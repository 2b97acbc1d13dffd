package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/witness"
)

const removedFile = "removed.json"

// Identity tells one Hermes session from another that has its id.
type Identity struct {
	NativeID string `json:"nativeId"`
	// StartedAt is zero for a session that was unreadable when it was removed.
	StartedAt time.Time `json:"startedAt"`
}

// Identity is that of the Hermes session behind the log.
func (s *Session) Identity() Identity {
	return Identity{NativeID: s.Summary.NativeID, StartedAt: s.Summary.StartedAt.UTC()}
}

// Removal says that a session was removed, and is not to be imported unasked.
type Removal struct {
	Identity
	// IdleSince is set if it was removed for its age. A message after that time brings it back.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// At is when it was removed. Earlier releases did not note that.
	At time.Time `json:"at,omitzero"`
}

type removedList struct {
	Version  int       `json:"version"`
	Sessions []Removal `json:"sessions"`
}

// Removed returns the sessions that the user removed.
func (s *Store) Removed() ([]Removal, error) {
	var list removedList
	err := statefile.LoadIfThere(s.path(removedFile), &list, &list.Version, formatVersion)
	return list.Sessions, err
}

// UsedSinceRemoval reports whether a session's last message came after its removal. If the time of that is not known,
// a message after the latest removal of any session counts, and so does one in the last day.
func (s *Store) UsedSinceRemoval(removal Removal, lastMessage, now time.Time) bool {
	if !removal.At.IsZero() {
		return lastMessage.After(removal.At)
	}
	info, err := os.Stat(s.path(removedFile))
	return err == nil && lastMessage.After(info.ModTime()) || now.Sub(lastMessage) < 24*time.Hour
}

// Readmit lets a removed session be imported again.
func (w *Writer) Readmit(identity Identity) error {
	w.removedMu.Lock()
	defer w.removedMu.Unlock()
	removed, err := w.Removed()
	if err != nil {
		return err
	}
	removed = slices.DeleteFunc(removed, func(r Removal) bool {
		return r.Identity == identity || r.Identity == Identity{NativeID: identity.NativeID}
	})
	return statefile.Save(w.path(removedFile), removedList{formatVersion, removed})
}

// Remove deletes sessions with their revisions, undos, tracked calls, tags and calls in the guard's log and queue, and remembers it.
// With an idleSince that is not zero, each is recorded again once it is used after that time and after its last recorded event.
func (w *Writer) Remove(ids []string, idleSince time.Time) error {
	removed, err := w.Removed()
	if err != nil {
		return err
	}
	nativeIDs := map[string]bool{}
	for _, id := range ids {
		session, err := w.Describe(id)
		if err != nil || session.Summary.NativeID == "" {
			session = w.Remains(id)
		}
		removal := Removal{Identity: session.Identity(), IdleSince: idleSince.UTC(), At: time.Now().UTC()}
		if !idleSince.IsZero() && session.Summary.LastAt.After(idleSince) {
			removal.IdleSince = session.Summary.LastAt
		}
		removed = append(removed, removal)
		nativeIDs[removal.NativeID] = true
	}
	sessions, _ := w.List()
	for _, session := range sessions {
		if !slices.Contains(ids, session.ID) { // the entries belong to this log too, which stays
			delete(nativeIDs, session.Summary.NativeID)
		}
	}
	if err := w.PurgeGuardTexts(nativeIDs); err != nil {
		return err
	}
	for nativeID := range nativeIDs {
		if err := witness.Files(w.Dir()).Remove(nativeID); err != nil {
			return err
		}
	}
	if err := statefile.Save(w.path(removedFile), removedList{formatVersion, removed}); err != nil {
		return err
	}
	if err := w.untag(ids); err != nil {
		return err
	}
	return w.WithoutIndex(func() error { return w.changing(func() error { return w.removeFolders(ids) }) })
}

func (w *Writer) removeFolders(ids []string) error {
	bin, err := os.MkdirTemp(w.path("tmp"), draftPrefix)
	if err != nil {
		return err
	}
	// A folder leaves in one step, so that no half of a session is ever seen.
	for _, id := range ids {
		for _, kind := range []string{"undos", "revisions", "sessions"} {
			err := os.Rename(w.path(kind, id), filepath.Join(bin, kind+"-"+id))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return errors.Join(fsutil.SyncDir(w.path("sessions")), os.RemoveAll(bin))
}

// RemovedStamp changes when the list of removed sessions does.
func (s *Store) RemovedStamp() string { return fsutil.Stamp(s.path(removedFile)) }
