package viewer

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/search"
)

const (
	// MaxHits bounds the hits of one answer.
	MaxHits = 100
	// HitsPerSession applies when many are searched, so that one long session does not fill the answer.
	HitsPerSession = 3
	// mostCounted is how far the matches of a session are counted, beyond those that are passed over.
	mostCounted = 1000
)

type hit struct {
	search.Match
	Name string `json:"name"` // of the session
	// Parts is Text cut into what comes before the match, the match, and what follows.
	Parts [3]string `json:"parts"`
}

// matchCount is how many matches a session has.
type matchCount struct {
	Matches int `json:"matches"`
	// AtLeast says that the counting stopped there.
	AtLeast bool `json:"atLeast,omitzero"`
}

// Hits is the answer to a search.
type Hits struct {
	Hits []hit `json:"hits"`
	// Counts are by the id of each session that has a hit, itself or in a revision.
	Counts map[string]matchCount `json:"counts"`
	// More says that the search stopped at its limit, and Next is the offset at which it goes on.
	More     bool     `json:"more"`
	Next     int      `json:"next"`
	Problems []string `json:"problems"`
}

// QueryOf reads what a request searches for: the phrase "q", or "words" in any order.
func QueryOf(r *http.Request) (search.Query, error) {
	values := r.URL.Query()
	q, err := search.Phrase(values.Get("q"))
	if values.Has("words") {
		q, err = search.Words(values.Get("words"))
	}
	if err != nil {
		return q, fmt.Errorf("%w: q or words must be text of 1 to %d bytes", errParameter, search.MaxText)
	}
	q.Tool, q.Errors = values.Get("tool"), values.Get("errors") != ""
	var sinceErr, untilErr error
	q.Since, sinceErr = Moment(r, "since")
	q.Until, untilErr = Moment(r, "until")
	return q, cmp.Or(sinceErr, untilErr)
}

// Moment reads a time from the query. It is zero if there is none.
func Moment(r *http.Request, name string) (time.Time, error) {
	text := r.URL.Query().Get(name)
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return at, fmt.Errorf("%w: %s must be a time such as 2026-03-01T00:00:00Z", errParameter, name)
	}
	return at, nil
}

// SearchAll gives the first few matches of each session. The request's offset passes over sessions.
func SearchAll(r *http.Request, st *store.Store, sessions []report.Session, q search.Query) (Hits, error) {
	offset, err := Number(r, "offset", 0, 0, maxPosition-MaxHits)
	if err != nil {
		return Hits{}, err
	}
	// A phrase's answer holds up to MaxHits sessions. Words come a screen or two at a time.
	count := MaxHits
	if q.NewestFirst {
		count = MaxHits / 5
	}
	q.Limit = mostCounted
	groups, hasMore, problems := search.Groups(r.Context(), st, sessions, q, offset+count)
	found := newHits(problems)
	found.More, found.Next = hasMore, offset
	for _, group := range groups[min(offset, len(groups)):] {
		first := First(group.Matches, HitsPerSession)
		if room := MaxHits - len(found.Hits); room < len(first) {
			found.add(group, first[:room], q.Limit)
			found.More = true
			break
		}
		found.add(group, first, q.Limit)
		found.Next++
	}
	return found, r.Context().Err()
}

// SearchOne gives the matches of one session. The request's offset passes over matches.
func SearchOne(r *http.Request, st *store.Store, session report.Session, q search.Query) (Hits, error) {
	offset, err := Number(r, "offset", 0, 0, maxPosition-mostCounted)
	q.Limit = offset + mostCounted
	groups, _, problems := search.Groups(r.Context(), st, []report.Session{session}, q, 1)
	found := newHits(problems)
	for _, group := range groups {
		found.add(group, First(group.Matches[min(offset, len(group.Matches)):], MaxHits), q.Limit)
		found.Next = offset + len(found.Hits)
		found.More = found.Next < len(group.Matches)
	}
	return found, errors.Join(err, r.Context().Err())
}

func newHits(problems []error) Hits {
	found := Hits{Counts: map[string]matchCount{}}
	for _, problem := range problems {
		found.Problems = append(found.Problems, problem.Error())
	}
	return found
}

// add takes some matches of a group, whose counting stopped at the limit.
func (h *Hits) add(group search.Group, matches []search.Match, limit int) {
	for _, m := range matches {
		parts := [3]string{m.Text[:m.Start], m.Text[m.Start:m.End], m.Text[m.End:]}
		h.Hits = append(h.Hits, hit{Match: m, Name: group.Session.Name(), Parts: parts})
		h.Counts[group.Session.ID] = matchCount{len(group.Matches), len(group.Matches) == limit}
	}
}
