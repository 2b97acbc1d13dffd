package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// Reach says which logs a catch-up may change. None repairs a damaged log, since that would hide the damage from
// the command that is about to read it.
type Reach int

const (
	// LookOnly changes no log.
	LookOnly Reach = iota + 1
	// Unsigned leaves signed logs as they are, and all logs if the store is signed as it is recorded.
	Unsigned
	// SignedToo is for a command that signs the logs afterwards.
	SignedToo
)

const (
	// lockTimeout is how long a catch-up waits for another writer of the store.
	lockTimeout = 3 * time.Second
	// A catch-up overlooks rows that were edited in place in a database that is larger than this.
	largeDatabase = 256 << 20
)

// ErrBusy says that a catch-up gave up waiting for the store's lock.
var ErrBusy = errors.New("another herma is writing to the record")

// Lag is where the record is still behind Hermes after a catch-up.
type Lag struct {
	// Behind are the recorded sessions of which Hermes has, or may have, more.
	Behind []string
	// Unrecorded counts the sessions that Hermes has and the record has not.
	Unrecorded int
	Problems   []string
}

// CatchUp brings the record up to date before a command reads it. It follows the databases of the homes and those
// that any log came from, and passes over those that are gone. It records new sessions only from a database that has
// been imported whole, so it never widens an import that the user narrowed.
func (im *Importer) CatchUp(ctx context.Context, homes []hermes.Home, reach Reach) (Lag, error) {
	if im.Store.ChangedAt().IsZero() { // there is no record yet
		return Lag{}, nil
	}
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	r, err := im.begin(waiting, Options{})
	if errors.Is(err, context.DeadlineExceeded) {
		return Lag{}, ErrBusy
	}
	if err != nil {
		return Lag{}, err
	}
	defer r.store.Unlock()
	r.reach = reach
	sessions, _ := r.store.List()
	r.signedAsRecorded = r.hasRollingSignature(sessions)
	databases := existing(append(DatabasesOf(homes), originsOf(sessions)...))
	report := newReport()
	if err := r.importAll(ctx, databases, homes, report); err != nil {
		return Lag{}, err
	}
	return r.lagOf(report, sessions), nil
}

// Glance is CatchUp for a command that lists sessions. In a large record it looks only at those in use, as Follow does.
func (im *Importer) Glance(ctx context.Context, homes []hermes.Home) (Lag, error) {
	var databases []Database
	var sessions int
	for path, source := range im.Store.Sources() {
		databases, sessions = append(databases, DatabaseAt(path)), sessions+source.Sessions
	}
	databases = existing(append(DatabasesOf(homes), databases...))
	isNew := func(d Database) bool { return im.Store.Source(d.Path).LastRow == 0 }
	if sessions < store.Large || slices.ContainsFunc(databases, isNew) {
		return im.CatchUp(ctx, homes, Unsigned)
	}
	lag, err := im.glance(ctx, databases, homes)
	if errors.Is(err, ErrNotFollowable) {
		return im.CatchUp(ctx, homes, Unsigned)
	}
	return lag, err
}

func (im *Importer) glance(ctx context.Context, databases []Database, homes []hermes.Home) (Lag, error) {
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	r, err := im.beginFollowing(waiting)
	if errors.Is(err, context.DeadlineExceeded) {
		return Lag{}, ErrBusy
	}
	if err != nil {
		return Lag{}, err
	}
	defer r.store.Unlock()
	r.reach = Unsigned
	report, err := r.follow(ctx, databases, homes, "")
	if err != nil {
		return Lag{}, err
	}
	return r.lagOf(report, slices.Concat(slices.Collect(maps.Values(r.store.recorded))...)), nil
}

// originsOf returns the databases that the sessions were recorded from, with their homes.
func originsOf(sessions []*store.Session) (databases []Database) {
	for _, session := range sessions {
		if session.Origin != nil {
			databases = lists.AppendNew(databases, DatabaseAt(session.Origin.Database))
		}
	}
	return databases
}

// existing leaves out the databases that are gone, and any second name for one.
func existing(databases []Database) (kept []Database) {
	for _, database := range databases {
		database = database.Resolved()
		repeated := slices.ContainsFunc(kept, func(d Database) bool { return d.Path == database.Path })
		if !isGone(database.Path) && !repeated {
			kept = append(kept, database)
		}
	}
	return kept
}

// hasRollingSignature reports whether the latest of the sessions that were recorded here was signed while recording.
func (r *run) hasRollingSignature(sessions []*store.Session) bool {
	i := slices.IndexFunc(sessions, func(s *store.Session) bool { return s.Origin != nil })
	if i < 0 {
		return false
	}
	log, err := r.store.Open(sessions[i].ID)
	if err != nil {
		return false
	}
	defer log.Close()
	if log.Meta == nil {
		return false
	}
	signers, _ := log.Meta.Signers()
	return slices.ContainsFunc(signers, func(signed eventlog.Signed) bool { return signed.Rolling })
}

func (r *run) catchingUp() bool { return r.reach != 0 }

// changesNoLog reports whether the run may neither add a log nor extend one.
func (r *run) changesNoLog() bool {
	return r.reach == LookOnly || r.reach == Unsigned && r.signedAsRecorded
}

// mustNotChange reports whether the log that is being brought up to date must stay as it is.
func (j *sessionImport) mustNotChange(log *store.Log) bool {
	signed := log.Meta != nil && len(log.Meta.Signatures) > 0
	madeElsewhere := j.old.Origin == nil
	return j.run.changesNoLog() || j.run.reach == Unsigned && signed || j.run.catchingUp() && madeElsewhere
}

// lagOf reads from a catch-up's report which sessions it left behind.
func (r *run) lagOf(report *Report, sessions []*store.Session) Lag {
	lag := Lag{Problems: report.Problems, Unrecorded: report.Statuses[unrecorded]}
	doubtful := map[string]bool{}
	for _, outcome := range report.Sessions {
		if outcome.Status == behind || outcome.Status == Failed || len(outcome.problems) > 0 {
			doubtful[outcome.ID] = true
		}
	}
	for _, session := range sessions {
		if doubtful[session.ID] || session.Origin != nil && slices.Contains(report.unread, session.Origin.Database) {
			lag.Behind = append(lag.Behind, session.ID)
		}
	}
	return lag
}

// caughtUpMark changes when the database is written to, or the record gains or loses one of its sessions.
func (r *run) caughtUpMark(database Database, source store.Source) string {
	return fmt.Sprint(readerVersion, " ", r.countRecorded(database.Path, nil), " ", source.State)
}

func isLarge(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > largeDatabase
}
