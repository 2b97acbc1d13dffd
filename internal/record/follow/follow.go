// Package follow keeps the record current while Hermes writes.
//
// It polls the files' sizes and times, which works on every file system and keeps no database
// open between rounds. An idle home costs a few stats a second.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/hermes"
	"herma/internal/hermes/agentlog"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/statedb"
	"herma/internal/record/ingest"
	"herma/internal/record/thread"
)

const (
	interval = 400 * time.Millisecond
	// retry is how soon a round with problems is repeated, such as one on a full disk.
	retry = 10 * time.Second
	// A thorough look at a large database gets at most one part in this many of the time.
	thoroughShare = 30
	// A round that takes longer is a lag.
	slowRound = 10 * time.Minute
	// A round that takes longer is cut off. The next one goes on from what it had recorded.
	longestRound = 6 * time.Hour
)

// Watcher follows homes.
type Watcher struct {
	Importer *ingest.Importer
	// Homes is asked at every poll, so that new profiles are found.
	Homes func() ([]hermes.Home, error)
	// Only, if set, is the one session to follow. The homes then give their secrets alone.
	Only *thread.Thread
	// Done is told of each round.
	Done func(*ingest.Report, error)

	last atomic.Pointer[lastRound]
	// roundBegan is nil between rounds.
	roundBegan atomic.Pointer[time.Time]

	// Only poll uses the rest.
	seen string // the state of the files at the last round
	// unsettled says that the files had just changed then, so that a further change may not show in their times.
	unsettled bool
	// due is when the next round is needed even if nothing changes, or zero.
	due time.Time
	// thoroughFrom is the earliest time for a round that looks at all sessions again.
	thoroughFrom time.Time
}

// lastRound is what other goroutines may ask about the latest round.
type lastRound struct{ databases, problems, warnings []string }

// Databases are those being followed.
func (w *Watcher) Databases() []string { return cmp.Or(w.last.Load(), &lastRound{}).databases }

// Problems is what the last round could not read or write, and what it warned of.
func (w *Watcher) Problems() []string {
	last := cmp.Or(w.last.Load(), &lastRound{})
	return slices.Concat(last.problems, last.warnings)
}

// Lag says what keeps the record from being current.
func (w *Watcher) Lag() []string {
	if began := w.roundBegan.Load(); began != nil && time.Since(*began) > slowRound {
		return []string{"an import has been running, or waiting for another herma, for over ten minutes"}
	}
	return cmp.Or(w.last.Load(), &lastRound{}).problems
}

// Round imports once.
func (w *Watcher) Round(ctx context.Context, options ingest.Options) (*ingest.Report, error) {
	w.roundBegan.Store(new(time.Now()))
	defer w.roundBegan.Store(nil)
	var report *ingest.Report
	homes, err := w.Homes()
	databases := ingest.DatabasesOf(homes)
	if w.Only != nil {
		databases, options.Thread = []ingest.Database{w.Only.Database}, w.Only.ID
	}
	if err == nil {
		report, err = w.Importer.Import(ctx, databases, homes, options)
	}
	var last lastRound
	for _, database := range databases {
		last.databases = append(last.databases, database.Path)
	}
	if err != nil {
		last.problems = []string{err.Error()}
	} else {
		last.problems, last.warnings = report.Problems, report.Warnings
	}
	if !errors.Is(err, context.Canceled) {
		w.last.Store(&last)
	}
	return report, err
}

// Job does a round at once, and one after every change.
func (w *Watcher) Job() *jobs.Job {
	return &jobs.Job{Name: "recording", Do: w.poll, Every: interval, MaxRetry: retry, Deadline: longestRound}
}

// poll does a round if one is needed. A round reports its own failures, through Done and Problems.
func (w *Watcher) poll(ctx context.Context) error {
	began := time.Now()
	state, still := w.state(began)
	changed := state != w.seen
	hasSettled := w.unsettled && still
	isDue := !w.due.IsZero() && began.After(w.due)
	if !changed && !hasSettled && !isDue {
		return nil
	}
	quick := began.Before(w.thoroughFrom)
	report, err := w.Round(ctx, ingest.Options{Quick: quick})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.Done(report, err)
	if !quick {
		w.thoroughFrom = began.Add(min(time.Hour, thoroughShare*time.Since(began)))
	}
	switch {
	case changed && !still:
		w.due = began.Add(interval)
	case err != nil || report.Statuses[ingest.Failed] > 0 || len(report.Sources) < len(w.Databases()):
		w.due = time.Now().Add(retry)
	case quick:
		w.due = w.thoroughFrom
	default:
		w.due = time.Time{}
		debug.FreeOSMemory()
	}
	w.seen, w.unsettled = state, !still
	return nil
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
		files = slices.Concat(files, home.SecretFiles(), agentlog.Files(home), cron.RunFiles(home))
	}
	if w.Only != nil {
		databases = []string{w.Only.Database.Path}
		files = append(files, w.Only.Database.Home.SecretFiles()...)
	}
	for _, path := range databases {
		database, databaseStill := statedb.State(path, now)
		state += path + database
		still = still && databaseStill
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			state += fmt.Sprintln(file, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return state, still
}
