package report

import (
	"time"

	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// An Outcome is how the last turn of a session ended. It is empty where no reply is owed.
type Outcome string

// The outcomes.
const (
	Replied Outcome = "replied"
	// Pending says that there is no reply yet.
	Pending Outcome = "pending"
	// Interrupted says that a person stopped the turn.
	Interrupted Outcome = "interrupted"
	// Stopped says that a limit, a pause or "herma stop" ended the turn.
	Stopped Outcome = "stopped"
	// Failed says that Hermes logged an error for the turn, or for its cron job.
	Failed Outcome = "failed"
	// NoReply says that the turn is over, or has long been silent, and that nothing tells why.
	NoReply Outcome = "no-reply"
)

// longestSilence is how long a turn may go without a step, of its own or of a subagent's, and still be pending.
const longestSilence = time.Hour

// Died reports whether the turn ended badly, and not by a person's wish.
func (o Outcome) Died() bool { return o == Failed || o == NoReply }

// OutcomeOf judges a session that was last active at a time, its subagents included.
func OutcomeOf(s *store.Session, lastActive, now time.Time) Outcome {
	sum, ending := &s.Summary, s.LastEnding()
	wentOnElsewhere := sum.EndReason == "compression" || sum.EndReason == "branched"
	switch state := sum.LastTurn.State; {
	case ending.Kind == store.Died || ending.Kind == store.JobFailed:
		return Failed
	case ending.Kind == store.Interrupted:
		return Interrupted
	case state == summary.Replied:
		return Replied
	case state == summary.Stopped:
		return Stopped
	case state == summary.GivenUp:
		return NoReply
	case state != summary.Waiting || wentOnElsewhere || ending.Kind == store.Overheard:
		return ""
	case sum.EndReason != "" || now.Sub(lastActive) > longestSilence:
		return NoReply
	}
	return Pending
}

// lastActivity returns when each session or any of its descendants was last active.
func lastActivity(sessions []*store.Session, family store.Family) map[*store.Session]time.Time {
	last := map[*store.Session]time.Time{}
	for _, s := range sessions {
		at := s.Summary.LastAt
		for ; s != nil && at.After(last[s]); s = family.Parent(s) {
			last[s] = at
		}
	}
	return last
}

// LastTurn is the turn that Outcome judges.
func (s Session) LastTurn() summary.Turn { return s.stored.Summary.LastTurn }

// IsFrom reports whether the session was recorded from the database at the path.
func (s Session) IsFrom(database string) bool { return s.stored.IsFrom(database) }

// InWords says that a turn did not end with a reply, and is empty for any other.
func (o Outcome) InWords() string {
	return map[Outcome]string{Failed: "died", NoReply: "no reply", Interrupted: "interrupted", Stopped: "stopped"}[o]
}
