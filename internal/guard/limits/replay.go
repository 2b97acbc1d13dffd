package limits

import (
	"slices"
	"time"

	"herma/internal/record/ledger"
	"herma/internal/settings"
)

// Replayed is what limits would have done to recorded calls.
type Replayed struct {
	Limits []settings.Limit `json:"limits"`
	Runs   int              `json:"runs"`
	// Spent is all that the calls spent, and Saved the part that would not have left.
	Spent ledger.Spend `json:"spent"`
	Saved ledger.Spend `json:"saved"`
	// Unpriced says that the dollars leave out tokens without a price.
	Unpriced bool           `json:"unpriced"`
	Stops    []ReplayedStop `json:"stops"`
}

// A ReplayedStop is a run that would have been stopped.
type ReplayedStop struct {
	Stopped
	Saved ledger.Spend `json:"saved"`
}

// Replay checks each call as the brakes would have. What they would have refused does not count against later calls.
func Replay(calls []PastCall, limits []settings.Limit, zone *time.Location) Replayed {
	r := Replayed{Limits: limits}
	totals := ledger.NewTotals(zone)
	runs := map[string]bool{}
	stops := map[string]int{} // the index of the stop, by run or by turn
	for _, c := range calls {
		runs[c.at.run] = true
		r.Spent, r.Unpriced = r.Spent.Plus(c.spend), r.Unpriced || c.unpriced
		i, isStopped := stops[c.at.run]
		if !isStopped {
			i, isStopped = stops[c.turn]
		}
		if uses := reached(limits, nil, c.at, totals, zone); !isStopped && len(uses) > 0 {
			i, isStopped = len(r.Stops), true
			why, _ := overLimit(uses, totals, c.at.now)
			r.Stops = append(r.Stops, ReplayedStop{Stopped: Stopped{
				At: c.at.now, Scope: c.at.Scope, JobName: c.at.jobName, Session: c.session, Brake: why.brake, Reason: why.reason,
			}})
			stops[c.turn] = i
			if slices.ContainsFunc(uses, func(u Use) bool { return u.Unit != settings.Repeats }) {
				stops[c.at.run] = i // a loop ends only the agent that is in it
			}
		}
		if isStopped {
			r.Stops[i].Saved, r.Saved = r.Stops[i].Saved.Plus(c.spend), r.Saved.Plus(c.spend)
		} else {
			totals.Add(c.entry())
		}
	}
	r.Runs = len(runs)
	return r
}

func (c PastCall) entry() ledger.Entry {
	return ledger.Entry{
		Kind: ledger.Call, At: c.at.now, Scope: c.at.Scope, JobName: c.at.jobName, Session: c.session, Run: c.at.run,
		Began: c.at.began, Spend: c.spend,
	}
}
