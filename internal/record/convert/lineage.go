package convert

import (
	"slices"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
)

// MaxAncestors is how many sessions before a branch or continuation are read for its files.
const MaxAncestors = 16

// member is one of a line of sessions that carry on one conversation.
type member struct {
	*statedb.Session
	relation  eventlog.Relation
	startedAt time.Time
	// parentWentOn is the id of the first row that its parent wrote after it began, or 0.
	parentWentOn int64
}

// lineage returns the sessions that the conversation passed through, ending with s.
// An ancestor keeps only the rows that it had when its child began.
func lineage(db *statedb.DB, s *statedb.Session) ([]member, error) {
	var line []member
	for {
		parent := &statedb.Session{Missing: true}
		var err error
		if s.Parent != "" {
			if parent, err = db.Session(s.Parent, statedb.WithRows); err != nil {
				return nil, err
			}
		}
		m := member{Session: s}
		if m.startedAt, err = StartedAt(db, s); err != nil {
			return nil, err
		}
		if m.relation, err = relation(db, s, parent); err != nil {
			return nil, err
		}
		loops := parent.ID == s.ID || slices.ContainsFunc(line, func(m member) bool { return m.ID == parent.ID })
		lacksRows := len(parent.RowIDs) == 0 || len(s.RowIDs) == 0
		last := m.relation.StartsAfresh() || loops || lacksRows || len(line) == MaxAncestors
		if !last {
			if n, _ := slices.BinarySearch(parent.RowIDs, s.RowIDs[0]); n == 0 { // its rows were saved anew
				m.parentWentOn = -1
			} else if n < len(parent.RowIDs) {
				m.parentWentOn, parent.RowIDs = parent.RowIDs[n], parent.RowIDs[:n]
			}
		}
		line = slices.Insert(line, 0, m)
		if last {
			return line, nil
		}
		s = parent
	}
}

// StartedAt is the time of a session's first event. With the id, it tells sessions apart.
func StartedAt(db *statedb.DB, s *statedb.Session) (time.Time, error) {
	if at, ok := toTime(s.StartedAt); ok {
		return at, nil
	}
	first, err := firstRow(db, s)
	if at, ok := toTime(first.Time); ok {
		return at, err
	}
	return time.Unix(0, 0).UTC(), err
}

func firstRow(db *statedb.DB, s *statedb.Session) (statedb.Row, error) {
	for row, err := range db.Rows(s.RowIDs[:min(1, len(s.RowIDs))]) {
		if err != nil {
			return statedb.Row{}, err
		}
		return *row, nil
	}
	return statedb.Row{}, nil
}

func relation(db *statedb.DB, s, parent *statedb.Session) (eventlog.Relation, error) {
	config := jsonobj.Parse([]byte(s.ModelConfig))
	// A subagent's own continuation inherits its source and marks, but starts as its parent ends.
	tookOver := s.StartedAt >= parent.EndedAt-1
	switch {
	case s.Parent == "":
		return "", nil
	case config.String("_branched_from") == s.Parent:
		return eventlog.Branch, nil
	case config.String("_delegate_from") == s.Parent:
		return eventlog.Subagent, nil
	case config.String("_reset_from") == s.Parent:
		return eventlog.Successor, nil
	case parent.EndReason == "compression" && tookOver:
		return eventlog.Continuation, nil
	case parent.EndReason == "branched" && tookOver:
		return eventlog.Branch, nil
	case s.Source == "subagent" && parent.Source != "subagent":
		return eventlog.Subagent, nil
	case eventlog.IsReset(parent.EndReason) && s.Source != "subagent" && (tookOver || s.StartedAt >= parent.LastMessageAt):
		return eventlog.Successor, nil
	}
	// Older releases mark nothing, and resuming the parent clears how it ended.
	first, err := firstRow(db, s)
	if err != nil {
		return "", err
	}
	parentsFirst, err := firstRow(db, parent)
	if summary, _ := splitSummary(first.Content); summary != "" {
		return eventlog.Continuation, err
	}
	sameOpening := first.Content != "" && first.Content == parentsFirst.Content
	if sameOpening || s.Title != "" && s.Source != "subagent" {
		return branchOrContinuation, err
	}
	return eventlog.Subagent, err
}

// branchOrContinuation is a branch or a continuation, where the rows no longer say which.
const branchOrContinuation eventlog.Relation = ""

// enter readies the state for the last of the sessions.
func (c *converter) enter(line []member) {
	s := line[len(line)-1]
	ancestors := lists.Map(line[:len(line)-1], func(m member) string { return m.ID })
	c.files.Enter(s.Cwd, ancestors)
	c.copyFilter.enter(s.relation == eventlog.Branch, s.StartedAt)
}

func start(s member) *eventlog.Start {
	p := &eventlog.Start{
		Runtime:         "hermes",
		NativeSessionID: s.ID,
		Cwd:             orNull(s.Cwd),
		GitBranch:       orNull(s.GitBranch),
		Adapter:         Adapter,
		Native:          eventlog.StartNative{Source: s.Source, ParentSessionID: orNull(s.Parent), Relation: s.relation},
	}
	if s.relation == eventlog.Subagent {
		p.ParentSessionID, p.AgentID = s.Parent, s.ID
	}
	return p
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
