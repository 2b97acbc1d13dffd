package ingest

import (
	"io"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Hermes counts a session's tokens in one total, which goes back with a restore. A restore spends nothing and refunds
// nothing, so whatever was counted before it, beyond the restored total, is kept as store.LostTurns.
//
// The restored total is known if an import saw it before Hermes went on. Otherwise the new total stands in for it, and
// too little is counted.

// A stage is one version of a session's log.
type stage struct {
	*store.Session
	read func() io.Reader
}

// countLostTurns gives a new version the lost turns of the log that it replaces, which has become a revision.
func (v *version) countLostTurns(log *store.Log, revision string) {
	old := *v.job.old
	old.ID = revision
	if !old.LostChecked {
		old.Lost = v.store.lostAmong(v.store.Revisions(v.session.ID))
	}
	v.session.Lost, v.session.LostChecked = old.Lost, true
	if log.Verify().OK {
		replaced := stage{&old, func() io.Reader { return log.Reader() }}
		v.session.Lost = v.store.lostAfter(replaced, stage{v.session, v.draft.Preview})
	}
}

// lostAmong works out the lost turns of the last of some versions, for a store that an earlier release wrote.
func (s *lockedStore) lostAmong(ids []string) (lost []store.LostTurns) {
	for i := range len(ids) - 1 {
		s.withStage(ids[i], func(old stage) {
			s.withStage(ids[i+1], func(next stage) {
				old.Lost = lost
				lost = s.lostAfter(old, next)
			})
		})
	}
	return lost
}

// withStage calls use with a stored version, unless that is gone or damaged.
func (s *lockedStore) withStage(id string, use func(stage)) {
	log, err := s.Open(id)
	if err != nil {
		return
	}
	defer log.Close()
	if session, err := log.Session(); err == nil && log.Verify().OK {
		use(stage{session, func() io.Reader { return log.Reader() }})
	}
}

// lostAfter returns the lost turns of the version that follows a revision.
func (s *lockedStore) lostAfter(old, next stage) (all []store.LostTurns) {
	common := store.CommonStart(old.read(), next.read())
	restored, counted := next.Spent(), old.Spent()
	var kept store.Spent
	hasRegained := false
	for _, lost := range old.Lost {
		counted = counted.Plus(lost.Spent)
		isAllBack := false
		s.withStage(lost.Revision, func(earlier stage) {
			before, now := store.CommonStart(earlier.read(), old.read()), store.CommonStart(earlier.read(), next.read())
			if size(now) > size(before) { // some of these turns are back, and Hermes counts them again
				hasRegained, isAllBack = true, now.Total() == earlier.Summary.Total()
				if rest := earlier.Spent().Beyond(restored); rest.Tokens() < lost.Spent.Tokens() {
					lost.Spent = rest
				}
				lost.Activity = summary.Without(earlier.Summary.Activity, now.Activity)
			}
		})
		if !isAllBack {
			all, kept = append(all, lost), kept.Plus(lost.Spent)
		}
	}
	if old.Rewound != nil && old.Rewound.Counts == common.Total() && !hasRegained {
		restored = old.Rewound.Spent
	}
	lost := store.LostTurns{
		Revision: old.ID, Spent: counted.Beyond(restored.Plus(kept)), LastAt: old.Summary.LastAt,
		Activity: summary.Without(old.Summary.Activity, common.Activity),
	}
	hasLostItsEnd := size(common) > 0 && len(lost.Activity) > 0 && !hasEventAt(next.read(), old.Summary.LastAt)
	if lost.Spent.Tokens() > 0 || hasLostItsEnd {
		all = append(all, lost)
	}
	return all
}

func size(s summary.Summary) int { return s.Total().Messages + s.Total().ToolCalls }

func hasEventAt(log io.Reader, at time.Time) bool {
	for e, err := range eventlog.Events(log) {
		if err == nil && e.Time().Equal(at) {
			return true
		}
	}
	return false
}
