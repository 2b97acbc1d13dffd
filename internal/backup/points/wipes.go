package points

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"herma/internal/hermes/homefiles"
)

const (
	// wipeMemory is how long after a wipe a home that goes on without most of what it lost still counts as wiped.
	wipeMemory = 7 * 24 * time.Hour
	// lossMemory is how long losses add up, and how long a wipe lasts that is mostly made good. No point is thinned so young.
	lossMemory = 23 * time.Hour
	// lossPause is the time after which a further loss is an event of its own.
	lossPause  = 10 * time.Minute
	mostOthers = 8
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

// sizes counts the messages, memories, jobs or else files in each place that has any content.
func sizes(entries []Entry) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range entries {
		switch place := placeOf(e.Path); {
		case homefiles.IsSessionDatabase(place):
			if e.Database != nil && e.Database.Messages > 0 {
				counts[place] = e.Database.Messages
			}
		case place == "" || e.Size == 0:
		case strings.HasSuffix(place, "cron/jobs.json"):
			counts[place] = e.Jobs
		default:
			counts[place] += max(1, e.Memories)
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

// A Step leads from one point to the next.
type Step struct {
	From, To *State
	// HasSession says whether a database of To has a session.
	HasSession func(database, id string) bool
	// WasGone says that the whole home was gone in between, so that whatever has not come back was wiped.
	WasGone bool

	had, has map[string]int64
}

// NoteLosses fills in the Wipes and the Shrinks of the new point.
func (s Step) NoteLosses() {
	s.had, s.has = sizes(s.From.Entries), sizes(s.To.Entries)
	earlier, wasWiped := map[string]*Loss{}, map[string]bool{}
	for place := range s.had {
		earlier[place] = nil
	}
	for i, l := range slices.Concat(s.From.Wipes, s.From.Shrinks) {
		isWipe := i < len(s.From.Wipes)
		if age := s.now().Sub(l.At); age < lossMemory && s.lacksAny(&l) || isWipe && age < wipeMemory && s.lacksHalf(&l) {
			earlier[l.Place], wasWiped[l.Place] = &l, isWipe
		}
	}
	for _, place := range slices.Sorted(maps.Keys(earlier)) {
		l := s.follow(place, earlier[place])
		switch {
		case l == nil:
		case wasWiped[place]:
			s.To.Wipes = append(s.To.Wipes, *l)
		case s.wasPruned(place):
		case s.WasGone || s.lacksHalf(l):
			if l.At = s.now(); l.Before != s.From.Name() {
				l.Eve = s.From.Name()
			}
			s.To.Wipes = append(s.To.Wipes, *l)
		default:
			s.To.Shrinks = append(s.To.Shrinks, *l)
		}
	}
}

func (s Step) now() time.Time { return s.To.Manifest.Created }

// follow adds what a place lost in this step to its earlier loss. Either may be nothing.
func (s Step) follow(place string, earlier *Loss) *Loss {
	had, wasThere := s.had[place]
	fresh := &Loss{At: s.now(), Latest: s.now(), Place: place, Before: s.From.Name(), Had: had, Sample: s.From.Find(place).Sample}
	if !wasThere || !s.lacksAny(fresh) || s.wasPruned(place) {
		if earlier != nil && !earlier.HasGrown {
			earlier.HasGrown = s.To.addsTo(s.From, func(name string) bool { return placeOf(name) == place })
		}
		return earlier
	}
	if earlier == nil {
		return fresh
	}
	// What little grew after one wipe does not stand in for all that was there before, nor does the middle of a slow wipe.
	canStandIn := had*10 >= earlier.Had*9 || had*4 >= earlier.Had && s.now().Sub(earlier.Latest) > lossPause
	switch isWipe := s.WasGone || s.lacksHalf(fresh); {
	case !earlier.HasGrown:
	case isWipe && canStandIn:
		fresh.Others = slices.Concat([]string{earlier.Before}, earlier.Others)
		return fresh
	case isWipe || len(earlier.Others) < mostOthers:
		earlier.Others, earlier.HasGrown = slices.Concat(earlier.Others, []string{fresh.Before}), false
	}
	earlier.Latest = s.now()
	return earlier
}

// lacksAny reports whether the new point has less of a place than there was before a loss.
func (s Step) lacksAny(l *Loss) bool {
	has, isThere := s.has[l.Place]
	return !isThere || has < l.Had || s.sessionsGone(l.Place, l.Sample) > 0
}

// lacksHalf reports whether a loss is a wipe. Sessions are also told by their ids, because a Hermes that starts afresh
// may soon have as many messages as a small home had.
func (s Step) lacksHalf(l *Loss) bool {
	has, isThere := s.has[l.Place]
	return !isThere || has*2 <= l.Had && l.Had-has > 1 || s.sessionsGone(l.Place, l.Sample)*2 > len(l.Sample)
}

func (s Step) sessionsGone(database string, sample []string) int {
	return len(slices.DeleteFunc(slices.Clone(sample), func(id string) bool { return s.HasSession(database, id) }))
}

// wasPruned reports whether Hermes has just deleted old sessions by itself. A new database has that mark too.
func (s Step) wasPruned(place string) bool {
	was := s.From.Find(place)
	return !s.WasGone && s.To.Find(place).Pruned > was.Pruned && s.sessionsGone(place, was.Sample) < len(was.Sample)
}

// addsTo reports whether the state has content, at the paths that count, which another lacks.
func (s *State) addsTo(other *State, counts func(path string) bool) bool {
	others := make(map[string]*Entry, len(other.Entries))
	for i := range other.Entries {
		others[other.Entries[i].Path] = &other.Entries[i]
	}
	return slices.ContainsFunc(s.Entries, func(e Entry) bool {
		isEmpty := e.Size == 0
		if homefiles.IsSessionDatabase(e.Path) {
			isEmpty = e.Database == nil || e.Database.Messages == 0
		}
		return !isEmpty && counts(e.Path) && (others[e.Path] == nil || !e.SameContent(others[e.Path]))
	})
}
