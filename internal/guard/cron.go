package guard

import (
	"slices"
	"time"

	"herma/internal/guard/rules"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// CronScript judges a job's script as it is on the disk now. Hermes runs it with no hook before it.
func (s *Settings) CronScript(job cron.Job, name string, exceptions []rules.Exception) (rules.Verdict, error) {
	policy := s.ReadingScripts()
	content, err := policy.ReadScript(name)
	return policy.CronScript(name, content).Except(exceptions, job.ID).Verdict, err
}

// NewlyRefused returns the calls of a cron run that would be refused now, and that the guard did not flag when they were made.
func NewlyRefused(by Rules, st *store.Store, run report.Session, posture Posture) ([]Flagged, error) {
	var replayed Replayed
	if err := replayed.Add(by, st, run, time.Time{}); err != nil || len(replayed.Flagged) == 0 {
		return nil, err
	}
	activity, err := ReadLog(st, run.StartedAt.Add(-time.Minute), "")
	return slices.DeleteFunc(replayed.Flagged, func(f Flagged) bool {
		return f.Level == rules.Ask && posture == Yolo || slices.ContainsFunc(activity.Entries, func(e Entry) bool {
			// The two may have been redacted differently.
			isSame := e.Subject == f.Subject || e.Rule == f.Rule && isRedacted(e.Subject+f.Subject)
			return e.Session == run.NativeID && isSame && e.Outcome != Passed
		})
	}), err
}

// ScriptFiles are the paths of the scripts of some jobs.
func ScriptFiles(home hermes.Home, jobs []cron.Job) (paths []string) {
	for _, job := range jobs {
		for _, name := range job.ScriptNames {
			paths = append(paths, cronScriptPath(home, name))
		}
	}
	return paths
}
