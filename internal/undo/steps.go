package undo

import (
	"cmp"
	"slices"
	"time"

	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

// A step is what one tracked call did to a path, or all that a log's other calls did.
type step struct {
	before, after witness.State
	began, ended  time.Time
	// seq is the event of the call's result in the first session's log, or 0.
	seq int
	// refusal is why it cannot be reverted, and doubt why it may be somebody else's.
	refusal, doubt string
	isJobs         bool
	// history is the log that tells of it, if tracking does not.
	history *filehistory.History
}

func (s step) overlaps(other step) bool {
	return s.began.Before(other.ended) && other.began.Before(s.ended)
}

// isAlike is State.Same for states of which one may lack its mode.
func isAlike(a, b witness.State) bool {
	return a.SameContent(b) && (a.Mode == b.Mode || a.Mode == anyMode || b.Mode == anyMode)
}

// withoutEchoes drops each doubtful step that only saw what calls beside it are certain to have done.
func withoutEchoes(steps []step) []step {
	isExplained := func(s step, state witness.State) bool {
		return slices.ContainsFunc(steps, func(other step) bool {
			return other.doubt == "" && other.overlaps(s) && (isAlike(other.before, state) || isAlike(other.after, state))
		})
	}
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool {
		return s.doubt != "" && isExplained(s, s.before) && isExplained(s, s.after)
	})
}

// fold joins a path's steps into one change. It leaves a path that somebody else changed between two of them.
func (c *Change) fold() {
	c.steps = withoutEchoes(c.steps)
	slices.SortStableFunc(c.steps, func(a, b step) int { return a.began.Compare(b.began) })
	whole, start := c.steps[0], 0
	for i, s := range c.steps {
		if s.refusal != "" {
			c.leave("%s", s.refusal)
			return
		}
		c.doubt = cmp.Or(c.doubt, s.doubt)
		if i > 0 && !s.overlaps(whole) && !isAlike(whole.after, s.before) {
			whole, start = s, i
		}
		if whole.before.Mode == anyMode && s.before.Kind == witness.File {
			whole.before.Mode = s.before.Mode
		}
		if !s.ended.Before(whole.ended) {
			whole.after, whole.ended = s.after, s.ended
		}
	}
	c.from, c.to = whole.after, whole.before
	const byOthers = "somebody else changed it between two calls"
	switch c.steps = c.steps[start:]; {
	case start == 0:
	case c.from.Kind == witness.Absent && c.to.Kind != witness.Absent: // to leave it deleted would lose their work
		c.Reason = byOthers + ", and it comes back as they left it"
	case whole.seq > 0:
		c.leave("%s; --to %d reverts the later ones", byOthers, whole.seq-1)
	default:
		c.leave("%s; --since %s reverts the later ones", byOthers, whole.began.Format(time.RFC3339Nano))
	}
}
