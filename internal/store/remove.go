package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/atomicfile"
)

const removedFile = "removed.json"

// Identity tells one Hermes session from another that has its id.
type Identity struct {
	NativeID string `json:"nativeId"`
	// StartedAt is zero for a session that was unreadable when it was removed.
	StartedAt time.Time `json:"startedAt"`
}

// Identity is that of the Hermes session behind the log.
func (s *Session) Identity() Identity { return Identity{s.Summary.NativeID, s.Summary.StartedAt.UTC()} }

type removedList struct {
	Version  int        `json:"version"`
	Sessions []Identity `json:"sessions"`
}

// Removed returns the sessions that the user removed, which are not to be imported unasked.
func (s *Store) Removed() ([]Identity, error) {
	var list removedList
	err := s.load(removedFile, &list, &list.Version)
	return list.Sessions, err
}

// Readmit lets a removed session be imported again.
func (w *Writer) Readmit(identity Identity) error {
	removed, err := w.Removed()
	if err != nil {
		return err
	}
	removed = slices.DeleteFunc(removed, func(r Identity) bool { return r == identity || r == Identity{NativeID: identity.NativeID} })
	return w.save(w.path(removedFile), removedList{formatVersion, removed})
}

// Remove deletes sessions with their revisions and undos, and remembers that it did.
func (w *Writer) Remove(ids []string) error {
	removed, err := w.Removed()
	if err != nil {
		return err
	}
	for _, id := range ids {
		identity := Identity{NativeID: id}
		if session, err := w.session(id); err == nil && session.Summary.NativeID != "" {
			identity = session.Identity()
		}
		removed = append(removed, identity)
	}
	if err := w.save(w.path(removedFile), removedList{formatVersion, removed}); err != nil {
		return err
	}
	bin, err := os.MkdirTemp(w.path("tmp"), draftPrefix)
	if err != nil {
		return err
	}
	// A folder leaves in one step, so that no half of a session is ever seen.
	for _, id := range ids {
		for _, kind := range []string{"undos", "revisions", "sessions"} {
			if err := os.Rename(w.path(kind, id), filepath.Join(bin, kind+"-"+id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return errors.Join(atomicfile.SyncDir(w.path("sessions")), os.RemoveAll(bin))
}
