package web

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/guard/approvals"
	"herma/internal/guard/limits"
)

// controlled is a site whose actions are noted, and fail for the target "bad".
type controlled struct {
	*site
	signIn string
	ran    []string
}

func newControlled(t *testing.T) *controlled {
	c := &controlled{site: newSite(t)}
	var err error
	c.signIn, err = SignInToken(c.dir)
	c.must(err)
	c.URL = func() string { return "https://tunnel.example" }
	c.Control = &Control{
		Brakes: limits.Open(c.dir, c.Now, time.UTC), Queue: approvals.Queue{Store: c.dir, Now: c.Now},
		Run: func(_ context.Context, arguments []string) (string, error) {
			if c.ran = append(c.ran, strings.Join(arguments, " ")); slices.Contains(arguments, "bad") {
				return "no such request\n", errors.New("exit status 1")
			}
			return "done\n", nil
		},
	}
	c.handler = New(c.Options)
	return c
}

func (c *controlled) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, "http://127.0.0.1:7"+path, strings.NewReader(body)), httptest.NewRecorder()
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	c.handler.ServeHTTP(w, r)
	return w
}

func (c *controlled) act(action, body string) *httptest.ResponseRecorder {
	return c.send(http.MethodPost, "/api/actions/"+action, body, "Herma-Sign-In", c.signIn, "Origin", "http://127.0.0.1:7")
}

func TestOnlyTheSignedInPageActs(t *testing.T) {
	c := newControlled(t)
	const own = "http://127.0.0.1:7"
	for _, r := range []struct {
		method  string
		headers []string
		want    int
	}{
		{"POST", []string{"Origin", own}, 401},
		{"POST", []string{"Origin", own, "Authorization", "Bearer " + c.Token}, 403},
		{"POST", []string{"Origin", own, "Authorization", "Bearer " + c.signIn}, 403},
		{"POST", []string{"Origin", own, "Herma-Sign-In", c.Token}, 401},
		{"POST", []string{"Herma-Sign-In", c.signIn}, 403},
		{"POST", []string{"Herma-Sign-In", c.signIn, "Origin", "null"}, 403},
		{"POST", []string{"Herma-Sign-In", c.signIn, "Origin", "http://127.0.0.1:8"}, 403},
		{"POST", []string{"Herma-Sign-In", c.signIn, "Origin", "http://tunnel.example"}, 403},
		{"GET", []string{"Herma-Sign-In", c.signIn, "Origin", own}, 405},
	} {
		if got := c.send(r.method, "/api/actions/pause", "{}", r.headers...).Code; got != r.want || c.ran != nil {
			t.Errorf("%s %v: %d, and ran %v", r.method, r.headers, got, c.ran)
		}
	}
	c.send("POST", "/api/actions/pause", "{}", "Herma-Sign-In", c.signIn, "Origin", "https://tunnel.example")
	c.equal(c.ran, []string{"pause"})
	c.equal(c.request(t.Context(), "GET", "https://tunnel.example/api/state", c.signIn).Code, 200)
}

func TestANewTokenSignsEveryoneOut(t *testing.T) {
	c := newControlled(t)
	fresh, err := NewSignInToken(c.dir)
	c.must(err)
	c.equal(c.act("pause", "{}").Code, 401)
	for token, want := range map[string]int{c.Token: 401, c.signIn: 401, fresh: 200} {
		c.equal(c.send("GET", "/api/state?token="+token, "").Code, want)
	}
}

func TestAnActionRunsItsCommandAndIsLogged(t *testing.T) {
	c := newControlled(t)
	// A line of version 1, and one that a crash has torn.
	c.must(os.WriteFile(c.dir+"/actions.jsonl", []byte(`{"version":1,"at":"2026-03-01T07:00:00Z","action":"pause","fields":{},`+
		`"from":"127.0.0.1","browser":"Safari","ok":true,"output":"Paused."}`+"\n"+`{"version":1,"at`), 0o600))
	for _, refused := range [][2]string{
		{"stop", "{}"}, {"lift", `{"target": ""}`}, {"pause", `{"home": "/"}`}, {"pause", `{"target": "x"}`}, {"pause", "["},
		{"resume", `{"job": ""}`},
	} {
		c.equal(c.act(refused[0], refused[1]).Code, 400)
	}
	c.equal(c.act("restore", "{}").Code, 404)
	c.act("lift", `{"target": "--end", "for": "1h --end"}`)
	c.act("deny", `{"target": "bad"}`)
	c.equal(c.ran, []string{"limits lift --for=1h --end -- --end", "deny -- bad"})
	log := get[[]Done](c.site, "/api/actions")
	c.equal(log[0], Done{
		Version: 1,
		At:      noon,
		Action:  "deny",
		Fields:  map[string]string{"target": "bad"},
		From:    "192.0.2.1",
		Output:  "no such request",
	})
	c.equal([]any{len(log), log[1].OK, log[2].Browser}, []any{3, true, "Safari"})
}

func TestHistoryServesOnlyMemoriesAndSkills(t *testing.T) {
	c := newControlled(t)
	for _, path := range []string{".env", ".", "memories/../.env", "profiles/work", "profiles/work/.env", "/memories", "../memories"} {
		c.equal(c.fetch("/api/history/diff?path="+path).Code, 404)
	}
}
