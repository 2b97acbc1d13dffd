package ingest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

type fields = hermestest.Fields

// rig is a store under test.
type rig struct {
	*testing.T
	*store.Store
}

func newRig(t *testing.T) rig { return rig{t, store.New(t.TempDir())} }

func (r rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) importer() *Importer { return &Importer{Store: r.Store, Now: time.Now} }

func (r rig) run(path string, options Options) *Report {
	r.Helper()
	report, err := r.importer().Import(r.Context(), []Database{{path, hermes.At(filepath.Dir(path))}}, nil, options)
	r.check(err)
	return report
}

// expect imports, and checks the statuses and that every log verifies.
func (r rig) expect(path, statuses string) *Report {
	r.Helper()
	report := r.run(path, Options{})
	if got := fmt.Sprint(report.Statuses); got != "map["+statuses+"]" || len(report.Problems) > 0 {
		r.Fatalf("got %s, want %s; %+v", got, statuses, report)
	}
	ids, _ := r.IDs()
	for _, id := range ids {
		r.check(r.open(id).Verify().Err())
	}
	return report
}

func (r rig) open(id string) *store.Log {
	r.Helper()
	log, err := r.Open(id)
	r.check(err)
	r.Cleanup(log.Close)
	return log
}

func (r rig) logPath() string { return filepath.Join(r.Dir(), "sessions", "s", store.LogFile) }

func (r rig) text(id string) string {
	r.Helper()
	var text bytes.Buffer
	_, err := text.ReadFrom(r.open(id).Reader())
	r.check(err)
	return text.String()
}

// body is a log without its costs and end.
func (r rig) body(id string) string {
	r.Helper()
	return strings.Join(strings.SplitAfter(r.text(id), "\n")[:r.open(id).Body().Events], "")
}

func (r rig) payloads(id string) (payloads []eventlog.Payload) {
	r.Helper()
	for e, err := range eventlog.Events(r.open(id).Reader()) {
		r.check(err)
		payloads = append(payloads, e.Decode())
	}
	return payloads
}

// snapshot is every file of the store, with its time and content.
func (r rig) snapshot() string {
	var all strings.Builder
	r.check(filepath.WalkDir(r.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			data, _ := os.ReadFile(path)
			fmt.Fprintln(&all, path, info.ModTime(), string(data))
		}
		return err
	}))
	return all.String()
}

func (r rig) write(path, text string) {
	r.Helper()
	r.check(os.WriteFile(path, []byte(text), 0o600))
}

func (r rig) holds(text, part string) {
	r.Helper()
	if !strings.Contains(text, part) {
		r.Errorf("%q is not in %.2000s", part, text)
	}
}

func TestSecondImportWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path, _ := hermestest.Corpus(t, "0.19.0")
	source, _ := os.ReadFile(path)
	r.expect(path, "imported:16")
	before := r.snapshot()
	r.expect(path, "unchanged:16")
	copied, _ := hermestest.Corpus(t, "0.19.0")
	r.expect(copied, "unchanged:16")
	if after, _ := os.ReadFile(path); r.snapshot() != before || !bytes.Equal(source, after) {
		t.Error("something was written")
	}
}

func TestWhatHermesChangesLaterExtendsTheLog(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	r.expect(db.Path, "imported:1")
	db.Turn("a", "A")
	r.expect(db.Path, "extended:1")
	body := r.body("s")
	db.Set("title = 'Named', model = 'other', ended_at = 1800000100, end_reason = 'cli_close', input_tokens = 5")
	db.Exec("UPDATE messages SET active = 0")
	r.expect(db.Path, "extended:1")
	db.Turn("b", "B")
	if report := r.expect(db.Path, "extended:1"); report.Events != 4 || report.Messages != 2 {
		t.Errorf("%+v", report)
	}
	fresh := newRig(t)
	fresh.expect(db.Path, "imported:1")
	if !strings.HasPrefix(r.text("s"), body) || r.text("s") != fresh.text("s") || len(r.Revisions("s")) > 0 {
		t.Errorf("got\n%s\nwant\n%s", r.text("s"), fresh.text("s"))
	}
}

func TestRowsSavedAgainUnderNewIDsExtendTheLog(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	r.expect(db.Path, "imported:1")
	body := r.body("s")
	db.Exec("DELETE FROM messages")
	db.Turn("a", "A")
	db.Turn("b", "B")
	r.expect(db.Path, "extended:1")
	if !strings.HasPrefix(r.text("s"), body) || len(r.payloads("s")) != 6 {
		t.Error(r.text("s"))
	}
}

func TestRecordOutlivesItsSource(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	db.Turn("b", "first answer")
	r.expect(db.Path, "imported:1")
	first := r.text("s")

	db.Exec("DELETE FROM messages WHERE id > 2")
	r.holds(r.expect(db.Path, "kept:1").Sessions[0].Note, "the record keeps them")
	r.expect(db.Path, "unchanged:1")

	db.Turn("b", "second answer")
	r.holds(r.expect(db.Path, "revised:1").Sessions[0].Note, "kept as s@1")
	db.Exec("UPDATE messages SET content = 'third' WHERE content = 'second answer'")
	r.expect(db.Path, "revised:1")
	db.Exec("UPDATE messages SET content = 'forth' WHERE content = 'third'")
	if report := r.run(db.Path, Options{Recheck: true}); report.Statuses[Revised] != 1 {
		t.Errorf("%+v", report)
	}

	db.Exec("DELETE FROM messages")
	db.Exec("DELETE FROM sessions")
	if r.expect(db.Path, "").Sources[0].Gone != 1 || r.text("s@1") != first || !r.open("s@3").Verify().OK {
		t.Error("something was lost")
	}
	r.holds(r.text("s@2"), "second answer")
	r.holds(r.text("s"), "forth")
}

