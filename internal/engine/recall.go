package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"herma/internal/compress"
	"herma/internal/eventlog"
	"herma/internal/ingest"
	"herma/internal/statedb"
	"herma/internal/store"
)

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
		line, id = slices.Insert(line, 0, id), s.Parent
	}
	if db.Close(); len(line) == 0 {
		return nil, fmt.Errorf("there is no session %q in %s", session, e.Home.Database())
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	outcomes, report, err := e.Importer.ImportSessions(ctx, ingest.Database{Path: e.Home.Database(), Home: e.Home}, line)
	if err == nil && len(report.Problems) > 0 {
		err = errors.New(report.Problems[0])
	}
	for _, outcome := range outcomes {
		if outcome.Status != ingest.Removed && outcome.Status != ingest.Failed {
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
			} else if err == nil && session.Summary.Relation == eventlog.Subagent {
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
