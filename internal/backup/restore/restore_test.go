package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/hermestest"
)

func TestEveryReleaseRestoresAndMergesIntoTheOldestAndNewest(t *testing.T) {
	t.Parallel()
	for _, release := range hermestest.Releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			from := newMachine(t).with(release)
			from.sql("PRAGMA journal_mode=WAL", "UPDATE messages SET content = char(0) || 'json:[]' WHERE id = 1")
			data, fresh := from.backUp(true), newMachine(t)
			fresh.restore(data, Options{})
			fresh.expectTree(from.tree())
			fresh.sound()
			for _, sql := range []string{"PRAGMA journal_mode", "SELECT sql FROM sqlite_schema ORDER BY name", "SELECT k || v FROM messages_fts_config",
				"SELECT rowid FROM messages_fts('file')"} {
				if got := fresh.sql(sql); !slices.Equal(got, from.sql(sql)) {
					t.Errorf("%s: %v", sql, got)
				}
			}
			for _, other := range []string{"0.9.0", "0.20.0"} {
				to := newMachine(t).with(other)
				to.restore(data, Options{})
				to.sound()
				merged := to.conversations()
				if slices.ContainsFunc(from.conversations(), func(c string) bool { return !slices.Contains(merged, c) }) ||
					to.restore(data, Options{}).Changed {
					t.Errorf("into %s: a session is missing, or came twice", other)
				}
			}
		})
	}
}

func TestSessionsThatBothSidesHave(t *testing.T) {
	t.Parallel()
	from, to := newMachine(t).with("0.20.0"), newMachine(t).with("0.20.0")
	for _, id := range []string{"longer", "shorter", "both", "rewound"} {
		from.say(id, "a")
		to.say(id, "a")
	}
	from.say("longer", "b")
	to.say("shorter", "b")
	from.say("both", "theirs")
	to.say("both", "ours")
	from.say("child", "c")
	to.sql("UPDATE sessions SET input_tokens = 5, title = 'Plan' WHERE id = 'both'",
		"UPDATE sessions SET input_tokens = 5 WHERE id = 'longer'")
	from.sql(
		"UPDATE sessions SET input_tokens = 7 WHERE id IN ('longer', 'shorter')",
		"UPDATE sessions SET title = 'Plan' WHERE id = 'both'",
		"UPDATE messages SET active = 0 WHERE session_id = 'rewound'",
		"INSERT INTO system_prompts VALUES('h', 'be kind')",
		"UPDATE sessions SET parent_session_id = 'both', system_prompt_hash = 'h', handoff_state = 'pending', pinned = 1 WHERE id = 'child'",
		"INSERT INTO state_meta VALUES('goal:child', 'g'), ('other', 'x')",
	)
	data := from.backUp(true)
	fork := to.restore(data, Options{}).Changes[0].Sessions.Forked["both"]
	to.sound()
	got := to.sql(
		"SELECT concat_ws(' ', id, input_tokens, title, parent_session_id, handoff_state, (SELECT group_concat(content || active) " +
			"FROM messages WHERE session_id = s.id), (SELECT value FROM state_meta WHERE key IN ('goal:' || id, 'other'))) FROM sessions s WHERE started_at = 1 ORDER BY id",
	)
	if want := []string{
		"both 5 Plan a1,ours1",
		fork + " 0 Plan (restored) a1,theirs1",
		"child 0 " + fork + " c1 g",
		"longer 7 a1,b1",
		"rewound 0 a0",
		"shorter 0 a1,b1",
	}; !slices.Equal(
		got,
		want,
	) {
		t.Errorf("got %q", got)
	}
	from.say("both", "more")
	if m := to.restore(from.backUp(true), Options{}).Changes[0].Sessions; m.Changes() != 1 ||
		!slices.Equal(m.Extended, []string{fork}) {
		t.Errorf("a later backup gave %+v", m)
	}
	old := newMachine(t).with("0.9.0")
	if m := old.restore(data, Options{}).Changes[0].Sessions; !slices.Contains(m.Dropped, "sessions.pinned") ||
		old.sql("SELECT system_prompt FROM sessions WHERE id = 'child'")[0] != "be kind" {
		t.Errorf("dropped %v", m.Dropped)
	}
}

