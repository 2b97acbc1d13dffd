package ingest

import (
	"fmt"
	"strings"

	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Status is what a run did about one session.
type Status string

// The statuses.
const (
	Imported   Status = "imported"   // it is new to the store
	Extended   Status = "extended"   // it grew, or its title, usage or end changed
	Revised    Status = "revised"    // the log was replaced, and the earlier one kept
	Kept       Status = "kept"       // the source holds less than the record, which stays
	Adopted    Status = "adopted"    // an agit log was taken in as it is
	Reredacted Status = "reredacted" // a secret that was learnt later was taken out
	Unchanged  Status = "unchanged"
	Removed    Status = "removed" // the user removed it earlier
	TooOld     Status = "tooOld"  // for Options.Since
	Failed     Status = "failed"
	Damaged    Status = "damaged" // its log cannot be opened, and is left as it is

	// Only a catch-up has these.
	behind     Status = "behind"
	unrecorded Status = "unrecorded"
)

// Outcome is the result for one session.
type Outcome struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Events counts those that were written.
	Events int    `json:"events"`
	Note   string `json:"note,omitempty"`

	added      summary.Counts
	skipped    map[string]int
	redactions map[string]int
	problems   []error
}

func failed(id string, err error) Outcome {
	return Outcome{ID: id, Status: Failed, problems: []error{err}}
}

// Source is a database that was read.
type Source struct {
	Path     string `json:"path"`
	Profile  string `json:"profile"`
	Schema   int    `json:"schemaVersion"`
	Sessions int    `json:"sessions"`
	// Gone counts recorded sessions that Hermes has deleted since.
	Gone int `json:"gone"`
}

// Report is what a run did. Its JSON is a contract.
type Report struct {
	Sources []Source `json:"sources"`
	// Sessions leaves out those that were unchanged or too old.
	Sessions []Outcome      `json:"sessions"`
	Statuses map[Status]int `json:"statuses"`
	// Events and the counts after it are of what this run wrote.
	Events int `json:"events"`
	summary.Counts
	Skipped    map[string]int `json:"skipped"`
	Redactions map[string]int `json:"redactions"`
	// Problems are what could not be read or written. Warnings cost no part of the record.
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
	// Unswept says that a log may still hold a secret that the store knows of.
	Unswept bool `json:"-"`

	unread []string // databases whose sessions could not all be listed
}

func newReport() *Report {
	return &Report{Statuses: map[Status]int{}, Skipped: map[string]int{}, Redactions: map[string]int{}}
}

func (r *Report) fail(path string, err error) {
	r.Problems = append(r.Problems, path+": "+strings.Split(err.Error(), "\n")[0]) // a full disk fails several steps alike
}

func (r *Report) addSource(database Database, s store.Source) {
	r.Sources = append(r.Sources, Source{
		Path: database.Path, Profile: database.Home.Profile, Schema: s.Schema, Sessions: s.Sessions, Gone: s.Gone,
	})
}

func (r *Report) add(path string, o Outcome) {
	if o.Status == "" { // the run was interrupted before it
		return
	}
	r.Statuses[o.Status]++
	if o.Status != Unchanged && o.Status != TooOld && o.Status != unrecorded {
		r.Sessions = append(r.Sessions, o)
	}
	r.Events += o.Events
	r.Counts = r.Plus(o.added)
	addCounts(r.Skipped, o.skipped, 1)
	addCounts(r.Redactions, o.redactions, 1)
	if len(o.problems) > 0 {
		more := ""
		if len(o.problems) > 1 {
			more = fmt.Sprintf(" (and %d more)", len(o.problems)-1)
		}
		r.fail(path, fmt.Errorf("session %s: %w%s", o.ID, o.problems[0], more))
	}
}

// addCounts adds or subtracts counts, and keeps only those above zero.
func addCounts(to, counts map[string]int, sign int) map[string]int {
	for name, n := range counts {
		to[name] += sign * n
		if to[name] <= 0 {
			delete(to, name)
		}
	}
	return to
}
