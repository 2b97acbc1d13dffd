package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/health"
	"herma/internal/record/ingest"
)

func (a *app) newJobs() *cobra.Command {
	var v view
	var limit uint
	cmd := &cobra.Command{
		Use:   "jobs [JOB]",
		Short: "List the cron jobs, with how their runs went and what they cost",
		Long:  "List each cron job with its last run. With a job's name or id, list its runs and their sessions.",
		Example: `  herma jobs
  herma jobs morning-brief
  herma jobs --json`,
		Args: takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error { return a.runJobs(&v, cmp.Or(args...), int(limit)) },
	}
	cmd.Flags().UintVarP(&limit, "limit", "n", 10, "give at most `N` runs of each job; 0 gives all")
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runJobs(v *view, name string, limit int) error {
	a.catchUp(ingest.Unsigned)
	prices, err := v.prices(a.settings())
	if err != nil {
		return err
	}
	checker, _, err := a.checker(prices)
	if err != nil {
		return err
	}
	jobs, unreadable := checker.Jobs()
	if name != "" {
		jobs = health.JobsNamed(jobs, name)
	}
	if name != "" && len(jobs) == 0 {
		return cmp.Or(unreadable, fmt.Errorf("no cron job has the name or id %q: 'herma jobs' lists them", name))
	}
	for i, job := range jobs {
		jobs[i].Runs = job.Runs[:min(len(job.Runs), cmp.Or(limit, len(job.Runs)))]
	}
	return cmp.Or(a.result(jobs, true, func() {
		switch {
		case name != "":
			for _, job := range jobs {
				a.out.job(job)
			}
		case len(jobs) > 0:
			a.out.jobs(jobs)
		case unreadable == nil:
			a.err.say("Hermes has no cron jobs.")
		}
	}), unreadable)
}

// runMark stands for a run in a row of them.
func runMark(run health.JobRun) string {
	switch {
	case run.WentWrong():
		return "x"
	case run.Outcome == health.RunRunning:
		return ">"
	case run.RefusedCalls > 0:
		return "!"
	case run.Outcome == health.RunOK:
		return "+"
	}
	return "?"
}

func (p *printer) jobs(jobs []health.Job) {
	var rows [][]any
	for _, job := range jobs {
		var marks string
		for _, run := range slices.Backward(job.Runs) {
			marks += runMark(run)
		}
		last := []any{"-", "-", "-", "-"}
		if len(job.Runs) > 0 {
			last = runCells(job.Runs[0])
		}
		if job.Profile != "default" {
			job.Name = "[" + job.Profile + "] " + job.Name
		}
		first := []any{job.ID, words.Clip(job.Schedule, 24), nextRun(job)}
		rows = append(rows, slices.Concat(first, last, []any{marks, job.Name}))
	}
	p.table([]string{"ID", "SCHEDULE", "NEXT", "LAST RUN", "OUTCOME", ">TOOK", ">COST", "RUNS", "NAME"}, rows)
	p.lineIn(dim, "RUNS, oldest first: + ok, ! call refused, x went wrong, > running, ? unknown. 'herma jobs JOB' lists them.")
}

func (p *printer) job(job health.Job) {
	p.lineIn(bold, cmp.Or(job.Name, job.ID))
	p.field("id", job.ID)
	p.field("profile", job.Profile)
	p.field("schedule", job.Schedule)
	p.field("next", nextRun(job))
	if len(job.Runs) == 0 {
		p.field("runs", "none yet")
		return
	}
	var rows [][]any
	for _, run := range job.Runs {
		rows = append(rows, append(runCells(run), compact(run.Tokens), cmp.Or(strings.Join(run.Sessions, " "), "-"), run.Error))
	}
	p.line("")
	p.table([]string{"STARTED", "OUTCOME", ">TOOK", ">COST", ">TOKENS", "SESSIONS", "ERROR"}, rows)
}

func nextRun(job health.Job) string {
	switch {
	case job.State == "overdue":
		return "OVERDUE " + minute(job.NextAt)
	case job.State != "scheduled" || job.NextAt.IsZero():
		return job.State
	}
	return minute(job.NextAt)
}

func runCells(run health.JobRun) []any {
	took, outcome := "-", run.Outcome
	if !run.StartedAt.IsZero() && !run.EndedAt.IsZero() {
		took = run.EndedAt.Sub(run.StartedAt).Round(time.Second).String()
	}
	if run.WentWrong() {
		outcome = strings.ToUpper(outcome)
	}
	if run.RefusedCalls > 0 {
		outcome += ", " + words.Plural(run.RefusedCalls, "call") + " refused"
	}
	return []any{minute(cmp.Or(run.StartedAt, run.EndedAt)), outcome, took, money(run.Spend)}
}
