package ingest

import (
	"slices"
	"strings"
	"time"

	"herma/internal/base/words"
	"herma/internal/hermes/agentlog"
	"herma/internal/hermes/cron"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

const longestReason = 300

// noteEndings keeps beside each log how its last turn ended, since Hermes soon rotates the files that tell.
// It changes no log. What cannot be saved is tried again by the next import.
func (r *run) noteEndings(databases []Database, sessions []*store.Session) {
	type evidence struct {
		logged map[string]agentlog.Ending
		failed map[string][]cron.Run
	}
	byDatabase := map[string]evidence{}
	for _, database := range databases {
		runs, _ := cron.Runs(database.Home) // health reports a file that cannot be read
		failed := slices.DeleteFunc(slices.Clone(runs), func(run cron.Run) bool { return run.Status != cron.Failed })
		byDatabase[database.Resolved().Path] = evidence{agentlog.Endings(database.Home), cron.ByJob(failed)}
	}
	for _, old := range sessions {
		session := *old
		if session.Version == 0 || session.Resized {
			continue
		}
		r.fillLastTurn(&session)
		if !session.LostChecked && len(session.Notes) > 0 && session.Origin != nil { // each revision has left a note
			session.Lost, session.LostChecked = r.store.lostAmong(append(r.store.Revisions(session.ID), session.ID)), true
		}
		if session.Origin != nil && session.LastEnding().Kind != store.JobFailed {
			found := byDatabase[session.Origin.Database]
			noteEnding(&session, found.logged[session.Summary.NativeID], found.failed[session.Summary.Job()])
		}
		// An old reason is redacted again, since a secret may have been learnt later.
		session.Ending.Reason = words.Clip(r.redactor.Text(session.Ending.Reason, nil), longestReason)
		isCompleted := session.Summary.LastTurn != old.Summary.LastTurn || session.LostChecked != old.LostChecked
		if session.Ending != old.Ending || isCompleted {
			_ = r.store.Update(&session)
		}
	}
}

// noteEndingsOf is noteEndings for some sessions of one database. It reads only those of which Hermes's files tell.
func (r *run) noteEndingsOf(database Database, ids []string) {
	logged := agentlog.Endings(database.Home)
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return logged[id].At.IsZero() && !strings.HasPrefix(id, "cron_") || !store.ValidID(id)
	})
	sessions, _ := r.store.ListOf(ids)
	r.noteEndings([]Database{database}, sessions)
}

// fillLastTurn completes a summary that an earlier release wrote.
func (r *run) fillLastTurn(session *store.Session) {
	if session.Summary.LastTurn.State != "" {
		return
	}
	if log, err := r.store.Open(session.ID); err == nil {
		defer log.Close()
		session.Summary.LastTurn = summary.Of(log.Reader()).LastTurn
	}
}

// noteEnding takes the latest ending that Hermes logged for a session, and the failed runs of its cron job.
func noteEnding(session *store.Session, logged agentlog.Ending, failed []cron.Run) {
	// The log has whole seconds, and some releases save a turn's rows only after they have logged its end.
	const slack = 2 * time.Second
	turn := session.Summary.LastTurn
	ending := store.Ending{StepAt: turn.StepAt, Kind: store.Died, Reason: logged.Reason}
	run := slices.IndexFunc(failed, func(run cron.Run) bool { return run.Covers(session.Summary.StartedAt) })
	switch {
	case run >= 0:
		ending.Kind, ending.Reason = store.JobFailed, failed[run].Error
	case logged.At.IsZero() || turn.FromModel || logged.At.Before(turn.StepAt.Add(-slack)):
		return
	case logged.Interrupted:
		ending.Kind, ending.Reason = store.Interrupted, ""
	}
	session.Ending = ending
}
