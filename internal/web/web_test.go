package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/transcript"
	"herma/internal/view/viewer"
	"herma/internal/view/viewtest"
)

type body = []eventlog.Payload

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

type site struct {
	*testing.T
	Options
	dir     string
	handler http.Handler
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir()}
	none := func() []string { return nil }
	s.Options = Options{
		Store:    store.New(s.dir),
		Token:    viewer.NewToken(),
		Addr:     &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7},
		Hosts:    []string{"box.example"},
		Homes:    none,
		Problems: none,
		Now:      func() time.Time { return noon },
	}
	s.handler = New(s.Options)
	return s
}

func (s *site) request(ctx context.Context, method, url, token string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(ctx, method, url, nil), httptest.NewRecorder()
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	s.handler.ServeHTTP(w, r)
	return w
}

func (s *site) fetch(path string) *httptest.ResponseRecorder {
	return s.request(s.Context(), http.MethodGet, "http://127.0.0.1:7"+path, s.Token)
}

func get[T any](s *site, path string) (answer T) {
	s.Helper()
	w := s.fetch(path)
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil {
		s.Fatalf("%s: %d %s: %v", path, w.Code, w.Body, err)
	}
	return answer
}

func (s *site) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// age makes the store look as if its last change was an hour earlier.
func (s *site) age() {
	earlier := s.Store.ChangedAt().Add(-time.Hour)
	s.must(os.Chtimes(filepath.Join(s.dir, "sessions"), earlier, earlier))
}

func TestOnlyTheTokenOpensAnything(t *testing.T) {
	s := newSite(t)
	viewtest.Session{ID: "s", At: noon, Body: body{viewtest.User("private words")}}.Write(t, s.dir)
	for _, path := range []string{"/?", "/api/state?", "/api/overview?", "/api/search?q=words&", "/api/sessions?", "/api/sessions/s?",
		"/api/sessions/s/items?", "/api/sessions/s/items/0?", "/api/sessions/s/locate?"} {
		for token, want := range map[string]int{s.Token: 200, "": 401, s.Token[1:]: 401, viewer.NewToken(): 401} {
			for _, w := range []*httptest.ResponseRecorder{
				s.request(t.Context(), http.MethodGet, "http://localhost:7"+path, token),
				s.request(t.Context(), http.MethodGet, "http://localhost:7"+path+"token="+token, ""),
			} {
				onlyAdvises := strings.Contains(w.Body.String(), "herma open") && !strings.Contains(w.Body.String(), "private")
				if w.Code != want || want == 401 && !onlyAdvises {
					t.Errorf("%s with %q: %d %s", path, token, w.Code, w.Body)
				}
				h := w.Header()
				s.equal(
					[]string{
						h.Get("Set-Cookie"),
						h.Get("Referrer-Policy"),
						h.Get("X-Content-Type-Options"),
						h.Get("Content-Security-Policy"),
					},
					[]string{"", "no-referrer", "nosniff", viewer.ContentPolicy},
				)
			}
		}
	}
	s.equal(s.request(t.Context(), http.MethodPost, "http://localhost/api/sessions", s.Token).Code, 405)
	s.Token = ""
	s.handler = New(s.Options)
	s.equal(s.fetch("/api/sessions?token=").Code, 401)
}

