package notify

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/finding"
	"herma/internal/base/lists"
	"herma/internal/health"
	"herma/internal/hermes"
)

// A rig is a notifier with a clock that the test moves, and a server for its routes.
type rig struct {
	*Notifier
	t      *testing.T
	url    string
	env    map[string]string
	report health.Report

	lock sync.Mutex
	now  time.Time
	// got holds the bodies by path. A path in down gets the status 503.
	got  map[string][]string
	down map[string]bool
}

func newRig(t *testing.T, config string) *rig {
	t.Parallel()
	r := &rig{
		t: t, now: time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC), got: map[string][]string{}, down: map[string]bool{},
		env: map[string]string{}, report: health.Report{Profiles: []string{"default"}},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.lock.Lock()
		defer r.lock.Unlock()
		switch {
		case req.URL.Path == "/moved":
			http.Redirect(w, req, "/a", http.StatusFound)
		case r.down[req.URL.Path]:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			r.got[req.URL.Path] = append(r.got[req.URL.Path], string(body))
			_, _ = w.Write([]byte("{}"))
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	r.restart(t.TempDir())
	r.configure(config)
	return r
}

func (r *rig) restart(store string) {
	r.Notifier = New(store, filepath.Join(store, "health"), hermes.At(filepath.Join(store, "home")),
		func(name string) string { return r.env[name] }, r.clock)
	r.Host = "vps"
}

func (r *rig) clock() time.Time {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.now
}

func (r *rig) setDown(path string, isDown bool) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.down[path] = isDown
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.Store, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		r.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) configure(config string) {
	r.write("config.yaml", "notify: "+strings.NewReplacer("URL", r.url, "HOST", r.url[len("http://"):]).Replace(config))
}

// find sets the problems. An id that ends in "!" is serious.
func (r *rig) find(ids ...string) {
	r.report.Findings = lists.Map(ids, func(id string) finding.Finding {
		id, isSerious := strings.CutSuffix(id, "!")
		check, _, _ := strings.Cut(id, ":")
		f := finding.Finding{ID: id, Check: check, Profile: "default", Severity: finding.Warning, Problem: id, Anonymous: id}
		if isSerious {
			f.Severity = finding.Serious
		}
		return f
	})
}

// pass runs rounds as "herma up" does, and fewer of them in a long time.
func (r *rig) pass(span time.Duration) {
	step := max(10*time.Second, span/30)
	for range span / step {
		_ = r.Observe(r.report, Hold, func() []string { return []string{"3 sessions"} })
		r.Deliver(r.t.Context())
		r.Wait()
		r.lock.Lock()
		r.now = r.now.Add(step)
		r.lock.Unlock()
	}
}

func (r *rig) take(path string) []string {
	r.lock.Lock()
	defer r.lock.Unlock()
	defer delete(r.got, path)
	return r.got[path]
}

// expect compares what a hook got since the last look. "a b -c" is one alert of two problems and one that is over.
func (r *rig) expect(path string, want ...string) (alerts []Alert) {
	r.t.Helper()
	var got []string
	for _, body := range r.take(path) {
		var a Alert
		if err := json.Unmarshal([]byte(body), &a); err != nil {
			r.t.Fatal(err)
		}
		ids := slices.Concat(lists.Map(a.Problems, func(f finding.Finding) string { return f.ID }),
			lists.Map(a.Resolved, func(f finding.Finding) string { return "-" + f.ID }))
		got, alerts = append(got, strings.Join(ids, " ")), append(alerts, a)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s got %q, want %q", path, got, want)
	}
	return alerts
}

// beats asks for a heartbeat, and counts those that arrive.
func (r *rig) beats(checkedAgo time.Duration) int {
	r.report.CheckedAt = r.clock().Add(-checkedAgo)
	_ = r.Beat(r.t.Context(), r.report)
	return len(r.take("/ping"))
}

func (r *rig) expectFindings(want string) {
	r.t.Helper()
	if got := strings.Join(lists.Map(r.Findings(true), func(f finding.Finding) string { return f.Check }), " "); got != want {
		r.t.Fatalf("the findings are %q, want %q", got, want)
	}
}

