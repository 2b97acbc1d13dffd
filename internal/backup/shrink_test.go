package backup

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/hermestest"
	"herma/internal/settings"
)

func (f *fixture) sql(name string, statements ...string) {
	db := hermestest.Open(f.t, f.path(name))
	defer db.Close()
	for _, statement := range statements {
		db.Exec(statement)
	}
}

func TestThinningKeepsTheBackupBeforeEachKindOfLoss(t *testing.T) {
	t.Parallel()
	for want, lose := range map[string]func(*fixture){
		"table tasks of kanban.db":    func(f *fixture) { f.sql("kanban.db", "DELETE FROM tasks") },
		"database kanban.db":          func(f *fixture) { f.check(os.Remove(f.path("kanban.db"))) },
		"SOUL.md":                     func(f *fixture) { f.check(os.Remove(f.path("SOUL.md"))) },
		"cron/jobs.json":              func(f *fixture) { f.check(os.Remove(f.path("cron/jobs.json"))) },
		"conversation text":           func(f *fixture) { f.sql("state.db", "UPDATE messages SET content = NULL") },
		"sessions":                    func(f *fixture) { f.sql("state.db", "DELETE FROM messages WHERE id % 10 = 0") },
		"table sessions of":           func(f *fixture) { f.sql("state.db", "PRAGMA foreign_keys=OFF", "DELETE FROM sessions") },
		"table session_model_usage":   func(f *fixture) { f.sql("state.db", "DELETE FROM session_model_usage") },
		"column messages.tool_calls":  func(f *fixture) { f.sql("state.db", "UPDATE messages SET tool_calls = NULL") },
		"jobs in cron/jobs.json":      func(f *fixture) { f.put("cron/jobs.json", `{"jobs": []}`) },
		"content of memories/USER.md": func(f *fixture) { f.put("memories/USER.md", "") },
		"SKILL.md files":              func(f *fixture) { f.put("skills/a/SKILL.md", "") },
		"workspace/": func(f *fixture) {
			for i := range 100 {
				f.put(fmt.Sprintf("workspace/%d.md", i), "")
			}
		},
		"skills": func(f *fixture) {
			moved := f.t.TempDir() + "/skills"
			f.check(os.Rename(f.path("skills"), moved))
			f.check(os.Symlink(moved, f.path("skills")))
		},
		"": func(f *fixture) {
			f.sql("kanban.db", "DELETE FROM tasks WHERE id < 5")
			f.sql("state.db", "DELETE FROM messages WHERE id = (SELECT max(id) FROM messages)", "DELETE FROM async_delegations")
			f.put("cron/jobs.json", `{"jobs": [{"id": "a"}, {"id": "b"}]}`)
			f.put("memories/USER.md", "tea")
		},
	} {
		f := newFixture(t, "0.19.0")
		f.putNotes(100)
		f.put("SOUL.md", "kind")
		f.put("cron/jobs.json", `{"jobs": [{"id": "a"}, {"id": "b"},
			{"schedule": {"kind": "once"}}, {"schedule": {"kind": "once"}}, {"schedule": {"kind": "once"}},
			{"repeat": {"times": 2}}, {"repeat": {"times": 3}}, {"repeat": {"times": 4}}]}`)
		f.put("memories/MEMORY.md", strings.Repeat("a fact\n", 9))
		f.put("memories/USER.md", "likes tea, and tea")
		f.put("skills/a/SKILL.md", "a skill")
		f.put("skills/a/run.sh", "true")
		f.put("kanban.db", "")
		f.sql("kanban.db", "CREATE TABLE tasks AS WITH n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n LIMIT 20) SELECT id FROM n")
		o := Options{Output: t.TempDir(), Keep: 1}
		good := must(f.Create(t.Context(), o))
		lose(f)
		var warnings string
		for range 2 {
			f.now = f.now.Add(time.Hour)
			warnings += must(f.Create(t.Context(), o)).emptied
		}
		if fsutil.Exists(good.Path) != (want != "") || !strings.Contains(warnings, want) {
			t.Errorf("%q: kept %v, with %q", want, fsutil.Exists(good.Path), warnings)
		}
	}
}

func TestALossIsToldUntilItIsMadeGoodOrAWeekOld(t *testing.T) {
	t.Parallel()
	for _, isMadeGood := range []bool{true, false} {
		f, config := newFixture(t, "0.9.0"), settings.Backup{Daily: true}
		f.put("SOUL.md", "kind")
		good, sessions := must(f.Daily(t.Context(), config)), must(os.ReadFile(f.path("state.db")))
		f.put("state.db", "")
		for range 3 {
			f.now = f.now.AddDate(0, 0, 1)
			must(f.Create(t.Context(), Options{Secrets: true, Keep: 1}))
			must(f.Daily(t.Context(), config))
			if got := f.Status().Warning; strings.Count(got, "conversation text") != 1 || !fsutil.Exists(good.Path) {
				t.Errorf("the status says %q", got)
			}
		}
		if isMadeGood {
			f.put("state.db", string(sessions))
		} else {
			f.now = f.now.Add(lossMemory)
		}
		if f.backUp(Options{Secrets: true}); f.Status().Warning != "" {
			t.Errorf("made good %v: %q", isMadeGood, f.Status().Warning)
		}
	}
}

