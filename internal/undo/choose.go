package undo

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

// Chooser gathers the sessions of an undo from the record and from tracking. Tracking alone is enough, so an undo works
// where the agent has wrecked Hermes's database too.
type Chooser struct {
	store   *store.Store
	homes   []hermes.Home
	library *filehistory.Library
	// tracked has Hermes's id of each tracked session, and when its last call ended.
	tracked map[string]time.Time
	// recorded are the logs that were made from the homes, by Hermes's ids.
	recorded map[string]*store.Session
	// Problems are the sessions and notes that could not be read, and so are missing from the plan.
	Problems []string
}

// NewChooser lists the record and what was tracked.
func NewChooser(st *store.Store, homes []hermes.Home) (*Chooser, error) {
	c := &Chooser{store: st, homes: homes, library: filehistory.NewLibrary(st), recorded: map[string]*store.Session{}}
	for _, s := range c.library.Sessions() {
		if s.LostFrom == nil && s.Origin != nil && c.isOwn(s.Origin.Database) {
			c.recorded[s.Summary.NativeID] = s
		}
	}
	var err error
	c.tracked, err = witness.Files(st.Dir()).Sessions()
	return c, err
}

// isOwn reports whether a database is one of the homes', or was before something deleted it.
func (c *Chooser) isOwn(database string) bool {
	return hermes.OwnDatabase(c.homes, database) || database != "" && slices.ContainsFunc(c.homes, func(home hermes.Home) bool {
		return fsutil.RealPath(home.Database()) == fsutil.RealPath(database)
	})
}

// UnrecordedSince returns when the first call began of the tracked sessions that the record lacks, or zero.
func (c *Chooser) UnrecordedSince() (since time.Time) {
	for _, call := range c.unrecordedCalls() {
		if since.IsZero() || call.Began.Before(since) {
			since = call.Began
		}
	}
	return since
}

func (c *Chooser) unrecordedCalls() (calls []*witness.Call) {
	for _, id := range slices.Sorted(maps.Keys(c.tracked)) {
		if c.recorded[id] == nil {
			calls = append(calls, c.callsOf(id)...)
		}
	}
	return calls
}

func (c *Chooser) callsOf(nativeID string) []*witness.Call {
	calls, err := witness.Files(c.store.Dir()).Read(nativeID)
	if err != nil {
		c.Problems = lists.Distinct(append(c.Problems, err.Error()))
	}
	return calls
}

// Resolve finds the session that the user named.
func (c *Chooser) Resolve(name string) (string, error) {
	id, err := c.store.Resolve(name)
	if !errors.Is(err, store.ErrNoSession) {
		return id, err
	}
	var ids []string
	for _, call := range c.unrecordedCalls() {
		ids = append(append(ids, call.Session), call.Above...)
	}
	return store.Match(name, slices.DeleteFunc(lists.Distinct(ids), func(id string) bool { return !store.ValidID(id) }))
}

// Chosen are the sessions of one undo.
type Chosen struct {
	Sessions []Session
	// Local is Scope.Local. Children changed files too, and are not among Sessions.
	Local    bool
	Children []string
}

// Session returns a session with its subagents, if any of them was tracked, and with its continuations if asked.
func (c *Chooser) Session(id string, withContinuations bool) (chosen Chosen, err error) {
	first := Session{ID: id, NativeID: id}
	chosen.Local = true
	if _, err := c.store.Resolve(id); err == nil {
		if first.History, err = c.library.History(id); err != nil {
			return chosen, err
		}
		first.NativeID, chosen.Local = first.History.NativeID(), c.isOwn(first.History.Database())
	}
	if !chosen.Local {
		return Chosen{Sessions: []Session{first}, Children: c.childrenOf(id)}, nil
	}
	first.Calls = c.callsOf(first.NativeID)
	follows := func(r eventlog.Relation) bool {
		return r == eventlog.Subagent || withContinuations && r == eventlog.Continuation
	}
	family := c.withUnrecorded(c.withDescendants(first, follows))
	if !withContinuations && !slices.ContainsFunc(family, func(s Session) bool { return len(s.Calls) > 0 }) {
		family = family[:1]
	}
	chosen.Sessions = family
	for _, s := range family {
		for _, child := range c.childrenOf(s.ID) {
			if !slices.ContainsFunc(family, func(s Session) bool { return s.ID == child }) {
				chosen.Children = append(chosen.Children, child)
			}
		}
	}
	return chosen, nil
}

// childrenOf lists the subagents, branches and continuations of a session that changed files.
func (c *Chooser) childrenOf(id string) (ids []string) {
	for child := range c.library.Children(id) {
		if _, isTracked := c.tracked[child.Summary.NativeID]; isTracked || len(child.Summary.Files) > 0 {
			ids = append(ids, child.ID)
		}
	}
	return ids
}

// withDescendants follows the relations from a session. A subagent's continuations are part of its work.
func (c *Chooser) withDescendants(first Session, follows func(eventlog.Relation) bool) []Session {
	family, isSubagent, seen := []Session{first}, map[string]bool{}, map[string]bool{first.ID: true}
	for i := 0; i < len(family); i++ {
		parent := family[i].ID
		for child, relation := range c.library.Children(parent) {
			if !seen[child.ID] && (follows(relation) || isSubagent[parent] && relation == eventlog.Continuation) {
				seen[child.ID], isSubagent[child.ID] = true, isSubagent[parent] || relation == eventlog.Subagent
				family = append(family, c.load(child))
			}
		}
	}
	return family
}

// withUnrecorded adds the sessions that the record lacks, and that ran within a turn of the family's.
func (c *Chooser) withUnrecorded(family []Session) []Session {
	isMember := func(id string) bool {
		return slices.ContainsFunc(family, func(s Session) bool { return s.NativeID == id })
	}
	for _, call := range c.unrecordedCalls() {
		if !isMember(call.Session) && slices.ContainsFunc(call.Above, isMember) {
			family = append(family, Session{ID: call.Session, NativeID: call.Session, Calls: c.callsOf(call.Session)})
		}
	}
	return family
}

func (c *Chooser) load(s *store.Session) Session {
	h, err := c.library.History(s.ID)
	if err != nil {
		c.Problems = append(c.Problems, err.Error())
	}
	return Session{ID: s.ID, NativeID: s.Summary.NativeID, History: h, Calls: c.callsOf(s.Summary.NativeID)}
}

// Since returns each session of the homes that was active after a time.
func (c *Chooser) Since(since time.Time) Chosen {
	chosen := Chosen{Local: true}
	for id, s := range c.recorded {
		if !s.Summary.LastAt.Before(since) || !c.tracked[id].Before(since) {
			chosen.Sessions = append(chosen.Sessions, c.load(s))
		}
	}
	for id, lastAt := range c.tracked {
		if c.recorded[id] != nil || lastAt.Before(since) {
			continue
		}
		calls := slices.DeleteFunc(c.callsOf(id), func(call *witness.Call) bool {
			return !c.isOwn(hermes.At(string(call.Home)).Database())
		})
		if len(calls) > 0 {
			chosen.Sessions = append(chosen.Sessions, Session{ID: id, NativeID: id, Calls: calls})
		}
	}
	slices.SortFunc(chosen.Sessions, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return chosen
}
