package relay_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
	"herma/internal/view/viewtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample is a session, as an open log and as text.
func sample(t testing.TB, id string, body ...eventlog.Payload) (*store.Log, string) {
	path := viewtest.Session{ID: id, At: time.Unix(1_800_000_000, 0), Body: body,
		Costs: []eventlog.Payload{&eventlog.Cost{Model: "m", Usage: eventlog.Usage{Input: 7}}}}.Write(t, t.TempDir())
	log, err := store.OpenPath(path)
	must(t, err)
	t.Cleanup(log.Close)
	text, err := os.ReadFile(path)
	must(t, err)
	return log, string(text)
}

type link struct {
	relay.Writer
	t              testing.TB
	id, api, token string
}

func create(t testing.TB, url string, request relay.Request) link {
	grant, err := relay.Client{URL: url}.Create(t.Context(), request)
	must(t, err)
	return at(t, url, grant.ShareID, grant.WriterToken)
}

func at(t testing.TB, url, id, token string) link {
	return link{relay.NewWriter(url, id, token), t, id, url + "/api/shares/" + id, token}
}

// expect sends a request as the writer, and checks the answer.
func (l link) expect(method, route, body string, status int, part string) {
	l.t.Helper()
	if got, answer := relaytest.Do(l.t, method, l.api+route, l.token, body); got != status || !strings.Contains(answer, part) {
		l.t.Errorf("%s %s: %d %.300s; want %d with %q", method, route, got, answer, status, part)
	}
}

func events(log string) string {
	return `{"events":[` + strings.ReplaceAll(strings.TrimSpace(log), "\n", ",") + "]}"
}

// watch opens a stream, and returns a function that reads it up to a text.
func (l link) watch(lastEventID string) func(until string) string {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	l.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.api+"/stream", nil)
	must(l.t, err)
	req.Header.Set("Last-Event-ID", lastEventID)
	response, err := http.DefaultClient.Do(req)
	must(l.t, err)
	lines := bufio.NewReader(response.Body)
	return func(until string) string {
		var read strings.Builder
		for {
			line, err := lines.ReadString('\n')
			read.WriteString(line)
			if until == "" && errors.Is(err, io.EOF) || until != "" && strings.Contains(line, until) {
				return read.String()
			}
			must(l.t, err)
		}
	}
}

// These are the requests and answers on which agit's own client relies.
func TestAgitsProtocol(t *testing.T) {
	server := relaytest.Start(t, relay.Options{})
	_, text := sample(t, "s", viewtest.User("<é> & \u2028"), viewtest.Reply("two"))
	lines := slices.Collect(strings.Lines(text))
	if status, answer := relaytest.Do(
		t,
		"POST",
		server.URL+"/api/shares",
		"",
		"{}",
	); status != 201 ||
		!strings.Contains(answer, `"ttlMs":86400000,"path":"/s/`) {
		t.Errorf("%d %s", status, answer)
	}
	l := create(t, server.URL, relay.Request{})
	l.expect("GET", "/head", "", 200, `{"events":0,"lastHash":null,"ended":false}`)
	l.expect("POST", "/events", strings.ReplaceAll(events(lines[0]+lines[1]), `"v":2,`, `"v": 2, `), 200, `{"stored":2}`)
	read := l.watch("0")
	if got := read(
		`"seq":1`,
	); !strings.HasPrefix(got, "event: info\ndata: {\"live\":true,\"viewers\":1,\"events\":2,\"expiresAt\":\"") ||
		!strings.HasSuffix(got, "\n\nevent: ev\nid: 1\ndata: "+lines[1]) ||
		strings.Contains(got, "id: 0") {
		t.Errorf("the stream begins %q", got)
	}
	l.expect("POST", "/events", events(lines[1]), 409, `"error"`)
	l.expect(
		"POST",
		"/events",
		strings.Replace(events(strings.Join(lines[2:], "")), `"v":2,`, "\n  \"v\": 2,", 1),
		200,
		`{"stored":5}`,
	)
	l.expect("POST", "/message", `{"text":"hello"}`, 200, "delivered")
	l.expect("POST", "/end", "", 200, "")
	read(`"live":false`)
	l.expect("POST", "/events", events(lines[1]), 409, "ended")
	l.expect("GET", "/head", "", 200, `"ended":true`)
	if got := relaytest.Download(t, l.api); got != text {
		t.Errorf("downloaded %s", got)
	}
}

