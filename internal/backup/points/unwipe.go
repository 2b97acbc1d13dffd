package points

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/hermes/homefiles"
)

// Unwiped returns the state with what its Wipes took, and says what came from where. A profile whose sessions were
// wiped is whole as it was before, since what Hermes made anew there is not the user's. Any other place gets back the
// files that it lacks.
func (s *State) Unwiped() (_ *State, notes []string, err error) {
	mended := *s
	mended.Entries = slices.Clone(s.Entries)
	for _, w := range s.Wipes {
		var more []string
		switch profile := profileOf(w.Place); {
		case w.isOfSessions():
			more, err = mended.rewind(w, s)
		case !slices.ContainsFunc(s.Wipes, func(l Loss) bool { return l.isOfSessions() && profileOf(l.Place) == profile }):
			more, err = mended.refill(w, s)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the point from before the wipe of %s: %w", w.Place, err)
		}
		notes = append(notes, more...)
	}
	return &mended, notes, nil
}

func (l *Loss) isOfSessions() bool { return homefiles.IsSessionDatabase(l.Place) }

func profileOf(name string) string {
	profile, _ := homefiles.SplitProfile(name)
	return profile
}

// rewind takes a profile as it was on the eve of the wipe of its sessions, and those from before they began to go.
func (s *State) rewind(w Loss, newest *State) (notes []string, err error) {
	before, err := s.Folder.Open(w.Before)
	if err != nil {
		return nil, err
	}
	eve, err := s.Folder.Open(cmp.Or(w.Eve, w.Before))
	if err != nil {
		return nil, err
	}
	profile := profileOf(w.Place)
	isIn := func(name string) bool { return profileOf(name) == profile && !archive.IsOwn(name) }
	// Files that went just before the sessions did are part of the same wipe.
	eve.Wipes = slices.DeleteFunc(eve.Wipes, func(l Loss) bool { return !isIn(l.Place) || l.isOfSessions() })
	if eve, notes, err = eve.Unwiped(); err != nil {
		return nil, err
	}
	s.Entries = slices.Concat(
		slices.DeleteFunc(s.Entries, func(e Entry) bool { return isIn(e.Path) }),
		slices.DeleteFunc(eve.Entries, func(e Entry) bool { return !isIn(e.Path) || e.Path == w.Place }),
		[]Entry{*before.Find(w.Place)})
	if profile == "" {
		s.Point = before.Point
	}
	note := fmt.Sprintf("the sessions of %s were wiped by %s, so it comes from %s",
		cmp.Or(strings.TrimSuffix(profile, "/"), "the home"), w.At.Local().Format(time.DateTime), w.Before)
	return slices.Insert(notes, 0, note+s.advice(w, newest, isIn)), nil
}

// refill takes from before a wipe the files of its place that are gone or empty, or the one file that is the place.
func (s *State) refill(w Loss, newest *State) (notes []string, err error) {
	before, err := s.Folder.Open(w.Before)
	if err != nil {
		return nil, err
	}
	isIn := func(name string) bool { return placeOf(name) == w.Place }
	at := map[string]int{}
	for i, e := range s.Entries {
		at[e.Path] = i
	}
	for _, e := range before.Entries {
		switch i, isThere := at[e.Path]; {
		case !isIn(e.Path):
		case !isThere:
			s.Entries = append(s.Entries, e)
		case s.Entries[i].Type == archive.File && (s.Entries[i].Size == 0 || e.Path == w.Place):
			s.Entries[i] = e
		}
	}
	note := fmt.Sprintf("%s was wiped by %s, and comes from %s", w.Place, w.At.Local().Format(time.DateTime), w.Before)
	return []string{note + s.advice(w, newest, isIn)}, nil
}

// advice names the points that hold what the mended state lacks, as sentences to follow another.
func (s *State) advice(w Loss, newest *State, counts func(path string) bool) (text string) {
	var earlier, later []string
	before, _ := parseName(w.Before)
	for _, name := range w.Others {
		if other, _ := parseName(name); other.Number < before.Number {
			earlier = append(earlier, name)
		} else {
			later = append(later, name)
		}
	}
	if newest.addsTo(s, counts) {
		later = append(later, newest.Name())
	}
	if len(later) > 0 {
		text = ". To add what was written since, restore " + strings.Join(later, " and ") + " too"
	}
	if len(earlier) > 0 {
		text += ". What was deleted before that is in " + strings.Join(earlier, " and ")
	}
	return text
}
