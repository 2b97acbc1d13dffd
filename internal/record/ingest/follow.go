package ingest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/store"
)

const (
	// The sessions that are in use are those of the latest recentRows messages, the newestSessions, and in a running
	// process the mostWatched that were written to last.
	recentRows, newestSessions, mostWatched = 200, 4, 16
	// mostPaused is how many conversions are kept in memory.
	mostPaused = 8
	// With more sessions to import than this, a look at all of them costs little more.
	mostFollowed = 200
)

// ErrNotFollowable says that only an import of all sessions can tell what has changed.
var ErrNotFollowable = errors.New("too much has changed")

// A cursor is how far a database has been followed.
type cursor struct {
	lastRow     int64
	lastRowMark string
	// watched are the sessions in use, by id.
	watched map[string]watched
}

type watched struct {
	lastRow int64
	// mark is that of statedb, when the session was last found recorded.
	mark string
	// paused, unless it is nil, has taken the rows of source.
	paused *convert.Paused
	source *statedb.Session
}

// Follow is Import for the sessions that are in use, after an Import of the same databases. Its cost follows what is
// new, and not what Hermes or the store holds. It misses a row that was edited in place, and a change without a new
// row in a session that has long been idle. only, unless it is empty, is the one session to follow.
func (im *Importer) Follow(ctx context.Context, databases []Database, homes []hermes.Home, only string) (*Report, error) {
	r, err := im.beginFollowing(ctx)
	if err != nil {
		return nil, err
	}
	defer r.store.Unlock()
	r.pauses = true
	return r.follow(ctx, databases, homes, only)
}

// beginFollowing is begin without the look at the store's sessions.
func (im *Importer) beginFollowing(ctx context.Context) (*run, error) {
	locked, err := im.lockWithoutSurvey(ctx)
	if err != nil {
		return nil, err
	}
	return &run{importer: im, store: locked, signer: signer{key: im.Key, now: im.Now}}, nil
}

func (r *run) follow(ctx context.Context, databases []Database, homes []hermes.Home, only string) (*Report, error) {
	report := newReport()
	r.homes = homes
	if err := r.learnSecrets(ctx, secretHomes(homes, databases), report); err != nil {
		return nil, err
	}
	for _, database := range databases {
		if err := r.followDatabase(database.Resolved(), only, report); err != nil {
			return nil, err
		}
	}
	return report, ctx.Err()
}

func (r *run) followDatabase(database Database, only string, report *Report) error {
	c := r.importer.cursorOf(database.Path)
	db, err := statedb.Open(database.Path)
	if err != nil {
		return ErrNotFollowable // the import says why
	}
	defer db.Close()
	lastRow, err := c.advance(db, only)
	if err != nil {
		return ErrNotFollowable
	}
	ids := slices.Sorted(maps.Keys(c.watched))
	problemsBefore := len(report.Problems)
	for _, id := range ids {
		w := c.watched[id]
		mark, err := db.Mark(id, w.lastRow)
		if err != nil {
			return ErrNotFollowable
		}
		if mark == w.mark {
			continue
		}
		if err := r.store.find(database.Path, id); err != nil {
			return err
		}
		r.signedAsRecorded = r.signedAsRecorded || r.catchingUp() && r.hasRollingSignature(r.store.recorded[validText(id)])
		outcome := r.followSession(db, database, id, &w, w.lastRow == lastRow)
		report.add(database.Path, outcome)
		if outcome.Status != Failed {
			w.mark = mark
		}
		c.watched[id] = w
	}
	if err := r.store.Flush(); err != nil {
		return ErrNotFollowable
	}
	if len(report.Problems) == problemsBefore {
		c.lastRow, c.lastRowMark = lastRow, db.RowMark(lastRow)
		c.forgetIdle()
	}
	report.addSource(database, r.store.Source(database.Path))
	r.noteEndingsOf(database, ids)
	return nil
}

