// Package follow is the loop behind "herma up": it keeps the record current while Hermes writes.
//
// It polls the files' sizes and times, which works on every file system and keeps no database
// open between rounds. An idle home costs a few stats a second.
package follow

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/ingest"
)

const (
	interval = 400 * time.Millisecond
	// retry is how soon a round with problems is repeated, such as one on a full disk.
	retry = 10 * time.Second
	// A thorough look at a large database gets at most one part in this many of the time.
	thoroughShare = 30
)

// Watcher follows homes.
type Watcher struct {
	Importer *ingest.Importer
	// Homes is asked at every poll, so that new profiles are found.
	Homes func() ([]hermes.Home, error)
	// Only, if set, is the one session to follow. The homes then give their secrets alone.
	Only *ingest.Thread
	// Done is told of each round.
	Done func(*ingest.Report, error)

	mu        sync.Mutex
	databases []string
	problems  []string
}

// Databases are those being followed.
func (w *Watcher) Databases() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.databases
}

// Problems is what the last round could not read or write.
func (w *Watcher) Problems() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.problems
}

// Round imports once.
func (w *Watcher) Round(ctx context.Context, options ingest.Options) (*ingest.Report, error) {
	var report *ingest.Report
	homes, err := w.Homes()
	databases := ingest.DatabasesOf(homes)
	if w.Only != nil {
		databases, options.Thread = []ingest.Database{w.Only.Database}, w.Only.ID
	}
	if err == nil {
		report, err = w.Importer.Import(ctx, databases, homes, options)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.databases = nil
	for _, database := range databases {
		w.databases = append(w.databases, database.Path)
	}
	if err != nil {
		w.problems = []string{err.Error()}
	} else {
		w.problems = slices.Concat(report.Problems, report.Warnings)
	}
	return report, err
}

// Run does a round at once and after every change, until the context ends.
func (w *Watcher) Run(ctx context.Context) {
	var seen string
	var again bool // once the state is still
	var due, thoroughFrom time.Time
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		began := time.Now()
		state, still := w.state(began)
		if state != seen || again && still || !due.IsZero() && began.After(due) {
			quick := began.Before(thoroughFrom)
			report, err := w.Round(ctx, ingest.Options{Quick: quick})
			if ctx.Err() != nil {
				return
			}
			w.Done(report, err)
			if !quick {
				thoroughFrom = began.Add(min(time.Hour, thoroughShare*time.Since(began)))
			}
			switch changed := state != seen; {
			case changed && !still:
				due = began.Add(interval)
			case err != nil || report.Statuses[ingest.Failed] > 0 || len(report.Sources) < len(w.Databases()):
				due = time.Now().Add(retry)
			case quick:
				due = thoroughFrom
			default:
				due = time.Time{}
				debug.FreeOSMemory()
			}
			seen, again = state, !still
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// state changes whenever a round may have work; see statedb.State.
func (w *Watcher) state(now time.Time) (state string, still bool) {
	homes, err := w.Homes()
	state = fmt.Sprintln(err)
	still = true
	files := []string{filepath.Join(w.Importer.Store.Dir(), "config.yaml")}
	var databases []string
	for _, home := range homes {
		databases = append(databases, home.Database())
		files = append(files, home.SecretFiles()...)
	}
	if w.Only != nil {
		databases = []string{w.Only.Database.Path}
		files = append(files, w.Only.Database.Home.SecretFiles()...)
	}
	for _, path := range databases {
		database, databaseStill := statedb.State(path, now)
		state, still = state+path+database, still && databaseStill
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			state += fmt.Sprintln(file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return state, still
}
