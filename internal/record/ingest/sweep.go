package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"herma/internal/base/jobs"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/redact"
)

// A sweeper takes secrets that were learnt later out of the stored logs.
type sweeper struct {
	store    *lockedStore
	redactor *redact.Redactor
	signer   signer
}

// sweep redacts anew the logs that herma made, and reports whether it got through them all.
func (s sweeper) sweep(ctx context.Context, report *Report) bool {
	var ids []string
	for _, sessions := range s.store.recorded {
		for _, session := range sessions {
			ids = append(append(ids, session.ID), s.store.Revisions(session.ID)...)
		}
	}
	slices.Sort(ids)
	outcomes := make([]Outcome, len(ids))
	errs := jobs.Each(ctx, len(ids), workers(), func(i int) (err error) {
		outcomes[i], err = s.reredact(ids[i])
		return err
	})
	for i, outcome := range outcomes {
		if errs[i] != nil {
			outcome = failed(ids[i], fmt.Errorf("cannot take a secret out: %w", errs[i]))
		}
		report.add(s.store.Dir(), outcome)
	}
	err := s.store.RedactGuardTexts(func(text string) string { return s.redactor.Text(text, nil) })
	if err != nil {
		report.Problems = append(report.Problems, fmt.Sprintf("cannot take a secret out of the guard's log or queue: %v", err))
	}
	report.Unswept = ctx.Err() != nil || err != nil || report.Statuses[Failed] > 0
	return !report.Unswept
}

// reredact writes a log anew without its secrets, if it holds any.
func (s sweeper) reredact(id string) (Outcome, error) {
	log, err := s.store.Open(id)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	session, err := log.Session()
	if err != nil || session.Origin == nil {
		return Outcome{}, err
	}
	if !scrub.HoldsSecret(log.Reader(), s.redactor) {
		return Outcome{}, nil
	}
	// Chaining such a log anew would hide that it was tampered with, or void what it is kept for.
	verdict := log.Verify()
	if !verdict.OK {
		return Outcome{ID: id, Status: Kept, Note: "it holds a secret, but it does not verify, so it was left as it is"}, nil
	}
	if len(verdict.Signatures) > 0 && store.IsRevision(id) {
		return Outcome{ID: id, Status: Kept, Note: "it holds a secret, but it is a signed revision, so it was left as it is"}, nil
	}
	return s.rewrite(log, session, verdict.Signatures)
}

// rewrite chains a log anew without its secrets. If that voids a signature for good, the old log becomes a revision.
func (s sweeper) rewrite(log *store.Log, session *store.Session, signatures []eventlog.Signed) (Outcome, error) {
	draft, err := s.store.Draft()
	if err != nil {
		return Outcome{}, err
	}
	defer draft.Discard()
	found := redact.Counts{}
	session.Summary = summary.Summary{}
	w := eventlog.NewWriter(draft, log.Meta.SessionID, eventlog.Position{})
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return Outcome{}, err
		}
		payload := e.Decode()
		scrub.Payload(payload, s.redactor, found)
		session.Summary.Add(e.Seq, e.Time(), payload)
		if err := w.Append(e.Time(), payload); err != nil {
			return Outcome{}, err
		}
		if w.Events == session.Origin.Body.Events {
			session.Origin.Body = w.Position
		}
	}
	meta := *log.Meta
	note := "a secret that was learnt later was taken out; the head hash was " + string(meta.HeadHash)
	session.Log, meta.HeadHash, meta.Signatures = w.Position, w.Head, nil
	meta.Redactions = addCounts(maps.Clone(found), meta.Redactions, 1)
	outcome := Outcome{ID: session.ID, Status: Reredacted, redactions: found}
	if slices.ContainsFunc(signatures, s.signer.signs) {
		outcome.problems = s.signer.sign(&meta)
	}
	if !renews(&meta, log.Meta) {
		revision, err := s.store.KeepRevision(log)
		if err != nil {
			return Outcome{}, err
		}
		note += "; the signed log, which still holds the secret, is kept as " + revision
	}
	outcome.Note = s.store.note(session, note)
	return outcome, s.store.WithoutIndex(func() error { return draft.Commit(session, &meta) })
}
