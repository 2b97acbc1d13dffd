package ingest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// version is a log of a session that is written but not yet in the store.
type version struct {
	job     *sessionImport
	store   *lockedStore
	draft   *store.Draft
	session *store.Session
	meta    *eventlog.Meta
	outcome *convert.Outcome
	// unsigned is why the key did not sign it.
	unsigned []error
	// hashAtMark is the head that the log had at the count of events asked for.
	hashAtMark eventlog.Hash
	// What follows is of the log that this one takes over from.
	inherited     int
	countsBefore  summary.Counts
	skippedBefore map[string]int
	notesBefore   int
}

// earlier is a recorded session to go on from.
type earlier struct {
	session *store.Session
	log     *store.Log
}

// convert writes the session's log, whole or after the body of an earlier one.
func (j *sessionImport) convert(id string, after *earlier, mark int) (*version, error) {
	if after != nil && !j.mayBuildOn(after) {
		return nil, convert.ErrRewritten
	}
	draft, err := j.store.Draft()
	if err != nil {
		return nil, err
	}
	v := &version{job: j, store: j.store, draft: draft, session: &store.Session{ID: id, Money: map[string]store.Money{}}}
	if err := v.write(after, mark); err != nil {
		draft.Discard()
		return nil, err
	}
	return v, nil
}

// write converts the rows into the draft. mark is the count of events at which hashAtMark is taken.
func (v *version) write(after *earlier, mark int) (err error) {
	j := v.job
	var at eventlog.Position
	var done convert.Progress
	redactions := map[string]int{}
	if after != nil {
		origin := after.session.Origin
		at, done = origin.Body, convert.Progress{Rows: origin.Rows, LastRow: origin.LastRow, Digest: origin.Digest}
		v.session.Summary = after.session.Summary.Reopened()
		v.session.Notes, v.session.Ending = after.session.Notes, after.session.Ending
		v.session.Lost, v.session.LostChecked = after.session.Lost, after.session.LostChecked
		maps.Copy(redactions, after.log.Meta.Redactions)
		if err := v.draft.Continue(after.log, at.Bytes); err != nil {
			return err
		}
	}
	w := eventlog.NewWriter(v.draft, v.session.ID, at)
	emit := func(at time.Time, payload eventlog.Payload) error {
		if start, ok := payload.(*eventlog.Start); ok && j.old != nil {
			keepRelation(start, j.old.Summary.Relation)
		}
		v.session.Summary.Add(w.Events, at, payload)
		err := w.Append(at, payload)
		if w.Events == mark {
			v.hashAtMark = w.Head
		}
		return err
	}
	conversion := convert.Convert
	if j.paused != nil {
		conversion = j.paused.Resume
	}
	if v.outcome, err = conversion(j.db, j.source, done, j.run.redactor, j.tracked(after == nil), emit); err != nil {
		return err
	}
	if err := j.db.Confirm(j.source); err != nil {
		return err
	}
	out := v.outcome
	if j.run.paused != nil {
		j.run.paused(j, out.Paused)
	}
	v.session.Origin = &store.Origin{Database: j.database.Path, Profile: j.database.Home.Profile,
		Rows: out.Rows, LastRow: out.LastRow, Digest: out.Digest, Body: w.Position}
	if len(out.Damage) == 0 { // so that damage is looked at, and reported, again
		v.session.Origin.Stamp = j.source.Stamp
	}
	for _, payload := range out.Closing {
		if err := emit(out.ClosedAt, payload); err != nil {
			return err
		}
	}
	v.describe(w.Position, redactions)
	return nil
}

