package guard

import (
	"maps"
	"slices"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/guard/rules"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// Replayed is what the rules say about recorded calls.
type Replayed struct {
	Calls   int       `json:"calls"`
	Blocks  int       `json:"blocks"`
	Asks    int       `json:"asks"`
	Flagged []Flagged `json:"flagged"`
	// Proposals are the exceptions that would let the flagged calls pass, the most useful first.
	Proposals []Proposal `json:"proposals"`
}

// Flagged is a recorded call that would not simply have been allowed.
type Flagged struct {
	Session string    `json:"session"`
	Seq     int       `json:"seq"`
	At      time.Time `json:"at"`
	Tool    string    `json:"tool"`
	Subject string    `json:"subject"`
	rules.Verdict
	// Allow is as in an Entry.
	Allow string `json:"allow,omitempty"`
}

// A Proposal is a command that makes exceptions, with the number of recorded calls that it would let pass.
type Proposal struct {
	Line  string `json:"line"`
	Calls int    `json:"calls"`
}

// Rules are a policy with the user's exceptions.
type Rules struct {
	Policy     rules.Policy
	Exceptions []rules.Exception
}

// Propose fills in the proposals.
func (r *Replayed) Propose() {
	calls := map[string]int{}
	for _, f := range r.Flagged {
		if f.Allow != "" {
			calls[f.Allow]++
		}
	}
	r.Proposals = lists.Map(slices.Sorted(maps.Keys(calls)), func(line string) Proposal { return Proposal{line, calls[line]} })
	slices.SortStableFunc(r.Proposals, func(a, b Proposal) int { return b.Calls - a.Calls })
}

// Add judges a session's calls since a time, as if each ran in the directory where it started.
func (r *Replayed) Add(by Rules, st *store.Store, s report.Session, since time.Time) error {
	log, err := st.Open(s.ID)
	if err != nil {
		return err
	}
	defer log.Close()
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return err
		}
		if e.Type != eventlog.TypeCall || e.Time().Before(since) {
			continue
		}
		call := e.Decode().(*eventlog.Call)
		verdict := by.Policy.Tool(call.Name, call.Input, s.Project).Except(by.Exceptions, s.Job)
		r.Calls++
		if verdict.Level == rules.Allow {
			continue
		}
		if verdict.Level == rules.Block {
			r.Blocks++
		} else {
			r.Asks++
		}
		shown := call.Unwrapped()
		subject := clip(subjectOf(jsonobj.Parse(shown.Input)))
		r.Flagged = append(r.Flagged, Flagged{
			Session: s.ID, Seq: e.Seq, At: e.Time(), Tool: shown.Name, Subject: subject, Verdict: verdict.Verdict,
			Allow: allowLine(verdict, s.Job),
		})
	}
	return nil
}
