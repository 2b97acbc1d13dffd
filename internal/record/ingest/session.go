package ingest

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// job is the import of one session.
type job struct {
	*run
	db       *statedb.DB
	database Database
	source   *statedb.Session
	// old is the log that is being brought up to date, or nil.
	old *store.Session
}

// session imports a session unless its stamp shows that nothing is new.
func (r *run) session(db *statedb.DB, database Database, id string) Outcome {
	key := settledKey{database.Path, id}
	recorded := r.recorded[validText(id)]
	if r.onlyRecorded && len(recorded)+len(r.removed) == 0 {
		return Outcome{ID: id, Status: unrecorded}
	}
	if len(recorded) > 0 && !r.Recheck || !r.Since.IsZero() {
		if outcome, done := r.glance(db, key, recorded); done {
			return outcome
		}
	}
	for attempt := 1; ; attempt++ {
		j := job{run: r, db: db, database: database}
		outcome, err := j.importSession(id)
		if errors.Is(err, statedb.ErrChanged) && attempt < 4 {
			continue
		}
		if err != nil {
			return failed(id, err)
		}
		r.settled.Delete(key)
		if len(outcome.problems) > 0 || outcome.Status == Unchanged || outcome.Status == Kept {
			r.settled.Store(key, settledOutcome{j.source.Stamp, Outcome{ID: outcome.ID, Status: Unchanged, problems: outcome.problems}})
		}
		return outcome
	}
}

// glance settles a session without reading its rows, if it can.
func (r *run) glance(db *statedb.DB, key settledKey, recorded []*store.Session) (Outcome, bool) {
	s, err := db.Session(key.id, r.depth)
	switch {
	case err != nil:
		return failed(key.id, err), true
	case !r.Since.IsZero() && s.LastAt < float64(r.Since.Unix()):
		return Outcome{ID: key.id, Status: TooOld}, true
	case r.Recheck || len(recorded) == 0:
		return Outcome{}, false
	}
	for _, old := range recorded {
		if from(old, key.database) && !old.Resized && strings.HasPrefix(old.Origin.Stamp, s.Stamp) {
			return Outcome{ID: old.ID, Status: Unchanged}, true
		}
	}
	known, _ := r.settled.Load(key)
	settled, ok := known.(settledOutcome)
	return settled.outcome, ok && strings.HasPrefix(settled.stamp, s.Stamp)
}

// validText is an id as a log spells it.
func validText(id string) string { return string([]rune(id)) }

func (j *job) importSession(id string) (outcome Outcome, err error) {
	if j.source, err = j.db.Session(id, statedb.WithRows); err != nil {
		return outcome, err
	}
	identity := store.Identity{NativeID: validText(id)}
	if identity.StartedAt, err = convert.StartedAt(j.db, j.source); err != nil {
		return outcome, err
	}
	// Without its own row a session's start is not known, so it is taken for the one recorded from here.
	same := slices.DeleteFunc(slices.Clone(j.recorded[identity.NativeID]), func(old *store.Session) bool {
		return old.Identity() != identity && (!j.source.Missing || !from(old, j.database.Path))
	})
	if i := slices.IndexFunc(same, func(old *store.Session) bool { return from(old, j.database.Path) }); i >= 0 {
		same = same[i : i+1]
	}
	for _, old := range same {
		if outcome, err := j.reconcile(old); !errors.Is(err, errOtherSession) {
			return outcome, err
		}
	}
	if u := j.unreadableAs(identity); u != nil {
		return j.recordAnew(u)
	}
	lastUsed := time.UnixMilli(int64(j.source.LastMessageAt * 1000))
	removed, usedAgain := j.removal(identity, lastUsed)
	switch {
	case removed && !usedAgain && j.Thread == "":
		return Outcome{ID: id, Status: Removed, Note: j.noteIfStillUsed(identity, lastUsed)}, nil
	case j.source.Missing && j.source.Damage == nil && len(j.source.RowIDs) == 0: // deleted a moment ago
		return Outcome{ID: id, Status: Unchanged}, nil
	case j.leavesAll() || j.onlyRecorded && !removed:
		return Outcome{ID: id, Status: unrecorded}, nil
	case removed:
		if err := j.w.Readmit(identity); err != nil {
			return outcome, err
		}
	}
	v, err := j.convert(j.names.claim(id), nil, 0)
	if err != nil {
		return outcome, err
	}
	defer v.draft.Discard()
	if v.session.ID != id && store.ValidID(id) {
		j.note(v.session, "another session has the id "+id+", so this one is "+v.session.ID)
	}
	if usedAgain {
		j.note(v.session, "'herma gc' removed it, and it is recorded again because it has been used since")
	}
	v.draft.Queued = true
	return v.commit(Imported)
}

