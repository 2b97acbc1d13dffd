// Package ingest brings Hermes databases and agit logs into the store.
//
// It never loses what was recorded: a session that grew extends its log, one that Hermes rewrote
// leaves an earlier revision, and one that Hermes shortened or deleted stays as it is. When nothing
// is new it writes nothing.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/store"
	"herma/internal/redact"
)

// Database is a state.db and the home that it lies in.
type Database struct {
	Path string
	Home hermes.Home
}

// DatabasesOf returns the databases that the homes have so far.
func DatabasesOf(homes []hermes.Home) []Database {
	var databases []Database
	for _, home := range homes {
		if _, err := os.Stat(home.Database()); !errors.Is(err, fs.ErrNotExist) {
			databases = append(databases, Database{home.Database(), home})
		}
	}
	return databases
}

// Options choose what one run does.
type Options struct {
	// Thread names one session, which is then imported even if it was removed.
	Thread string
	// Since leaves out sessions that were last active before it.
	Since time.Time
	// Quick overlooks rows that were edited in place, for a much cheaper look at a large database.
	Quick bool
	// Recheck reads every row and verifies every log, even where nothing seems new.
	Recheck bool
	// Progress is told how many of a database's sessions are done. It may be nil.
	Progress func(done, total int)
}

// Importer imports into one store, one run at a time.
type Importer struct {
	Store *store.Store
	Now   func() time.Time
	// Key, if set, signs each log that is written from Hermes's rows.
	Key ssh.Signer

	// signedBodies holds where each log that Key signed ended, which spares verifying it at each round.
	signedBodies sync.Map // id to eventlog.Position
	// settled holds outcomes that the store does not, so that a watcher need not find them again.
	settled sync.Map // settledKey to settledOutcome
	// named holds the removed sessions that the user has been told are in use.
	named sync.Map // store.Identity to true
}

type settledKey struct{ database, id string }

type settledOutcome struct {
	stamp   string
	outcome Outcome
}

// run is one run's view of the store, which it has locked.
type run struct {
	*Importer
	Options
	w          *store.Writer
	homes      []hermes.Home
	redactor   *redact.Redactor
	recorded   map[string][]*store.Session // by native id
	unreadable []unreadable
	removed    map[store.Identity]store.Removal
	surveyed   int // how many outcomes the report had at the last survey
	names      names
	depth      statedb.Depth // for the database at hand
	// reach is 0 unless the run is a catch-up.
	reach            Reach
	signedAsRecorded bool
	// onlyRecorded says that no new session is taken from the database at hand.
	onlyRecorded bool
}

func (im *Importer) begin(ctx context.Context, options Options) (*run, error) {
	w, err := im.Store.Lock(ctx)
	if err != nil {
		return nil, err
	}
	r := &run{Importer: im, Options: options, w: w, removed: map[store.Identity]store.Removal{}}
	removed, err := w.Removed()
	for _, removal := range removed {
		r.removed[removal.Identity] = removal
	}
	if err == nil {
		err = r.survey()
	}
	if err != nil {
		w.Unlock()
		return nil, err
	}
	return r, nil
}

func (r *run) survey() error {
	sessions, _ := r.w.List()
	r.recorded = map[string][]*store.Session{}
	for _, s := range sessions {
		r.recorded[s.Summary.NativeID] = append(r.recorded[s.Summary.NativeID], s)
	}
	ids, err := r.w.IDs()
	r.names.reset(ids)
	r.unreadable = r.findUnreadable(ids, sessions)
	return err
}

// removal reports whether a session was removed, and whether it was removed for its age and has been used since.
func (r *run) removal(identity store.Identity, lastUsed time.Time) (removed, usedAgain bool) {
	removal, removed := r.findRemoval(identity)
	return removed, !removal.IdleSince.IsZero() && lastUsed.After(removal.IdleSince)
}

func (r *run) findRemoval(identity store.Identity) (store.Removal, bool) {
	removal, found := r.removed[identity]
	if !found {
		removal, found = r.removed[store.Identity{NativeID: identity.NativeID}]
	}
	return removal, found
}

// noteIfStillUsed tells the user, once, that a chat goes on unrecorded. Earlier releases' gc left such chats.
func (r *run) noteIfStillUsed(identity store.Identity, lastUsed time.Time) string {
	removal, _ := r.findRemoval(identity)
	if !r.w.UsedSinceRemoval(removal, lastUsed, r.Now()) {
		return ""
	}
	if _, told := r.named.LoadOrStore(identity, true); told {
		return ""
	}
	return "it was removed and is not being recorded, but it is still in use: 'herma import --thread " + identity.NativeID + "' brings it back"
}

// Import brings the store up to date with the databases, redacting the secrets of the homes.
// What is wrong with one database or session is in the report, and costs nothing else.
func (im *Importer) Import(ctx context.Context, databases []Database, homes []hermes.Home, options Options) (*Report, error) {
	r, err := im.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	defer r.w.Unlock()
	report := newReport()
	if err := r.importAll(ctx, databases, homes, report); err != nil {
		return nil, err
	}
	if r.Thread == "" {
		if err := r.surveyIfChanged(report); err != nil {
			return nil, err
		}
		r.reportDamage(report)
	}
	return report, ctx.Err()
}

func (r *run) importAll(ctx context.Context, databases []Database, homes []hermes.Home, report *Report) (err error) {
	r.homes = homes
	if err := r.learnSecrets(ctx, secretHomes(homes, databases), report); err != nil {
		return err
	}
	if r.Thread != "" {
		if r.Thread, err = findThread(r.Thread, databases); err != nil {
			return err
		}
		r.Recheck = true
	}
	for _, database := range databases {
		if err := r.surveyIfChanged(report); err != nil {
			return err
		}
		r.database(ctx, database, report)
	}
	return nil
}

// surveyIfChanged looks at the store again if the report tells of sessions that it did not at the last look.
func (r *run) surveyIfChanged(report *Report) error {
	if len(report.Sessions) == r.surveyed {
		return nil
	}
	r.surveyed = len(report.Sessions)
	return r.survey()
}

func findThread(name string, databases []Database) (string, error) {
	var ids []string
	for _, database := range databases {
		db, err := statedb.Open(database.Path)
		if err != nil && len(databases) == 1 {
			return "", fmt.Errorf("%s: %w", database.Path, err)
		}
		if err == nil {
			found, _ := db.SessionIDs()
			ids = append(ids, found...)
			db.Close()
		}
	}
	slices.Sort(ids)
	id, err := store.Match(name, slices.Compact(ids))
	if err != nil {
		return "", fmt.Errorf("--thread: %w in Hermes", err)
	}
	return id, nil
}

// workers is more than the number of cores, because each spends part of its time waiting for the disk.
func workers() int { return min(runtime.GOMAXPROCS(0)+2, 8) }
