package fleet

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
	"herma/internal/view/viewtest"
)

// machine is a store with its own Hermes, and a remote.
type machine struct {
	*Remote
	t    *testing.T
	host string
	db   *hermestest.DB
}

func newMachine(t *testing.T, host, address string) *machine {
	remote, err := Open(
		address,
		&ingest.Importer{Store: store.New(t.TempDir()), Now: time.Now},
		func(string) string { return "token" },
		time.Hour,
	)
	must(t, err)
	return &machine{remote, t, host, hermestest.New(t, "0.19.0")}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startRelay(t *testing.T) string { return relaytest.Start(t, relay.Options{Token: "token"}).URL }

func (m *machine) record() {
	_, err := m.importer.Import(
		m.t.Context(),
		[]ingest.Database{{Path: m.db.Path, Home: hermes.At(filepath.Dir(m.db.Path))}},
		nil,
		ingest.Options{Recheck: true},
	)
	must(m.t, err)
}

// only checks that a report tells of one session, and returns its outcome.
func (m *machine) only(r *Report, err error, want ingest.Status) (o Outcome) {
	m.t.Helper()
	must(m.t, err)
	if len(r.Statuses) != 1 || r.Statuses[want] != 1 {
		m.t.Fatalf("want %s, got %+v", want, r)
	}
	if len(r.Sessions) > 0 {
		o = r.Sessions[0]
	}
	return o
}

func (m *machine) pushes(want ingest.Status) Outcome {
	m.t.Helper()
	r, err := m.Push(m.t.Context(), m.host, []string{"s"})
	return m.only(r, err, want)
}

func (m *machine) pulls(name string, want ingest.Status) Outcome {
	m.t.Helper()
	r, err := m.Pull(m.t.Context(), name)
	return m.only(r, err, want)
}

func (m *machine) path(name string) string {
	return filepath.Join(m.importer.Store.Dir(), "sessions", "s", name)
}

func (m *machine) read(name string) string {
	data, err := os.ReadFile(m.path(name))
	must(m.t, err)
	return string(data)
}

func (m *machine) mirrors(other *machine) {
	m.t.Helper()
	if m.read(store.LogFile) != other.read(store.LogFile) || m.read(store.MetaFile) != other.read(store.MetaFile) {
		m.t.Fatal("the two stores differ")
	}
}

func TestOnlyWhatIsNewCrossesARelay(t *testing.T) {
	t.Parallel()
	url := startRelay(t)
	a, b := newMachine(t, "a", url), newMachine(t, "b", url)
	a.db.Turn(strings.Repeat("long ", 20_000), "answer")
	a.db.Set("input_tokens = 10, estimated_cost_usd = 0.25")
	a.record()
	first := a.pushes(Pushed)
	b.pulls("", Pulled)
	a.pushes(ingest.Unchanged)
	b.pulls("", ingest.Unchanged)

	a.db.Turn("short", "answer")
	a.record()
	pushed, pulled := a.pushes(Pushed), b.pulls("", ingest.Extended)
	b.mirrors(a)
	if pushed.Link != first.Link || first.Bytes < 100_000 || pushed.Bytes > 3000 || pulled.Bytes != pushed.Bytes {
		t.Errorf("first %+v, then %+v and %+v", first, pushed, pulled)
	}
	sessions, _ := b.importer.Store.List()
	if s := sessions[0]; *s.Remote != (store.Remote{Host: "a", Profile: "default"}) || s.Money["m"].USD != 0.25 ||
		len(b.importer.Store.Revisions("s")) > 0 {
		t.Errorf("%+v", s)
	}
	if own, _ := Own(b.importer.Store); len(own) > 0 {
		t.Error("a pulled session would be pushed on")
	}

	// What is added to meta.json, as a signature is, travels with no byte of the log.
	viewtest.Tamper(t, a.path(store.MetaFile), `"eventCount"`, `"later": true, "eventCount"`)
	if o := a.pushes(Pushed); o.Bytes > 0 {
		t.Errorf("%+v", o)
	}
	b.pulls("", ingest.Extended)
	b.mirrors(a)
}

func TestASecretLearntLaterLeavesTheRelay(t *testing.T) {
	t.Parallel()
	const secret = "plain-looking-4711-value"
	url := startRelay(t)
	a, b := newMachine(t, "a", url), newMachine(t, "b", url)
	a.db.Turn("use "+secret, "done")
	a.record()
	old := a.pushes(Pushed).Link
	b.pulls("", Pulled)
	must(t, os.WriteFile(filepath.Join(filepath.Dir(a.db.Path), ".env"), []byte("SERVICE_API_KEY="+secret+"\n"), 0o600))
	a.record()
	if o := a.pulls("", ingest.Kept); strings.Contains(a.read(store.LogFile), secret) {
		t.Errorf("the secret came back: %+v", o)
	}
	if link := a.pushes(Pushed).Link; strings.Contains(relaytest.Download(t, link), secret) {
		t.Error("the new link holds the secret")
	}
	if status, _ := relaytest.Do(t, "GET", old, "", ""); status != 404 {
		t.Errorf("the old link answers %d", status)
	}
	o := b.pulls("", ingest.Revised)
	b.mirrors(a)
	if !strings.Contains(o.Note, "secret") || !strings.Contains(o.Note, "s@1") {
		t.Errorf("%+v", o)
	}
}

func TestARemovedSessionStaysAwayUntilAskedFor(t *testing.T) {
	t.Parallel()
	url := startRelay(t)
	a, b := newMachine(t, "a", url), newMachine(t, "b", url)
	a.record()
	a.pushes(Pushed)
	b.pulls("", Pulled)
	w, err := b.importer.Store.Lock(t.Context())
	must(t, err)
	must(t, w.Remove([]string{"s"}, time.Time{}))
	w.Unlock()
	b.pulls("", ingest.Removed)
	b.pulls("s", Pulled)
	viewtest.Tamper(t, b.path(store.LogFile), "hermes", "her")
	b.pulls("", ingest.Revised)
	b.mirrors(a)
}

func TestOneHostCannotRewriteAnothersSession(t *testing.T) {
	t.Parallel()
	url := startRelay(t)
	a, forger, b := newMachine(t, "a", url), newMachine(t, "forger", url), newMachine(t, "b", url)
	a.db.Turn("question", "the true answer")
	forger.db.Turn("question", "a false answer")
	a.record()
	forger.record()
	a.pushes(Pushed)
	b.pulls("", Pulled)
	forger.pushes(Pushed)
	for _, m := range []*machine{a, b} {
		_, err := m.Pull(t.Context(), "")
		must(t, err)
		if !strings.Contains(m.read(store.LogFile), "the true answer") {
			t.Errorf("%s took the forgery", m.host)
		}
	}
	if ids, _ := b.importer.Store.IDs(); fmt.Sprint(ids) != "[s s-2]" {
		t.Errorf("b holds %v", ids)
	}
}

func TestPullRefusesForgeriesFromARelay(t *testing.T) {
	t.Parallel()
	a := newMachine(t, "a", startRelay(t))
	a.db.Turn("question", "answer")
	a.record()
	log := a.read(store.LogFile)
	_, label := relaytest.Do(t, "GET", relaytest.API(a.pushes(Pushed).Link)+"/label", "", "")
	forgeries := relaytest.Forgeries(log)
	forgeries["cut short"] = log[:strings.LastIndex(strings.TrimSpace(log), "\n")+1]
	for kind, forged := range forgeries {
		for _, label := range []string{label, ""} {
			downloads := 0
			liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "" {
					t.Error("a link's relay was given the token")
				}
				switch {
				case strings.HasSuffix(r.URL.Path, ".jsonl"):
					downloads++
					_, _ = io.WriteString(w, forged)
				case label != "":
					_, _ = io.WriteString(w, label)
				default:
					http.NotFound(w, r)
				}
			}))
			b := newMachine(t, "b", liar.URL+"/s/link")
			o := b.pulls("", ingest.Failed)
			if ids, _ := b.importer.Store.IDs(); len(ids) > 0 || !strings.Contains(o.Note, "not stored") {
				t.Errorf("%s: stored %v: %s", kind, ids, o.Note)
			}
			b.pulls("", ingest.Failed)
			liar.Close()
			if downloads != 1 {
				t.Errorf("%s was fetched %d times in two rounds", kind, downloads)
			}
		}
	}
}