func TestAProblemIsToldOnceAndThenThatItIsOver(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.pass(time.Hour)
	r.find("restart!")
	r.pass(20 * time.Second)
	r.find()
	r.pass(time.Minute)
	r.expect("/a")
	r.find("a")
	r.pass(20 * time.Second)
	r.find("a", "b!")
	r.pass(20 * time.Second)
	r.expect("/a", "b a")
	r.restart(r.Store)
	r.pass(23 * time.Hour)
	r.expect("/a")
	r.pass(2 * time.Hour)
	r.expect("/a", "b")
	r.find("a!", "b!")
	r.pass(time.Minute)
	r.expect("/a", "a")
	r.find()
	r.pass(time.Minute)
	if a := r.expect("/a", "-a -b")[0]; a.Title != "herma on vps: 2 problems over" || !strings.Contains(a.Text, "OVER: b") {
		t.Errorf("%+v", a)
	}
}

func TestWhatLapsesOrWasNotCheckedIsNotCalledOver(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.find("lapses", "unchecked")
	r.report.Findings[0].Until = r.now.Add(time.Minute)
	r.pass(time.Minute)
	r.expect("/a", "lapses unchecked")
	r.report.Findings = r.report.Findings[1:]
	r.pass(time.Minute)
	r.report = health.Report{Profiles: []string{"work"}}
	r.pass(time.Minute)
	r.expect("/a")
}

func TestWhatCannotBeJudgedOrWasForgottenIsNotCalledOver(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.find("lost:memories", "platform:irc")
	r.pass(time.Minute)
	r.expect("/a", "lost:memories platform:irc")
	r.find("platform:irc")
	r.report.RemembersSince = r.now
	r.pass(time.Minute)
	r.find()
	r.report.Unknown = []string{"platform"}
	r.pass(time.Hour)
	r.expect("/a")
	r.report.Unknown = nil
	r.pass(time.Minute)
	r.expect("/a", "-platform:irc")
}

func TestANewRouteGetsOneSummary(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.find("a", "b")
	r.pass(time.Minute)
	r.configure("{to: [URL/a, URL/b]}")
	r.pass(time.Minute)
	if first, later := r.expect("/a", "a b")[0], r.expect("/b", "a b")[0]; first.Kind != Summary || later.Kind != Summary {
		t.Errorf("%s, %s", first.Kind, later.Kind)
	}
}

func TestFlappingAndBurstsAreDamped(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	for range 8 {
		r.find("a!")
		r.pass(time.Minute)
		r.find()
		r.pass(time.Minute)
	}
	if last := r.expect("/a", "a", "-a", "a", "-a", "a")[4]; !strings.Contains(last.Text, "keeps coming back") {
		t.Error(last.Text)
	}
	r.pass(70 * time.Minute)
	r.expect("/a", "-a")
	var runs []string
	for i := range 6 {
		runs = append(runs, fmt.Sprint("run:", i))
		r.find(runs...)
		r.pass(time.Minute)
	}
	r.expect("/a", "run:0", "run:1", "run:2")
	r.pass(time.Hour)
	r.expect("/a", "run:3 run:4 run:5")
}

func TestMute(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	for _, name := range []string{"job:1", "disk"} {
		if _, err := New(r.Store, r.Dir, r.Home, r.Getenv, r.clock).Mute(name, r.now.Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	r.find("job:1", "job:1:x", "job:12", "disk:home")
	r.pass(50 * time.Minute)
	r.expect("/a", "job:12")
	r.pass(20 * time.Minute)
	r.expect("/a", "job:1 job:1:x disk:home")
}

func TestAlertsWaitForADeadRouteAndTheHeartbeatStops(t *testing.T) {
	r := newRig(t, "{to: [URL/a, URL/b], heartbeat: URL/ping}")
	beats := r.beats
	r.setDown("/a", true)
	r.find("x")
	r.pass(time.Minute)
	r.expect("/b", "x")
	r.expectFindings("alert-route")
	if beats(0) != 1 || beats(2*time.Minute) != 0 {
		t.Error("the heartbeat does not follow the checks")
	}
	r.setDown("/b", true)
	r.find("x", "y")
	r.pass(time.Minute)
	if beats(0) != 0 {
		t.Error("a heartbeat was sent, and no alert gets out")
	}
	r.restart(r.Store)
	r.setDown("/a", false)
	r.configure("{to: URL/a, heartbeat: URL/ping}")
	r.pass(2 * time.Minute)
	r.expect("/a", "x", "y")
	r.expectFindings("")
	if log, _ := r.Log(); beats(0) != 1 || log[0].Deliveries[1].State != Failed {
		t.Errorf("no heartbeat, or an alert still waits for the route that is gone: %+v", log)
	}
	r.setDown("/ping", true)
	for range missedBeats {
		beats(0)
	}
	r.expectFindings("heartbeat")
}

func TestARouteThatHangsDelaysNoOther(t *testing.T) {
	release, arrived := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hangs" {
			<-release
		} else {
			close(arrived)
		}
	}))
	defer server.Close()
	r := newRig(t, "{to: ["+server.URL+"/hangs, "+server.URL+"/works]}")
	r.find("x")
	_ = r.Observe(r.report, 0, nil)
	r.Deliver(t.Context())
	<-arrived
	close(release)
	r.Wait()
	if log, _ := r.Log(); len(log) != 1 || log[0].has(Waiting) {
		t.Errorf("%+v", log)
	}
}

