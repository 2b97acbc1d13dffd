package search

import (
	"context"
	"slices"
	"time"

	"herma/internal/base/lists"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// A Group is the matches of one session.
type Group struct {
	Session report.Session
	Matches []Match
	// Latest is the time of the first of the matches.
	Latest time.Time
}

// Groups returns up to count sessions with their matches, and whether there are more. With NewestFirst they are in
// the order of their latest match, and otherwise in that given. The sessions come the most recently active first.
// It reads no further than that order needs. problems are the sessions that could not be searched whole.
func Groups(ctx context.Context, st *store.Store, sessions []report.Session, q Query, count int,
) (groups []Group, hasMore bool, problems []error) {
	sessions = report.WithoutLost(sessions) // those are revisions
	ids, next := lists.Map(sessions, func(s report.Session) string { return s.ID }), 0
	for f := range eachSession(st, ids, q) {
		next += slices.Index(ids[next:], f.id)
		session := sessions[next]
		isSettled := len(groups) > count && (!q.NewestFirst || !session.LastActiveAt.After(groups[count].Latest))
		if isSettled || ctx.Err() != nil {
			break
		}
		if f.err != nil {
			problems = append(problems, f.err)
		}
		if len(f.matches) == 0 {
			continue
		}
		group, place := Group{session, f.matches, f.matches[0].at()}, len(groups)
		for q.NewestFirst && place > 0 && groups[place-1].Latest.Before(group.Latest) {
			place--
		}
		groups = slices.Insert(groups, place, group)
		groups = groups[:min(len(groups), count+1)]
	}
	return groups[:min(len(groups), count)], len(groups) > count, problems
}

func (m Match) at() time.Time { return eventlog.Event{TS: m.TS}.Time() }