const fakeKey = "q8Zr2LmX0vTb7NcK4wHs9YdF"

func TestBlankedSecretsNeitherBlankNorShadow(t *testing.T) {
	t.Parallel()
	from := newMachine(t, ".env", "A_KEY="+fakeKey+"\nB_KEY=b"+fakeKey+"\n", "config.yaml",
		"model:\n  api_key: c"+fakeKey+"\n", "scripts/s.sh", "use "+fakeKey)
	data := from.backUp(false)
	for _, strategy := range []Strategy{Merge, Replace} {
		to := newMachine(t, ".env", "A_KEY=mine\n", "config.yaml", "model:\n  api_key: \"real\"\n", "scripts/s.sh", "use mine")
		check(os.Chtimes(to.path("scripts/s.sh"), time.Unix(1, 0), time.Unix(1, 0)))
		r := to.restore(data, Options{Strategy: strategy})
		to.expect(".env", "A_KEY=mine\n# B_KEY=\n")
		to.expect("config.yaml", "model:\n  api_key: \"real\"\n")
		to.expect("scripts/s.sh", "use mine")
		if !slices.Equal(r.Missing, []Missing{{".env", "B_KEY"}}) {
			t.Errorf("%s: missing %v", strategy, r.Missing)
		}
	}
	to := newMachine(t)
	if r := to.restore(data, Options{}); len(r.Missing) != 4 || len(conf.EnvValues(to.read(".env"))) > 0 ||
		to.restore(data, Options{}).Changed {
		t.Errorf("missing %v", r.Missing)
	}
	to.restore(from.backUp(true), Options{})
	to.expect("config.yaml", from.read("config.yaml"))
	to.expect("scripts/s.sh", from.read("scripts/s.sh"))
}

func TestQuestionsAndDiffs(t *testing.T) {
	t.Parallel()
	from := newMachine(t, ".env", "A_KEY="+fakeKey+"\nPIN=4711\n", "config.yaml", "password: pw1\nname: new\n",
		"skills/a/SKILL.md", "use "+fakeKey+"\n", "skills/b/SKILL.md", "b", "plugins/p/x", "x")
	to := newMachine(t, ".env", "A_KEY=pw2\n", "config.yaml", "password: pw3\nname: old\n", "skills/a/SKILL.md", "mine\n")
	var asked, diffs string
	to.restore(from.backUp(true), Options{Ask: func(s Section, diff func() string) (Strategy, error) {
		asked += fmt.Sprintln(s.Name, s.Here, s.Backup)
		diffs += diff()
		return map[string]Strategy{"config": Replace, ".env": Merge, "skills": Leave}[s.Name], nil
	}})
	if asked != "config 2 2\n.env 1 2\nskills 1 2\n" || fsutil.Reachable(to.path("skills/b")) ||
		!fsutil.Reachable(to.path("plugins/p/x")) {
		t.Errorf("asked %s", asked)
	}
	to.expect("config.yaml", from.read("config.yaml"))
	for text, shown := range map[string]bool{fakeKey: false, "pw": false, "4711": false, "+name: new": true, "+PIN=": true, "-mine": true} {
		if strings.Contains(diffs, text) != shown {
			t.Errorf("%s in:\n%s", text, diffs)
		}
	}
}

func TestADamagedHomeIsNotMergedInto(t *testing.T) {
	t.Parallel()
	from := newMachine(t, "config.yaml", "a: 1\n").with("0.19.0")
	data, database := from.backUp(true), from.read("state.db")
	for _, files := range [][]string{{"state.db", database[:len(database)/2]}, {"state.db", "text"}, {"config.yaml", "a: [\n"}} {
		to := newMachine(t, files...)
		if _, err := to.try(data, Options{}); err == nil || !strings.Contains(err.Error(), "--strategy replace") {
			t.Fatal(err)
		}
		to.restore(data, Options{Strategy: Replace})
		to.sound()
		to.undo()
		to.expect(files[0], files[1])
	}
}

