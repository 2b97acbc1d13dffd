package store

import (
	"math"
	"slices"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// Spent is what a session had used at some moment.
type Spent struct {
	Models []summary.Model  `json:"models"`
	Money  map[string]Money `json:"money,omitempty"`
}

// Rewound is what Hermes had of a session, and counted for it, after it had gone back.
type Rewound struct {
	Counts summary.Counts `json:"counts"`
	Spent  Spent          `json:"spent"`
}

// LostTurns are turns that were paid for and that Hermes no longer has, as after a restore from an older backup.
// They live on in a revision, and totals count them beside the session.
type LostTurns struct {
	Revision string `json:"revision"`
	Spent    Spent  `json:"spent"`
	// Activity is that of the events which only the revision has.
	Activity []summary.Slot `json:"activity"`
	LastAt   time.Time      `json:"lastAt"`
}

// Spent is what the session has used, by Hermes's present count.
func (s *Session) Spent() Spent { return Spent{s.Summary.Models, s.Money} }

// Tokens adds up what the models used.
func (s Spent) Tokens() int64 { return (&summary.Summary{Models: s.Models}).Tokens() }

// Plus adds two amounts, by model.
func (s Spent) Plus(other Spent) Spent {
	var sum summary.Summary
	money := map[string]Money{}
	for _, part := range []Spent{s, other} {
		for _, model := range part.Models {
			sum.Add(0, time.Time{}, &eventlog.Cost{Model: model.Name, Usage: model.Usage})
		}
		for name, m := range part.Money {
			money[name] = Money{USD: money[name].USD + m.USD, Tokens: money[name].Tokens + m.Tokens}
		}
	}
	return Spent{sum.Models, money}
}

// Beyond is what was spent over and above another amount, by model. It is never more than the difference of the totals:
// where the other amount has more of some model, as after a change of model, each share is cut in proportion.
func (s Spent) Beyond(other Spent) Spent {
	beyond := Spent{Money: map[string]Money{}}
	for _, model := range s.Models {
		if i := slices.IndexFunc(other.Models, func(m summary.Model) bool { return m.Name == model.Name }); i >= 0 {
			u, taken := &model.Usage, other.Models[i].Usage
			u.Input, u.Output = max(0, u.Input-taken.Input), max(0, u.Output-taken.Output)
			u.CacheRead, u.CacheWrite = max(0, u.CacheRead-taken.CacheRead), max(0, u.CacheWrite-taken.CacheWrite)
		}
		beyond.Models = append(beyond.Models, model)
	}
	fraction := float64(max(0, s.Tokens()-other.Tokens())) / float64(max(1, beyond.Tokens()))
	cut := func(n int64) int64 { return int64(math.Round(float64(n) * fraction)) }
	for i, model := range beyond.Models {
		u := &beyond.Models[i].Usage
		u.Input, u.Output, u.CacheRead, u.CacheWrite = cut(u.Input), cut(u.Output), cut(u.CacheRead), cut(u.CacheWrite)
		if money, isPriced := s.Money[model.Name]; isPriced && u.Total() > 0 {
			taken := other.Money[model.Name]
			beyond.Money[model.Name] = Money{
				USD:    max(0, money.USD-taken.USD) * fraction,
				Tokens: cut(max(0, money.Tokens-taken.Tokens)),
			}
		}
	}
	beyond.Models = slices.DeleteFunc(beyond.Models, func(m summary.Model) bool { return m.Usage.Total() == 0 })
	return beyond
}

// WithLostTurns adds an entry for each run of lost turns, under the id of its revision, and keeps the list in order.
func WithLostTurns(sessions []*Session) []*Session {
	count := len(sessions)
	for _, s := range sessions[:count] {
		for _, lost := range s.Lost {
			entry := &Session{ID: lost.Revision, Origin: s.Origin, Money: lost.Spent.Money, LostFrom: s}
			entry.Summary = summary.Summary{
				NativeID: s.Summary.NativeID, Runtime: s.Summary.Runtime, Source: s.Summary.Source, Cwd: s.Summary.Cwd,
				Title: s.Summary.Title, Prompt: s.Summary.Prompt, StartedAt: s.Summary.StartedAt, EndReason: "lost",
				Activity: lost.Activity, Models: lost.Spent.Models, LastAt: lost.LastAt,
			}
			sessions = append(sessions, entry)
		}
	}
	if len(sessions) > count {
		slices.SortStableFunc(sessions, func(a, b *Session) int { return b.Summary.LastAt.Compare(a.Summary.LastAt) })
	}
	return sessions
}
