package conf

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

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
		defined, _ := json.Marshal(fields, json.Deterministic(true), jsonobj.Loose) // it was read from JSON
		object := jsonobj.Parse(raw)
		jobs = append(jobs, Job{id, name, string(defined), !object.Is("enabled", "false"), object, string(raw)})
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
