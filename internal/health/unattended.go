package health

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/guard"
	"herma/internal/guard/approvals"
	"herma/internal/guard/rules"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/plugin"
	"herma/internal/view/report"
)

// approvals makes a finding of each call that waits for a person, so that an alert goes out.
func (l *look) approvals() error {
	requests, err := approvals.Queue{Store: l.Store.Dir(), Now: l.Now}.List()
	for _, r := range requests {
		if r.State != approvals.Waiting || fsutil.RealPath(r.Home) != fsutil.RealPath(l.home.Dir) {
			continue
		}
		id, who := shortID(r.ID), "an unattended run"
		if r.Job != "" {
			who = "cron job " + shortID(r.Job)
		}
		job, _ := r.CronJob()
		fix := fmt.Sprintf("'herma approvals %s' shows it; then 'herma approve %[1]s' or 'herma deny %[1]s'. "+
			"In a chat, write /herma for herma", id)
		l.add("approval", finding.Warning, who+" waits for your approval of request "+id, fix).
			of(id).named(r.Job, quoted(job.Name)).with(r.Command).since(r.FirstAt).Until = r.Until
	}
	return err
}

func (l *look) exceptions() guard.Exceptions {
	return guard.Exceptions{Store: l.Store.Dir(), Now: l.Now}
}

// guardedJobs are the active jobs of a home that has the guard.
func (l *look) guardedJobs() []cron.Job {
	jobs, _ := cron.Jobs(l.home) // the check of cron reports the error
	if len(jobs) == 0 || errors.Is(plugin.Inspect(l.home), plugin.ErrNotInstalled) {
		return nil
	}
	return slices.DeleteFunc(jobs, func(job cron.Job) bool { return !job.Active })
}

// rulesStamp changes with the jobs and with what the guard would say of them. Exceptions also expire.
func (l *look) rulesStamp() string {
	return fsutil.Stamp(
		l.home.ConfigPath(),
		cron.JobsPath(l.home),
		l.exceptions().Path(),
	) + l.now.Truncate(10*time.Minute).
		String()
}

func (l *look) cronScriptsStamp() string {
	jobs, _ := cron.Jobs(l.home)
	return l.rulesStamp() + fsutil.Stamp(guard.ScriptFiles(l.home, jobs)...)
}

// cronScripts judges the jobs' scripts again, since they can change after they were scheduled and no hook sees them run.
func (l *look) cronScripts() error {
	exceptions, err := l.exceptions().For(l.home.Profile)
	settings := guard.Load(l.home, l.Getenv)
	for _, job := range l.guardedJobs() {
		for _, name := range job.ScriptNames {
			mend := "read the script, and mend it or run " + l.hermesCommand("cron pause "+shortID(job.ID))
			switch v, err := settings.CronScript(job, name, exceptions); {
			case err != nil:
				l.addForJob(job, "cron-script", finding.Note, "has a script that the guard cannot read", "read it yourself").
					of(hashOf(name)).with(name + ": " + err.Error())
			case v.Level == rules.Block:
				l.addForJob(job, "cron-script", finding.Serious, "runs a script that the guard would block, and cannot stop", mend).
					of(hashOf(name)).
					with(name + ": " + v.Reason)
			case v.Level == rules.Ask && settings.Posture(false, true) != guard.Yolo:
				l.addForJob(job, "cron-script", finding.Warning, "runs a script that the guard would ask about, and cannot stop",
					mend+". If it is meant, run 'herma guard allow --job "+shortID(job.ID)+" --rule "+v.Rule+"'").
					of(hashOf(name)).with(name + ": " + v.Reason)
			}
		}
	}
	return err
}

// cronCommands names the calls of each job's last run that the guard let pass then and would refuse now, as after an
// upgrade of herma.
func (l *look) cronCommands() error {
	jobs := slices.DeleteFunc(l.guardedJobs(), func(job cron.Job) bool { return job.Script || job.LastRun.IsZero() })
	if len(jobs) == 0 {
		return nil
	}
	exceptions, _ := l.exceptions().For(l.home.Profile) // the check of the scripts reports the error
	settings := guard.Load(l.home, l.Getenv)
	if settings.Policy.Broken != "" {
		return nil
	}
	by := guard.Rules{Policy: settings.ReadingScripts(), Exceptions: exceptions}
	sessions := report.WithoutLost(l.recent(longestSchedule))
	var errs []error
	for _, job := range jobs {
		i := slices.IndexFunc(sessions, func(s report.Session) bool { return s.Job == job.ID })
		if i < 0 {
			continue
		}
		refused, err := guard.NewlyRefused(by, l.Store, sessions[i], settings.Posture(false, true))
		if errs = append(errs, err); len(refused) > 0 {
			commands := lists.Distinct(
				lists.Map(refused, func(f guard.Flagged) string { return f.Subject + " (" + f.Rule + ")" }),
			)
			l.addForJob(job, "cron-refused", finding.Warning, "made calls in its last run that the guard would now refuse",
				l.command("guard replay --source cron")+" lists them, with the exceptions that would allow them").
				with(strings.Join(commands, "; "))
		}
	}
	return errors.Join(errs...)
}

// longestSchedule is how far back a job's last run is looked for.
const longestSchedule = 35 * day
