package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/running"
	"herma/internal/record/eventlog"
	"herma/internal/view/report"
)

// A Job is a cron job with its runs. Its JSON is a contract.
type Job struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Profile  string `json:"profile"`
	Schedule string `json:"schedule"`
	// State is scheduled, overdue, paused, completed, error, or removed for a job that Hermes no longer has.
	State  string    `json:"state"`
	Script bool      `json:"script"` // it runs without a model
	NextAt time.Time `json:"nextAt,omitzero"`
	Runs   []JobRun  `json:"runs"` // the latest first
}

// A JobRun is one run of a job.
type JobRun struct {
	// Outcome is ok, failed, stopped, undelivered, running, cut-off, or unknown where only the session is left.
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`
	// StartedAt is zero where Hermes tells only the end, and EndedAt while the run goes on or if nobody noted it.
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Sessions are the ids of its session and of that one's subagents.
	Sessions []string `json:"sessions"`
	// RefusedCalls counts the calls that the guard kept from running. Hermes calls such a run ok, even if it gave up.
	RefusedCalls int `json:"refusedCalls"`
	report.Spend
}

// The outcomes of a run.
const (
	RunOK          = "ok"
	RunFailed      = "failed"
	RunStopped     = "stopped"
	RunUndelivered = "undelivered"
	RunRunning     = "running"
	RunCutOff      = "cut-off"
	RunUnknown     = "unknown"
)

// WentWrong reports whether the run is known not to have done its work.
func (r JobRun) WentWrong() bool {
	return slices.Contains([]string{RunFailed, RunStopped, RunUndelivered, RunCutOff}, r.Outcome)
}

// Jobs lists the cron jobs of the homes, and those of which only runs are left. With an error it lists the rest.
func (c *Checker) Jobs() (all []Job, err error) {
	homes, err := c.Homes()
	r := c.redactor(homes)
	refused, logErr := c.refusedCalls()
	for _, home := range homes {
		jobs, homeErr := c.jobsOf(home, refused)
		err = cmp.Or(err, homeErr)
		for _, job := range jobs {
			job.Name = r.Text(job.Name, nil)
			for i, run := range job.Runs {
				job.Runs[i].Error = words.Clip(r.Text(run.Error, nil), longestDetail)
			}
			all = append(all, job)
		}
	}
	return all, cmp.Or(err, logErr)
}

// A sessionKey names a session as the guard's log does, by Hermes's id.
type sessionKey struct{ profile, nativeID string }

// refusedCalls counts the calls of each session that the guard kept from running.
func (c *Checker) refusedCalls() (map[sessionKey]int, error) {
	activity, err := guard.ReadLog(c.Store, time.Time{}, "")
	counts := map[sessionKey]int{}
	for _, entry := range activity.Entries {
		if entry.WasStopped() {
			counts[sessionKey{entry.Profile, entry.Session}]++
		}
	}
	return counts, err
}

func (c *Checker) jobsOf(home hermes.Home, refused map[sessionKey]int) (all []Job, err error) {
	jobs, jobsErr := cron.Jobs(home)
	listed, runsErr := cron.Runs(home)
	recorded := map[string][]report.Run{}
	for _, run := range report.Runs(c.sessionsOf(home.Profile)) {
		recorded[run.Job] = append(recorded[run.Job], run)
	}
	for _, run := range listed {
		if jobsErr == nil && !slices.ContainsFunc(jobs, func(job cron.Job) bool { return job.ID == run.JobID }) {
			jobs = append(jobs, cron.Job{ID: run.JobID, State: "removed"})
		}
	}
	gateway, _ := running.GatewayOf(home) // the check of the gateway reports the error
	runs := cron.ByJob(withCutOff(listed, gateway))
	for _, job := range jobs {
		all = append(all, Job{
			ID: job.ID, Name: job.Name, Profile: home.Profile, Schedule: job.Schedule, Script: job.Script,
			State: stateOf(job, runs[job.ID], c.Now()), NextAt: job.NextRun,
			Runs: joinRuns(job, runs[job.ID], recorded[job.ID], refused),
		})
	}
	return all, cmp.Or(jobsErr, runsErr)
}

func stateOf(job cron.Job, runs []cron.Run, now time.Time) string {
	_, isRunning := openRun(runs)
	switch {
	case job.Active && !isRunning && !job.NextRun.IsZero() && now.Sub(job.NextRun) > overdueAfter:
		return "overdue"
	case !job.Active && job.State != "completed" && job.State != "removed":
		return "paused"
	}
	return cmp.Or(job.State, "scheduled")
}

// joinRuns puts together what the scheduler's list, the record, the guard and jobs.json each know of a job's runs.
func joinRuns(job cron.Job, listed []cron.Run, recorded []report.Run, refused map[sessionKey]int) (runs []JobRun) {
	outcomes := map[string]string{cron.Completed: RunOK, cron.Failed: RunFailed, cron.Lost: RunCutOff}
	for _, run := range listed {
		outcome := cmp.Or(outcomes[run.Status], RunRunning)
		runs = append(runs, JobRun{Outcome: outcome, Error: run.Error, StartedAt: run.Start, EndedAt: run.End})
	}
	for _, session := range recorded {
		i := slices.IndexFunc(listed, func(run cron.Run) bool { return run.Covers(session.StartedAt) })
		if i < 0 {
			i = len(runs)
			runs = append(runs, JobRun{Outcome: RunUnknown, StartedAt: session.StartedAt, EndedAt: session.LastActiveAt})
		}
		runs[i].add(session, refused)
	}
	slices.SortStableFunc(runs, func(a, b JobRun) int { return b.StartedAt.Compare(a.StartedAt) })
	return withLastRun(job, runs)
}

func (r *JobRun) add(session report.Run, refused map[sessionKey]int) {
	r.Spend = r.Plus(session.Spend)
	for _, s := range slices.Backward(session.Sessions) {
		r.Sessions = append(r.Sessions, s.ID)
		r.RefusedCalls += refused[sessionKey{s.Profile, s.NativeID}]
	}
	// Hermes calls a run a success whenever it ends with some text, even with one of its own.
	if r.Outcome == RunUnknown && session.Outcome.Died() || r.Outcome == RunOK && session.Outcome == report.Failed {
		r.Outcome, r.Error = RunFailed, session.Error
	}
	// Hermes takes a brake's reply for a success. After a compression it is in a later session.
	isStopped := func(s report.Session) bool { return s.Outcome == report.Stopped && s.Relation != eventlog.Subagent }
	if (r.Outcome == RunOK || r.Outcome == RunUnknown) && slices.ContainsFunc(session.Sessions, isStopped) {
		r.Outcome = RunStopped
	}
}

// withLastRun adds what jobs.json says of the last run that ended. Only it knows whether the result was delivered.
func withLastRun(job cron.Job, runs []JobRun) []JobRun {
	if job.LastRun.IsZero() {
		return runs
	}
	i := 0
	for i < len(runs) && (runs[i].EndedAt.IsZero() || runs[i].StartedAt.After(job.LastRun)) {
		i++
	}
	if i == len(runs) || runs[i].EndedAt.Before(job.LastRun.Add(-5*time.Minute)) { // no other source has that run
		runs = slices.Insert(runs, i, JobRun{Outcome: RunUnknown, EndedAt: job.LastRun})
	}
	switch run := &runs[i]; {
	case job.Failed:
		run.Outcome, run.Error = RunFailed, cmp.Or(run.Error, job.Error)
	case job.DeliveryError != "":
		run.Outcome, run.Error = RunUndelivered, job.DeliveryError
	case run.Outcome == RunUnknown:
		run.Outcome = RunOK
	}
	return runs
}

// JobsNamed returns the jobs with this name or id, or else those whose id starts with it.
func JobsNamed(jobs []Job, name string) []Job {
	isOther := func(job Job) bool {
		return job.ID != name && shortID(job.ID) != name && !strings.EqualFold(job.Name, name)
	}
	named := slices.DeleteFunc(slices.Clone(jobs), isOther)
	if len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return !strings.HasPrefix(job.ID, name) })
}