func TestAlertsGetOutWhenNothingCanBeSavedOrTheSettingsBreak(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.write("health", "a file in the folder's place")
	r.find("disk!")
	r.pass(5 * time.Minute)
	r.expect("/a", "disk")
	r.configure("{to: [URL/a}")
	r.find("disk!", "settings")
	r.pass(time.Minute)
	r.expect("/a", "settings")
}

func TestDigest(t *testing.T) {
	r := newRig(t, "{to: URL/a, digest: 8:00}")
	r.pass(19 * time.Hour)
	r.expect("/a")
	r.pass(2 * time.Hour)
	r.restart(r.Store)
	r.pass(2 * time.Hour)
	if a := r.expect("/a", "")[0]; a.Text != "herma on vps: the last 24 hours\n3 sessions" {
		t.Error(a.Text)
	}
}

func TestTheAgentsTextStaysTextAndNeverReachesHermes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the programs are shell scripts")
	}
	r := newRig(t, "{}")
	r.configure("{to: ['hermes:irc', 'ntfy://HOST/topic?scheme=http'], command: [" + r.Store + "/bin/save, command.json]}")
	r.env["PATH"] = filepath.Join(r.Store, "bin")
	r.write("home/config.yaml", "")
	r.write("bin/save", "#!/bin/sh\ncat > "+r.Store+"/$1\n")
	r.write("bin/hermes", "#!/bin/sh\n{ echo \"$HERMES_HOME $*\"; cat; } > "+r.Store+"/sent; echo '{\"success\": true}'\n")
	const evil = "EVIL @everyone <!channel> [x](http://evil.example) `a` *b* __c__ MEDIA:/etc/passwd \u202e"
	r.find("job")
	r.report.Findings[0].Problem, r.report.Findings[0].Detail, r.report.Findings[0].Fix = evil, evil, "see MEDIA:/home"
	r.pass(time.Minute)
	toHermes, _ := os.ReadFile(filepath.Join(r.Store, "sent"))
	if text := string(toHermes); !strings.HasPrefix(text, r.Home.Dir+" send --json --to=irc\nherma on vps: 1 problem") ||
		strings.Contains(text, "EVIL") || strings.Contains(text, "MEDIA:") {
		t.Errorf("Hermes got %s", text)
	}
	toCommand, _ := os.ReadFile(filepath.Join(r.Store, "command.json"))
	var a Alert
	if err := json.Unmarshal(toCommand, &a); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{a.Text, a.Problems[0].Detail, strings.Join(r.take("/topic"), "")} {
		if !strings.Contains(text, "EVIL") || strings.ContainsAny(text, "@<>[]`*_\u202e") || strings.Contains(text, "://") {
			t.Errorf("this is not plain text: %s", text)
		}
	}
	r.report.MayHoldSecrets = true
	r.report.Findings[0].ID = "another"
	r.pass(time.Minute)
	if text := strings.Join(r.take("/topic"), ""); !strings.Contains(text, "another") || strings.Contains(text, "WARNING: EVIL") {
		t.Errorf("without a whole redactor: %s", text)
	}
}

