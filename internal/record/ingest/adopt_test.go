package ingest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
)

func (r rig) adopt(path string) *Report {
	r.Helper()
	target, err := Inspect(path)
	r.check(err)
	report, err := r.importer().Adopt(r.Context(), target.Logs)
	r.check(err)
	return report
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	theirs, r, db := newRig(t), newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	theirs.expect(db.Path, "imported:1")
	older := filepath.Join(t.TempDir(), "older.jsonl")
	r.write(older, strings.ReplaceAll(theirs.text("s"), "\n", "\r\n"))
	db.Turn("b", "B")
	theirs.expect(db.Path, "extended:1")
	for _, step := range []struct {
		path   string
		status Status
	}{{older, Adopted}, {older, Unchanged}, {filepath.Dir(theirs.logPath()), Revised}, {theirs.Dir(), Unchanged}, {older, Kept}} {
		if report := r.adopt(step.path); report.Statuses[step.status] != 1 {
			t.Fatalf("want %s: %+v", step.status, report)
		}
	}
	for ours, original := range map[string]string{
		"revisions/s/1/" + store.LogFile: older,
		"sessions/s/" + store.LogFile:    theirs.logPath(),
		"sessions/s/" + store.MetaFile:   filepath.Join(theirs.Dir(), "sessions/s", store.MetaFile),
	} {
		got, _ := os.ReadFile(filepath.Join(r.Dir(), ours))
		if want, err := os.ReadFile(original); err != nil || string(got) != string(want) {
			t.Errorf("%s differs", ours)
		}
	}
	db.Turn("c", "C")
	r.expect(db.Path, "extended:1")
}

func TestAdoptRefusesWhatDoesNotVerify(t *testing.T) {
	t.Parallel()
	theirs, r, db := newRig(t), newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("true words", "A")
	theirs.expect(db.Path, "imported:1")
	r.write(theirs.logPath(), strings.Replace(theirs.text("s"), "true", "fake", 1))
	r.holds(r.adopt(theirs.logPath()).Problems[0], "event 1 ")
	if ids, _ := r.IDs(); len(ids) > 0 {
		t.Error(ids)
	}
}

func TestAdoptAgitsOwnLog(t *testing.T) {
	t.Parallel()
	r, path := newRig(t), hermestest.Outside(t, "agit/events.jsonl")
	want, _ := os.ReadFile(path)
	if report := r.adopt(path); report.Events != 22 || report.ToolCalls != 5 || r.text(report.Sessions[0].ID) != string(want) {
		t.Errorf("%+v", report)
	}
}
