package ingest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"herma/internal/statedb"
	"herma/internal/store"
)

// resolved names the database as the record does.
func (d Database) resolved() Database {
	d.Path, _ = filepath.Abs(d.Path)
	if resolved, err := filepath.EvalSymlinks(d.Path); err == nil {
		d.Path = resolved
	}
	return d
}

// database imports what is new in one database.
func (r *run) database(ctx context.Context, database Database, report *Report) {
	database = database.resolved()
	before := r.w.Source(database.Path)
	var source store.Source
	source.State, source.Still = statedb.State(database.Path, time.Now())
	untouched, whole := source.State == before.State && before.State != "", r.Thread == "" && r.Since.IsZero()
	if untouched && before.Still && whole && !r.Recheck && r.countRecorded(database.Path, nil) == before.Sessions+before.Gone {
		report.addSource(database, before)
		report.Statuses[Unchanged] += before.Sessions
		return
	}
	// Only a file that was written to since the last thorough look can hide rows edited in place.
	if r.depth = statedb.Thorough; r.Quick || untouched {
		r.depth = statedb.Quick
	}
	ids, ok := r.list(database, &source, report)
	if !ok {
		return
	}
	if r.Thread != "" {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id != r.Thread })
	}
	eventsBefore := report.Events
	for _, outcome := range r.sessions(ctx, database, ids) {
		report.add(database.Path, outcome)
	}
	if err := r.w.Settle(); err != nil {
		report.Statuses[Failed]++
		report.fail(database.Path, fmt.Errorf("some of its new sessions could not be stored: %w", err))
	}
	if whole && r.depth == statedb.Thorough && len(report.Problems) == 0 && ctx.Err() == nil && (before.State != "" || report.Events > eventsBefore) {
		_ = r.w.SetSource(database.Path, source) // it only saves time
	}
}

// list returns the ids of the database's sessions, if it can be opened.
func (r *run) list(database Database, source *store.Source, report *Report) ([]string, bool) {
	db, err := statedb.Open(database.Path)
	if errors.Is(err, statedb.ErrEmpty) {
		report.Warnings = append(report.Warnings, database.Path+" is empty; if it is a copy, state.db-wal must be copied with it")
		report.addSource(database, *source)
		return nil, false
	} else if err != nil {
		report.fail(database.Path, err)
		return nil, false
	}
	defer db.Close()
	ids, err := db.SessionIDs()
	if source.Schema, source.Sessions = db.Schema, len(ids); err != nil {
		report.fail(database.Path, fmt.Errorf("cannot list every session: %w", err))
	} else {
		source.Gone = r.countRecorded(database.Path, ids)
	}
	report.addSource(database, *source)
	return ids, true
}

func (r *run) sessions(ctx context.Context, database Database, ids []string) []Outcome {
	outcomes := make([]Outcome, len(ids))
	var done atomic.Int64
	inParallel(ctx, len(ids), func(next func() (int, bool)) {
		db, err := statedb.Open(database.Path)
		if err == nil {
			defer db.Close()
		}
		for i, ok := next(); ok; i, ok = next() {
			if err != nil {
				outcomes[i] = failed(ids[i], err)
			} else {
				outcomes[i] = r.session(db, database, ids[i])
			}
			if r.Progress != nil {
				r.Progress(int(done.Add(1)), len(ids))
			}
		}
	})
	return outcomes
}

// countRecorded counts the ids, other than the sorted ones, that have a log from the database.
func (r *run) countRecorded(path string, except []string) (count int) {
	for id, sessions := range r.recorded {
		_, excepted := slices.BinarySearch(except, id)
		if !excepted && slices.ContainsFunc(sessions, func(s *store.Session) bool { return from(s, path) && !s.Resized }) {
			count++
		}
	}
	return count
}

func from(s *store.Session, path string) bool { return s.Origin != nil && s.Origin.Database == path }
