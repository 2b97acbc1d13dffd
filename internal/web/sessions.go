package web

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"herma/internal/settings"
	"herma/internal/view/report"
	"herma/internal/view/viewer"
)

// listing is the store's sessions as they were at one change, so that typing a search or
// scrolling does not stat every one of them again.
type listing struct {
	mu          sync.Mutex
	trusted     bool
	at, changed time.Time
	prices      settings.Prices
	sessions    []report.Session
	unreadable  []string
}

// problems names the sessions that the latest listing could not read.
func (l *listing) problems() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unreadable
}

func (s *server) list() []report.Session {
	l := &s.listing
	l.mu.Lock()
	defer l.mu.Unlock()
	changed, prices := s.Store.ChangedAt(), s.Prices()
	isOld := s.Now().Sub(l.at).Abs() > time.Minute // a silent turn may have become one with no reply
	if !l.trusted || isOld || !changed.Equal(l.changed) || !reflect.DeepEqual(prices, l.prices) {
		l.at, l.changed = s.Now(), changed
		l.trusted = settled(changed)
		l.prices = prices
		stored, problems := s.Store.List()
		l.sessions = report.Sessions(stored, prices, s.Now())
		l.unreadable = nil
		for _, problem := range problems {
			l.unreadable = append(l.unreadable, problem.Error())
		}
	}
	return l.sessions
}

type sessionPage struct {
	Total    int              `json:"total"` // that pass the filter
	Sessions []report.Session `json:"sessions"`
	// The rest describes the whole store.
	Recorded int      `json:"recorded"`
	Sources  []string `json:"sources"`
	Models   []string `json:"models"`
	Profiles []string `json:"profiles"`
	Hosts    []string `json:"hosts"`
}

func (s *server) sessions(r *http.Request) (any, error) {
	offset, limit, err := viewer.PageOf(r)
	if err != nil {
		return nil, err
	}
	all := s.list()
	sources, models, profiles, hosts := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, session := range all {
		sources[session.Source], profiles[session.Profile], hosts[session.Host] = true, true, true
		for _, model := range session.Models {
			models[model.Model] = true
		}
	}
	filter := filterOf(r)
	filter.Words = r.URL.Query().Get("q")
	chosen := filter.Apply(all)
	return sessionPage{
		Total: len(chosen), Sessions: viewer.First(chosen[min(offset, len(chosen)):], limit),
		Recorded: len(all), Sources: names(sources), Models: names(models), Profiles: names(profiles), Hosts: names(hosts),
	}, nil
}

func names(set map[string]bool) []string {
	delete(set, "")
	return slices.Sorted(maps.Keys(set))
}

func filterOf(r *http.Request) report.Filter {
	query := r.URL.Query()
	return report.Filter{Source: query.Get("source"), Profile: query.Get("profile"), Host: query.Get("host"),
		Model: query.Get("model"), Project: query.Get("project")}
}

func (s *server) search(r *http.Request) (any, error) {
	all := s.list()
	if id := r.URL.Query().Get("session"); id != "" {
		only := sessionNamed(all, id)
		only.ID = id
		return viewer.SearchIn(r, s.Store, []report.Session{only}, viewer.MaxHits+1)
	}
	return viewer.SearchIn(r, s.Store, filterOf(r).Apply(all), viewer.HitsPerSession)
}
