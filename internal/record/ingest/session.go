package ingest

import (
	"errors"
	"slices"
	"strings"
	"time"

	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/store"
)

// sessionImport is the import of one session.
type sessionImport struct {
	run      *run
	store    *lockedStore
	db       *statedb.DB
	database Database
	source   *statedb.Session
	// old is the log that is being brought up to date, or nil.
	old *store.Session
	// paused, unless it is nil, has converted the rows before those of source.
	paused *convert.Paused
}

// session imports a session unless its stamp shows that nothing is new.
func (r *run) session(db *statedb.DB, database Database, id string) Outcome {
	key := settledKey{database.Path, id}
	recorded := r.store.recorded[validText(id)]
	if r.onlyRecorded && len(recorded)+len(r.store.removed) == 0 {
		return Outcome{ID: id, Status: unrecorded}
	}
	if len(recorded) > 0 && !r.options.Recheck && !r.skipsStamp || !r.options.Since.IsZero() {
		if outcome, done := r.checkStamp(db, key, recorded); done {
			return outcome
		}
	}
	for attempt := 1; ; attempt++ {
		j := sessionImport{run: r, store: r.store, db: db, database: database}
		outcome, err := j.importSession(id)
		if errors.Is(err, statedb.ErrChanged) && attempt < 4 {
			continue
		}
		if err != nil {
			return failed(id, err)
		}
		r.importer.settled.Delete(key)
		if len(outcome.problems) > 0 || outcome.Status == Unchanged || outcome.Status == Kept {
			unchanged := Outcome{ID: outcome.ID, Status: Unchanged, problems: outcome.problems}
			r.importer.settled.Store(key, settledOutcome{j.source.Stamp, unchanged})
		}
		return outcome
	}
}

// checkStamp finds the outcome for a session without reading its rows, if it can.
func (r *run) checkStamp(db *statedb.DB, key settledKey, recorded []*store.Session) (Outcome, bool) {
	s, err := db.Session(key.id, r.depth)
	switch {
	case err != nil:
		return failed(key.id, err), true
	case !r.options.Since.IsZero() && s.LastAt < float64(r.options.Since.Unix()):
		return Outcome{ID: key.id, Status: TooOld}, true
	case r.options.Recheck || len(recorded) == 0:
		return Outcome{}, false
	}
	for _, old := range recorded {
		if old.IsFrom(key.database) && !old.Resized && strings.HasPrefix(old.Origin.Stamp, s.Stamp) {
			return Outcome{ID: old.ID, Status: Unchanged}, true
		}
	}
	known, _ := r.importer.settled.Load(key)
	settled, ok := known.(settledOutcome)
	return settled.outcome, ok && strings.HasPrefix(settled.stamp, s.Stamp)
}

// validText is an id as a log spells it.
func validText(id string) string { return string([]rune(id)) }

// ReadSession reads a session with the ids of its rows, and works out the identity that its log has.
func ReadSession(db *statedb.DB, id string) (*statedb.Session, store.Identity, error) {
	identity := store.Identity{NativeID: validText(id)}
	source, err := db.Session(id, statedb.WithRows)
	if err == nil {
		identity.StartedAt, err = convert.StartedAt(db, source)
	}
	return source, identity, err
}

// importSession brings the log of a session up to date, or makes one.
func (j *sessionImport) importSession(id string) (outcome Outcome, err error) {
	var identity store.Identity
	if j.source, identity, err = ReadSession(j.db, id); err != nil {
		return outcome, err
	}
	// Without its own row a session's start is not known, so it is taken for the one recorded from here.
	same := slices.DeleteFunc(slices.Clone(j.store.recorded[identity.NativeID]), func(old *store.Session) bool {
		presumed := j.source.Missing && old.IsFrom(j.database.Path)
		return old.Identity() != identity && !presumed
	})
	if i := slices.IndexFunc(same, func(old *store.Session) bool { return old.IsFrom(j.database.Path) }); i >= 0 {
		same = same[i : i+1]
	}
	for _, old := range same {
		if outcome, err := j.reconcile(old); !errors.Is(err, errOtherSession) {
			return outcome, err
		}
	}
	if !j.store.isSurveyed { // a new log needs a name that is free
		return outcome, errors.Join(j.store.survey(), statedb.ErrChanged)
	}
	if u := j.store.unreadableAs(identity); u != nil {
		return j.recordAnew(u)
	}
	return j.recordFirstTime(id, identity)
}

// recordFirstTime makes the log of a session that the store does not have, unless the user removed it.
func (j *sessionImport) recordFirstTime(id string, identity store.Identity) (outcome Outcome, err error) {
	lastUsed := time.UnixMilli(int64(j.source.LastMessageAt * 1000))
	removed, usedAgain := j.store.removal(identity, lastUsed)
	switch {
	case removed && !usedAgain && j.run.options.Thread == "":
		return Outcome{ID: id, Status: Removed, Note: j.run.noteIfStillUsed(identity, lastUsed)}, nil
	case j.source.Missing && j.source.Damage == nil && len(j.source.RowIDs) == 0: // deleted a moment ago
		return Outcome{ID: id, Status: Unchanged}, nil
	case j.run.changesNoLog() || j.run.onlyRecorded && !removed:
		return Outcome{ID: id, Status: unrecorded}, nil
	case removed:
		if err := j.store.Readmit(identity); err != nil {
			return outcome, err
		}
	}
	v, err := j.convert(j.store.names.claim(id), nil, 0)
	if err != nil {
		return outcome, err
	}
	defer v.draft.Discard()
	if v.session.ID != id && store.ValidID(id) {
		j.store.note(v.session, "another session has the id "+id+", so this one is "+v.session.ID)
	}
	if usedAgain {
		j.store.note(v.session, "'herma gc' removed it, and it is recorded again because it has been used since")
	}
	v.draft.Queued = true
	return v.commit(Imported)
}