// describe fills in herma.json and meta.json for a log that ends at the position.
func (v *version) describe(end eventlog.Position, earlierRedactions map[string]int) {
	j, out := v.job, v.outcome
	v.session.Log = end
	for model, price := range convert.Prices(j.source) {
		v.session.Money[j.run.redactor.Text(model, nil)] = store.Money{USD: price.USD, Tokens: price.Tokens}
	}
	for _, span := range convert.Spans(j.source) {
		span.Model = j.run.redactor.Text(span.Model, nil)
		v.session.Spans = append(v.session.Spans, store.Span(span))
	}
	// Hermes forgets how a parent ended when it is resumed or pruned, so a successor stays one.
	v.session.Successor = out.Relation == eventlog.Successor || j.old != nil && j.old.Successor
	v.session.RelationChecked = j.source.Parent != ""
	if turn := v.session.Summary.LastTurn; turn.State == summary.Waiting && j.db.IsObserved(out.LastRow) {
		v.session.Ending = store.Ending{StepAt: turn.StepAt, Kind: store.Overheard}
	}
	v.meta = &eventlog.Meta{
		Schema:     eventlog.MetaSchema,
		SessionID:  v.session.ID,
		Adapter:    convert.Adapter,
		ImportedAt: v.store.now().UTC().Format(time.RFC3339),
		Skipped:    out.Skipped,
		Redactions: addCounts(earlierRedactions, out.Redactions, 1),
		Source:     eventlog.MetaSource{Path: j.database.Path, SHA256: out.Digest, Bytes: out.Bytes, Records: out.Rows},
		EventCount: end.Events,
		HeadHash:   end.Head,
	}
}

// keepRelation lets a successor's first event stay as an earlier release wrote it, so that its log still fits.
// The views correct it; see store.Session.Relation.
func keepRelation(start *eventlog.Start, recorded eventlog.Relation) {
	if start.Native.Relation != eventlog.Successor {
		return
	}
	start.Native.Relation = recorded
	if recorded == eventlog.Subagent {
		start.ParentSessionID, start.AgentID = *start.Native.ParentSessionID, start.NativeSessionID
	}
}

// replace takes the place of a log whose body this one begins with.
func (v *version) replace(old *store.Session, log *store.Log) (Outcome, error) {
	switch {
	case v.session.Log.Head == old.Log.Head:
		var err error
		if old.Origin == nil || *old.Origin != *v.session.Origin || !maps.Equal(old.Money, v.session.Money) {
			err = v.store.Update(v.session)
		}
		return Outcome{ID: old.ID, Status: Unchanged, problems: v.outcome.Damage}, err
	case v.job.mustNotChange(log):
		return Outcome{ID: old.ID, Status: behind}, nil
	case v.session.Summary.Tokens() < old.Summary.Tokens():
		return v.revise(log, "Hermes now counts fewer tokens than were recorded")
	}
	v.signOnce()
	if !renews(v.meta, log.Meta) {
		revision, outdated := v.store.outdatedRevision(old.ID, log)
		if !outdated {
			return v.revise(log, "the session grew after it was signed")
		}
		if err := v.store.KeepRevisionAs(log, revision); err != nil {
			return Outcome{}, fmt.Errorf("cannot keep its signed revision: %w", err)
		}
	}
	if old.Origin != nil {
		v.inherited = old.Origin.Body.Events
	}
	v.countsBefore, v.skippedBefore, v.notesBefore = old.Summary.Total(), log.Meta.Skipped, len(v.session.Notes)
	return v.commit(Extended)
}

// revise takes the place of a log, which becomes an earlier revision.
func (v *version) revise(log *store.Log, why string) (Outcome, error) {
	if v.job.mustNotChange(log) {
		return Outcome{ID: v.session.ID, Status: behind}, nil
	}
	v.notesBefore = len(v.session.Notes)
	revision, _, err := v.store.setAside(log, v.session, why+"; the earlier log is kept as ")
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot keep its earlier revision: %w", err)
	}
	v.countLostTurns(log, revision)
	return v.commit(Revised)
}

func (v *version) signOnce() {
	if v.unsigned == nil {
		v.unsigned = v.job.run.signer.sign(v.meta)
	}
}

// commit signs the draft and puts it into the store.
func (v *version) commit(status Status) (Outcome, error) {
	v.signOnce()
	if len(v.meta.Signatures) > 0 {
		v.job.run.importer.signedBodies.Store(v.session.ID, v.session.Origin.Body)
	}
	outcome := Outcome{
		ID:         v.session.ID,
		Status:     status,
		Events:     v.session.Log.Events - v.inherited,
		added:      v.session.Summary.Total().Minus(v.countsBefore),
		skipped:    addCounts(maps.Clone(v.outcome.Skipped), v.skippedBefore, -1),
		redactions: v.outcome.Redactions,
		problems:   slices.Concat(v.outcome.Damage, v.unsigned),
	}
	if notes := v.session.Notes[v.notesBefore:]; len(notes) > 0 {
		outcome.Note = notes[0].Text
	}
	return outcome, v.draft.Commit(v.session, v.meta)
}
