package points

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/hermes/homefiles"
)

const (
	// wipeMemory is how long after a wipe a home that goes on without what it lost still counts as wiped.
	wipeMemory = 7 * 24 * time.Hour
	sampleSize = 32
)

// places are the parts of a home, beside its sessions, whose loss is a wipe.
var places = []string{
	"config.yaml", ".env", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "cron/jobs.json", "skills", "plugins", "scripts",
}

// placeOf returns the place that a path lies in, with its profile, or "".
func placeOf(name string) string {
	profile, rest := homefiles.SplitProfile(name)
	top, _, _ := strings.Cut(rest, "/")
	switch {
	case homefiles.IsSessionDatabase(name), slices.Contains(places, rest):
		return name
	case slices.Contains(places, top):
		return profile + top
	}
	return ""
}

// sizes counts the messages, or else the files with content, in each place.
func sizes(entries []Entry) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range entries {
		switch place := placeOf(e.Path); {
		case homefiles.IsSessionDatabase(place):
			counts[place] = cmp.Or(e.Database, &archive.Database{}).Messages
		case place != "" && e.Size > 0:
			counts[place]++
		}
	}
	return counts
}

// SampleOf picks the same few sessions for as long as they last, from old and new ones alike.
func SampleOf(sessions []string) []string {
	var least []string
	var ranks []uint32
	for _, id := range sessions {
		rank := crc32.ChecksumIEEE([]byte(id))
		if at, _ := slices.BinarySearch(ranks, rank); at < sampleSize {
			ranks, least = slices.Insert(ranks, at, rank), slices.Insert(least, at, id)
			ranks, least = ranks[:min(len(ranks), sampleSize)], least[:min(len(least), sampleSize)]
		}
	}
	return least
}

// Find returns the entry with a path, or an empty one.
func (s *State) Find(name string) *Entry {
	if i := slices.IndexFunc(s.Entries, func(e Entry) bool { return e.Path == name }); i >= 0 {
		return &s.Entries[i]
	}
	return &Entry{}
}

// NoteWipes fills in the Wipes of a new point, and reports whether one came after the point before. hasSession says
// whether a database of the new point has a session.
//
// A place is wiped when less than half of it is left. Sessions are told by their ids, because a Hermes that starts
// afresh may soon have as many messages as a small home had.
func (s *State) NoteWipes(before *State, hasSession func(database, id string) bool) (isNew bool) {
	has, now := sizes(s.Entries), s.Manifest.Created
	lasts := func(w Wipe) bool {
		gone := slices.DeleteFunc(slices.Clone(w.Sample), func(id string) bool { return hasSession(w.Place, id) })
		return has[w.Place]*2 < w.Had || len(gone)*2 > len(w.Sample)
	}
	wipes := map[string]Wipe{}
	for _, w := range before.Wipes {
		if lasts(w) && now.Sub(w.At) < wipeMemory {
			wipes[w.Place] = w
		}
	}
	for place, had := range sizes(before.Entries) {
		was := before.Find(place)
		w := Wipe{At: now, Place: place, Before: before.Name(), Had: had, Sample: was.Sample}
		if is := s.Find(place); !lasts(w) || is.Pruned > was.Pruned && has[place] > 0 && hasAny(w, hasSession) {
			continue
		}
		isNew = true
		if had*4 >= wipes[place].Had { // what little grew after one wipe does not stand in for all that was there before
			wipes[place] = w
		}
	}
	for _, place := range slices.Sorted(maps.Keys(wipes)) {
		s.Wipes = append(s.Wipes, wipes[place])
	}
	return isNew
}

func hasAny(w Wipe, hasSession func(database, id string) bool) bool {
	return slices.ContainsFunc(w.Sample, func(id string) bool { return hasSession(w.Place, id) })
}

// Unwiped returns the state with what its Wipes took, and says what came from where. A profile whose sessions were
// wiped is whole as it was before, since what Hermes made anew there is not the user's. Any other place gets back the
// files that it lacks.
func (s *State) Unwiped() (_ *State, notes []string, err error) {
	mended := *s
	mended.Entries = slices.Clone(s.Entries)
	var rewound []string
	for _, w := range s.Wipes {
		if profile, _ := homefiles.SplitProfile(w.Place); homefiles.IsSessionDatabase(w.Place) {
			rewound = append(rewound, profile)
		}
	}
	for _, w := range s.Wipes {
		profile, _ := homefiles.SplitProfile(w.Place)
		isSessions := homefiles.IsSessionDatabase(w.Place)
		if !isSessions && slices.Contains(rewound, profile) {
			continue
		}
		before, err := s.Folder.Open(w.Before)
		if err != nil {
			return nil, nil, fmt.Errorf("%s, the point from before a wipe: %w", w.Before, err)
		}
		when := w.At.Local().Format("2006-01-02 15:04:05")
		if !isSessions {
			mended.refill(w.Place, before)
			notes = append(notes, fmt.Sprintf("%s was wiped by %s, and comes from %s", w.Place, when, w.Before))
			continue
		}
		// Files that went just before the sessions did are part of the same wipe.
		earlier := *before.Point
		earlier.Wipes = slices.DeleteFunc(slices.Clone(earlier.Wipes), func(e Wipe) bool {
			inProfile, _ := homefiles.SplitProfile(e.Place)
			return inProfile != profile || homefiles.IsSessionDatabase(e.Place)
		})
		before.Point = &earlier
		before, more, err := before.Unwiped()
		if err != nil {
			return nil, nil, err
		}
		mended.rewind(profile, before)
		notes = append(notes, fmt.Sprintf("the sessions of %s were wiped by %s, so it comes from %s. "+
			"To add what was written since, restore %s too", cmp.Or(strings.TrimSuffix(profile, "/"), "the home"), when,
			w.Before, s.Name()))
		notes = append(notes, more...)
	}
	return &mended, notes, nil
}

// rewind takes all of one profile from an earlier state.
func (s *State) rewind(profile string, before *State) {
	isIn := func(e Entry) bool {
		inProfile, _ := homefiles.SplitProfile(e.Path)
		return inProfile == profile && !archive.IsOwn(e.Path)
	}
	s.Entries = append(
		slices.DeleteFunc(s.Entries, isIn),
		slices.DeleteFunc(before.Entries, func(e Entry) bool { return !isIn(e) })...)
	if profile == "" {
		s.Point = before.Point
	}
}

// refill takes from an earlier state the files of a place that are gone or empty.
func (s *State) refill(place string, before *State) {
	at := map[string]int{}
	for i, e := range s.Entries {
		at[e.Path] = i
	}
	for _, e := range before.Entries {
		switch i, isThere := at[e.Path]; {
		case placeOf(e.Path) != place:
		case !isThere:
			s.Entries = append(s.Entries, e)
		case s.Entries[i].Type == archive.File && s.Entries[i].Size == 0:
			s.Entries[i] = e
		}
	}
}
