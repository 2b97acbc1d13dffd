package conf

import (
	"slices"
	"strings"
	"time"

	"herma/internal/base/jsonobj"
)

// A JobEdit is a change to a job's definition. Before or After is nil where there is no such job.
type JobEdit struct {
	Before, After *Job
	Name          string

	id string
	// isBroken says that somebody else edited the job between two edits that were joined.
	isBroken bool
}

func findJob(jobs []Job, id string) *Job {
	if i := slices.IndexFunc(jobs, func(j Job) bool { return j.ID == id }); i >= 0 {
		return &jobs[i]
	}
	return nil
}

// jobsIn takes an empty text for a file that does not exist.
func jobsIn(text string) ([]Job, error) {
	if text == "" {
		return nil, nil
	}
	return Jobs(text)
}

// JobEdits lists the jobs that were added, removed, edited, paused or resumed between two versions of cron/jobs.json, the
// later of which is from the time at. What the scheduler does as it runs them is no edit.
func JobEdits(before, after string, at time.Time) (edits []JobEdit, err error) {
	was, err := jobsIn(before)
	if err != nil {
		return nil, err
	}
	now, err := jobsIn(after)
	if err != nil {
		return nil, err
	}
	for i, old := range was {
		job := findJob(now, old.ID)
		if job == nil && !old.hasRunOut(at) || job != nil && !job.Continues(old) {
			edits = append(edits, JobEdit{Before: &was[i], After: job, Name: old.Name, id: old.ID})
		}
	}
	for i, job := range now {
		if findJob(was, job.ID) == nil {
			edits = append(edits, JobEdit{After: &now[i], Name: job.Name, id: job.ID})
		}
	}
	return edits, nil
}

// JoinJobEdits makes one edit of all those of each job. It never returns nil.
func JoinJobEdits(edits []JobEdit) []JobEdit {
	joined := []JobEdit{}
	for _, edit := range edits {
		i := slices.IndexFunc(joined, func(e JobEdit) bool { return e.id == edit.id })
		if i < 0 {
			joined = append(joined, edit)
			continue
		}
		e := &joined[i]
		isSeenTwice := isSameJob(edit.After, e.After)
		e.isBroken = e.isBroken || !isSameJob(edit.Before, e.After) && !isSeenTwice
		e.After = edit.After
	}
	return joined
}

// isSameJob reports whether a job has at most run since an earlier one. Nil is no job.
func isSameJob(job, earlier *Job) bool {
	return job == nil && earlier == nil || job != nil && earlier != nil && job.Continues(*earlier)
}

// hasRunOut reports whether Hermes itself may have removed the job by a time, after its last run.
func (j Job) hasRunOut(at time.Time) bool {
	due, err := time.Parse(time.RFC3339, j.Fields.String("next_run_at"))
	return !j.isEndless() && j.Enabled && (err != nil || !due.After(at))
}

// TakeBack returns cron/jobs.json with the job as it was before the edit, and false if the job has been edited since.
// The job keeps its progress. A recurring job gets its next run from Hermes, so that it makes up for no missed one.
func (e JobEdit) TakeBack(text string, now time.Time) (string, bool) {
	f, err := parseJobs(text)
	if err != nil {
		return text, false
	}
	jobs, _ := Jobs(text) // it has just been parsed
	current := findJob(jobs, e.id)
	switch {
	case isSameJob(current, e.Before):
		return text, true
	case e.isBroken || !isSameJob(current, e.After):
		return text, false
	case e.Before == nil:
		return withoutItem(f.text, current.raw), true
	case current == nil:
		union, err := MergeJobs(text, "["+e.Before.withProgressOf(e.Before, now)+"]")
		return union.Text, err == nil
	}
	return strings.Replace(f.text, current.raw, e.Before.withProgressOf(current, now), 1), true
}

// withoutItem takes an item and one comma out of a JSON list.
func withoutItem(text, item string) string {
	const space = " \t\r\n"
	above, below, _ := strings.Cut(text, item)
	if rest, hasComma := strings.CutPrefix(strings.TrimLeft(below, space), ","); hasComma {
		return above + strings.TrimLeft(rest, space)
	}
	return strings.TrimSuffix(strings.TrimRight(above, space), ",") + below
}

// withProgressOf is the job's JSON with the record of another's runs.
func (j Job) withProgressOf(current *Job, now time.Time) string {
	isOfRuns := func(m jsonobj.Member) bool {
		return strings.HasPrefix(m.Name, "last_") || strings.HasSuffix(m.Name, "_claim")
	}
	fields := slices.DeleteFunc(slices.Clone(j.Fields), isOfRuns)
	for _, member := range current.Fields {
		if isOfRuns(member) {
			fields = append(fields, member)
		}
	}
	completed := jsonobj.Parse(current.Fields.Get("repeat")).Get("completed")
	if repeat := jsonobj.Parse(fields.Get("repeat")); repeat != nil && completed != nil {
		fields = fields.With("repeat", repeat.With("completed", completed).Join())
	}
	if j.Enabled && current.Enabled && string(j.Fields.Get("schedule")) == string(current.Fields.Get("schedule")) {
		if next := current.Fields.Get("next_run_at"); next != nil {
			fields = fields.With("next_run_at", next)
		}
	}
	due, err := time.Parse(time.RFC3339, fields.String("next_run_at"))
	if err == nil && due.Before(now) && jsonobj.Parse(fields.Get("schedule")).String("kind") != "once" {
		fields = fields.With("next_run_at", []byte("null"))
	}
	return string(fields.Join())
}
