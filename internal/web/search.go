package web

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"herma/internal/report"
	"herma/internal/store"
	"herma/internal/timeline"
)

const (
	maxHits        = 100
	hitsPerSession = 3 // when searching many, so that one long session does not fill the answer
	maxPhrase      = 1000
	// searchBatch is how many logs are read between looks at whether the client still waits.
	searchBatch = 32
)

type hit struct {
	timeline.Match
	Name string `json:"name"` // of the session
	// Parts is Text cut into what comes before the match, the match, and what follows.
	Parts [3]string `json:"parts"`
}

type hits struct {
	Hits []hit `json:"hits"`
	// More says that the search stopped at its limit.
	More     bool     `json:"more"`
	Problems []string `json:"problems"`
}

func (s *server) search(r *http.Request) (any, error) {
	all := s.list()
	if id := r.URL.Query().Get("session"); id != "" {
		only := sessionNamed(all, id)
		only.ID = id
		return searchIn(r, s.Store, []report.Session{only}, maxHits+1)
	}
	return searchIn(r, s.Store, filterOf(r).Apply(all), hitsPerSession)
}

// searchIn finds the request's phrase, up to limit times in each session.
func searchIn(r *http.Request, st *store.Store, sessions []report.Session, limit int) (any, error) {
	phrase := strings.TrimSpace(r.URL.Query().Get("q"))
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(phrase))
	if err != nil || phrase == "" || len(phrase) > maxPhrase {
		return nil, fmt.Errorf("%w: q must be text of 1 to %d bytes", errParameter, maxPhrase)
	}
	query := timeline.Query{Pattern: pattern, Limit: limit}
	var found hits
	for batch := range slices.Chunk(sessions, searchBatch) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		ids := make([]string, len(batch))
		for i, session := range batch {
			ids[i] = session.ID
		}
		for m, err := range timeline.Search(st, ids, query) {
			if err != nil {
				found.Problems = append(found.Problems, err.Error())
				continue
			}
			if found.More = len(found.Hits) == maxHits; found.More {
				return found, nil
			}
			session := batch[slices.Index(ids, m.Session)]
			found.Hits = append(found.Hits, hit{m, session.Name(), [3]string{m.Text[:m.Start], m.Text[m.Start:m.End], m.Text[m.End:]}})
		}
	}
	return found, nil
}
