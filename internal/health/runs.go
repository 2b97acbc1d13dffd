package health

import (
	"cmp"
	"fmt"
	"slices"

	"herma/internal/base/finding"
	"herma/internal/hermes/agentlog"
	"herma/internal/hermes/cron"
	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
	"herma/internal/view/report"
)

// loopAfter is how often a turn may make the same calls with the same results.
const loopAfter = 10

func (l *look) runs() error {
	jobs, _ := cron.Jobs(l.home) // the check of cron reports the error
	runs, _ := cron.Runs(l.home)
	latest := map[string]bool{} // the jobs whose latest run has been looked at
	for _, s := range report.WithoutLost(l.recent(day)) {
		if s.Outcome == report.Pending && !latest[s.Job] { // a new try is no success yet
			subject := ":" + shortID(cmp.Or(s.Job, s.ID))
			l.cannotTell("run-failed"+subject, "run-loop"+subject)
		}
		if s.Relation != eventlog.Subagent {
			// A later run of a job clears the findings of an earlier one.
			if s.Job != "" && (latest[s.Job] || s.Outcome == report.Pending && s.LastTurn().Repeats < loopAfter) {
				continue
			}
			latest[s.Job] = s.Job != ""
		}
		if s.Error == agentlog.HaltedLoop {
			l.addForRun(s, "run-loop", finding.Serious, "repeated its tool calls until Hermes halted it").
				happened(s.LastTurn().StepAt)
			continue
		}
		if repeats := s.LastTurn().Repeats; repeats >= loopAfter {
			l.addForRun(s, "run-loop", finding.Serious, "made the same tool calls with the same results again and again").
				with(fmt.Sprintf("%d times in a row", repeats)).happened(s.LastTurn().StepAt)
		}
		isCronsToTell := slices.ContainsFunc(jobs, func(job cron.Job) bool { return job.ID == s.Job }) ||
			len(cron.ByJob(runs)[s.Job]) == 1
		// A subagent's parent is told of its failure, and goes on.
		if s.Relation != eventlog.Subagent && (!isCronsToTell || s.Outcome.Died() && !hasFailedRun(s, runs, jobs)) {
			l.ending(s)
		}
	}
	return nil
}

// hasFailedRun reports whether the scheduler knows that a session's run did not complete.
func hasFailedRun(s report.Session, runs []cron.Run, jobs []cron.Job) bool {
	return slices.ContainsFunc(runs, func(run cron.Run) bool {
		return run.JobID == s.Job && run.Covers(s.StartedAt) && run.Status != cron.Completed
	}) || slices.ContainsFunc(jobs, func(job cron.Job) bool { return job.ID == s.Job && (job.Failed || !job.Active) })
}

func (l *look) ending(s report.Session) {
	at := s.LastTurn().StepAt
	switch s.Outcome {
	case report.Failed:
		l.addForRun(s, "run-failed", finding.Warning, "died on an error").with(s.Error).happened(at)
	case report.NoReply:
		found := l.addForRun(s, "run-failed", finding.Warning, "ended with no reply").happened(at)
		if s.EndReason == "" && s.LastTurn().State == summary.Waiting {
			found.timed(0)
		}
	}
}

// addForRun notes a finding about a session. Those of one job's runs count as one finding.
func (l *look) addForRun(s report.Session, kind string, severity finding.Severity, problem string) *sign {
	subject := "session " + shortID(s.ID)
	if s.Job != "" {
		subject = "a run of cron job " + shortID(s.Job)
	}
	found := l.add(kind, severity, subject+" "+problem, onSession("replay", s.ID)+" shows what it did")
	if s.Job != "" {
		return found.of(shortID(s.Job)).named(s.Job, quoted(l.jobName(s.Job)))
	}
	return found.of(shortID(s.ID)).named(s.ID, fmt.Sprintf("%s (%s)", s.ID, cmp.Or(s.Title, s.Source)))
}

// jobName is empty if Hermes no longer has the job.
func (l *look) jobName(id string) string {
	jobs, _ := cron.Jobs(l.home) // the check of cron reports the error
	if i := slices.IndexFunc(jobs, func(job cron.Job) bool { return job.ID == id }); i >= 0 {
		return jobs[i].Name
	}
	return ""
}
