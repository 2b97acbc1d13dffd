package report

import (
	"slices"
	"time"

	"herma/internal/record/eventlog"
)

// IdleSince returns the sessions that are known to have been idle since a time, and have no tag. behind names those of which Hermes
// may hold more than the record does.
func IdleSince(sessions []Session, since time.Time, behind []string) []Session {
	byID := map[string]Session{}
	for _, s := range sessions {
		byID[s.ID] = s
	}
	inUse := map[string]bool{}
	for _, s := range sessions {
		hasTime := s.LastActiveAt.Unix() > 0 // a log whose times cannot be read is not known to be old
		if hasTime && s.LastActiveAt.Before(since) && !slices.Contains(behind, s.ID) && len(s.Tags) == 0 {
			continue
		}
		// Compression can split one chat into several sessions, and the chat keeps its beginning.
		for ; !inUse[s.ID]; s = byID[s.Parent] {
			inUse[s.ID] = true
			if s.Relation != eventlog.Continuation {
				break
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(sessions), func(s Session) bool { return inUse[s.ID] })
}