func TestForgedEventsAreRefused(t *testing.T) {
	server := relaytest.Start(t, relay.Options{})
	log, text := sample(t, "s", viewtest.Turns(1)...)
	for kind, forged := range relaytest.Forgeries(text) {
		t.Run(kind, func(t *testing.T) {
			l := create(t, server.URL, relay.Request{})
			l.expect("POST", "/events", events(forged), 409, "event ")
			if got := relaytest.Download(t, l.api); got != "" {
				t.Errorf("part of it was stored: %s", got)
			}
			// Nor does herma's own client send it.
			path := filepath.Join(t.TempDir(), "forged.jsonl")
			must(t, os.WriteFile(path, []byte(forged), 0o600))
			bad, err := store.OpenPath(path)
			must(t, err)
			defer bad.Close()
			if sent, err := l.Send(t.Context(), bad, 1); !errors.Is(err, relay.ErrUnfit) || sent.Bytes > 0 {
				t.Errorf("%v, %v", sent, err)
			}
			_, _, err = l.Finish(t.Context(), log, relay.Ending{})
			must(t, err)
		})
	}
}

func TestOnlyTheWriterWrites(t *testing.T) {
	server := relaytest.Start(t, relay.Options{Token: "open sesame"})
	for _, token := range []string{"", "wrong"} {
		client := relay.Client{URL: server.URL, Token: token}
		_, err := client.Create(t.Context(), relay.Request{})
		if _, listErr := client.Pushed(t.Context()); !relay.IsUnauthorized(err) || !relay.IsUnauthorized(listErr) {
			t.Errorf("with %q: %v, %v", token, err, listErr)
		}
	}
	grant, err := relay.Client{URL: server.URL, Token: "open sesame"}.Create(t.Context(), relay.Request{})
	must(t, err)
	for _, token := range []string{"", "open sesame", grant.ShareID} {
		for _, route := range []string{"POST /events", "POST /end", "POST /reopen", "PUT /label", "GET /head", "GET /inbox", "DELETE "} {
			method, path, _ := strings.Cut(route, " ")
			at(t, server.URL, grant.ShareID, token).expect(method, path, "{}", 401, "token")
		}
	}
	record, err := os.ReadFile(filepath.Join(server.Dir, "sessions", grant.ShareID, "share.json"))
	if err != nil || strings.Contains(string(record), grant.WriterToken) {
		t.Errorf("%s, %v", record, err)
	}
	if _, err := (relay.Client{URL: relaytest.Start(t, relay.Options{}).URL}).Pushed(t.Context()); !relay.IsFinal(err) {
		t.Errorf("a relay with no token lists: %v", err)
	}
	fromSite := httptest.NewRequest("POST", "/api/shares", nil)
	fromSite.Header.Set("Sec-Fetch-Site", "cross-site")
	answer := httptest.NewRecorder()
	relaytest.Start(t, relay.Options{}).Handler().ServeHTTP(answer, fromSite)
	if answer.Code != 403 {
		t.Errorf("another site got %d", answer.Code)
	}
}