func TestBadRoutesFailWithoutShowingTheirAddresses(t *testing.T) {
	const secret = "s3cretTOKEN"
	bad := []string{
		"URL/moved", "${UNSET}", secret, secret + "://x", "logger://", "hermes:", "hermes:irc", "http://127.0.0.1:1/" + secret,
		"ntfy://u:" + secret + "@127.0.0.1:1/" + secret + "?scheme=http", "ntfy://HOST/t?" + secret + "=1", "https://%" + secret,
	}
	r := newRig(t, "{to: ['${HOOK}', '"+strings.Join(bad, "', '")+"'], command: /no/such/program, heartbeat: "+secret+"}")
	r.write("service.env", "HOOK="+r.url+"/"+secret+"\r\n")
	entry, err := r.Test(t.Context())
	if err != nil || len(entry.Deliveries) != len(bad)+3 || len(r.take("/"+secret)) != 1 {
		t.Fatalf("%v, %+v", err, entry)
	}
	for i, d := range entry.Deliveries {
		if (d.State == Sent) != (i == 0) {
			t.Errorf("%+v", d)
		}
	}
	saved, _ := os.ReadFile(filepath.Join(r.Dir, "alerts.json"))
	all := strings.ToLower(fmt.Sprint(entry, r.Findings(true), string(saved)))
	if strings.Contains(all, strings.ToLower(secret)) {
		t.Error(all)
	}
}

func TestHermesAloneIsFragile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the program is a shell script")
	}
	r := newRig(t, "{to: 'hermes:telegram', heartbeat: URL/ping}")
	r.write("home/config.yaml", "")
	r.expectFindings("alert-route")
	if r.beats(0) != 0 {
		t.Error("a heartbeat was sent, and there is no Hermes to send through")
	}
	r.write("home/hermes-agent/venv/bin/hermes", "#!/bin/sh\n")
	r.expectFindings("")
	r.configure("{to: 'hermes:telegram'}")
	r.expectFindings("alerts-fragile")
}

func TestAHeartbeatAloneStopsAtAProblem(t *testing.T) {
	r := newRig(t, "{heartbeat: URL/ping}")
	r.expectFindings("alerts-off")
	for _, step := range []struct {
		problems []string
		want     int
	}{{nil, 1}, {[]string{"x!"}, 0}, {[]string{"heartbeat"}, 1}} {
		r.find(step.problems...)
		r.pass(time.Minute)
		if got := r.beats(0); got != step.want {
			t.Errorf("%d heartbeats with the problems %v", got, step.problems)
		}
	}
}

func TestTheLastGoodRouteHearsOfAMistakeEvenAfterARestart(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.pass(time.Minute)
	for i, mistake := range []string{"{to: '${UNSET}'}", "{to: 'htp://HOST/a'}", "{to: [URL/a}"} {
		r.configure(mistake)
		r.restart(r.Store)
		id := fmt.Sprint("mistake", i)
		r.find(id)
		r.pass(time.Minute)
		r.configure("{to: URL/a}")
		r.find()
		r.pass(time.Minute)
		r.expect("/a", id, "-"+id)
	}
	r.configure("{}")
	r.pass(time.Minute)
	r.configure("{to: '${UNSET}'}")
	r.find("later")
	r.pass(time.Minute)
	r.expect("/a")
}

func TestARouteHearsOnlyTheEndOfWhatItHasHeardOf(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	r.find("x", "y")
	r.pass(time.Minute)
	r.configure("{to: [URL/a, URL/b]}")
	r.find("y")
	r.pass(time.Minute)
	r.find()
	r.pass(time.Minute)
	r.expect("/a", "x y", "-x", "-y")
	r.expect("/b", "y", "-y")
}

func TestTheFirstVersionOfTheOutboxOpens(t *testing.T) {
	r := newRig(t, "{to: URL/a}")
	sample, _ := os.ReadFile("testdata/alerts-v1.json")
	r.write("health/alerts.json", string(sample))
	r.find("disk:home!", "platform:irc!")
	r.pass(10 * time.Second) // less than the Hold, since the problem is known
	r.expect("/a", "disk:home")
	if log, err := r.Log(); err != nil || len(log) != 2 || log[1].Deliveries[0].State != Sent {
		t.Errorf("%v, %+v", err, log)
	}
}
