package web

import (
	"cmp"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"herma/internal/guard"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/timeline"
)

// step is a call in the record. Seq is 0 if the session's log does not have it yet.
type step struct {
	Session string `json:"session"`
	Seq     int    `json:"seq"`
}

// guardStep finds the call behind an entry of the guard's log, or the last attempt of a request for approval.
func (s *server) guardStep(r *http.Request) (any, error) {
	activity, err := guard.ReadLog(s.Store, time.Time{}, "")
	id := r.PathValue("entry")
	i := slices.IndexFunc(activity.Entries, func(e guard.Entry) bool { return e.ID == id || e.Request == id })
	if i < 0 {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	entry := activity.Entries[i]
	return s.stepOf(entry.Session, entry.Profile, entry.At, func(call *eventlog.Call) bool {
		return strings.HasPrefix(timeline.Subject(call), strings.TrimSuffix(entry.Subject, "…"))
	})
}

// step finds the call that a session made at a time, or else its last. A cron job stands for its latest run.
func (s *server) step(r *http.Request) (any, error) {
	query := r.URL.Query()
	at, err := time.Parse(time.RFC3339, query.Get("at"))
	if err != nil {
		at = s.Now()
	}
	return s.stepOf(
		query.Get("of"),
		query.Get("profile"),
		at,
		func(call *eventlog.Call) bool { return call.Name == query.Get("tool") },
	)
}

// stepOf takes Hermes's id of a session or of a job.
func (s *server) stepOf(id, profile string, at time.Time, fits func(*eventlog.Call) bool) (step, error) {
	found, started := step{Session: id}, time.Time{}
	for _, session := range report.WithoutLost(s.list()) {
		isIt := session.NativeID == id || id != "" && session.Job == id && session.Parent == ""
		if isIt && session.Host == store.LocalHost && cmp.Or(profile, session.Profile) == session.Profile &&
			!session.StartedAt.Before(started) {
			found.Session, started = session.ID, session.StartedAt
		}
	}
	log, err := s.Store.Open(found.Session)
	if err != nil {
		return found, err
	}
	defer log.Close()
	found.Seq = callOf(log, at, fits)
	return found, nil
}

// callOf prefers the nearest call that fits. If none does, as for a command from within a script, it is the call before.
func callOf(log *store.Log, at time.Time, fits func(*eventlog.Call) bool) (seq int) {
	var nearest time.Duration
	hasFit := false
	for e := range eventlog.Events(log.Reader()) {
		if e.Type != eventlog.TypeCall {
			continue
		}
		call, isCall := e.Decode().(*eventlog.Call)
		if distance := at.Sub(e.Time()); isCall && fits(call) && (!hasFit || distance.Abs() < nearest) {
			seq, nearest, hasFit = e.Seq, distance.Abs(), true
		} else if !hasFit && distance >= 0 {
			seq = e.Seq
		}
	}
	return seq
}