func TestTheLastBackupOfAnEarlierHermaStays(t *testing.T) {
	t.Parallel()
	var backups []Info
	for i, version := range []int{0, 0, measuresVersion, measuresVersion} {
		backups = append(backups, Info{Path: fmt.Sprint(i), Contents: &Contents{size: measures{Version: version}}})
	}
	if extra := surplus(backups, lastN(1)); len(extra) != 2 || extra[0].Path != "2" || extra[1].Path != "0" {
		t.Errorf("%+v", extra)
	}
}

func TestOnlyAWholeBackupIsTheLastGoodOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.put("SOUL.md", "kind")
	f.check(os.WriteFile(f.Store+"/config.yaml", []byte("backup: {exclude: [models/]}"), 0o600))
	for _, o := range []Options{{NoSessions: true}, {Exclude: []string{"memories"}}} {
		if f.backUp(o); f.Status().Last != nil {
			t.Errorf("%+v counts", o)
		}
	}
	whole := f.backUp(Options{Exclude: []string{"models"}, Output: t.TempDir()})
	if last := f.Status().Last; last == nil || last.Path != whole.Path {
		t.Errorf("with a standing exclusion: %+v", last)
	}
	if f.check(os.Remove(whole.Path)); f.Status().Last != nil {
		t.Errorf("%+v stands in", f.Status().Last)
	}
}

func TestAnEmptySessionDatabaseIsNamed(t *testing.T) {
	t.Parallel()
	for _, isDaily := range []bool{true, false} {
		f, config := newFixture(t, "0.9.0"), settings.Backup{Daily: true}
		good := must(f.Daily(t.Context(), config))
		f.put("state.db", "")
		f.now = f.now.Add(time.Minute)
		if got := f.Status().Warning; !strings.Contains(got, "state.db is empty") {
			t.Errorf("the status says %q", got)
		}
		var r *Result
		if isDaily {
			r = must(f.Daily(t.Context(), config))
		} else {
			r = must(f.Create(t.Context(), Options{}))
		}
		if !strings.Contains(r.emptied, "sessions") || !fsutil.Exists(good.Path) {
			t.Errorf("daily %v: %q", isDaily, r.emptied)
		}
	}
}

func TestWhatStaysOutIsNamed(t *testing.T) {
	t.Parallel()
	f, outside := newFixture(t, "0.9.0"), t.TempDir()
	for _, name := range []string{"cache/mine.txt", "herma-manifest.json", "trip.db-journal", "gateway.lock"} {
		f.put(name, "mine")
	}
	f.check(os.Symlink(outside, f.path("skills")))
	want := "[{cache/mine.txt counts as code or cache} {herma-manifest.json has the name of a backup's own manifest: rename it} " +
		"{trip.db-journal is named like a side file of a database that is not there}]"
	if got := fmt.Sprint(must(f.Daily(t.Context(), settings.Backup{Daily: true})).LeftOut); got != want {
		t.Error(got)
	}
	if got := f.Status().Warning; got != "the backup does not include "+outside+" (the link skills)" {
		t.Error(got)
	}
}

func TestADamagedDailyBackupIsListedAsSuch(t *testing.T) {
	t.Parallel()
	for _, days := range []int{1, 2} {
		f, config := newFixture(t, "0.9.0"), settings.Backup{Daily: true, Keep: settings.Keep{Days: days}}
		damaged := must(f.Daily(t.Context(), config))
		f.check(os.Truncate(damaged.Path, damaged.Size-1))
		if must(f.List())[0].Problem == "" {
			t.Error("it is listed as sound")
		}
		f.now = f.now.AddDate(0, 0, 1)
		if got := fmt.Sprint(must(f.Daily(t.Context(), config)).Warnings); !strings.Contains(got, "when it was made") {
			t.Error(got)
		}
		if list := must(f.List()); list[0].Problem != "" || days == 2 && list[1].Problem == "" {
			t.Errorf("once it is replaced: %+v", list)
		}
	}
}

func TestACutDatabaseGetsNoSideFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.put("cut.db", "")
	f.sql("cut.db", "PRAGMA journal_mode=WAL", "CREATE TABLE t AS SELECT zeroblob(50000)")
	f.check(os.Truncate(f.path("cut.db"), 9000))
	f.partial(Options{})
	if fsutil.Exists(f.path("cut.db-wal")) || fsutil.Exists(f.path("cut.db-shm")) {
		t.Error("it has side files")
	}
}
