// Package thread finds one session in Hermes's databases, the session that continues it, and its log in the record.
// It only reads.
package thread

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"herma/internal/hermes/statedb"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
)

// Thread is one session of a database.
type Thread struct {
	Database ingest.Database
	ID       string
}

// Find finds the session that a unique part of an id names. With no name it finds the one
// that was active last, leaving out subagents.
func Find(databases []ingest.Database, name string) (Thread, error) {
	if name != "" {
		var err error
		if name, err = ingest.MatchID(name, databases); err != nil {
			return Thread{}, err
		}
	}
	return latest(databases, name, func(s *statedb.Session) bool { return name != "" || s.Source != "subagent" })
}

// IsGone reports whether the session, or its whole database, was deleted. One that cannot be read just now is not gone.
func (t Thread) IsGone() bool {
	db, err := statedb.Open(t.Database.Path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedb.ErrEmpty) || errors.Is(err, statedb.ErrNotHermes)
	}
	defer db.Close()
	session, err := db.Session(t.ID, statedb.Quick)
	return err == nil && session.Missing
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
	return latest([]ingest.Database{t.Database}, "", func(s *statedb.Session) bool {
		return s.Parent == t.ID && s.Source == parent.Source && s.StartedAt >= parent.EndedAt-1
	})
}

// latest picks among the sessions that fit, and that have the id unless it is empty.
func latest(databases []ingest.Database, only string, fits func(*statedb.Session) bool) (Thread, error) {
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
				found = Thread{Database: database.Resolved(), ID: id}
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

// Recorded returns the id of the thread's log in a store.
func (t Thread) Recorded(st *store.Store) (string, error) {
	db, err := statedb.Open(t.Database.Path)
	if err != nil {
		return "", err
	}
	defer db.Close()
	_, identity, err := ingest.ReadSession(db, t.ID)
	if err != nil {
		return "", err
	}
	sessions, _ := st.List()
	sessions = slices.DeleteFunc(sessions, func(s *store.Session) bool { return s.Identity() != identity })
	if len(sessions) == 0 {
		return "", fmt.Errorf("session %s could not be recorded", t.ID)
	}
	// The thread's database may be a copy, and then the log stays tied to the original.
	fromHere := slices.IndexFunc(sessions, func(s *store.Session) bool { return s.IsFrom(t.Database.Resolved().Path) })
	return sessions[max(0, fromHere)].ID, nil
}
