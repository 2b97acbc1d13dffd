package convert

import (
	"cmp"
	"slices"
	"strings"

	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
)

// What follows serves a caller that wants a part of a session, such as one Paperclip run.

// RelationOf says how a session, read at depth WithRows, descends from its parent.
func RelationOf(db *statedb.DB, s, parent *statedb.Session) (eventlog.Relation, error) {
	kind, err := relation(db, s, parent)
	if kind == branchOrContinuation {
		kind = eventlog.Continuation
	}
	return kind, err
}

// TextOf is what a row says, unredacted, without any summary that Hermes merged into it.
func TextOf(row *statedb.Row) string {
	c := converter{out: Outcome{Skipped: map[string]int{}, Shapes: map[string]int{}}}
	_, text := splitSummary(c.flatten(strings.ToValidUTF8(row.Content, "\ufffd")))
	return text
}

// UsageSince is what a session used after an earlier reading of its Usage.
func UsageSince(now, earlier []statedb.Usage) []statedb.Usage {
	var since []statedb.Usage
	add := func(u statedb.Usage, sign int64) {
		i := slices.IndexFunc(since, func(s statedb.Usage) bool { return s.Model == u.Model && s.Task == u.Task })
		if i < 0 && sign < 0 { // a release with one total for a session has renamed it
			i = slices.IndexFunc(since, func(s statedb.Usage) bool { return s.Task == u.Task })
		} else if i < 0 {
			i = len(since)
			since = append(since, statedb.Usage{Model: u.Model, Task: u.Task, CostStatus: u.CostStatus})
		}
		if i < 0 {
			return
		}
		s := &since[i]
		s.Input += sign * count(u.Input)
		s.Output += sign * count(u.Output)
		s.CacheRead += sign * count(u.CacheRead)
		s.CacheWrite += sign * count(u.CacheWrite)
		s.ActualUSD += float64(sign) * cmp.Or(u.ActualUSD, u.EstimatedUSD)
	}
	// One model can have a row for each provider. Those that stood still say nothing of this price.
	for _, u := range now {
		if !slices.Contains(earlier, u) {
			add(u, 1)
		}
	}
	for _, u := range earlier {
		if !slices.Contains(now, u) {
			add(u, -1)
		}
	}
	return slices.DeleteFunc(since, func(u statedb.Usage) bool { return tokens(u).Total() == 0 })
}

// TokensOf adds usage up by model.
func TokensOf(usage []statedb.Usage) map[string]eventlog.Usage {
	models := map[string]eventlog.Usage{}
	for _, u := range usage {
		models[modelName(u)] = models[modelName(u)].Plus(tokens(u))
	}
	return models
}
