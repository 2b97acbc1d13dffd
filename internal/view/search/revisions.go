package search

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"herma/internal/base/lists"
)

// WithoutRepeats drops the matches in an earlier revision that its session, or a revision before it, has shown.
// The matches of a session must come before those of its revisions.
func WithoutRepeats(matches iter.Seq2[Match, error]) iter.Seq2[Match, error] {
	return func(yield func(Match, error) bool) {
		var current string
		shown := map[string]bool{}
		for m, err := range matches {
			if err == nil {
				session, _, isRevision := strings.Cut(m.Session, "@")
				if session != current {
					current = session
					clear(shown)
				}
				line := string(m.Type) + m.Text
				if isRevision && shown[line] {
					continue
				}
				shown[line] = true
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

// withRevisions searches a session, and its revisions if the query asks for that.
func (s *searcher) withRevisions(id string) found {
	f := s.session(id)
	if !s.revised[id] {
		return f
	}
	for _, revision := range slices.Backward(s.store.Revisions(id)) {
		if s.Limit > 0 && len(f.matches) >= s.Limit { // the repeats of the rest are not known
			break
		}
		key := func(m Match) string { return m.TS + string(m.Type) + m.Text }
		known, earlier := lists.Set(lists.Map(f.matches, key)), s.session(revision)
		isRepeat := func(m Match) bool { return known[key(m)] || m.Type.IsClosing() }
		f.matches, f.err = append(f.matches, slices.DeleteFunc(earlier.matches, isRepeat)...), cmp.Or(f.err, earlier.err)
	}
	slices.SortStableFunc(f.matches, func(a, b Match) int { return b.at().Compare(a.at()) })
	if s.Limit > 0 {
		f.matches = f.matches[:min(s.Limit, len(f.matches))]
	}
	return f
}