// errOtherSession says that a log with the same id and start holds another conversation.
var errOtherSession = errors.New("another session")

// reconcile brings the log of what may be this session up to date.
func (j *sessionImport) reconcile(old *store.Session) (Outcome, error) {
	log, err := j.store.Open(old.ID)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	j.old = old
	defer func() { j.old = nil }()
	looksWhole := !old.Resized && log.Meta != nil && log.Meta.HeadHash == old.Log.Head
	sound := looksWhole && (!j.run.options.Recheck || log.Verify().OK)
	if sound && old.Origin != nil && old.Origin.Rows > 0 {
		if outcome, err := j.extend(old, log); !errors.Is(err, convert.ErrRewritten) {
			return outcome, err
		}
	}
	sound = sound && log.Verify().OK
	if !sound && j.run.catchingUp() {
		return Outcome{ID: old.ID, Status: behind}, nil
	}
	if !sound && !old.IsFrom(j.database.Path) && !homeMoved(old) {
		return Outcome{}, errOtherSession
	}
	return j.remake(old, log, sound)
}

// remake converts the session from its first row, and compares that with a log that could not simply be extended.
func (j *sessionImport) remake(old *store.Session, log *store.Log, sound bool) (Outcome, error) {
	own := old.IsFrom(j.database.Path)
	oldBody := log.Body()
	v, err := j.convert(old.ID, nil, oldBody.Events)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	v.session.Notes = old.Notes
	v.session.Lost, v.session.LostChecked = old.Lost, old.LostChecked
	body := v.session.Origin.Body
	switch {
	case !sound:
		return v.revise(log, "the log did not verify, so it was made anew")
	case v.session.Log.Head == old.Log.Head && old.Origin == nil && j.run.catchingUp():
		return Outcome{ID: old.ID, Status: Unchanged}, nil
	case v.session.Log.Head == old.Log.Head && old.Origin == nil:
		return Outcome{ID: old.ID, Status: Unchanged}, j.store.Update(v.session)
	case body.Events < oldBody.Events && log.BeginsWith(body):
		return j.keep(old, v.session, own)
	case v.hashAtMark == oldBody.Head || own && old.Origin.Rows == 0:
		return v.replace(old, log)
	case own:
		return v.revise(log, "Hermes rewrote or removed rows that were recorded")
	}
	return Outcome{}, errOtherSession
}

// extend appends what is new to a log whose rows Hermes still has.
func (j *sessionImport) extend(old *store.Session, log *store.Log) (Outcome, error) {
	v, err := j.convert(old.ID, &earlier{old, log}, 0)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	// A copy of the database that has no new rows may be the older one, unless the home moved.
	isOlderCopy := !old.IsFrom(j.database.Path) && !homeMoved(old) && v.session.Summary.Tokens() <= old.Summary.Tokens()
	if v.session.Origin.Rows == old.Origin.Rows && (j.source.Missing || isOlderCopy) {
		return Outcome{ID: old.ID, Status: Unchanged, problems: v.outcome.Damage}, nil
	}
	return v.replace(old, log)
}

// homeMoved reports whether the database that a log was made from is gone.
func homeMoved(session *store.Session) bool {
	return session.Origin != nil && isGone(session.Origin.Database)
}

// keep leaves a log that holds more than its source does now.
func (j *sessionImport) keep(old, now *store.Session, own bool) (Outcome, error) {
	if !own {
		return Outcome{ID: old.ID, Status: Kept, Note: "this database holds less of it than the record does"}, nil
	}
	session, origin := *old, *old.Origin
	session.Origin, origin.Stamp = &origin, j.source.Stamp
	session.Rewound = &store.Rewound{Counts: now.Summary.Total(), Spent: now.Spent()}
	note := j.store.note(&session, "Hermes removed its latest rows; the record keeps them")
	return Outcome{ID: old.ID, Status: Kept, Note: note}, j.store.Update(&session)
}

// recordAnew puts a new log in the place of one that is missing, if the user named the session.
func (j *sessionImport) recordAnew(u *unreadable) (Outcome, error) {
	if j.run.options.Thread == "" || !u.lostItsLog() {
		return Outcome{ID: u.remains.ID, Status: Damaged}, nil
	}
	v, err := j.convert(u.remains.ID, nil, 0)
	if err != nil {
		return Outcome{}, err
	}
	defer v.draft.Discard()
	v.session.Notes = u.remains.Notes
	v.notesBefore = len(u.remains.Notes)
	j.store.note(v.session, "its log was missing, so it was made anew; the head hash was "+string(u.remains.Log.Head))
	return v.commit(Imported)
}
