package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"herma/internal/compress"
	"herma/internal/hermes/statedb"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/record/thread"
)

// timeout is how long recall waits for the record to be brought up to date, before it reads what is stored.
const timeout = 20 * time.Second

// record brings a session and those that it came from up to date, and returns their ids in the
// record, the oldest first.
func (e *Engine) record(ctx context.Context, session string) (ids []string, err error) {
	db, err := statedb.Open(e.Home.Database())
	if err != nil {
		return nil, err
	}
	var line []string
	for id := session; id != "" && !slices.Contains(line, id); {
		s, err := db.Session(id, statedb.Quick)
		if err != nil || s.Missing {
			break
		}
		line = slices.Insert(line, 0, id)
		id = s.Parent
	}
	db.Close()
	if len(line) == 0 {
		return nil, fmt.Errorf("there is no session %q in %s", session, e.Home.Database())
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	database := ingest.Database{Path: e.Home.Database(), Home: e.Home}
	outcomes, report, err := e.Importer.ImportSessions(ctx, database, line)
	if err == nil && len(report.Problems) > 0 {
		err = errors.New(report.Problems[0])
	}
	for i, id := range line {
		var outcome ingest.Outcome
		if i < len(outcomes) {
			outcome = outcomes[i]
		}
		switch outcome.Status {
		case ingest.Removed:
		case "", ingest.Failed: // what was recorded earlier is still there
			earlier := thread.Thread{Database: database, ID: id}
			if stored, err := earlier.Recorded(e.Importer.Store); err == nil {
				ids = append(ids, stored)
			}
		default:
			ids = append(ids, outcome.ID)
		}
	}
	return ids, err
}

// Recall reads the agent's own conversation from the record, and no other.
func (e *Engine) Recall(ctx context.Context, session string, q compress.Question) (*compress.Recalled, error) {
	ids, err := e.record(ctx, session)
	if len(ids) == 0 {
		return nil, fmt.Errorf("the conversation is not in the record: %w", cmp.Or(err, errors.New("it was removed")))
	}
	var all []compress.Message
	for _, id := range ids {
		// An earlier revision has what Hermes has deleted since.
		var own []compress.Message
		for _, revision := range append(e.Importer.Store.Revisions(id), id) {
			messages, session, err := Messages(e.Importer.Store, revision)
			if err != nil && revision == id {
				return nil, err
			}
			if err == nil && session.Relation(nil).StartsAfresh() {
				all = nil
			}
			own = append(own, messages...)
		}
		all = append(all, own...)
	}
	return compress.Recall(all, q, e.redactor())
}

// Messages reads a recorded session.
func Messages(st *store.Store, id string) ([]compress.Message, *store.Session, error) {
	log, err := st.Open(id)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	session, err := log.Session()
	if err = cmp.Or(err, log.Verify().Err()); err != nil {
		return nil, nil, fmt.Errorf("session %s: %w", id, err)
	}
	messages, err := compress.Recorded(log.Reader(), session.Summary.Undone)
	return messages, session, err
}
