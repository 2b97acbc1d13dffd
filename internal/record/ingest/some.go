package ingest

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"herma/internal/hermes/statedb"
	"herma/internal/redact"
)

// Learn tells the store of secrets that lie in no file of a home, such as a key that Hermes is
// given in its environment. The next import takes them out of the stored logs too.
func (im *Importer) Learn(ctx context.Context, values []redact.Secret) error {
	w, err := im.Store.Lock(ctx)
	if err != nil {
		return err
	}
	defer w.Unlock()
	secrets, err := w.Secrets()
	if err != nil {
		return err
	}
	before := len(secrets.Known)
	for _, value := range values {
		for _, fingerprint := range redact.Fingerprints([]byte(secrets.Salt), value) {
			if !slices.ContainsFunc(secrets.Known, func(known redact.Fingerprint) bool { return known.Sum == fingerprint.Sum }) {
				secrets.Known = append(secrets.Known, fingerprint)
			}
		}
	}
	if len(secrets.Known) == before {
		return nil
	}
	secrets.Pending = true
	return w.SaveSecrets(secrets)
}

// ImportSessions is Import for some sessions of one database, and reads no others. It returns
// their outcomes in the same order.
func (im *Importer) ImportSessions(ctx context.Context, database Database, ids []string) ([]Outcome, *Report, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return nil, nil, err
	}
	defer r.w.Unlock()
	report := newReport()
	if err := r.learnSecrets(ctx, secretHomes(nil, []Database{database}), report); err != nil {
		return nil, nil, err
	}
	if err := r.surveyIfChanged(report); err != nil {
		return nil, nil, err
	}
	if resolved, err := filepath.EvalSymlinks(database.Path); err == nil {
		database.Path = resolved
	}
	r.depth = statedb.Thorough
	outcomes := r.sessions(ctx, database, ids)
	for _, outcome := range outcomes {
		report.add(database.Path, outcome)
	}
	return outcomes, report, cmp.Or(r.w.Settle(), ctx.Err())
}
