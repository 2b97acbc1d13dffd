package ingest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/hermes/statedb"
	"herma/internal/record/store"
)

// Resolved names the database as the record does.
func (d Database) Resolved() Database {
	d.Path, _ = filepath.Abs(d.Path)
	if resolved, err := filepath.EvalSymlinks(d.Path); err == nil {
		d.Path = resolved
	}
	return d
}

// readerVersion is the version of what an import takes from a database; see store.Source.
const readerVersion = 1

// importDatabase imports what is new in one database.
func (r *run) importDatabase(ctx context.Context, database Database, report *Report) {
	database = database.Resolved()
	before := r.store.Source(database.Path)
	source := store.Source{Reading: readerVersion}
	source.State, source.Still = statedb.State(database.Path, time.Now())
	untouched := source.State == before.State && before.State != "" && before.Reading == readerVersion
	whole := r.options.Thread == "" && r.options.Since.IsZero()
	allRecorded := r.countRecorded(database.Path, nil) == before.Sessions+before.Gone
	caughtUp := r.catchingUp() && before.CaughtUp == r.caughtUpMark(database, source)
	upToDate := caughtUp || untouched && before.Still && allRecorded
	if upToDate && whole && !r.options.Recheck {
		report.addSource(database, before)
		report.Statuses[Unchanged] += before.Sessions
		return
	}
	// Only a file that was written to since the last thorough look can hide rows edited in place.
	r.depth = statedb.Thorough
	if untouched || r.catchingUp() && isLarge(database.Path) {
		r.depth = statedb.Quick
	}
	r.onlyRecorded = r.catchingUp() && before.State == ""
	eventsBefore := report.Events
	if !r.importSessions(ctx, database, &source, report) || !whole {
		return
	}
	noted := before
	// A copy of a database that brings nothing new leaves no trace in the store.
	worthNoting := before.State != "" || report.Events > eventsBefore || slices.Contains(r.homes, database.Home)
	if r.depth == statedb.Thorough && !r.onlyRecorded && worthNoting {
		noted = source
	}
	if !r.onlyRecorded && worthNoting {
		noted.LastRow, noted.LastRowMark = source.LastRow, source.LastRowMark
	}
	if r.catchingUp() && source.Still && r.surveyIfChanged(report) == nil {
		noted.CaughtUp = r.caughtUpMark(database, source)
	}
	if noted != before {
		_ = r.store.SetSource(database.Path, noted) // it only saves time
	}
}

// importSessions reports whether it left nothing of this database undone.
func (r *run) importSessions(ctx context.Context, database Database, source *store.Source, report *Report) bool {
	undone := func() int {
		return len(report.Problems) + report.Statuses[behind] + report.Statuses[unrecorded] + report.Statuses[Damaged]
	}
	undoneBefore := undone()
	ids, ok := r.list(database, source, report)
	if undone() > undoneBefore {
		report.unread = append(report.unread, database.Path)
	}
	if !ok {
		return false
	}
	if r.options.Thread != "" {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id != r.options.Thread })
	}
	for _, outcome := range r.sessions(ctx, database, ids) {
		report.add(database.Path, outcome)
	}
	if err := r.store.Flush(); err != nil {
		report.Statuses[Failed]++
		report.fail(database.Path, fmt.Errorf("some of its new sessions could not be stored: %w", err))
	}
	return undone() == undoneBefore && ctx.Err() == nil
}

// list returns the ids of the database's sessions, if it can be opened.
func (r *run) list(database Database, source *store.Source, report *Report) ([]string, bool) {
	db, err := statedb.Open(database.Path)
	if errors.Is(err, statedb.ErrEmpty) {
		report.Warnings = append(report.Warnings, database.Path+" is empty; if it is a copy, state.db-wal must be copied with it")
		report.addSource(database, *source)
		return nil, false
	}
	if err != nil {
		report.fail(database.Path, err)
		return nil, false
	}
	defer db.Close()
	source.LastRow, _ = db.LastRowID() // without it, the next import looks at all sessions too
	source.LastRowMark = db.RowMark(source.LastRow)
	c := r.importer.cursorOf(database.Path)
	c.lastRow, c.lastRowMark = source.LastRow, source.LastRowMark
	ids, err := db.SessionIDs()
	source.Schema = db.Schema
	source.Sessions = len(ids)
	if err != nil {
		report.fail(database.Path, fmt.Errorf("cannot list every session: %w", err))
	} else {
		source.Gone = r.countRecorded(database.Path, ids)
	}
	report.addSource(database, *source)
	return ids, true
}

// sessions imports sessions in parallel, and returns their outcomes in the order of the ids.
func (r *run) sessions(ctx context.Context, database Database, ids []string) []Outcome {
	outcomes := make([]Outcome, len(ids))
	var done atomic.Int64
	idle := make(chan *statedb.DB, workers()) // connections that no worker is using
	errs := jobs.Each(ctx, len(ids), workers(), func(i int) (err error) {
		var db *statedb.DB
		select {
		case db = <-idle:
		default:
			if db, err = statedb.Open(database.Path); err != nil {
				return err
			}
		}
		defer func() { idle <- db }()
		outcomes[i] = r.session(db, database, ids[i])
		if r.options.Progress != nil {
			r.options.Progress(int(done.Add(1)), len(ids))
		}
		return nil
	})
	close(idle)
	for db := range idle {
		db.Close()
	}
	for i, err := range errs {
		if err != nil {
			outcomes[i] = failed(ids[i], err)
		}
	}
	return outcomes
}

// countRecorded counts the ids, other than the sorted ones, that have a log from the database.
func (r *run) countRecorded(path string, except []string) (count int) {
	for id, sessions := range r.store.recorded {
		_, excepted := slices.BinarySearch(except, id)
		if !excepted && slices.ContainsFunc(sessions, func(s *store.Session) bool { return s.IsFrom(path) && !s.Resized }) {
			count++
		}
	}
	return count
}
