package guard

import (
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/guard/rules"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// Replayed is what the rules say about recorded calls.
type Replayed struct {
	Calls   int       `json:"calls"`
	Blocks  int       `json:"blocks"`
	Asks    int       `json:"asks"`
	Flagged []Flagged `json:"flagged"`
}

// Flagged is a recorded call that would not simply have been allowed.
type Flagged struct {
	Session string    `json:"session"`
	Seq     int       `json:"seq"`
	At      time.Time `json:"at"`
	Tool    string    `json:"tool"`
	Subject string    `json:"subject"`
	rules.Verdict
}

// Add judges a session's calls since a time, as if each ran in the directory where it started.
func (r *Replayed) Add(policy *rules.Policy, st *store.Store, id, cwd string, since time.Time) error {
	log, err := st.Open(id)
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
		verdict := policy.Tool(call.Name, call.Input, cwd)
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
			Session: id, Seq: e.Seq, At: e.Time(), Tool: shown.Name, Subject: subject, Verdict: verdict,
		})
	}
	return nil
}
