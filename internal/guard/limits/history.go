package limits

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"herma/internal/base/repeats"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/ledger"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/view/report"
)

// A PastCall is a model call in the record. Hermes keeps only a session's totals, so each call has an equal share.
type PastCall struct {
	at position
	// session is the run's own, and turn is the caller's, which differs from the run in a subagent.
	session, turn string
	spend         ledger.Spend
	unpriced      bool
}

// History lists, in order of time, the model calls that this machine's sessions made since a time. With an error it
// returns those that could be read.
func (b *Brakes) History(st *store.Store, sessions []report.Session, homes []hermes.Home, since time.Time,
) (calls []PastCall, err error) {
	sessions = slices.Clone(sessions)
	slices.SortStableFunc(sessions, func(a, b report.Session) int { return a.StartedAt.Compare(b.StartedAt) })
	bySession := map[string][]PastCall{}
	for _, s := range sessions {
		if s.Host != store.LocalHost || s.Overlaps != "" || s.LastActiveAt.Before(since) {
			continue
		}
		own, readErr := b.callsOf(st, s, homes)
		err = errors.Join(err, readErr)
		if s.Relation == eventlog.Subagent || s.Relation == eventlog.Continuation {
			joinRun(own, bySession[s.Parent], s)
		}
		bySession[s.ID] = own
		calls = append(calls, own...)
	}
	calls = slices.DeleteFunc(calls, func(c PastCall) bool { return c.at.now.Before(since) })
	slices.SortStableFunc(calls, func(a, b PastCall) int { return a.at.now.Compare(b.at.now) })
	return calls, err
}

// joinRun gives a subagent's calls, or the first turn after a compression, to the run that was under way in the parent.
func joinRun(own, parent []PastCall, s report.Session) {
	if len(own) == 0 || len(parent) == 0 {
		return
	}
	later, _ := slices.BinarySearchFunc(parent, s.StartedAt.Add(time.Millisecond),
		func(c PastCall, t time.Time) int { return c.at.now.Compare(t) })
	top, firstTurn := parent[max(0, later-1)], own[0].turn
	for i := range own {
		own[i].at.spender = top.at.spender
		if s.Relation == eventlog.Subagent || own[i].turn == firstTurn {
			own[i].at.run, own[i].at.began, own[i].session = top.at.run, top.at.began, top.session
		}
	}
}

// callsOf reads one session. A model call is a reply or a batch of tool calls that follows a message or a result.
func (b *Brakes) callsOf(st *store.Store, s report.Session, homes []hermes.Home) (calls []PastCall, err error) {
	log, err := st.Open(s.ID)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	who := spender{Scope: ledger.Scope{Profile: s.Profile, Job: s.Job}}
	if i := slices.IndexFunc(homes, func(h hermes.Home) bool { return h.Profile == s.Profile }); i >= 0 {
		who = b.spenderOf(homes[i], s.NativeID)
	}
	at := position{spender: who, run: s.ID, began: s.StartedAt}
	var loop turn
	var latest step
	isOwed := true
	reply := func(now time.Time) {
		if isOwed && latest.hasResult {
			at.repeats, latest = loop.counter.Add(latest.sum), step{}
		}
		if isOwed {
			at.now, isOwed = now, false
			calls = append(calls, PastCall{at: at, session: s.ID, turn: at.run})
		}
	}
	for e, readErr := range eventlog.Events(log.Reader()) {
		if readErr != nil {
			err = fmt.Errorf("%s: %w", s.ID, readErr)
			continue
		}
		switch p := e.Decode().(type) {
		case *eventlog.User:
			if !p.Native.Summary {
				at = position{spender: who, run: fmt.Sprint(s.ID, "#", e.Seq), began: e.Time()}
				loop, latest, isOwed = turn{}, step{}, true
			}
		case *eventlog.Assistant:
			if said, _ := p.Texts(); !p.Native.Summary && !summary.IsStop(said) {
				reply(e.Time())
			}
		case *eventlog.Call:
			reply(e.Time())
			latest.sum = repeats.WithCall(latest.sum, p.Name, p.Input)
		case *eventlog.Result:
			latest = step{sum: repeats.WithResult(latest.sum, withoutCounters(p.Output)), hasResult: true}
			isOwed = true
		}
	}
	total := ledger.Spend{Tokens: s.Tokens, USD: *cmp.Or(s.CostUSD, new(float64))}
	for i := range calls {
		count := float64(len(calls))
		calls[i].spend = total.Times(float64(i+1) / count).Beyond(total.Times(float64(i) / count))
		calls[i].spend.Calls, calls[i].unpriced = 1, s.UnpricedTokens > 0
	}
	return calls, err
}
