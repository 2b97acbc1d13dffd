package store

import (
	"cmp"
	"os"
	"slices"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

// Lacks returns the ids of another store's sessions that this one neither has nor has removed.
func (s *Store) Lacks(other *Store) (ids []string, err error) {
	removed, err := s.Removed()
	if err != nil {
		return nil, err
	}
	known := s.identities()
	for _, removal := range removed {
		known[removal.Identity] = true
	}
	theirs, _ := other.List() // one that cannot be read could not be told from a removed one
	for _, session := range theirs {
		identity := session.Identity()
		if !known[identity] && !known[Identity{NativeID: identity.NativeID}] && !fsutil.Exists(s.folder(session.ID)) {
			ids = append(ids, session.ID)
		}
	}
	return ids, nil
}

func (s *Store) identities() map[Identity]bool {
	sessions, _ := s.List() // those that cannot be read still hold their folders
	identities := map[Identity]bool{}
	for _, session := range sessions {
		identities[session.Identity()] = true
	}
	return identities
}

// Absorb moves in the sessions that the store lacks from a private one on the same disk, with their revisions and
// tags, and returns their number. It also learns which sessions the other has removed. Nothing here is replaced.
func (w *Writer) Absorb(other *Store) (added int, err error) {
	ids, err := w.Lacks(other)
	if err != nil {
		return 0, err
	}
	// The sessions come last, so that after a kill a second run does all that is left.
	if err := w.absorbRemovals(other); err != nil {
		return 0, err
	}
	if err := cmp.Or(w.absorbSecrets(other, len(ids) > 0), w.absorbTags(other, ids)); err != nil {
		return 0, err
	}
	for _, id := range ids {
		if revisions := other.path("revisions", id); fsutil.IsDir(revisions) && !fsutil.Exists(w.path("revisions", id)) {
			if err := cmp.Or(os.MkdirAll(w.path("revisions"), 0o700), os.Rename(revisions, w.path("revisions", id))); err != nil {
				return 0, err
			}
		}
		w.enqueue(other.folder(id), id)
	}
	return len(ids), w.Flush()
}

// absorbRemovals leaves out the sessions that have been recorded again here.
func (w *Writer) absorbRemovals(other *Store) error {
	ours, err := w.Removed()
	theirs, otherErr := other.Removed()
	if err := cmp.Or(err, otherErr); err != nil {
		return err
	}
	known := w.identities()
	for _, removal := range ours {
		known[removal.Identity] = true
	}
	if theirs = slices.DeleteFunc(theirs, func(r Removal) bool { return known[r.Identity] }); len(theirs) == 0 {
		return nil
	}
	return statefile.Save(w.path(removedFile), removedList{formatVersion, append(ours, theirs...)})
}

// absorbSecrets takes the other's fingerprints if there are none here. Two sets cannot be joined, as their salts differ.
func (w *Writer) absorbSecrets(other *Store, addsLogs bool) error {
	ours, err := w.Secrets()
	theirs, otherErr := other.Secrets()
	switch err := cmp.Or(err, otherErr); {
	case err != nil:
		return err
	case len(ours.Known) == 0 && len(theirs.Known) > 0:
		ours = theirs
		if len(w.identities()) == 0 {
			return w.SaveSecrets(ours)
		}
	case !addsLogs:
		return nil
	}
	// Some logs have not been searched for some of the secrets.
	ours.Pending, ours.Swept, ours.Patterns, ours.Shapes = true, 0, nil, min(ours.Shapes, theirs.Shapes)
	return w.SaveSecrets(ours)
}

func (w *Writer) absorbTags(other *Store, ids []string) error {
	theirs, err := other.Tags()
	for _, id := range ids {
		if err == nil && len(theirs[id]) > 0 {
			_, err = w.SetTags(id, theirs[id], nil)
		}
	}
	return err
}
