package conf

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
)

// A Job is an entry of cron/jobs.json.
type Job struct {
	ID, Name string
	// Definition is equal for two jobs that differ only in their progress.
	Definition string
	Enabled    bool
	Fields     jsonobj.Object

	raw string
}

// Jobs reads the text of cron/jobs.json.
func Jobs(text string) (jobs []Job, err error) {
	f, err := parseJobs(text)
	if err != nil {
		return nil, err
	}
	for _, raw := range f.jobs {
		id, name, fields := definition(raw)
		object := jsonobj.Parse(raw)
		jobs = append(jobs, Job{
			ID: id, Name: name, Definition: string(jsonobj.Encode(fields)), Enabled: !object.Is("enabled", "false"),
			Fields: object, raw: string(raw),
		})
	}
	return jobs, nil
}

// Continues reports whether a job is an earlier one that has at most run since. A job that has run
// for the last time switches itself off.
func (j Job) Continues(earlier Job) bool {
	return j.Definition == earlier.Definition &&
		(j.Enabled == earlier.Enabled || j.Fields.String("last_run_at") != earlier.Fields.String("last_run_at"))
}

// RevertJobs returns the earlier file with the jobs that were added since. A job that has only run
// since keeps its progress, so that it does not run twice.
func RevertJobs(now, earlier string) string {
	current, _ := Jobs(now) // of a damaged file nothing stays
	before, _ := Jobs(earlier)
	for _, old := range before {
		if i := slices.IndexFunc(current, func(j Job) bool { return j.ID == old.ID && j.Continues(old) }); i >= 0 {
			earlier = strings.Replace(earlier, old.raw, current[i].raw, 1)
		}
	}
	u, _ := MergeJobs(earlier, now) // which on an error gives its first text
	return u.Text
}

// A cronFile is cron/jobs.json, with the place where another job goes.
type cronFile struct {
	text string
	jobs []jsontext.Value
	end  int
}

var errNotJobs = errors.New("it is not a list of jobs in JSON")

func parseJobs(text string) (*cronFile, error) {
	f := &cronFile{text: Decode(text)}
	if !jsontext.Value(f.text).IsValid(jsonobj.Loose) {
		return nil, errNotJobs
	}
	// The text is valid, so reading it cannot fail.
	d := jsontext.NewDecoder(strings.NewReader(f.text), jsonobj.Loose)
	if d.PeekKind() == '{' {
		for _, _ = d.ReadToken(); d.PeekKind() == '"'; _ = d.SkipValue() {
			if name, _ := d.ReadToken(); name.String() == "jobs" {
				break
			}
		}
	}
	if open, _ := d.ReadToken(); open.Kind() != '[' {
		return nil, errNotJobs
	}
	for f.end = int(d.InputOffset()); d.PeekKind() != ']'; f.end = int(d.InputOffset()) {
		job, _ := d.ReadValue()
		f.jobs = append(f.jobs, bytes.Clone(job))
	}
	return f, nil
}

// CountJobs returns the number of jobs in cron/jobs.json.
func CountJobs(text string) int {
	jobs, _ := Jobs(text) // a damaged file has none
	return len(jobs)
}

// CountEndlessJobs is CountJobs without those that run once or a set number of times, which Hermes then removes.
func CountEndlessJobs(text string) (n int) {
	jobs, _ := Jobs(text) // a damaged file has none
	for _, job := range jobs {
		if job.isEndless() {
			n++
		}
	}
	return n
}

func (j Job) isEndless() bool {
	_, _, fields := definition(jsontext.Value(j.raw))
	schedule, _ := fields["schedule"].(map[string]any)
	repeat, _ := fields["repeat"].(map[string]any)
	times, _ := repeat["times"].(float64)
	return times <= 0 && schedule["kind"] != "once"
}

// definition returns what tells a job from others, its name, and the job without its progress.
func definition(raw jsontext.Value) (id, name string, job map[string]any) {
	_ = json.Unmarshal(raw, &job, jsonobj.Loose) // what is no object is known by its text
	id, _ = job["id"].(string)
	name, _ = job["name"].(string)
	maps.DeleteFunc(job, func(field string, value any) bool { return isProgress(field) || value == nil })
	repeat, _ := job["repeat"].(map[string]any)
	delete(repeat, "completed")
	return cmp.Or(id, strings.Join(strings.Fields(string(raw)), "")), cmp.Or(name, id, "a job without an id"), job
}

// MergeJobs adds the jobs whose ids local lacks, with all their fields.
func MergeJobs(local, incoming string) (Union, error) {
	u := Union{Text: local}
	theirs, err := parseJobs(incoming)
	if err != nil {
		return u, errors.New("the incoming file is not a list of jobs in JSON")
	}
	ours, err := parseJobs(local)
	if err != nil {
		return u, err
	}
	known := map[string]map[string]any{}
	for _, raw := range ours.jobs {
		id, _, job := definition(raw)
		known[id] = job
	}
	more := ""
	for _, raw := range theirs.jobs {
		id, name, job := definition(raw)
		if have, ok := known[id]; !ok {
			if len(known) > 0 {
				more += ","
			}
			known[id] = job
			more += "\n    " + string(raw)
			u.Added = append(u.Added, name)
		} else if !reflect.DeepEqual(have, job) {
			u.Kept = append(u.Kept, name)
		}
	}
	if more != "" {
		u.Text = ours.text[:ours.end] + more + ours.text[ours.end:]
	}
	return u, nil
}

// isProgress reports whether Hermes changes a field of a job as it runs or pauses the job.
func isProgress(field string) bool {
	return field == "enabled" || field == "state" || strings.HasSuffix(field, "_at") || strings.HasSuffix(field, "_claim") ||
		strings.HasPrefix(field, "last_") || strings.HasPrefix(field, "paused_")
}
