package viewer

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/search"
)

const (
	// MaxHits bounds the hits of one search.
	MaxHits = 100
	// HitsPerSession applies when many are searched, so that one long session does not fill the answer.
	HitsPerSession = 3
	maxPhrase      = 1000
	// searchBatch is how many logs are read between looks at whether the client still waits.
	searchBatch = 32
)

type hit struct {
	search.Match
	Name string `json:"name"` // of the session
	// Parts is Text cut into what comes before the match, the match, and what follows.
	Parts [3]string `json:"parts"`
}

// Hits is the answer to a search.
type Hits struct {
	Hits []hit `json:"hits"`
	// More says that the search stopped at its limit.
	More     bool     `json:"more"`
	Problems []string `json:"problems"`
}

// SearchIn finds the request's phrase, up to limit times in each session.
func SearchIn(r *http.Request, st *store.Store, sessions []report.Session, limit int) (any, error) {
	phrase := strings.TrimSpace(r.URL.Query().Get("q"))
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(phrase))
	if err != nil || phrase == "" || len(phrase) > maxPhrase {
		return nil, fmt.Errorf("%w: q must be text of 1 to %d bytes", errParameter, maxPhrase)
	}
	query := search.Query{Pattern: pattern, Limit: limit}
	var found Hits
	for batch := range slices.Chunk(sessions, searchBatch) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		ids := lists.Map(batch, func(session report.Session) string { return session.ID })
		for m, err := range search.Search(st, ids, query) {
			if err != nil {
				found.Problems = append(found.Problems, err.Error())
				continue
			}
			found.More = len(found.Hits) == MaxHits
			if found.More {
				return found, nil
			}
			session := batch[slices.Index(ids, m.Session)]
			parts := [3]string{m.Text[:m.Start], m.Text[m.Start:m.End], m.Text[m.End:]}
			found.Hits = append(found.Hits, hit{Match: m, Name: session.Name(), Parts: parts})
		}
	}
	return found, nil
}