func TestOtherNamesForTheSameData(t *testing.T) {
	t.Parallel()
	from := newMachine(t, "pairing/slack.json", "theirs").with("0.19.0")
	want := len(from.conversations())
	check(os.Rename(from.path("state.db"), from.path("sessions.db")))
	to := newMachine(t, "platforms/pairing/telegram.json", "ours").with("0.20.0")
	want += len(to.conversations())
	to.restore(from.backUp(true), Options{})
	to.expect("platforms/pairing/slack.json", "theirs")
	if len(to.conversations()) != want || fsutil.Reachable(to.path("sessions.db")) ||
		fsutil.Reachable(to.path("pairing/slack.json")) {
		t.Error(to.tree())
	}
}

func TestAFileThatChangesDuringTheRestoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	to := newMachine(t, "memories/USER.md", "ours")
	r := must(to.try(zipOf(".env", "", "memories/USER.md", "theirs"), Options{Progress: func(label string, done, _ int64) {
		if label == "writing" && done == 1 {
			to.put("memories/USER.md", "newer")
		}
	}}))
	to.undo()
	if len(r.Problems) != 1 {
		t.Errorf("%+v", r)
	}
	to.expect("memories/USER.md", "newer")
}

func TestAnIndexThatOnlyHermesCanBuildIsLeftOut(t *testing.T) {
	t.Parallel()
	m := newMachine(t).with("0.20.0")
	skipped, err := dbcopy.Reindex(
		t.Context(),
		m.path("state.db"),
		[]string{
			"CREATE VIRTUAL TABLE messages_fts_cjk USING fts5(content, tokenize='cjk')",
			"CREATE TRIGGER messages_fts_cjk_insert AFTER INSERT ON messages BEGIN INSERT INTO messages_fts_cjk VALUES(new.content); END",
		},
		true,
	)
	m.say("s", "still writable")
	if err != nil || len(skipped) != 1 {
		t.Error(skipped, err)
	}
	if _, err := dbcopy.Reindex(t.Context(), m.path("state.db"), []string{"DELETE FROM messages"}, true); err == nil {
		t.Error("a statement that makes no index was run")
	}
}

func TestUndoKeepsWhatCameLater(t *testing.T) {
	t.Parallel()
	to := newMachine(t, "memories/USER.md", "ours").with("0.20.0")
	want := len(to.conversations()) + 1
	to.restore(newMachine(t, "memories/USER.md", "theirs", "skills/a/x", "x").with("0.19.0").backUp(true), Options{})
	to.say("later", "hello")
	to.put("memories/USER.md", "later")
	to.put("skills/a/y", "y")
	u := to.undo()
	to.sound()
	to.expect("memories/USER.md", "ours")
	to.expect("skills/a/y", "y")
	if len(u.Later) != 2 || string(must(os.ReadFile(u.Later[1].Copy))) != "later" || u.Sessions != 1 ||
		len(to.conversations()) != want {
		t.Errorf("%+v", u)
	}
}

func TestUndoReadsAVersion1Journal(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "SOUL.md", "new", "../herma/restores/000001/before/SOUL.md", "old")
	sample := string(must(os.ReadFile("testdata/journal-v1.json")))
	m.put("../herma/restores/000001/journal.json", strings.ReplaceAll(sample, "/home/alice/.hermes", filepath.ToSlash(m.home)))
	if u := m.undo(); len(u.Later) > 0 {
		t.Errorf("%+v", u)
	}
	m.expect("SOUL.md", "old")
}

func TestASectionNamesTheOtherProfilesThatItChanges(t *testing.T) {
	t.Parallel()
	data := newMachine(t, "memories/MEMORY.md", "old", "profiles/work/memories/MEMORY.md", "old").backUp(true)
	for profile, want := range map[string]string{"": "old", "default": "new"} {
		m := newMachine(t, "memories/MEMORY.md", "new", "profiles/work/memories/MEMORY.md", "new")
		m.profile = profile
		notes := strings.Join(m.restore(data, Options{Only: []string{"memories"}, Strategy: Replace}).Notes, "\n")
		m.expect("profiles/work/memories/MEMORY.md", want)
		if strings.Contains(notes, "also changes: work.") != (want == "old") {
			t.Errorf("with --profile %q: %s", profile, notes)
		}
	}
}