func TestChildOutlivesItsPrunedParent(t *testing.T) {
	t.Parallel()
	const parent, child = "20261225_104713_ffe577", "20261225_104742_393002"
	r := newRig(t)
	path, _ := hermestest.Corpus(t, "0.20.0")
	r.expect(path, "imported:16")
	body, db := r.body(child), hermestest.Open(t, path)
	db.Exec("DELETE FROM messages WHERE session_id = ?", parent)
	db.Exec("DELETE FROM sessions WHERE id = ?", parent)
	db.Session = child
	db.Set("parent_session_id = NULL")
	db.Turn("more", "done")
	r.expect(path, "extended:1 unchanged:14")
	if !strings.HasPrefix(r.text(child), body) || strings.Count(r.text(child), `"type":"tool.call"`) != 1 {
		t.Error(r.text(child))
	}
}

func TestSessionsWithOneIDStayApart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var paths []string
	for i, c := range []struct{ id, text, start string }{{"s", "one", "1"}, {"s", "two", "1"}, {"s", "one", "2"}, {"S", "case", "1"}, {"../x", "path", "1"}} {
		db := hermestest.New(t, "0.9.0")
		db.Turn(c.text, "ok")
		db.Set("id = ?, started_at = ?", c.id, c.start)
		db.Exec("UPDATE messages SET session_id = ?", c.id)
		id := r.expect(db.Path, "imported:1").Sessions[0].ID
		if want := []string{"s", "s-2", "s-3", "S-4", "hermes-" + string(eventlog.Sum([]byte("../x"))[:16])}[i]; id != want {
			t.Errorf("got %s, want %s", id, want)
		}
		r.holds(r.text(id), `"text":"`+c.text)
		paths = append(paths, db.Path)
	}
	for _, path := range paths {
		r.expect(path, "unchanged:1")
	}
}

func TestOlderCopyOfADatabaseChangesNothing(t *testing.T) {
	t.Parallel()
	r, older, newer := newRig(t), hermestest.New(t, "0.19.0"), hermestest.New(t, "0.19.0")
	older.Turn("a", "A")
	newer.Turn("a", "A")
	newer.Turn("b", "B")
	r.expect(older.Path, "imported:1")
	r.expect(newer.Path, "extended:1")
	before := r.snapshot()
	r.expect(older.Path, "kept:1")
	if r.snapshot() != before {
		t.Error("the store changed")
	}
}

func TestRemovedSessionsComeBackOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	r.expect(db.Path, "imported:1")
	w, err := r.Lock(t.Context())
	r.check(err)
	r.check(w.Remove([]string{"s"}, time.Time{}))
	w.Unlock()
	r.expect(db.Path, "removed:1")
	db.Turn("b", "B")
	r.expect(db.Path, "removed:1")
	if report := r.run(db.Path, Options{Thread: "s"}); report.Statuses[Imported] != 1 {
		t.Errorf("%+v", report)
	}
	db.Turn("c", "C")
	r.expect(db.Path, "extended:1")
}

func TestGrowthNeverHidesTampering(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("true words", "A")
	r.expect(db.Path, "imported:1")
	r.write(r.logPath(), strings.Replace(r.text("s"), "true words", "fake words", 1))
	db.Turn("b", "B")
	r.run(db.Path, Options{})
	if r.open("s").Verify().OK {
		t.Error("the change no longer shows")
	}
	r.holds(r.run(db.Path, Options{Thread: "s"}).Sessions[0].Note, "did not verify")
	r.holds(r.text("s"), "true words")
	r.holds(r.text("s@1"), "fake words")
	r.write(r.logPath(), "")
	r.expect(db.Path, "revised:1")
}

func TestStoreFromTheFirstReleaseOpensAndGrows(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	r.check(os.CopyFS(r.Dir(), os.DirFS("testdata/store-v1")))
	sessions, problems := r.List()
	removed, err := r.Removed()
	if len(sessions) != 1 || len(problems) > 0 || err != nil || len(removed) != 1 || !r.open("s@1").Verify().OK {
		t.Fatal(sessions, problems, removed, err)
	}
	if s := sessions[0]; s.Summary.Title != "Sample" || s.Money["m"].USD != 0.25 || len(s.Notes) != 1 ||
		s.Summary.Files[0].Path != "/p/f" {
		t.Errorf("%+v", s)
	}
	body := r.body("s")
	sampleSession(db)
	db.Turn("again "+sampleKey, "ok")
	r.expect(db.Path, "extended:1")
	if !strings.HasPrefix(r.text("s"), body) || strings.Count(r.text("s"), "[REDACTED:SAMPLE_TOKEN]") != 2 {
		t.Error(r.text("s"))
	}
}

const sampleKey = "q7Rw2-sample-9xKp4Zt"

// sampleSession is the session in testdata/store-v1.
func sampleSession(db *hermestest.DB) {
	db.Row("user", "use "+sampleKey, "", "")
	db.Tool("", "write_file", fields{"path": "f", "content": "a\n"}, fields{"bytes_written": 2})
	db.Set("title = 'Sample', input_tokens = 7, estimated_cost_usd = 0.25")
}

func TestNewerStoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	r.expect(db.Path, "imported:1")
	r.write(filepath.Join(r.Dir(), "sessions", "s", "herma.json"), `{"version":2,"summary":[]}`)
	before := r.text("s")
	db.Turn("b", "B")
	r.run(db.Path, Options{})
	if _, problems := r.List(); len(problems) != 1 || !strings.Contains(problems[0].Error(), "upgrade herma") ||
		r.text("s") != before {
		t.Error(problems)
	}
}
