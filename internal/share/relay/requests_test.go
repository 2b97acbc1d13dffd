package relay_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/record/eventlog"
	"herma/internal/share/relay"
	"herma/internal/view/viewtest"
)

// Whatever a writer sends, the relay answers without a fault of its own, and its log stays a chain.
func FuzzRequests(f *testing.F) {
	var log strings.Builder
	w := eventlog.NewWriter(&log, "s", eventlog.Position{})
	for _, payload := range []eventlog.Payload{&eventlog.Start{}, viewtest.User("a"), &eventlog.End{}} {
		_ = w.Append(time.Unix(0, 0), payload)
	}
	f.Add(uint8(0), `{"events":[`+strings.ReplaceAll(strings.TrimSpace(log.String()), "\n", ",")+`]}`, "")
	f.Add(uint8(1), `{"next":"x"}`, "")
	f.Add(uint8(3), `{"version":1,"meta":"{}"}`, "")
	f.Add(uint8(4), `{"text":"hi","name":"a"}`, "")
	f.Add(uint8(6), "", "offset=1&limit=2")
	routes := []string{
		"POST /events",
		"POST /end",
		"POST /reopen",
		"PUT /label",
		"POST /message",
		"GET /events.jsonl",
		"GET /view/items",
		"GET /view/locate",
		"GET /view/search",
		"GET /view",
	}
	r, err := relay.Open(relay.Options{Dir: f.TempDir(), Limits: relay.DefaultLimits(), Now: time.Now})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(r.Close)
	handler := r.Handler()
	f.Fuzz(func(t *testing.T, route uint8, body, query string) {
		var grant relay.Grant
		do := func(route, body string) string {
			method, path, _ := strings.Cut(route, " ")
			request, answer := httptest.NewRequestWithContext(
				t.Context(),
				method,
				"/api/shares"+grant.Path+path,
				strings.NewReader(body),
			), httptest.NewRecorder()
			request.URL.RawQuery = query
			request.Header.Set("Authorization", "Bearer "+grant.WriterToken)
			handler.ServeHTTP(answer, request)
			if answer.Code >= http.StatusInternalServerError {
				t.Errorf("%s: %d %s", route, answer.Code, answer.Body)
			}
			return answer.Body.String()
		}
		_ = json.Unmarshal([]byte(do("POST ", `{"host":"h"}`)), &grant)
		grant.Path = "/" + grant.ShareID
		defer do("DELETE ", "")
		do(routes[int(route)%len(routes)], body)
		var v eventlog.Verifier
		for line, err := range eventlog.Lines(strings.NewReader(do("GET /events.jsonl", ""))) {
			if !v.Add(line, err) {
				t.Fatal(v.Finish(nil).Problem)
			}
		}
	})
}