func TestTwoMachinesCarryOneSessionOn(t *testing.T) {
	t.Parallel()
	url := startRelay(t)
	old, moved, b := newMachine(t, "old", url), newMachine(t, "moved", url), newMachine(t, "b", url)
	old.db.Turn("question", "answer")
	moved.db.Turn("question", "answer")
	moved.db.Turn("after the move", "answer")
	old.record()
	moved.record()
	old.pushes(Pushed)
	b.pulls("", Pulled)
	moved.pushes(Pushed)
	for _, name := range []string{"", "s"} { // asked by name, it meets the shorter copy again
		_, err := b.Pull(t.Context(), name)
		must(t, err)
		b.mirrors(moved)
	}
	if ids, _ := b.importer.Store.IDs(); len(ids) != 1 || len(b.importer.Store.Revisions("s")) != 1 {
		t.Errorf("b holds %v", ids)
	}
}

func TestADamagedLogIsNotPushed(t *testing.T) {
	t.Parallel()
	a := newMachine(t, "a", startRelay(t))
	a.db.Turn("question", "answer")
	a.record()
	viewtest.Tamper(t, a.path(store.LogFile), "answer", "ANSWER")
	if o := a.pushes(ingest.Failed); !strings.Contains(o.Note, "does not verify") || o.Link != "" {
		t.Errorf("%+v", o)
	}
}

