// Package relaytest runs a real relay for tests, and forges logs for it to refuse.
package relaytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"herma/internal/share/relay"
)

// Server is a relay on loopback.
type Server struct {
	*relay.Relay
	URL  string
	Stop func()
}

// Start runs a relay until the test ends. Options that are left out get their defaults.
func Start(tb testing.TB, options relay.Options) *Server {
	tb.Helper()
	if options.Dir == "" {
		options.Dir = tb.TempDir()
	}
	if options.Limits == (relay.Limits{}) {
		options.Limits = relay.DefaultLimits()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	r, err := relay.Open(options)
	if err != nil {
		tb.Fatal(err)
	}
	server := httptest.NewServer(r.Handler())
	s := &Server{r, server.URL, sync.OnceFunc(func() {
		r.Close()
		server.CloseClientConnections()
		server.Close()
	})}
	tb.Cleanup(s.Stop)
	return s
}

// Do sends a request, with a token unless it is empty, and returns the answer's status and body.
func Do(tb testing.TB, method, url, token, body string) (int, string) {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return response.StatusCode, string(data)
}

// API is the address of the protocol's routes for a link.
func API(link string) string { return strings.Replace(link, "/s/", "/api/shares/", 1) }

// Download returns the log behind a link.
func Download(tb testing.TB, link string) string {
	tb.Helper()
	status, log := Do(tb, http.MethodGet, API(link)+"/events.jsonl", "", "")
	if status != http.StatusOK {
		tb.Fatalf("download: %d %s", status, log)
	}
	return log
}

// Forgeries returns a log of at least four events as it is after each kind of tampering.
func Forgeries(log string) map[string]string {
	lines := slices.Collect(strings.Lines(log))
	return map[string]string{
		"changed":  lines[0] + strings.Replace(lines[1], `"ts":"2`, `"ts":"1`, 1) + strings.Join(lines[2:], ""),
		"dropped":  lines[0] + strings.Join(lines[2:], ""),
		"swapped":  lines[0] + lines[2] + lines[1] + strings.Join(lines[3:], ""),
		"appended": log + lines[1],
	}
}
