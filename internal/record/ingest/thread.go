package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/redact"
)

// Thread is one session of a database.
type Thread struct {
	Database Database
	ID       string
}

// FindThread finds the session that a unique part of an id names. With no name it finds the one
// that was active last, leaving out subagents.
func FindThread(databases []Database, name string) (Thread, error) {
	if name != "" {
		var err error
		if name, err = findThread(name, databases); err != nil {
			return Thread{}, err
		}
	}
	return latest(databases, name, func(s *statedb.Session) bool { return name != "" || s.Source != "subagent" })
}

// Continuation finds the session that Hermes went on in when it compressed this one by rotation.
// The error is store.ErrNoSession if there is none.
func (t Thread) Continuation() (Thread, error) {
	db, err := statedb.Open(t.Database.Path)
	if err != nil {
		return Thread{}, err
	}
	parent, err := db.Session(t.ID, statedb.Quick)
	db.Close()
	if err != nil {
		return Thread{}, err
	}
	if parent.EndReason != "compression" {
		return Thread{}, store.ErrNoSession
	}
	return latest([]Database{t.Database}, "", func(s *statedb.Session) bool {
		return s.Parent == t.ID && s.Source == parent.Source && s.StartedAt >= parent.EndedAt-1
	})
}

// latest picks among the sessions that fit, and that have the id unless it is empty.
func latest(databases []Database, only string, fits func(*statedb.Session) bool) (Thread, error) {
	var found Thread
	at, missing := math.Inf(-1), fmt.Errorf("%w in Hermes", store.ErrNoSession)
	for _, database := range databases {
		db, err := statedb.Open(database.Path)
		if err != nil {
			missing = fmt.Errorf("%s: %w", database.Path, err)
			continue
		}
		ids, _ := db.SessionIDs() // those that can be read will do
		for _, id := range ids {
			if only != "" && id != only {
				continue
			}
			if s, err := db.Session(id, statedb.Quick); err == nil && fits(s) && s.LastAt >= at {
				found = Thread{database.resolved(), id}
				at = s.LastAt
			}
		}
		db.Close()
	}
	if found.ID == "" {
		return found, missing
	}
	return found, nil
}

// Recorded returns the id of an imported thread's log.
func (im *Importer) Recorded(t Thread) (string, error) {
	db, err := statedb.Open(t.Database.Path)
	if err != nil {
		return "", err
	}
	defer db.Close()
	source, err := db.Session(t.ID, statedb.WithRows)
	if err != nil {
		return "", err
	}
	identity := store.Identity{NativeID: validText(t.ID)}
	if identity.StartedAt, err = convert.StartedAt(db, source); err != nil {
		return "", err
	}
	sessions, _ := im.Store.List()
	sessions = slices.DeleteFunc(sessions, func(s *store.Session) bool { return s.Identity() != identity })
	if len(sessions) == 0 {
		return "", fmt.Errorf("session %s could not be recorded", t.ID)
	}
	// A copy of a database leaves the log tied to the original.
	return sessions[max(0, slices.IndexFunc(sessions, func(s *store.Session) bool { return from(s, t.Database.resolved().Path) }))].ID, nil
}

// FreshHead is the head that the thread's log would have if it were imported now for the first
// time. It differs from the recorded one if Hermes has changed what was recorded earlier.
func (im *Importer) FreshHead(ctx context.Context, t Thread, homes []hermes.Home) (eventlog.Hash, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return "", err
	}
	defer r.w.Unlock()
	j := job{run: r, database: t.Database}
	if j.db, err = statedb.Open(t.Database.Path); err != nil {
		return "", err
	}
	defer j.db.Close()
	j.source, err = j.db.Session(t.ID, statedb.WithRows)
	if err := errors.Join(err, r.learnSecrets(ctx, secretHomes(homes, []Database{t.Database}), newReport())); err != nil {
		return "", err
	}
	r.names.reset(nil)
	v, err := j.convert(r.names.claim(t.ID), nil, 0)
	if err != nil {
		return "", err
	}
	v.draft.Discard()
	return v.session.Log.Head, nil
}

// Redactor returns the store's redactor, once the logs that were recorded here have been swept with it.
func (im *Importer) Redactor(ctx context.Context) (*redact.Redactor, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return nil, err
	}
	defer r.w.Unlock()
	err = r.learnSecrets(ctx, nil, newReport())
	return r.redactor, err
}