func TestSharesOutlastARestartUntilTheyExpire(t *testing.T) {
	var passed atomic.Int64
	options := relay.Options{Dir: t.TempDir(), Now: func() time.Time { return time.Now().Add(time.Duration(passed.Load())) }}
	server := relaytest.Start(t, options)
	if _, err := relay.Open(server.Options); err == nil {
		t.Error("two relays share a folder")
	}
	log, text := sample(t, "s", viewtest.Turns(2)...)
	torn, damaged := create(t, server.URL, relay.Request{}), create(t, server.URL, relay.Request{TTLMs: 1e300})
	revoked, brief := create(t, server.URL, relay.Request{}), create(t, server.URL, relay.Request{TTLMs: 60_000})
	_, err := torn.Send(t.Context(), log, 3)
	must(t, err)
	_, _, err = damaged.Finish(t.Context(), log, relay.Ending{})
	must(t, errors.Join(err, revoked.Revoke(t.Context())))
	server.Stop()

	path := func(l link) string { return filepath.Join(options.Dir, "sessions", l.id, store.LogFile) }
	must(
		t,
		os.WriteFile(
			path(torn),
			[]byte(strings.TrimSuffix(strings.Join(slices.Collect(strings.Lines(text))[:4], ""), "\n")),
			0o600,
		),
	)
	viewtest.Tamper(t, path(damaged), "question 1", "question 9")
	passed.Store(int64(time.Hour))
	server = relaytest.Start(t, options)
	if len(server.Problems) != 1 {
		t.Errorf("problems: %v", server.Problems)
	}
	for l, kept := range map[link]int{torn: 3, damaged: 5} {
		l = at(t, server.URL, l.id, l.token)
		l.expect("GET", "/head", "", 200, fmt.Sprintf(`"events":%d,`, kept))
		if _, _, err := l.Finish(t.Context(), log, relay.Ending{}); err != nil || relaytest.Download(t, l.api) != text {
			t.Errorf("resuming after %d events: %v", kept, err)
		}
	}
	passed.Store(int64(relay.MaxTTL))
	for _, l := range []link{revoked, brief, damaged} {
		for _, route := range []string{"/events.jsonl", "/stream", "/view", "/view/items", "/label"} {
			at(t, server.URL, l.id, l.token).expect("GET", route, "", 404, "")
		}
	}
	read := create(t, server.URL, relay.Request{TTLMs: 1000}).watch("")
	passed.Add(int64(time.Second))
	go server.Run(t.Context())
	if got := read(""); !strings.HasSuffix(got, "event: gone\ndata: {}\n\n") {
		t.Errorf("at expiry the stream ends with %q", got)
	}
	server.Stop()
	relaytest.Start(t, options)
	if left, _ := os.ReadDir(filepath.Join(options.Dir, "sessions")); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
}

func TestTheFirstStoredFormatStillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/relay-v1")))
	server := relaytest.Start(t, relay.Options{Dir: dir, Now: func() time.Time { return time.Unix(0, 0) }})
	l := at(t, server.URL, "sample", "made-up")
	l.expect("GET", "/head", "", 200, `"ended":true`)
	l.expect("GET", "/view", "", 200, `"ok":true`)
	l.expect("GET", "/label", "", 200, "headHash")
	if status, _ := relaytest.Do(t, "GET", server.URL+"/d/sample", "", ""); status != 200 {
		t.Errorf("its bundle answers %d", status)
	}
}

