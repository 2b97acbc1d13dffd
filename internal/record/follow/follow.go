// Package follow keeps the record current while Hermes writes.
//
// It polls the files' sizes and times, which works on every file system and keeps no database
// open between rounds. An idle home costs a few stats a second, and a new row costs the same in any size of home.
// A slow look at all sessions follows, for what that misses.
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
	"herma/internal/base/lists"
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
	// A look at all sessions gets at most one part in this many of the time. It waits for a moment at which Hermes has
	// been quiet for quietTime, unless it is overdue by as long as it had to wait.
	wholeShare, quietTime = 300, 3 * time.Second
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
	// wholeFrom is the earliest time for the next look at all sessions, and wholePause how long after the last that is.
	wholeFrom  time.Time
	wholePause time.Duration
	// changedAt is when the files were last found changed, and needsWhole says that they have since the last whole look.
	changedAt  time.Time
	needsWhole bool
	// lasting are the problems of the last whole look.
	lasting []string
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

// Round imports all that there is to follow, once.
func (w *Watcher) Round(ctx context.Context, options ingest.Options) (*ingest.Report, error) {
	return w.round(func(databases []ingest.Database, homes []hermes.Home, only string) (*ingest.Report, error) {
		options.Thread = only
		return w.Importer.Import(ctx, databases, homes, options)
	})
}

// follow imports what is new in the sessions that are in use.
func (w *Watcher) follow(ctx context.Context) (*ingest.Report, error) {
	return w.round(func(databases []ingest.Database, homes []hermes.Home, only string) (*ingest.Report, error) {
		report, err := w.Importer.Follow(ctx, databases, homes, only)
		if err == nil {
			report.Problems = lists.Distinct(slices.Concat(w.lasting, report.Problems))
		}
		return report, err
	})
}

func (w *Watcher) round(run func([]ingest.Database, []hermes.Home, string) (*ingest.Report, error)) (*ingest.Report, error) {
	w.roundBegan.Store(new(time.Now()))
	defer w.roundBegan.Store(nil)
	var report *ingest.Report
	homes, err := w.Homes()
	databases := ingest.DatabasesOf(homes)
	var only string
	if w.Only != nil {
		databases, only = []ingest.Database{w.Only.Database}, w.Only.ID
	}
	if err == nil {
		report, err = run(databases, homes, only)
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
	if !errors.Is(err, context.Canceled) && !errors.Is(err, ingest.ErrNotFollowable) {
		w.last.Store(&last)
	}
	return report, err
}

// Job does a round at once, and one after every change.
func (w *Watcher) Job() *jobs.Job {
	w.Importer.Store.Follow()
	return &jobs.Job{Name: "recording", Do: w.poll, Every: interval, MaxRetry: retry, Deadline: longestRound}
}

// poll does a round if one is needed. A round reports its own failures, through Done and Problems.
func (w *Watcher) poll(ctx context.Context) error {
	began := time.Now()
	state, still := w.state(began)
	changed, isFirst := state != w.seen, w.seen == "" // a round that follows the first readies the latest session
	if changed {
		w.changedAt, w.needsWhole = began, true
	}
	hasSettled := w.unsettled && still
	isDue := !w.due.IsZero() && began.After(w.due)
	isWhole := w.isWholeDue(began)
	if !changed && !hasSettled && !isDue && !isWhole {
		return nil
	}
	var report *ingest.Report
	err := ingest.ErrNotFollowable
	if !isWhole {
		report, err = w.follow(ctx)
	}
	if errors.Is(err, ingest.ErrNotFollowable) {
		report, err = w.whole(ctx, still)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.Done(report, err)
	w.seen, w.unsettled, w.due = state, !still, time.Time{}
	if changed && !still || isFirst {
		w.due = began.Add(interval)
	}
	if err != nil || report.Statuses[ingest.Failed] > 0 || len(report.Sources) < len(w.Databases()) {
		w.needsWhole, w.wholeFrom, w.wholePause = true, time.Now().Add(retry), 0
	}
	return nil
}

// isWholeDue reports whether it is time to look at all sessions, which finds what following misses.
func (w *Watcher) isWholeDue(now time.Time) bool {
	isQuiet := now.Sub(w.changedAt) >= min(quietTime, w.wholePause)
	return w.needsWhole && !now.Before(w.wholeFrom) && (isQuiet || now.Sub(w.wholeFrom) >= w.wholePause)
}

func (w *Watcher) whole(ctx context.Context, still bool) (*ingest.Report, error) {
	began := time.Now()
	report, err := w.Round(ctx, ingest.Options{})
	// A look that imported much says little of how long the next will take.
	took := time.Since(began)
	if err == nil {
		w.lasting = report.Problems
		took /= time.Duration(1 + min(9, len(report.Sessions)))
	}
	w.wholePause = min(time.Hour, wholeShare*took)
	w.wholeFrom, w.needsWhole = time.Now().Add(w.wholePause), !still
	debug.FreeOSMemory()
	return report, err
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
