package ingest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/redact"
	"herma/internal/view/report"
)

func (r rig) catchUp(reach Reach) Lag {
	r.Helper()
	lag, err := r.importer().CatchUp(r.Context(), nil, reach)
	r.check(err)
	return lag
}

func (r rig) listed() []report.Session {
	stored, _ := r.List()
	return report.Sessions(stored, nil, time.Now())
}

func (r rig) stats(by string) report.Stats {
	return report.StatsOf(r.listed(), report.Filter{}, by, time.UTC)
}

func TestCatchingUp(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Turn("first", "answer")
	r.expect(db.Path, "imported:1")
	db.Turn("second", "answer")
	db.Start("new")
	before := r.text("s")
	if lag := r.catchUp(LookOnly); !slices.Equal(lag.Behind, []string{"s"}) || lag.Unrecorded != 1 || r.text("s") != before {
		t.Errorf("a look gave %+v", lag)
	}
	if lag := r.catchUp(Unsigned); len(lag.Behind)+len(lag.Problems)+lag.Unrecorded > 0 || len(r.listed()) != 2 {
		t.Errorf("a catch-up gave %+v", lag)
	}
	r.holds(r.text("s"), "second")

	r.write(r.logPath(), before)
	if lag := r.catchUp(Unsigned); !slices.Equal(lag.Behind, []string{"s"}) || r.open("s").Verify().OK {
		t.Errorf("a catch-up hid damage: %+v", lag)
	}
}

func TestACatchUpDoesNotWidenAnImport(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Start("other")
	r.run(db.Path, Options{Thread: "other"})
	db.Turn("later", "answer")
	if lag := r.catchUp(Unsigned); lag.Unrecorded != 1 || len(r.listed()) != 1 {
		t.Errorf("%+v", lag)
	}
	r.holds(r.text("other"), "later")
}

func TestAMissingFileIsDamage(t *testing.T) {
	t.Parallel()
	for _, name := range []string{store.LogFile, store.MetaFile} {
		r, db := newRig(t), hermestest.New(t, "0.20.0")
		db.Turn("first", "answer")
		r.expect(db.Path, "imported:1")
		path, aside := filepath.Join(r.Dir(), "sessions", "s", name), filepath.Join(t.TempDir(), name)
		r.check(os.Rename(path, aside))
		r.holds(strings.Join(r.run(db.Path, Options{}).Problems, "\n"), "damaged: its "+name+" is missing")
		r.check(os.Rename(aside, path))
		r.expect(db.Path, "unchanged:1")

		r.check(os.Remove(path))
		r.run(db.Path, Options{Thread: "s"})
		r.expect(db.Path, "unchanged:1")
		if ids, _ := r.IDs(); len(ids) != 1 {
			t.Errorf("without %s the store came to hold %v", name, ids)
		}
	}
}

func TestAClonedSessionCountsOnce(t *testing.T) {
	t.Parallel()
	r, original, clone := newRig(t), hermestest.New(t, "0.20.0"), hermestest.New(t, "0.20.0")
	for i, db := range []*hermestest.DB{original, clone} {
		db.Turn("in common", "answer")
		db.Turn([]string{"here", "there"}[i], "answer")
		db.Set("input_tokens = ?", 200+i*100) // 100 of them before the clone was made
		r.expect(db.Path, "imported:1")
	}
	if total := r.stats("day").Total; total.Sessions != 1 || total.Messages != 6 || total.Tokens != 400 || !total.Apportioned {
		t.Errorf("%+v", total)
	}
}

func TestTheChatAfterAResetIsNoSubagent(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Row("user", "delegate", "", "")
	db.Start("helper") // older releases give a subagent its parent's source
	db.Set("parent_session_id = 's'")
	db.Turn("task", "done")
	db.Session = "s"
	db.Row("assistant", "it is done", "", "")
	db.Start("next")
	db.Set("parent_session_id = 's'")
	db.Turn("hello again", "answer")
	// Without the reason for its parent's end, the log comes out as earlier releases wrote it.
	r.expect(db.Path, "imported:3")
	before := r.body("next")
	r.holds(before, `"relation":"subagent"`)
	db.Exec(
		"UPDATE sessions SET end_reason = 'session_reset', ended_at = (SELECT started_at FROM sessions WHERE id = 'next') WHERE id = 's'",
	)
	db.Turn("more", "answer")
	r.run(db.Path, Options{Recheck: true})
	fresh := newRig(t)
	fresh.expect(db.Path, "imported:3")
	if !strings.HasPrefix(r.body("next"), before) || len(r.Revisions("next")) > 0 ||
		strings.Contains(fresh.text("next"), "subagent") {
		t.Error("the stored log was revised, or a fresh one names a subagent")
	}
	want := map[string]eventlog.Relation{"helper": eventlog.Subagent, "next": eventlog.Successor}
	for _, s := range append(r.listed(), fresh.listed()...) {
		if s.Relation != want[s.ID] {
			t.Errorf("%s is a %q", s.ID, s.Relation)
		}
	}
}

