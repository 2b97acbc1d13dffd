// Package cron reads what Hermes's scheduler leaves in a home: its jobs, their runs and its heartbeat. It only reads.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/sqlite"
)

// A Job is an entry of cron/jobs.json. The agent may have written any of its text.
type Job struct {
	ID, Name, Schedule string
	// Active says that the job is neither paused nor finished.
	Active bool
	// Finite says that it runs a set number of times. Hermes 0.19 removes it after the last.
	Finite bool
	// Script says that it runs without a model, and so has no session.
	Script bool
	// ScriptNames are the scripts that Hermes runs for it, with or without a model.
	ScriptNames []string
	// State is Hermes's word: scheduled, paused, completed, or error if it cannot work out the next run.
	State            string
	NextRun, LastRun time.Time
	// Failed, Error and DeliveryError tell of the last run.
	Failed               bool
	Error, DeliveryError string
}

// The statuses of a run that has ended. Lost says that the scheduler was stopped in the middle of it.
const (
	Completed = "completed"
	Failed    = "failed"
	Lost      = "unknown"
)

// A Run is a row of cron/executions.db, in which Hermes keeps its last 1,000.
type Run struct {
	JobID, Status, Error string
	// End is zero while the run goes on.
	Start, End time.Time
	// PID and ProcessStart name the process that runs it: a gateway, or a command such as "hermes cron tick".
	PID          int
	ProcessStart uint64
}

// JobsPath is the file that lists a home's jobs.
func JobsPath(h hermes.Home) string { return filepath.Join(h.Dir, "cron", "jobs.json") }

// RunFiles are the files that change when a run starts or ends.
func RunFiles(h hermes.Home) []string {
	database := filepath.Join(h.Dir, "cron", "executions.db")
	return []string{database, database + "-wal"}
}

// Jobs reads a home's jobs. A home without the file has none.
func Jobs(h hermes.Home) ([]Job, error) {
	text, err := fsutil.ReadText(JobsPath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	jobs, err := parseJobs(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", JobsPath(h), err)
	}
	return jobs, nil
}

func parseJobs(text string) (jobs []Job, err error) {
	entries, err := conf.Jobs(text)
	for _, entry := range entries {
		fields, schedule := entry.Fields, jsonobj.Parse(entry.Fields.Get("schedule"))
		times, _ := jsonobj.Parse(fields.Get("repeat")).Int("times")
		state := fields.String("state")
		var scripts []string
		for _, field := range []string{"script", "monitor_script"} {
			if name := fields.String(field); name != "" {
				scripts = append(scripts, name)
			}
		}
		jobs = append(jobs, Job{
			ID: entry.ID, Name: entry.Name, State: state, ScriptNames: scripts,
			Schedule: cmp.Or(fields.String("schedule_display"), schedule.String("display", "expr", "run_at", "kind")),
			Active:   entry.Enabled && state != "paused" && state != "completed",
			Finite:   times > 0 || schedule.String("kind") == "once",
			Script:   fields.Is("no_agent", "true"),
			NextRun:  hermes.ParseTime(fields.String("next_run_at")),
			LastRun:  hermes.ParseTime(fields.String("last_run_at")),
			Failed:   isFailure(fields.String("last_status")),
			Error:    fields.String("last_error"), DeliveryError: fields.String("last_delivery_error"),
		})
	}
	return jobs, err
}

// isFailure reports whether a job's last_status says that the run itself went wrong.
func isFailure(status string) bool {
	return !slices.Contains([]string{"", "ok", "delivery_failed", "delivery_queued"}, status)
}

var runCache lazy.Cache[[]Run]

// Runs reads a home's runs, the latest first. Hermes before 0.19 keeps none. The caller must not change the list.
func Runs(h hermes.Home) ([]Run, error) {
	files := RunFiles(h)
	if _, err := os.Stat(files[0]); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	runs, err := runCache.Get(h.Dir, fsutil.Stamp(files...), func() ([]Run, error) { return sqlite.Viewed(files[0], readRuns) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	return runs, nil
}

func readRuns(c *sqlite.Conn) (runs []Run) {
	if !slices.Contains(c.PlainTables("main"), "executions") { // Hermes is still making it
		return nil
	}
	// The order of the rows stays true when the clock is set back.
	const query = "SELECT job_id, status, error, claimed_at, finished_at, pid, process_started_at FROM executions ORDER BY rowid DESC"
	c.Each(query, func(row *sqlite.Row) {
		runs = append(runs, Run{
			JobID: row.ColumnText(0), Status: row.ColumnText(1), Error: row.ColumnText(2),
			Start: hermes.ParseTime(row.ColumnText(3)), End: hermes.ParseTime(row.ColumnText(4)),
			PID: row.ColumnInt(5), ProcessStart: uint64(max(0, row.ColumnInt64(6))),
		})
	})
	return runs
}

// ByJob groups runs by the id of their job, and keeps their order.
func ByJob(runs []Run) map[string][]Run {
	byJob := map[string][]Run{}
	for _, run := range runs {
		byJob[run.JobID] = append(byJob[run.JobID], run)
	}
	return byJob
}

// IsOpen reports whether the run has not ended.
func (r Run) IsOpen() bool { return r.Status != Completed && r.Status != Failed && r.Status != Lost }

// Covers reports whether a session that started at this time belongs to the run.
func (r Run) Covers(start time.Time) bool {
	return !start.Before(r.Start.Truncate(time.Millisecond)) && (r.End.IsZero() || !start.After(r.End))
}

// Ticks returns when the scheduler last looked for due jobs, and when it last did so without an error.
// Each is zero if Hermes has not said.
func Ticks(h hermes.Home) (last, lastGood time.Time) {
	read := func(name string) time.Time {
		return cmp.Or(hermes.EpochTimes(fsutil.Head(filepath.Join(h.Dir, "cron", name), 100))...)
	}
	return read("ticker_heartbeat"), read("ticker_last_success")
}
