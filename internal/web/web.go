// Package web serves the page of `herma up` and the JSON behind it. docs/api.md lists the routes.
// The session view itself is package viewer.
//
// Data leaves it only for a request with a token and an expected Host. The token of a run only reads. The
// sign-in token lasts, and also lets the page act. Neither travels in a cookie, which a browser would also
// send to every other port of the machine.
package web

import (
	"maps"
	"net"
	"net/http"
	"time"

	"herma/internal/backup"
	"herma/internal/base/lazy"
	"herma/internal/health"
	"herma/internal/health/audit"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/index"
	"herma/internal/view/transcript"
	"herma/internal/view/viewer"
)

// Options say what to serve, and to whom.
type Options struct {
	Store *store.Store
	// Prices is called for each request that shows a cost.
	Prices func() settings.Prices
	// Token comes from viewer.NewToken. With none, every request is refused.
	Token string
	// Addr is where the server listens. On loopback, only loopback names and addresses pass as
	// Host. Beyond it, so do any IP address and Hosts.
	Addr  net.Addr
	Hosts []string
	// URL gives the setting page.url, whose name passes as Host too. It may be nil.
	URL func() string
	// Control is nil for a page of the record alone.
	Control *Control
	// Sample labels the page as a recorded sample.
	Sample bool
	// Homes lists the databases being followed, and Problems what cannot be read just now.
	// Both are called often and from several goroutines.
	Homes    func() []string
	Problems func() []string
	// Backup is called likewise. It is nil if no daily backup is made.
	Backup func() *backup.Status
	// Health is called likewise, and Metrics for each request of /metrics. Both are nil if health is not checked.
	Health  func() *health.Report
	Metrics func() string
	// MetricsToken opens /metrics alone. Unlike Token it stays the same after a restart.
	MetricsToken string
	// Audit is called at most once a minute. It may be nil, and return nil.
	Audit func() *audit.Report
	Now   func() time.Time
}

type server struct {
	Options
	listing     listing
	audited     audited
	verdicts    verdicts
	prices      lazy.Cache[string]
	transcripts transcript.Cache
	index       *index.Index
	spending    lazy.Cache[any]
	// firstSignIn is the sign-in token as it was at the start.
	firstSignIn string
}

// New returns the handler of the whole page.
func New(options Options) http.Handler {
	if options.Prices == nil {
		options.Prices = func() settings.Prices { return nil }
	}
	s := &server{Options: options, index: index.Of(options.Store)}
	s.firstSignIn = s.signInToken()
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", http.FileServerFS(viewer.Assets))
	mux.HandleFunc("GET /{$}", s.page)
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.HandleFunc("POST /api/actions/{action}", s.needSignIn(s.act))
	routes := map[string]func(*http.Request) (any, error){
		"state":          s.state,
		"overview":       s.overview,
		"safety":         s.safety,
		"safety/{entry}": s.guardStep,
		"search":         s.search,
		"sessions":       s.sessions,
		"sessions/{id}":  s.detail,
		"step":           s.step,
	}
	maps.Copy(routes, s.controlRoutes())
	for route, answer := range routes {
		mux.Handle("GET /api/"+route, s.needToken(viewer.AsJSON(answer)))
	}
	for route, answer := range viewer.TranscriptRoutes() {
		mux.Handle("GET /api/sessions/{id}/"+route, s.needToken(viewer.AsJSON(func(r *http.Request) (any, error) {
			return s.withTranscript(r, transcript.ByStat, func(_ *store.Log, t *transcript.Transcript) (any, error) {
				return answer(r, t)
			})
		})))
	}
	return viewer.Hardened(s.checkHost(mux))
}