// The names are only headers of recorded requests: nothing connects to them.
func TestHost(t *testing.T) {
	for host, want := range map[string][2]int{ // listening on loopback, and beyond it
		"127.0.0.1:7": {200, 200}, "LOCALHOST:8080": {200, 200}, "[::1]:7": {200, 200}, "localhost": {200, 200},
		"192.0.2.1:7": {403, 200}, "Box.example:7": {403, 200},
		"other.example:7": {403, 403}, "localhost.other.example": {403, 403}, "127.0.0.1.other.example:7": {403, 403},
	} {
		s := newSite(t)
		var got [2]int
		for i, ip := range []net.IP{net.IPv6loopback, net.IPv4zero} {
			s.Addr = &net.TCPAddr{IP: ip, Port: 7}
			s.handler = New(s.Options)
			got[i] = s.request(t.Context(), http.MethodGet, "http://"+host+"/", s.Token).Code
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", host, got, want)
		}
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	s := newSite(t)
	viewtest.Session{ID: "s"}.Write(t, s.dir)
	for path, want := range map[string]int{
		"/api/sessions?limit=0": 400, "/api/sessions?offset=-1": 400, "/api/sessions?offset=99999999999999999999": 400,
		"/api/sessions?offset=50": 200, "/api/overview?days=x": 400, "/api/overview?tz=../x": 200,
		"/api/search?q=+": 400, "/api/search?q=%ff": 400, "/api/search?q=(": 200,
		"/api/sessions/none": 404, "/api/sessions/s@1": 404, "/api/sessions/..%2fsessions%2fs": 404,
		"/api/sessions/s/items?offset=9": 200, "/api/sessions/s/items/0": 404, "/api/sessions/s/items/-1": 400,
		"/assets/js/main.js": 200, "/assets/none.js": 404,
	} {
		if w := s.fetch(path); w.Code != want {
			t.Errorf("%s: %d %s", path, w.Code, w.Body)
		}
	}
}

func TestOverviewCountsDaysInTheBrowsersZone(t *testing.T) {
	s := newSite(t)
	for id, ago := range map[string]time.Duration{"recent": 10 * time.Hour, "old": 30 * time.Hour} {
		viewtest.Session{
			ID:    id,
			At:    noon.Add(-ago),
			Costs: body{&eventlog.Cost{Model: "m", Usage: eventlog.Usage{Input: 5}}},
			Body: body{
				viewtest.Command("a", "false"),
				viewtest.Output("a", "", 1),
				&eventlog.Diff{Path: "/" + id},
			},
		}.Write(t, s.dir)
	}
	o := get[overview](s, "/api/overview?days=3&tz=America/Los_Angeles")
	s.equal(
		[]any{
			o.Recorded,
			o.Status.Sessions,
			o.Status.Commands,
			o.Status.Failures,
			o.Status.Files[0].Path,
			o.Status.Tokens,
			o.Status.CostUSD,
		},
		[]any{2, 1, 1, 1, "/recent", int64(5), (*float64)(nil)},
	)
	s.equal(o.Days, []string{"2026-03-08", "2026-03-09", "2026-03-10"})
	s.equal([]string{o.Daily.Groups[0].Key, o.Daily.Groups[1].Key}, []string{"2026-03-08", "2026-03-09"})
	s.equal(get[overview](s, "/api/overview").Daily.Groups[1].Key, "2026-03-10")
}

func TestListAndSearch(t *testing.T) {
	s := newSite(t)
	for i := range 40 {
		needle := viewtest.Reply("é a Needle(x) here")
		viewtest.Session{ID: fmt.Sprint("s", i), At: noon.Add(time.Duration(i) * time.Minute),
			Start: eventlog.Start{Native: eventlog.StartNative{Source: []string{"cli", "cron"}[i%2]}},
			Body:  body{viewtest.User(fmt.Sprintf("task <%d>", i)), needle, needle, needle, needle}}.Write(t, s.dir)
	}
	page := get[sessionPage](s, "/api/sessions?source=cron&offset=1&limit=2")
	s.equal(
		[]any{page.Total, page.Recorded, page.Sources, len(page.Sessions), page.Sessions[0].ID},
		[]any{20, 40, []string{"cli", "cron"}, 2, "s37"},
	)
	s.equal(get[sessionPage](s, "/api/sessions?q=TASK+<7>").Total, 1)

	found := get[viewer.Hits](s, "/api/search?q=needle(X)")
	s.equal([]any{len(found.Hits), found.More, found.Hits[3].Name, found.Hits[3].Seq, found.Hits[3].Parts},
		[]any{viewer.MaxHits, true, "task <38>", 2, [3]string{"é a ", "Needle(x)", " here"}})
	s.equal(len(get[viewer.Hits](s, "/api/search?q=needle&source=cli").Hits), 20*viewer.HitsPerSession)
	s.equal(len(get[viewer.Hits](s, "/api/search?q=needle&session=s3").Hits), 4)
	s.equal(get[map[string]int](s, "/api/sessions/s3/locate?seq=2")["index"], 1)
}

func TestDetailLinksRelatives(t *testing.T) {
	s := newSite(t)
	parent := viewtest.Session{ID: "p", Body: viewtest.Turns(2), End: eventlog.EndNative{Title: "The parent"}}
	path := parent.Write(t, s.dir)
	s.must(os.CopyFS(filepath.Join(s.dir, "revisions", "p", "1"), os.DirFS(filepath.Dir(path))))
	parent.Body = viewtest.Turns(3)
	parent.Write(t, s.dir)
	viewtest.Session{ID: "c", Start: eventlog.Start{ParentSessionID: "p"}}.Write(t, s.dir)

	d := get[viewer.Detail](s, "/api/sessions/p")
	s.equal([]any{d.Items, d.ChildCount, d.Children[0].ID, d.Revisions}, []any{9, 1, "c", []string{"p@1"}})
	s.equal(get[viewer.Detail](s, "/api/sessions/c").ParentName, "The parent")
	s.equal(get[viewer.Detail](s, "/api/sessions/p@1").Items, 6)
	page := get[viewer.ItemPage[transcript.Item]](s, "/api/sessions/p/items?offset=6&limit=2")
	s.equal([]any{page.Total, len(page.Items), page.Items[0].Text, page.Items[1].Clipped}, []any{9, 2, "question 2.", true})
	s.equal(get[transcript.Item](s, "/api/sessions/p/items/7").Clipped, false)
}

func TestVerdictComesFromTheBytesOnDisk(t *testing.T) {
	s := newSite(t)
	path := viewtest.Session{ID: "s", Body: viewtest.Turns(3)}.Write(t, s.dir)
	s.must(os.Chtimes(path, noon, noon))
	s.equal(get[viewer.Detail](s, "/api/sessions/s").Verification.OK, true)

	viewtest.Tamper(t, path, "step-1", "step-7")
	s.must(os.Chtimes(path, noon, noon)) // the same file, size and time
	v := get[viewer.Detail](s, "/api/sessions/s").Verification
	s.equal([]any{v.OK, v.BadSeq}, []any{false, new(6)})

	viewtest.Tamper(t, path, "step-7", "step-1")
	s.equal(get[viewer.Detail](s, "/api/sessions/s").Verification.OK, true)
	s.must(os.Remove(filepath.Join(filepath.Dir(path), store.MetaFile)))
	s.equal(get[viewer.Detail](s, "/api/sessions/s").Verification.OK, false)
}

func TestStateWaitsForAChange(t *testing.T) {
	s := newSite(t)
	path := viewtest.Session{ID: "s", Body: viewtest.Turns(1)}.Write(t, s.dir)
	for name, change := range map[string]func(){
		"a new session":   func() { viewtest.Session{ID: "t"}.Write(t, s.dir) },
		"an edit by hand": func() { viewtest.Tamper(t, path, "question", "longer question") },
		"the client left": nil,
	} {
		s.age()
		before := get[state](s, "/api/state?session=s").Stamp
		ctx, leave := context.WithCancel(t.Context())
		answered := make(chan *httptest.ResponseRecorder)
		go func() {
			answered <- s.request(ctx, http.MethodGet, "http://localhost/api/state?session=s&after="+before, s.Token)
		}()
		select {
		case <-answered:
			t.Fatalf("answered before %s", name)
		case <-time.After(2 * pollEvery):
		}
		if change == nil {
			leave()
		} else {
			change()
		}
		select {
		case w := <-answered:
			s.equal(strings.Contains(w.Body.String(), before), change == nil)
		case <-time.After(longestWait / 2):
			t.Fatalf("no answer after %s", name)
		}
		leave()
	}
	s.equal(get[sessionPage](s, "/api/sessions").Total, 2)
}

func TestStateNamesProblems(t *testing.T) {
	s := newSite(t)
	s.Sample, s.Problems = true, func() []string { return []string{"state.db is locked"} }
	s.handler = New(s.Options)
	s.must(os.MkdirAll(filepath.Join(s.dir, "sessions", "hollow"), 0o700))
	got := get[state](s, "/api/state")
	s.equal([]any{got.Sample, got.Now, len(got.Problems), got.Problems[0]}, []any{true, noon, 2, "state.db is locked"})
}

func TestSearchCountsAndPagesTheNewestFirst(t *testing.T) {
	s := newSite(t)
	viewtest.Session{ID: "many", At: noon.Add(-time.Hour), Body: viewtest.Turns(130)}.Write(t, s.dir)
	viewtest.Session{
		ID:   "newer",
		At:   noon,
		Body: body{viewtest.User("the ANSWER is two"), viewtest.Output("c", "two answers", 1)},
	}.Write(
		t,
		s.dir,
	)
	find := func(query string) string {
		found := get[viewer.Hits](s, "/api/search?"+query)
		var places []string
		for _, hit := range viewer.First(found.Hits, 5) {
			places = append(places, fmt.Sprint(hit.Session, "#", hit.Seq))
		}
		return fmt.Sprint(places, len(found.Hits), found.Counts, found.More, found.Next)
	}
	s.equal(
		find("words=two+answer"),
		"[newer#2 newer#1 many#520 many#516 many#512] 5 map[many:{130 false} newer:{2 false}] false 2",
	)
	s.equal(
		find("words=two+answer&session=many&offset=3"),
		"[many#508 many#504 many#500 many#496 many#492] 100 map[many:{130 false}] true 103",
	)
	s.equal(find("words=two+answer&errors=1"), "[newer#2] 1 map[newer:{1 false}] false 1")
	s.equal(find("words=two+answer&until=2026-03-10T11:00:00.005Z"), "[many#4] 1 map[many:{1 false}] false 1")
	s.equal(find("words=step-12&tool=terminal&session=many&offset=10"), "[many#50] 1 map[many:{11 false}] false 11")
	s.equal(find("q=answer+7."), "[many#32] 1 map[many:{1 false}] false 1")
	s.equal(s.fetch("/api/search?words=a&since=yesterday").Code, 400)
}

func TestALongSessionIsShownBeforeItIsVerified(t *testing.T) {
	s := newSite(t)
	path := viewtest.Session{ID: "s", At: noon, Body: viewtest.Turns(1500)}.Write(t, s.dir)
	viewtest.Tamper(t, path, "make step-1400", "make stop-1400")
	first := get[viewer.Detail](s, "/api/sessions/s?peek=start")
	s.equal(
		[]any{first.Part, first.Verification.OK, first.Items > 100 && first.Items < 1000},
		[]any{transcript.Start, false, true},
	)
	s.fetch("/api/sessions/s/locate?seq=1") // waits for the whole
	whole := get[viewer.Detail](s, "/api/sessions/s?peek=start")
	s.equal([]any{whole.Part, whole.Verification.BadSeq, whole.Items}, []any{transcript.Part(""), new(5602), 4500})
}

func TestSearchFindsWhatOnlyARevisionHolds(t *testing.T) {
	s := newSite(t)
	viewtest.Session{ID: "s", At: noon, Body: body{viewtest.User("tea at four"), viewtest.User("tea is lost")}}.Write(t, s.dir)
	s.must(os.CopyFS(filepath.Join(s.dir, "revisions/s/1"), os.DirFS(filepath.Join(s.dir, "sessions/s"))))
	viewtest.Session{ID: "s", At: noon, Body: body{viewtest.User("tea at four")}}.Write(t, s.dir)
	found := get[viewer.Hits](s, "/api/search?words=tea")
	s.equal(fmt.Sprintln(found.Hits[0].Session, found.Hits[1].Session, found.Counts), "s@1 s map[s:{2 false}]\n")
}
