package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"herma/internal/record/summary"
)

// Status is the morning view: what happened since a moment.
type Status struct {
	Since time.Time `json:"since"`
	Totals
	FilesChanged int           `json:"filesChanged"`
	Files        []ChangedFile `json:"files"`  // the latest first
	Active       []Session     `json:"active"` // with their whole totals
}

// ChangedFile is a file's latest edit in any session. Edits counts those of all the sessions.
type ChangedFile struct {
	summary.File
	Session string `json:"session"`
	Host    string `json:"host"`
}

// StatusOf reports on the time from the quarter of an hour in which since falls.
func StatusOf(sessions []Session, since time.Time) Status {
	filter := Filter{Since: since.UTC().Truncate(summary.SlotLength)}
	status := Status{Since: filter.Since, Active: filter.Apply(sessions)}
	status.Totals = StatsOf(status.Active, filter, "source", time.UTC).Total
	type place struct{ host, path string }
	latest := map[place]ChangedFile{}
	for _, s := range status.Active {
		for _, file := range s.stored.Summary.Files {
			if file.At.Before(filter.Since) {
				continue
			}
			last := latest[place{s.Host, file.Path}]
			edits := last.Edits + file.Edits
			if !file.At.Before(last.At) {
				last = ChangedFile{File: file, Session: s.ID, Host: s.Host}
			}
			last.Edits = edits
			latest[place{s.Host, file.Path}] = last
		}
	}
	status.Files = slices.SortedFunc(maps.Values(latest), func(a, b ChangedFile) int {
		return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Host, b.Host))
	})
	status.FilesChanged = len(status.Files)
	return status
}