func TestLimits(t *testing.T) {
	server := relaytest.Start(
		t,
		relay.Options{Limits: relay.Limits{Shares: 1, Events: 4, Bytes: 2000, Viewers: 1, Stall: time.Minute}},
	)
	l := create(t, server.URL, relay.Request{})
	if _, err := (relay.Client{URL: server.URL}).Create(
		t.Context(),
		relay.Request{},
	); err == nil ||
		!strings.Contains(err.Error(), "full") {
		t.Errorf("a second share: %v", err)
	}
	_, many := sample(t, "s", viewtest.User("a"), viewtest.User("b"))
	_, large := sample(t, "s", viewtest.User(strings.Repeat("a", 2000)))
	l.expect("POST", "/events", events(many), 413, "at most 4 events")
	l.expect("POST", "/events", events(large), 413, "at most")
	l.expect("POST", "/events", `{"events":[]}`+strings.Repeat(" ", relay.MaxPush), 413, "limit")
	for _, body := range []string{"", "[]", "{", `{"events":3}`} {
		l.expect("POST", "/events", body, 400, "")
	}
	l.expect("PUT", "/label", `{"meta":"{\"eventCount\":3}"}`, 409, "")
	l.expect("PUT", "/label", `{"meta":"{}","money":{"m":{"usd":1e308}}}`, 400, "impossible")
	l.expect("POST", "/reopen", "", 409, "pushed")
	l.expect("POST", "/end", `{"next":"../x"}`, 400, "")
	l.watch("")("viewers")
	l.expect("GET", "/stream", "", 503, "viewers")
}

func TestMessagesWaitForTheSharerAndAreRationed(t *testing.T) {
	var passed atomic.Int64
	server := relaytest.Start(t, relay.Options{Proxies: []netip.Addr{netip.MustParseAddr("127.0.0.1")},
		Now: func() time.Time { return time.Now().Add(time.Duration(passed.Load())) }})
	l := create(t, server.URL, relay.Request{})
	l.expect("POST", "/message", `{"text":" "}`, 400, "")
	l.expect("POST", "/message", `{"text":"`+strings.Repeat("é", 5000)+`"}`, 200, `"delivered":false`)
	heard := make(chan relay.Message, 100)
	go func() { _ = l.Listen(t.Context(), func(m relay.Message) { heard <- m }, func() bool { return true }) }()
	if m := <-heard; m.Name != "viewer" || m.Text != strings.Repeat("é", 4000) {
		t.Errorf("%+v", m)
	}
	for range 29 {
		l.expect("POST", "/message", `{"text":"x"}`, 200, `"delivered":true`)
	}
	l.expect("POST", "/message", `{"text":"x"}`, 429, "")
	for peer, want := range map[string]int{"127.0.0.1:1": 200, "127.0.0.2:1": 429} {
		answer := httptest.NewRecorder()
		for i := range 31 { // only the proxy is believed that these are different people
			req := httptest.NewRequest("POST", l.api+"/message", strings.NewReader(`{"text":"x"}`))
			req.RemoteAddr = peer
			answer = httptest.NewRecorder()
			req.Header.Set("X-Forwarded-For", fmt.Sprint("127.0.1.", i))
			server.Handler().ServeHTTP(answer, req)
		}
		if answer.Code != want {
			t.Errorf("through %s: %d", peer, answer.Code)
		}
	}
	passed.Store(int64(time.Minute))
	l.expect("POST", "/message", `{"text":"x"}`, 200, "")
}

func TestASharerWhoDoesNotAnswerIsAway(t *testing.T) {
	t.Parallel()
	l := create(t, relaytest.Start(t, relay.Options{}).URL, relay.Request{})
	var isBehind atomic.Bool
	heard := make(chan relay.Message, 10)
	go func() {
		_ = l.Listen(t.Context(), func(m relay.Message) { heard <- m }, func() bool { return !isBehind.Load() })
	}()
	l.expect("POST", "/message", `{"text":"x"}`, 200, "")
	<-heard
	l.expect("POST", "/message", `{"text":"x"}`, 200, `"delivered":true`)
	read := l.watch("")
	read(`"viewers":1`)
	isBehind.Store(true)
	time.Sleep(100 * time.Millisecond) // for an answer that is under way
	l.expect("POST", "/message", `{"text":"x"}`, 200, `"delivered":false`)
	read(`"away":true`)
	isBehind.Store(false)
	read(`"expiresAt"`) // at the next beat
	l.expect("POST", "/message", `{"text":"x"}`, 200, `"delivered":true`)
}