func TestUsageIsKeptWholeAndDatedByModel(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	for _, model := range []string{"m", "later"} {
		db.Exec("INSERT INTO session_model_usage(session_id, model, input_tokens, estimated_cost_usd, first_seen, last_seen) "+
			"VALUES('s', ?, 100, 1, ?, ?)", model, db.Now+1, db.Now+2)
		db.Turn("question", "answer")
		db.Now += 24 * 60 * 60
	}
	db.Set("input_tokens = 200, estimated_cost_usd = 2")
	r.expect(db.Path, "imported:1")
	for i, day := range r.stats("day").Groups {
		if len(day.Models) != 1 || day.Models[0].Model != []string{"m", "later"}[i] || *day.CostUSD != 1 {
			t.Errorf("%+v", day)
		}
	}
	db.Set("input_tokens = 1000, estimated_cost_usd = 10")
	r.expect(db.Path, "extended:1")
	if total := r.stats("model").Total; total.Tokens != 1000 || *total.CostUSD != 10 || total.UnpricedTokens != 0 {
		t.Errorf("%+v", total)
	}
}

func TestAnEditThroughToolCallIsRecorded(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	write := fields{"name": "write_file", "arguments": hermestest.JSON(fields{"path": "/p/a.txt", "content": "one\n"})}
	db.Tool("", "tool_call", fields{"calls": []fields{write}}, fields{"bytes_written": 4, "resolved_path": "/p/a.txt"})
	db.Tool("", "tool_call", fields{"name": "terminal", "arguments": fields{"command": "ls"}}, fields{"exit_code": 0})
	r.expect(db.Path, "imported:1")
	r.holds(r.text("s"), `"source":"write_file"`)
	if counts := r.listed()[0].Counts; counts.Edits != 1 || counts.Unproven != 0 || counts.Commands != 1 {
		t.Errorf("%+v", counts)
	}
}

func TestALearntSecretLeavesStoredLogs(t *testing.T) {
	t.Parallel()
	const secret = "plain-looking-4711-value"
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Turn("use "+secret, "answer")
	r.expect(db.Path, "imported:1")
	r.check(r.importer().Learn(r.Context(), []redact.Secret{{Name: "KEY", Value: secret}}))
	r.catchUp(Unsigned)
	r.holds(r.text("s"), "use [REDACTED:KEY]")
}

func TestNewShapesLeaveStoredLogs(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Turn("use "+"glpat-"+"Zq7Lm4Rt8Wx2Kp5Vn9Bc", "answer")
	// An exception stands in for a release that lacks the shape.
	config, secrets := filepath.Join(r.Dir(), "config.yaml"), filepath.Join(r.Dir(), "secrets.json")
	r.write(config, "redact:\n  allow: ['glpat.*']\n")
	r.expect(db.Path, "imported:1")
	r.write(config, "")
	r.write(secrets, `{"version":1,"salt":"s","known":[],"pending":false,"patterns":[]}`)
	r.catchUp(Unsigned)
	r.holds(r.text("s"), "use [REDACTED:gitlab-token]")
}

func TestOneDatabasesProblemLeavesTheNextOnTheFastPath(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	bad := filepath.Join(t.TempDir(), "state.db")
	r.write(bad, strings.Repeat("no database", 100))
	result, err := r.importer().Import(r.Context(), []Database{{Path: bad}, {Path: db.Path}}, nil, Options{})
	r.check(err)
	if len(result.Problems) != 1 || r.Source(Database{Path: db.Path}.Resolved().Path).State == "" {
		t.Errorf("%+v", result)
	}
}

func (r rig) remove(id string) {
	r.Helper()
	w, err := r.Lock(r.Context())
	r.check(err)
	defer w.Unlock()
	r.check(w.Remove([]string{id}, time.Time{}))
}

func TestRemovingACloneKeepsTheGuardLogOfTheOriginal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, prompt := range []string{"here", "there"} {
		db := hermestest.New(t, "0.20.0")
		db.Turn(prompt, "answer")
		r.expect(db.Path, "imported:1")
	}
	r.check(r.AppendGuardLog([]byte(`{"session":"s","subject":"was stopped"}`)))
	r.remove("s-2")
	r.holds(r.snapshot(), "was stopped")
	r.remove("s")
	r.neverHolds("was stopped")
}

func TestARemovedSessionThatIsStillUsedIsNamedOnce(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Now = 1e9
	db.Turn("long ago", "answer")
	r.expect(db.Path, "imported:1")
	r.remove("s")
	r.write(
		filepath.Join(r.Dir(), "removed.json"),
		`{"version":1,"sessions":[{"nativeId":"s","startedAt":"0001-01-01T00:00:00Z"}]}`,
	)
	if note := r.expect(db.Path, "removed:1").Sessions[0].Note; note != "" {
		t.Errorf("an idle session has the note %q", note)
	}
	db.Now = float64(time.Now().Unix() - 3600)
	db.Turn("again", "answer")
	importer := r.importer()
	for _, want := range []bool{true, false} {
		result, err := importer.Import(t.Context(), []Database{{Path: db.Path}}, nil, Options{})
		r.check(err)
		if got := strings.Contains(result.Sessions[0].Note, "'herma import --thread s'"); got != want {
			t.Errorf("%+v", result.Sessions)
		}
	}
}

func TestAPanicCostsOneSession(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.20.0")
	db.Start("other")
	var calls atomic.Int32
	importer := &Importer{Store: r.Store, Now: func() time.Time {
		if calls.Add(1) == 1 {
			panic("a bug")
		}
		return time.Now()
	}}
	result, err := importer.Import(t.Context(), []Database{{Path: db.Path}}, nil, Options{})
	r.check(err)
	if result.Statuses[Failed] != 1 || result.Statuses[Imported] != 1 {
		t.Fatalf("%+v", result)
	}
	r.holds(result.Problems[0], "panic: a bug")
}
