// Package web serves the page of `herma up` and the JSON behind it. docs/page.md lists the routes.
// It also lends the session view to the relay, for the page behind a share's link.
//
// It only reads. Data leaves it only for a request with the token and an expected Host. The token
// travels in the address or a header and never in a cookie, which a browser would also send to
// every other port of the machine.
package web

import (
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup"
	"herma/internal/doctor"
	"herma/internal/settings"
	"herma/internal/store"
	"herma/internal/web/transcript"
)

//go:embed assets
var assets embed.FS

// Options say what to serve, and to whom.
type Options struct {
	Store *store.Store
	// Prices is called for each request that shows a cost.
	Prices func() settings.Prices
	// Token comes from NewToken. With none, every request is refused.
	Token string
	// Addr is where the server listens. On loopback, only loopback names and addresses pass as
	// Host. Beyond it, so do any IP address and Hosts.
	Addr  net.Addr
	Hosts []string
	// Sample labels the page as a recorded sample.
	Sample bool
	// Homes lists the databases being followed, and Problems what cannot be read just now.
	// Both are called often and from several goroutines.
	Homes    func() []string
	Problems func() []string
	// Backup is called likewise. It is nil if no daily backup is made.
	Backup func() *backup.Status
	// Audit is called at most once a minute. It may be nil, and return nil.
	Audit func() *doctor.Report
	Now   func() time.Time
}

type server struct {
	Options
	listing     listing
	audited     audited
	transcripts transcript.Cache
}

// New returns the handler of the whole page.
func New(options Options) http.Handler {
	if options.Prices == nil {
		options.Prices = func() settings.Prices { return nil }
	}
	s := &server{Options: options}
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", http.FileServerFS(assets))
	mux.Handle("GET /{$}", s.needToken(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/page.html")
	}))
	for route, answer := range map[string]func(*http.Request) (any, error){
		"state":         s.state,
		"overview":      s.overview,
		"safety":        s.safety,
		"search":        s.search,
		"sessions":      s.sessions,
		"sessions/{id}": s.detail,
	} {
		mux.Handle("GET /api/"+route, s.needToken(asJSON(answer)))
	}
	for route, answer := range transcriptRoutes() {
		mux.Handle("GET /api/sessions/{id}/"+route, s.needToken(asJSON(func(r *http.Request) (any, error) {
			return s.withTranscript(r, transcript.ByStat, func(_ *store.Log, t *transcript.Transcript) (any, error) { return answer(r, t) })
		})))
	}
	return Hardened(s.guard(mux))
}

func asJSON(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		value, err := answer(r)
		if err == nil {
			body, err = encode(value)
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // a client that has left needs no answer
	}
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errParameter):
		return http.StatusBadRequest
	case errors.Is(err, store.ErrNoSession), errors.Is(err, fs.ErrNotExist), errors.Is(err, transcript.ErrNoItem):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
