package report

import (
	"slices"

	"herma/internal/record/eventlog"
)

// A Run is a session with its subagents and continuations. Its spend and its last activity are those of them all.
type Run struct {
	Session
	// Sessions lists them, the latest first.
	Sessions []Session
}

// Runs groups sessions into runs, the latest first. The sessions must be in that order too.
func Runs(sessions []Session) (runs []Run) {
	byID := map[string]Session{}
	for _, s := range sessions {
		byID[s.ID] = s
	}
	places := map[string]int{}
	for _, s := range sessions {
		first := s
		for range sessions { // damaged rows can name their parents in a circle
			parent, isListed := byID[first.Parent]
			if !isListed || !slices.Contains([]eventlog.Relation{eventlog.Subagent, eventlog.Continuation}, first.Relation) {
				break
			}
			first = parent
		}
		if _, known := places[first.ID]; !known {
			places[first.ID] = len(runs)
			first.Spend, first.LastActiveAt = Spend{}, s.LastActiveAt
			runs = append(runs, Run{Session: first})
		}
		run := &runs[places[first.ID]]
		run.Spend = run.Spend.Plus(s.Spend)
		run.Sessions = append(run.Sessions, s)
	}
	return runs
}