// advance adds the sessions that are in use to the watched ones, and returns the id of the latest message.
func (c *cursor) advance(db *statedb.DB, only string) (int64, error) {
	lastRow, err := db.LastRowID()
	if err != nil || db.RowMark(c.lastRow) != c.lastRowMark { // the database was replaced, or its latest rows removed
		return 0, errors.Join(err, ErrNotFollowable)
	}
	after := c.lastRow
	if len(c.watched) == 0 {
		after = min(after, lastRow-recentRows)
	}
	written, writtenErr := db.Written(after)
	newest, newestErr := db.Newest(newestSessions)
	if only != "" {
		maps.DeleteFunc(written, func(id string, _ int64) bool { return id != only })
		newest = []string{only}
	}
	if len(written) > mostFollowed {
		return 0, ErrNotFollowable
	}
	for _, id := range slices.Concat(newest, slices.Collect(maps.Keys(written))) {
		w := c.watched[id]
		w.lastRow = max(w.lastRow, written[id])
		c.watched[id] = w
	}
	return lastRow, errors.Join(writtenErr, newestErr)
}

// forgetIdle bounds the watched sessions and their conversions. One without a known row is new, and stays while it is.
func (c *cursor) forgetIdle() {
	ids := slices.SortedFunc(
		maps.Keys(c.watched),
		func(a, b string) int { return int(c.watched[b].lastRow - c.watched[a].lastRow) },
	)
	for i, id := range ids {
		w := c.watched[id]
		if i >= mostPaused {
			w.paused, w.source = nil, nil
			c.watched[id] = w
		}
		if i >= mostWatched+newestSessions {
			delete(c.watched, id)
		}
	}
}

// followSession imports a session from where its conversion paused, or else as any import does.
// The latest session is converted even if it has nothing new, so that its next row is quick.
func (r *run) followSession(db *statedb.DB, database Database, id string, w *watched, isLatest bool) Outcome {
	paused, source := w.paused, w.source
	w.paused, w.source = nil, nil
	r.paused = func(j *sessionImport, paused *convert.Paused) {
		if r.pauses {
			j.source.RowIDs = nil
			w.paused, w.source = paused, j.source
		}
	}
	recorded := r.store.recorded[validText(id)]
	if paused != nil && len(recorded) > 0 {
		j := sessionImport{run: r, store: r.store, db: db, database: database, paused: paused}
		if outcome, err := j.resume(source, recorded); err == nil {
			return outcome
		}
		w.paused, w.source = nil, nil
	}
	r.skipsStamp = r.pauses && isLatest && w.mark == ""
	return r.session(db, database, id)
}

// resume extends the session's log by the rows that it has gained since an earlier reading.
func (j *sessionImport) resume(earlier *statedb.Session, recorded []*store.Session) (outcome Outcome, err error) {
	i := slices.IndexFunc(recorded, func(s *store.Session) bool { return s.IsFrom(j.database.Path) && !s.Resized })
	if i < 0 || recorded[i].Origin.Stamp == "" {
		return outcome, errOtherSession
	}
	j.old = recorded[i]
	if j.source, err = j.db.Since(earlier); err != nil {
		return outcome, err
	}
	log, err := j.store.Open(j.old.ID)
	if err != nil {
		return outcome, err
	}
	defer log.Close()
	if log.Meta == nil || log.Meta.HeadHash != j.old.Log.Head {
		return outcome, errOtherSession
	}
	return j.extend(j.old, log)
}

// cursorOf starts where the last import of all the database's sessions did. The caller holds the store's lock.
func (im *Importer) cursorOf(path string) *cursor {
	if known, ok := im.cursors.Load(path); ok {
		return known.(*cursor)
	}
	source := im.Store.Source(path)
	c := &cursor{lastRow: source.LastRow, lastRowMark: source.LastRowMark, watched: map[string]watched{}}
	im.cursors.Store(path, c)
	return c
}
