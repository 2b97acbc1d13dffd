package debugbundle

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"herma/internal/base/lists"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
)

// The limits of what is taken. The newest stay.
const (
	maxSessions  = 1000
	maxMessages  = 2000
	maxCalls     = 200
	maxDumps     = 5
	maxDumpSize  = 8 << 20
	maxTextsSize = 32 << 20
)

type sessionList struct {
	Schema   int       `json:"schemaVersion"`
	Total    int       `json:"total"`
	Problem  string    `json:"problem,omitempty"`
	Sessions []session `json:"sessions"`
}

type session struct {
	ID        string    `json:"id"`
	Parent    string    `json:"parent,omitempty"`
	Source    string    `json:"source"`
	Model     string    `json:"model"`
	Provider  string    `json:"provider"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	EndReason string    `json:"endReason,omitempty"`
	Messages  int64     `json:"messages"`
	ToolCalls int64     `json:"toolCalls"`
}

// timeOf is zero for a number that is no time.
func timeOf(seconds float64) time.Time {
	if seconds > 0 && seconds < 1e11 {
		return time.Unix(int64(seconds), 0).UTC()
	}
	return time.Time{}
}

func (m *maker) addSessions() (outlines []statedb.Outline, problem string) {
	var list sessionList
	db, err := statedb.Open(m.Home.Database())
	if err == nil {
		outlines, err = db.Outlines()
		list.Schema = db.Schema
		for i, o := range outlines[:min(len(outlines), maxSessions)] {
			if !o.Compacted {
				continue
			}
			if s, err := db.Session(o.ID, statedb.WithRows); err == nil {
				ids, calls := m.originals(db, s)
				outlines[i].Messages, outlines[i].ToolCalls = int64(len(ids)), calls
			}
		}
		db.Close()
		err = cmp.Or(err, statedb.Sound(m.Home.Database()))
	}
	if errors.Is(err, fs.ErrNotExist) {
		list.Problem = "there is no state.db"
	} else if err != nil {
		list.Problem = "state.db is damaged or cannot be read: " + m.problem(err)
	}
	list.Total = len(outlines)
	for _, o := range outlines[:min(len(outlines), maxSessions)] {
		list.Sessions = append(list.Sessions, session{
			ID: m.session(o.ID), Parent: m.session(o.Parent),
			Source: m.use(word(o.Source)), Model: m.use(o.Model), Provider: m.use(o.Provider),
			StartedAt: timeOf(o.StartedAt), EndedAt: timeOf(o.EndedAt), EndReason: word(o.EndReason),
			Messages: o.Messages, ToolCalls: o.ToolCalls,
		})
	}
	m.add("session-metadata.json", encode(list), "ids, models and counts of "+count(len(list.Sessions), "session"), list.Problem)
	return outlines, list.Problem
}

// originals returns a compacted session's rows without the copies, and counts their tool calls.
// If the record cannot tell them apart, all are taken.
func (m *maker) originals(db *statedb.DB, s *statedb.Session) (ids []int64, calls int64) {
	_, err := convert.Convert(
		db,
		s,
		convert.Progress{},
		m.scrubber.Redactor,
		nil,
		func(_ time.Time, payload eventlog.Payload) error {
			if id := eventlog.RowOf(payload).RowID; id != 0 {
				ids = append(ids, id)
			}
			if payload.Type() == eventlog.TypeCall {
				calls++
			}
			return nil
		},
	)
	if err != nil {
		return s.RowIDs, calls
	}
	return lists.Distinct(ids), calls
}
