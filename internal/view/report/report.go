package report

import (
	"cmp"
	"slices"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

// Session is one line of a list.
type Session struct {
	ID       string `json:"id"`
	NativeID string `json:"nativeId"`
	Title    string `json:"title"`  // Hermes's, or empty
	Prompt   string `json:"prompt"` // the start of the first message
	Runtime  string `json:"runtime"`
	Source   string `json:"source"`
	Profile  string `json:"profile"`
	// Host is the machine that the session was pulled from, or store.LocalHost.
	Host string `json:"host"`
	// Project is the working directory, or the nearest ancestor's.
	Project  string            `json:"project"`
	Parent   string            `json:"parent"`
	Relation eventlog.Relation `json:"relation"`
	// Overlaps names another log of the same session, under which totals count what the two have in common.
	Overlaps     string        `json:"overlaps,omitempty"`
	StartedAt    time.Time     `json:"startedAt"`
	LastActiveAt time.Time     `json:"lastActiveAt"`
	EndReason    string        `json:"endReason"` // empty while Hermes has not closed it
	Events       int           `json:"events"`
	HeadHash     eventlog.Hash `json:"headHash"`
	// Job is the id of the cron job that started it or an ancestor.
	Job string `json:"job,omitempty"`
	// Lost marks the turns of the Parent that Hermes no longer has, as after a restore. The ID is that of a revision.
	Lost bool `json:"lost,omitzero"`
	// Tags are the user's.
	Tags []string `json:"tags,omitempty"`
	// Error is what Hermes said, if the Outcome is Failed.
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`
	summary.Counts
	FilesChanged int `json:"filesChanged"`
	Spend
	Models []ModelSpend `json:"models"` // the most used first

	stored *store.Session
}

// Name is what to call the session.
func (s Session) Name() string { return cmp.Or(s.Title, s.Prompt, "(no messages)") }

// LogStamp is the size and time that the session's log had when it was listed.
func (s Session) LogStamp() (size, modified int64) { return s.stored.LogStamp() }

// LostTokens are those of the session's lost turns, which its own totals leave out.
func (s Session) LostTokens() (tokens int64) {
	for _, lost := range cmp.Or(s.stored, &store.Session{}).Lost {
		tokens += lost.Spent.Tokens()
	}
	return tokens
}

// Named describes a session, or a revision by its session, under the id given. All but that is empty if the list has neither.
func Named(all []Session, id string) Session {
	named := Session{stored: &store.Session{}}
	session := store.SessionOf(id)
	if i := slices.IndexFunc(all, func(s Session) bool { return s.ID == session }); i >= 0 {
		named = all[i]
	}
	named.ID, named.Lost = id, false
	return named
}

// Tag gives the sessions their tags, which are by id.
func Tag(sessions []Session, tags map[string][]string) {
	for i := range sessions {
		sessions[i].Tags = tags[store.SessionOf(sessions[i].ID)]
	}
}

// WithoutLost leaves out the entries for lost turns, for a caller that works on whole logs.
func WithoutLost(sessions []Session) []Session {
	return slices.DeleteFunc(slices.Clone(sessions), func(s Session) bool { return s.Lost })
}

// Sessions prices, links and judges the stored sessions, keeping their order.
func Sessions(stored []*store.Session, prices settings.Prices, now time.Time) []Session {
	family := store.FamilyOf(stored)
	lastActive := lastActivity(stored, family)
	sessions := make([]Session, len(stored))
	for i, s := range stored {
		sessions[i] = describe(s, prices)
		parent := family.Parent(s)
		sessions[i].Relation = s.Relation(parent)
		if s.Overlap != nil {
			sessions[i].Overlaps = s.Overlap.With.ID
		}
		if parent != nil {
			sessions[i].Parent = parent.ID
		}
		sessions[i].Project, sessions[i].Job = family.Project(s), family.Job(s)
		sessions[i].Outcome = OutcomeOf(s, lastActive[s], now)
	}
	return sessions
}

func describe(s *store.Session, prices settings.Prices) Session {
	sum := &s.Summary
	origin := cmp.Or(s.Origin, &store.Origin{})
	remote := cmp.Or(s.Remote, &store.Remote{Host: store.LocalHost})
	out := Session{
		ID:           s.ID,
		NativeID:     sum.NativeID,
		Title:        sum.Title,
		Prompt:       sum.Prompt,
		Runtime:      sum.Runtime,
		Source:       cmp.Or(sum.Source, sum.Runtime),
		Profile:      cmp.Or(origin.Profile, remote.Profile),
		Host:         remote.Host,
		Parent:       sum.Parent,
		StartedAt:    sum.StartedAt,
		LastActiveAt: sum.LastAt,
		EndReason:    sum.EndReason,
		Events:       s.Log.Events,
		HeadHash:     s.Log.Head,
		Counts:       sum.Total(),
		FilesChanged: len(sum.Files),
		Error:        s.LastEnding().Reason,
		Lost:         s.LostFrom != nil,
		stored:       s,
	}
	for _, model := range sum.Models {
		spend := price(model, s.Money[model.Name], prices)
		out.Models = addModel(out.Models, model.Name, spend)
		out.Spend = out.Spend.Plus(spend)
	}
	return out
}

// Detail is everything about a session but its events.
type Detail struct {
	Session
	Files    []summary.File  `json:"files"`
	Children []Session       `json:"children"` // subagents, branches and continuations, oldest first
	Undone   eventlog.Ranges `json:"undone"`   // positions of rows
	// Revisions are the ids of earlier versions of the log, oldest first.
	Revisions    []string         `json:"revisions"`
	Notes        []store.Note     `json:"notes"`
	Skipped      map[string]int   `json:"skipped"`
	Redactions   map[string]int   `json:"redactions"`
	Verification eventlog.Verdict `json:"verification"`
}

// Describe details an open log. The caller brings the summary and verdict of its events,
// so that nothing shown rests on a cache.
func Describe(st *store.Store, log *store.Log, sum summary.Summary, verdict eventlog.Verdict, prices settings.Prices,
) (Detail, error) {
	own, err := log.Session()
	if err != nil {
		return Detail{}, err
	}
	own.Summary = sum
	others, _ := st.List() // an unreadable neighbour only loses its link
	others = slices.DeleteFunc(store.WithLostTurns(others), func(s *store.Session) bool { return s.ID == own.ID })
	all := Sessions(append([]*store.Session{own}, others...), prices, time.Now())
	tags, _ := st.Tags() // lists report the error
	Tag(all, tags)
	d := Detail{Session: all[0], Files: sum.Files, Undone: sum.Undone, Notes: own.Notes,
		Revisions: st.Revisions(own.ID), Verification: verdict}
	if log.Meta != nil {
		d.Skipped, d.Redactions = log.Meta.Skipped, log.Meta.Redactions
	}
	d.Children = slices.DeleteFunc(all[1:], func(s Session) bool { return s.Parent != own.ID })
	slices.SortStableFunc(d.Children, func(a, b Session) int { return a.StartedAt.Compare(b.StartedAt) })
	return d, nil
}
