package search

import (
	"iter"
	"strings"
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
