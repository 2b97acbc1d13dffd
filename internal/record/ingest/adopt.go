package ingest

import (
	"context"
	"fmt"
	"io"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// A receiver takes logs that were made elsewhere into the store, byte for byte.
type receiver struct{ store *lockedStore }

// Adopt verifies agit logs, each a file or a session's folder, and takes them in byte for byte.
func (im *Importer) Adopt(ctx context.Context, paths []string) (*Report, error) {
	locked, err := im.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer locked.Unlock()
	r := receiver{locked}
	report := newReport()
	for _, path := range paths {
		if outcome, err := r.adopt(path); err != nil {
			report.Statuses[Failed]++
			report.fail(path, err)
		} else {
			report.add(path, outcome)
		}
	}
	return report, nil
}

// adopt takes in one log, unless the store has it or a later version of it.
func (r receiver) adopt(path string) (Outcome, error) {
	log, err := store.OpenPath(path)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	session, err := verified(log)
	if err != nil {
		return Outcome{}, fmt.Errorf("not adopted, for %w", err)
	}
	if theirs, err := log.Session(); err == nil {
		session.Money = theirs.Money
	}
	outcome := Outcome{Status: Adopted, Events: session.Log.Events, added: session.Summary.Total()}
	for _, old := range r.store.recorded[session.Summary.NativeID] {
		status, err := r.compare(log, session, old)
		if err != nil || status == Unchanged || status == Kept {
			return Outcome{ID: old.ID, Status: status}, err
		}
		if status == Revised {
			outcome.Status = Revised
			outcome.Note = session.Notes[len(session.Notes)-1].Text
			break
		}
	}
	return r.takeIn(log, session, outcome, path)
}

// verified describes a log from its events alone, if it verifies.
func verified(log *store.Log) (*store.Session, error) {
	verdict := log.Verify()
	if !verdict.OK {
		return nil, fmt.Errorf("it does not verify: %w", verdict.Err())
	}
	return &store.Session{Summary: summary.Of(log.Reader()),
		Log: eventlog.Position{Events: verdict.Events, Bytes: log.Info.Size(), Head: verdict.Head}}, nil
}

// takeIn copies a verified log into the store, under a free id if the session has none yet.
// The source is named in the meta.json that a log without one is given.
func (r receiver) takeIn(log *store.Log, session *store.Session, outcome Outcome, source string) (Outcome, error) {
	var first eventlog.Event
	for first = range eventlog.Events(log.Reader()) {
		break
	}
	if u := r.store.unreadableAs(session.Identity()); session.ID == "" && u != nil && u.lostItsLog() && u.remains.Origin == nil {
		session.ID, session.Notes = u.remains.ID, u.remains.Notes
		outcome.Note = r.store.note(session, "its log was missing, so it was taken in anew")
	}
	if session.ID == "" {
		session.ID = r.store.names.claim(first.Session)
		if session.ID != first.Session {
			outcome.Note = r.store.note(session,
				fmt.Sprintf("its id %q is taken or cannot name a folder, so it is %s", first.Session, session.ID))
		}
	}
	outcome.ID = session.ID
	draft, err := r.store.Draft()
	if err != nil {
		return Outcome{}, err
	}
	defer draft.Discard()
	// What is stored is what is verified, should the file change meanwhile.
	if copied := eventlog.Verify(io.TeeReader(log.Reader(), draft), log.Meta); copied.Head != session.Log.Head || !copied.OK {
		return Outcome{}, fmt.Errorf("cannot copy it: %s", copied.Problem)
	}
	if log.Meta != nil {
		return outcome, draft.CommitAs(session, log)
	}
	start, _ := first.Decode().(*eventlog.Start)
	return outcome, draft.Commit(session, &eventlog.Meta{
		Schema:     eventlog.MetaSchema,
		SessionID:  first.Session,
		Adapter:    start.Adapter,
		ImportedAt: r.store.now().UTC().Format(time.RFC3339),
		Source:     eventlog.MetaSource{Path: source, Bytes: log.Info.Size(), Records: session.Log.Events},
		EventCount: session.Log.Events,
		HeadHash:   session.Log.Head,
	})
}

// compare finds out whether a log is another version of a stored one. If it is the later, the stored
// one becomes a revision and gives the session its id. No status means that they are unrelated.
func (r receiver) compare(log *store.Log, session, old *store.Session) (Status, error) {
	stored, err := r.store.Open(old.ID)
	if err != nil {
		return "", err
	}
	defer stored.Close()
	body, oldBody, sound := log.Body(), stored.Body(), stored.Verify().OK
	switch {
	case sound && old.Log.Head == session.Log.Head:
		return Unchanged, nil
	case sound && body.Events < oldBody.Events && stored.BeginsWith(body):
		return Kept, nil
	case old.Log.Head != session.Log.Head && !log.BeginsWith(oldBody):
		return "", nil
	}
	session.ID, session.Notes = old.ID, old.Notes
	_, _, err = r.store.setAside(stored, session, "another version of the log was adopted; the earlier one is kept as ")
	return Revised, err
}