func TestAViewerWhoStopsReadingIsDropped(t *testing.T) {
	limits := relay.DefaultLimits()
	limits.Stall = 2 * time.Second
	l := create(t, relaytest.Start(t, relay.Options{Limits: limits}).URL, relay.Request{})
	host, path, _ := strings.Cut(strings.TrimPrefix(l.api, "http://"), "/")
	stalled, err := net.Dial("tcp", host)
	must(t, err)
	defer stalled.Close()
	_, err = fmt.Fprintf(stalled, "GET /%s/stream HTTP/1.1\r\nHost: relay\r\n\r\n", path)
	must(t, errors.Join(err, stalled.(*net.TCPConn).SetReadBuffer(4096)))
	read := l.watch("")
	read(`"viewers":2`)
	log, _ := sample(t, "s", slices.Repeat([]eventlog.Payload{viewtest.User(strings.Repeat("a", 1<<20))}, 16)...)
	sent := make(chan error)
	go func() {
		_, err := l.Send(t.Context(), log, 17)
		sent <- err
	}()
	got := read(`"viewers":1,"events":17`)
	must(t, <-sent)
	if strings.Count(got, "event: ev\n") != 17 {
		t.Errorf("the other viewer got %d events", strings.Count(got, "event: ev\n"))
	}
}

func TestAPageShowsItsOwnShareAlone(t *testing.T) {
	server := relaytest.Start(t, relay.Options{})
	one, other := create(t, server.URL, relay.Request{}), create(t, server.URL, relay.Request{})
	log, _ := sample(t, "one", viewtest.User("public words"))
	private, _ := sample(t, "other", viewtest.User("private words"))
	_, err := one.Send(t.Context(), log, 2)
	_, _, otherErr := other.Finish(t.Context(), private, relay.Ending{})
	must(t, errors.Join(err, otherErr))
	one.expect("GET", "/view", "", 200, `"ok":true`)
	other.expect("GET", "/view", "", 200, `"tokens":7`)
	for _, route := range []string{"", "/items", "/items/0", "/search?q=words&session=" + other.id} {
		_, answer := relaytest.Do(t, "GET", one.api+"/view"+route, "", "")
		if !strings.Contains(answer, "public") || strings.Contains(answer, "private") || strings.Contains(answer, other.id) {
			t.Errorf("%s: %s", route, answer)
		}
	}
}

func TestTheClientDistrustsARelay(t *testing.T) {
	// This one lacks herma's additions, as agit's does, and misbehaves besides.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "shares":
			_, _ = io.WriteString(w, `{"shareId":"../../config"}`)
		case "head":
			_, _ = io.WriteString(w, `{"events":0}`)
		case "pushed":
			http.Redirect(w, r, "/head", http.StatusFound)
		case "events", "end":
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	client, writer := relay.Client{URL: server.URL}, relay.NewWriter(server.URL, "id", "token")
	if _, err := client.Create(t.Context(), relay.Request{}); err == nil {
		t.Error("a path passed for an id")
	}
	if _, err := client.Pushed(t.Context()); !relay.IsFinal(err) {
		t.Errorf("a redirect: %v", err)
	}
	log, _ := sample(t, "s")
	if _, labelled, err := writer.Finish(t.Context(), log, relay.Ending{}); err != nil || labelled {
		t.Errorf("%v, %v", labelled, err)
	}
	if err := writer.Revoke(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot revoke") {
		t.Errorf("revoking: %v", err)
	}
}

func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"http://h:1", " https://h/base/s/abc/ ", "http://h/api/shares/abc/events.jsonl", "http://h/s/abc#3", "http://h/s/..", "ftp://h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		client, id, err := relay.Locate(address)
		if err != nil || id == "" {
			return
		}
		if again, same, err := relay.Locate(
			client.URL + "/s/" + id,
		); err != nil || again != client || same != id ||
			!store.ValidID(id) {
			t.Errorf("%q is %v and %q, and then %v and %q: %v", address, client, id, again, same, err)
		}
	})
}