// errOtherSession says that a log with the same id and start holds another conversation.
var errOtherSession = errors.New("another session")

// reconcile brings the log of what may be this session up to date.
func (j *job) reconcile(old *store.Session) (Outcome, error) {
	log, err := j.w.Open(old.ID)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	j.old = old
	defer func() { j.old = nil }()
	own := from(old, j.database.Path)
	sound := !old.Resized && log.Meta != nil && log.Meta.HeadHash == old.Log.Head && (!j.Recheck || log.Verify().OK)
	if sound && old.Origin != nil && old.Origin.Rows > 0 {
		if outcome, err := j.extend(old, log); !errors.Is(err, convert.ErrRewritten) {
			return outcome, err
		}
	}
	sound = sound && log.Verify().OK
	if !sound && j.catchingUp() {
		return Outcome{ID: old.ID, Status: behind}, nil
	}
	if !sound && !own && !homeMoved(old) {
		return Outcome{}, errOtherSession
	}
	oldBody := bodyOf(log)
	v, err := j.convert(old.ID, nil, oldBody.Events)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	v.session.Notes = old.Notes
	body := v.session.Origin.Body
	switch {
	case !sound:
		return v.revise(log, "the log did not verify, so it was made anew")
	case v.session.Log.Head == old.Log.Head && old.Origin == nil && j.catchingUp():
		return Outcome{ID: old.ID, Status: Unchanged}, nil
	case v.session.Log.Head == old.Log.Head && old.Origin == nil:
		return Outcome{ID: old.ID, Status: Unchanged}, j.w.Update(v.session)
	case body.Events < oldBody.Events && hashAt(log, body.Events-1) == body.Head:
		return j.keep(old, own)
	case v.hashAtMark == oldBody.Head || own && old.Origin.Rows == 0:
		return v.replace(old, log)
	case own:
		return v.revise(log, "Hermes rewrote or removed rows that were recorded")
	}
	return Outcome{}, errOtherSession
}

// extend appends what is new to a log whose rows Hermes still has.
func (j *job) extend(old *store.Session, log *store.Log) (Outcome, error) {
	v, err := j.convert(old.ID, &earlier{old, log}, 0)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	if j.source.Missing && v.session.Origin.Rows == old.Origin.Rows {
		return Outcome{ID: old.ID, Status: Unchanged, problems: v.outcome.Damage}, nil
	}
	if !from(old, j.database.Path) && v.session.Origin.Rows == old.Origin.Rows {
		// A copy of the database says nothing new, and may be the older one, unless the home moved.
		if !homeMoved(old) && tokensOf(v.session) <= tokensOf(old) {
			return Outcome{ID: old.ID, Status: Unchanged, problems: v.outcome.Damage}, nil
		}
	}
	return v.replace(old, log)
}

// homeMoved reports whether the database that a log was made from is gone.
func homeMoved(session *store.Session) bool {
	if session.Origin == nil {
		return false
	}
	_, err := os.Stat(session.Origin.Database)
	return errors.Is(err, fs.ErrNotExist)
}

// keep leaves a log that holds more than its source does now.
func (j *job) keep(old *store.Session, own bool) (Outcome, error) {
	if !own {
		return Outcome{ID: old.ID, Status: Kept, Note: "this database holds less of it than the record does"}, nil
	}
	session, origin := *old, *old.Origin
	session.Origin, origin.Stamp = &origin, j.source.Stamp
	note := j.note(&session, "Hermes removed its latest rows; the record keeps them")
	return Outcome{ID: old.ID, Status: Kept, Note: note}, j.w.Update(&session)
}

func (r *run) note(session *store.Session, text string) string {
	session.Notes = append(slices.Clone(session.Notes), store.Note{At: r.Now().UTC(), Text: text})
	return text
}

func tokensOf(session *store.Session) int64 { return session.Summary.Tokens() }

// bodyOf returns where a log's closing costs and end begin.
func bodyOf(log *store.Log) eventlog.Position { return log.Body() }

func hashAt(log *store.Log, seq int) eventlog.Hash { return log.HashAt(seq) }
