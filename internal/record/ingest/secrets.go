package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"herma/internal/base/jobs"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/record/secrets"
	"herma/internal/record/summary"
	"herma/internal/redact"
	"herma/internal/settings"
)

// secretHomes returns every home whose secrets the databases may hold.
func secretHomes(homes []hermes.Home, databases []Database) []hermes.Home {
	homes = slices.Clone(homes)
	for _, database := range databases {
		homes = append(homes, database.Home)
	}
	return secrets.Homes(homes, nil)
}

// learnSecrets adds the homes' secrets to those that the store knows, readies the redactor, and
// takes whatever is new out of the logs that were written before it was known.
func (r *run) learnSecrets(ctx context.Context, homes []hermes.Home, report *Report) error {
	// The record goes on without a pattern that has a mistake. Once that is mended, a sweep applies it.
	config := settings.Load(r.w.Dir())
	report.Warnings = append(report.Warnings, config.Warnings()...)
	if err := config.Redact.Remember(r.w.Dir()); err != nil {
		return err
	}
	stored, err := r.w.Secrets()
	if err != nil {
		return err
	}
	places, before := map[string]int{}, len(stored.Known) // in Known, by sum
	for i, fingerprint := range stored.Known {
		places[fingerprint.Sum] = i
	}
	for _, home := range homes {
		found, problems := home.Secrets()
		for _, problem := range problems {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%v; a key there may go unredacted until that is mended", problem))
		}
		for _, secret := range found {
			for _, fingerprint := range redact.Fingerprints([]byte(stored.Salt), secret.Secret) {
				if _, known := places[fingerprint.Sum]; !known {
					places[fingerprint.Sum] = len(stored.Known)
					stored.Known = append(stored.Known, fingerprint)
				}
				// A sign-in token is new when Hermes writes it, which may be every hour.
				if !secret.SignIn && places[fingerprint.Sum] >= stored.Swept {
					stored.Pending = true
				}
			}
		}
	}
	var patterns []eventlog.Hash
	for _, pattern := range config.Redact.Patterns {
		patterns = append(patterns, eventlog.Sum([]byte(stored.Salt+pattern.Regexp)))
	}
	if r.redactor, err = secrets.NewRedactor(r.Store, secrets.Options{Stored: stored, SkipBadPatterns: true}); err != nil {
		return err
	}
	if r.reach == LookOnly {
		return nil
	}
	if len(stored.Known) > before {
		if err := r.w.SaveSecrets(stored); err != nil {
			return err
		}
	}
	swept := !stored.Pending && slices.Equal(patterns, stored.Patterns) && stored.Shapes >= redact.ShapesVersion
	if swept || !r.sweep(ctx, report) {
		return nil
	}
	stored.Pending, stored.Swept = false, len(stored.Known)
	stored.Patterns, stored.Shapes = patterns, redact.ShapesVersion
	return r.w.SaveSecrets(stored)
}

// sweep redacts anew the logs that herma made, and reports whether it got through them all.
func (r *run) sweep(ctx context.Context, report *Report) bool {
	var ids []string
	for _, sessions := range r.recorded {
		for _, session := range sessions {
			ids = append(append(ids, session.ID), r.w.Revisions(session.ID)...)
		}
	}
	slices.Sort(ids)
	outcomes := make([]Outcome, len(ids))
	errs := jobs.Each(ctx, len(ids), workers(), func(i int) (err error) {
		outcomes[i], err = r.reredact(ids[i])
		return err
	})
	for i, outcome := range outcomes {
		if errs[i] != nil {
			outcome = failed(ids[i], fmt.Errorf("cannot take a secret out: %w", errs[i]))
		}
		report.add(r.w.Dir(), outcome)
	}
	err := r.w.RedactGuardLog(func(text string) string { return r.redactor.Text(text, nil) })
	if err != nil {
		report.Problems = append(report.Problems, fmt.Sprintf("cannot take a secret out of the guard's log: %v", err))
	}
	report.Unswept = ctx.Err() != nil || err != nil || report.Statuses[Failed] > 0
	return !report.Unswept
}

func (r *run) reredact(id string) (Outcome, error) {
	log, err := r.w.Open(id)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	session, err := log.Session()
	if err != nil || session.Origin == nil {
		return Outcome{}, err
	}
	if !scrub.HoldsSecret(log.Reader(), r.redactor) {
		return Outcome{}, nil
	}
	// Chaining such a log anew would hide that it was tampered with, or void what it is kept for.
	verdict := log.Verify()
	if !verdict.OK {
		return Outcome{ID: id, Status: Kept, Note: "it holds a secret, but it does not verify, so it was left as it is"}, nil
	}
	if len(verdict.Signatures) > 0 && strings.Contains(id, "@") {
		return Outcome{ID: id, Status: Kept, Note: "it holds a secret, but it is a signed revision, so it was left as it is"}, nil
	}
	draft, err := r.w.Draft()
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
		scrub.Payload(payload, r.redactor, found)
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
	outcome := Outcome{ID: id, Status: Reredacted, redactions: found}
	if slices.ContainsFunc(verdict.Signatures, r.signs) {
		outcome.problems = r.sign(&meta)
	}
	if !renews(&meta, log.Meta) {
		revision, err := r.w.KeepRevision(log)
		if err != nil {
			return Outcome{}, err
		}
		note += "; the signed log, which still holds the secret, is kept as " + revision
	}
	outcome.Note = r.note(session, note)
	return outcome, draft.Commit(session, &meta)
}
