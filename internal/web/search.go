package web

import (
	"net/http"

	"herma/internal/view/report"
	"herma/internal/view/viewer"
)

func (s *server) search(r *http.Request) (any, error) {
	all := s.list()
	if id := r.URL.Query().Get("session"); id != "" {
		only := sessionNamed(all, id)
		only.ID = id
		return viewer.SearchIn(r, s.Store, []report.Session{only}, viewer.MaxHits+1)
	}
	return viewer.SearchIn(r, s.Store, filterOf(r).Apply(all), viewer.HitsPerSession)
}
