package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/record/summary"
	"herma/internal/redact"
	"herma/internal/settings"
)

// WithRoots returns every home whose secrets the databases may hold. An agent can read the keys
// of its root and of the other profiles as easily as its own.
func WithRoots(homes []hermes.Home, databases []Database) []hermes.Home {
	all := slices.Clone(homes)
	for _, database := range databases {
		all = append(all, database.Home)
	}
	var found []hermes.Home
	for _, home := range all {
		if slices.Contains(found, home) {
			continue
		}
		family, _ := hermes.FindAll(hermes.Selection{Dir: home.Root()}, func(string) string { return "" })
		for _, member := range append(family, home) {
			if !slices.Contains(found, member) {
				found = append(found, member)
			}
		}
	}
	return found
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
	secrets, err := r.w.Secrets()
	if err != nil {
		return err
	}
	places, before := map[string]int{}, len(secrets.Known) // in Known, by sum
	for i, fingerprint := range secrets.Known {
		places[fingerprint.Sum] = i
	}
	for _, home := range homes {
		found, problems := home.Secrets()
		for _, problem := range problems {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%v; a key there may go unredacted until that is mended", problem))
		}
		for _, secret := range found {
			for _, fingerprint := range redact.Fingerprints([]byte(secrets.Salt), secret.Secret) {
				if _, known := places[fingerprint.Sum]; !known {
					places[fingerprint.Sum] = len(secrets.Known)
					secrets.Known = append(secrets.Known, fingerprint)
				}
				// A sign-in token is new when Hermes writes it, which may be every hour.
				if !secret.SignIn && places[fingerprint.Sum] >= secrets.Swept {
					secrets.Pending = true
				}
			}
		}
	}
	var patterns []eventlog.Hash
	for _, pattern := range config.Redact.Patterns {
		patterns = append(patterns, eventlog.Sum([]byte(secrets.Salt+pattern.Regexp)))
	}
	if r.redactor, err = redact.New(redact.Rules{Salt: []byte(secrets.Salt), Known: secrets.Known,
		Patterns: config.Redact.Patterns, Allow: config.Redact.Allow}); err != nil {
		return err
	}
	if r.reach == LookOnly {
		return nil
	}
	if len(secrets.Known) > before {
		if err := r.w.SaveSecrets(secrets); err != nil {
			return err
		}
	}
	swept := !secrets.Pending && slices.Equal(patterns, secrets.Patterns) && secrets.Shapes >= redact.ShapesVersion
	if swept || !r.sweep(ctx, report) {
		return nil
	}
	secrets.Pending, secrets.Swept = false, len(secrets.Known)
	secrets.Patterns, secrets.Shapes = patterns, redact.ShapesVersion
	return r.w.SaveSecrets(secrets)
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
	inParallel(ctx, len(ids), func(next func() (int, bool)) {
		for i, ok := next(); ok; i, ok = next() {
			var err error
			if outcomes[i], err = r.reredact(ids[i]); err != nil {
				outcomes[i] = failed(ids[i], fmt.Errorf("cannot take a secret out: %w", err))
			}
		}
	})
	for _, outcome := range outcomes {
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