func TestAKeeperPushesEachChangeOnce(t *testing.T) {
	t.Parallel()
	a := newMachine(t, "a", startRelay(t))
	var rounds []string
	keeper := &Keeper{
		Remote: a.Remote,
		Host:   "a",
		Done:   func(r *Report, problems []string) { rounds = append(rounds, fmt.Sprint(r.Statuses, problems)) },
	}
	for _, grow := range []bool{true, false, true} {
		if grow {
			a.db.Turn(fmt.Sprint("question ", len(rounds)), "answer")
			a.record()
		}
		_ = keeper.Round(t.Context())
	}
	if got := fmt.Sprint(rounds); got != "[map[pushed:1] [] map[] [] map[pushed:1] []]" {
		t.Error(got)
	}
}

func TestPartsRebuildAGrowingLog(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var body []byte
		var parts []part
		for round := range rapid.IntRange(1, 2*smallRun).Draw(t, "rounds") {
			body = append(body, rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "new")...)
			if len(body) > 0 && rapid.IntRange(0, 99).Draw(t, "rewrite") == 99 {
				body[len(body)/2]++
			}
			log := fmt.Append(bytes.Clone(body), "end ", round)
			var err error
			parts, err = cut(io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))), int64(len(body)), parts)
			var rebuilt []byte
			for _, p := range parts {
				if data, ok := p.in(bytes.NewReader(log), int64(len(rebuilt))); ok {
					rebuilt = append(rebuilt, data...)
				}
			}
			if err != nil || !bytes.Equal(rebuilt, log) || len(parts) > smallRun+1 {
				t.Fatalf("%d parts make %q of %q: %v", len(parts), rebuilt, log, err)
			}
		}
	})
}

func FuzzNamesAndManifests(f *testing.F) {
	sample, err := os.ReadFile("testdata/manifest-v1.json")
	if m, parseErr := parseManifest(sample); err != nil || parseErr != nil || len(m.Parts) == 0 || m.Label.Meta == "" {
		f.Fatalf("the first format no longer opens: %v, %v", err, parseErr)
	}
	tail := ".0123456789ab.1." + strings.Repeat("0", 32) + ".json"
	for _, name := range []string{"a/s.1", "../s", "a/..", "local/s", "a/b/c", `a/..\x`, "a/\x1b[2J"} {
		f.Add(name+tail, sample)
	}
	f.Add("", []byte(`{"parts":[{"sha256":"../../other","bytes":1}]}`))
	f.Add("", []byte(`{"parts":[{"sha256":"`+strings.Repeat("0", 64)+`","bytes":-1}]}`))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		if h, ok := parseHead(
			name,
		); ok &&
			(h.name() != "heads/"+name || !filepath.IsLocal(h.key()) || h.host == store.LocalHost || strings.ContainsAny(name, "\\\x1b")) {
			t.Errorf("%q is %+v", name, h)
		}
		if m, err := parseManifest(data); err == nil {
			for _, p := range m.Parts {
				if p.Bytes < 1 || p.Bytes > maxPart || strings.ContainsAny(string(p.SHA256), "./") {
					t.Errorf("%+v", p)
				}
			}
		}
	})
}
