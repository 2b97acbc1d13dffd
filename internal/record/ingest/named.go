package ingest

import (
	"cmp"
	"context"
	"errors"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
)

// ImportSessions is Import for some sessions of one database, and reads no others. It returns
// their outcomes in the same order.
func (im *Importer) ImportSessions(ctx context.Context, database Database, ids []string) ([]Outcome, *Report, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return nil, nil, err
	}
	defer r.store.Unlock()
	report := newReport()
	if err := r.learnSecrets(ctx, secretHomes(nil, []Database{database}), report); err != nil {
		return nil, nil, err
	}
	if err := r.surveyIfChanged(report); err != nil {
		return nil, nil, err
	}
	database = database.Resolved()
	r.depth = statedb.Thorough
	outcomes := r.sessions(ctx, database, ids)
	for _, outcome := range outcomes {
		report.add(database.Path, outcome)
	}
	return outcomes, report, cmp.Or(r.store.Flush(), ctx.Err())
}

// FreshHead is the head that a session's log would have if it were imported now for the first time.
// It differs from the recorded one if Hermes has changed what was recorded earlier.
func (im *Importer) FreshHead(ctx context.Context, database Database, id string, homes []hermes.Home) (eventlog.Hash, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return "", err
	}
	defer r.store.Unlock()
	j := sessionImport{run: r, store: r.store, database: database}
	if j.db, err = statedb.Open(database.Path); err != nil {
		return "", err
	}
	defer j.db.Close()
	j.source, err = j.db.Session(id, statedb.WithRows)
	if err := errors.Join(err, r.learnSecrets(ctx, secretHomes(homes, []Database{database}), newReport())); err != nil {
		return "", err
	}
	r.store.names.reset(nil)
	v, err := j.convert(r.store.names.claim(id), nil, 0)
	if err != nil {
		return "", err
	}
	v.draft.Discard()
	return v.session.Log.Head, nil
}
