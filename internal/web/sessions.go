package web

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"herma/internal/record/store"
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
		l.sessions = report.Sessions(store.WithLostTurns(stored), prices, s.Now())
		tags, err := s.Store.Tags()
		if err != nil {
			problems = append(problems, err)
		}
		report.Tag(l.sessions, tags)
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
	// Jobs are the names of the cron jobs, by id.
	Jobs map[string]string `json:"jobs"`
}

func (s *server) sessions(r *http.Request) (any, error) {
	offset, limit, err := viewer.PageOf(r)
	if err != nil {
		return nil, err
	}
	all := s.list()
	sources, models, profiles, hosts := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	jobs := map[string]string{}
	for _, session := range all {
		if session.Job != "" && session.Parent == "" && jobs[session.Job] == "" {
			// Hermes titles a run "NAME · TIME".
			jobs[session.Job], _, _ = strings.Cut(cmp.Or(session.Title, session.Job), " · ")
		}
		sources[session.Source], profiles[session.Profile], hosts[session.Host] = true, true, true
		for _, model := range session.Models {
			models[model.Model] = true
		}
	}
	filter := filterOf(r)
	filter.Words = r.URL.Query().Get("q")
	if filter.Since, err = viewer.Moment(r, "since"); err != nil {
		return nil, err
	}
	chosen := filter.Apply(all)
	return sessionPage{
		Total: len(chosen), Sessions: viewer.First(chosen[min(offset, len(chosen)):], limit),
		Recorded: len(all), Sources: names(sources), Models: names(models), Profiles: names(profiles), Hosts: names(hosts),
		Jobs: jobs,
	}, nil
}

func names(set map[string]bool) []string {
	delete(set, "")
	return slices.Sorted(maps.Keys(set))
}

func filterOf(r *http.Request) report.Filter {
	query := r.URL.Query()
	return report.Filter{Source: query.Get("source"), Profile: query.Get("profile"), Host: query.Get("host"),
		Model: query.Get("model"), Project: query.Get("project"), Job: query.Get("job"), Tag: query.Get("tag"),
		Failed: query.Get("failed") != "", Errors: query.Get("errors") != ""}
}

func (s *server) search(r *http.Request) (any, error) {
	q, err := viewer.QueryOf(r)
	if err != nil {
		return nil, err
	}
	all := s.list()
	if id := r.URL.Query().Get("session"); id != "" {
		return viewer.SearchOne(r, s.Store, report.Named(all, id), s.index.Narrow(q, nil))
	}
	filter := filterOf(r)
	filter.Since, filter.Until = q.Since, q.Until
	chosen := filter.Apply(all)
	return viewer.SearchAll(r, s.Store, chosen, s.index.Narrow(q, chosen))
}
