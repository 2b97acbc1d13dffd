package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/store"
	"herma/internal/redact"
)

// Database is a state.db and the home that it lies in.
type Database struct {
	Path string
	Home hermes.Home
}

// DatabaseAt returns the database at a path, whose folder is its home.
func DatabaseAt(path string) Database {
	return Database{Path: path, Home: hermes.At(filepath.Dir(path))}
}

// DatabasesOf returns the databases that the homes have so far.
func DatabasesOf(homes []hermes.Home) []Database {
	var databases []Database
	for _, home := range homes {
		if !isGone(home.Database()) {
			databases = append(databases, Database{home.Database(), home})
		}
	}
	return databases
}

// isGone reports whether a file is known not to exist. One that merely cannot be read is not gone.
func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Options choose what one run does.
type Options struct {
	// Thread names one session, which is then imported even if it was removed.
	Thread string
	// Since leaves out sessions that were last active before it.
	Since time.Time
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
	// cursors say how far Follow has come.
	cursors sync.Map // the path of a database to *cursor
	// These spare a running process reading the homes' secrets, and the list of removed sessions, for each row.
	redactors lazy.Cache[learnt]
	removals  lazy.Cache[map[store.Identity]store.Removal]
}

type settledKey struct{ database, id string }

type settledOutcome struct {
	stamp   string
	outcome Outcome
}

// run is one import of Hermes's databases.
type run struct {
	importer *Importer
	options  Options
	store    *lockedStore
	signer   signer
	homes    []hermes.Home
	redactor *redact.Redactor
	// lacksSecrets says that a file of secrets or of patterns could not be read.
	lacksSecrets bool
	// surveyed is how many outcomes the report had at the last survey of the store.
	surveyed int

	// reach is 0 unless the run is a catch-up.
	reach Reach
	// signedAsRecorded says that some importer signs this store's logs as it writes them.
	signedAsRecorded bool

	// depth is how closely the current database is read, and onlyRecorded says that it gives no new sessions.
	depth        statedb.Depth
	onlyRecorded bool

	// The rest is set by Follow, which takes one session at a time. pauses says that its conversions are kept, through
	// paused, and skipsStamp that the session is converted even if it seems unchanged.
	pauses, skipsStamp bool
	paused             func(*sessionImport, *convert.Paused)
}

// begin locks the store for a run. The caller unlocks it.
func (im *Importer) begin(ctx context.Context, options Options) (*run, error) {
	locked, err := im.lock(ctx)
	if err != nil {
		return nil, err
	}
	return &run{importer: im, options: options, store: locked, signer: signer{key: im.Key, now: im.Now}}, nil
}

// noteIfStillUsed tells the user, once, that a chat goes on unrecorded. Earlier releases' gc left such chats.
func (r *run) noteIfStillUsed(identity store.Identity, lastUsed time.Time) string {
	removal, _ := r.store.findRemoval(identity)
	if !r.store.UsedSinceRemoval(removal, lastUsed, r.store.now()) {
		return ""
	}
	if _, told := r.importer.named.LoadOrStore(identity, true); told {
		return ""
	}
	return "it was removed and is not being recorded, but it is still in use: " +
		"'herma import --thread " + identity.NativeID + "' brings it back"
}

// Import brings the store up to date with the databases, redacting the secrets of the homes.
// What is wrong with one database or session is in the report, and costs nothing else.
func (im *Importer) Import(ctx context.Context, databases []Database, homes []hermes.Home, options Options) (*Report, error) {
	r, err := im.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	defer r.store.Unlock()
	report := newReport()
	if err := r.importAll(ctx, databases, homes, report); err != nil {
		return nil, err
	}
	if r.options.Thread == "" {
		r.store.reportDamage(report)
	}
	return report, ctx.Err()
}

func (r *run) importAll(ctx context.Context, databases []Database, homes []hermes.Home, report *Report) (err error) {
	r.homes = homes
	if err := r.learnSecrets(ctx, secretHomes(homes, databases), report); err != nil {
		return err
	}
	if r.options.Thread != "" {
		if r.options.Thread, err = MatchID(r.options.Thread, databases); err != nil {
			return err
		}
		r.options.Recheck = true
	}
	for _, database := range databases {
		if err := r.surveyIfChanged(report); err != nil {
			return err
		}
		r.importDatabase(ctx, database, report)
	}
	if err := r.surveyIfChanged(report); err != nil {
		return err
	}
	r.noteEndings(databases, slices.Concat(slices.Collect(maps.Values(r.store.recorded))...))
	return nil
}

// surveyIfChanged looks at the store again if the report tells of sessions that it did not at the last look.
func (r *run) surveyIfChanged(report *Report) error {
	if len(report.Sessions) == r.surveyed {
		return nil
	}
	r.surveyed = len(report.Sessions)
	return r.store.survey()
}

// MatchID returns the id of the one session in the databases that the name, or a unique part of an id, means.
func MatchID(name string, databases []Database) (string, error) {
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
	id, err := store.Match(name, lists.Distinct(ids))
	if err != nil {
		return "", fmt.Errorf("--thread: %w in Hermes", err)
	}
	return id, nil
}

// workers is more than the number of cores, because each spends part of its time waiting for the disk.
func workers() int { return min(runtime.GOMAXPROCS(0)+2, 8) }
