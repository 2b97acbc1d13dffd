//go:build unix

package update

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"herma/internal/backup/restore"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/install"
)

// sql runs statements on a database of the home, and returns the rows of the last.
func (s *site) sql(name, statements string) (rows string) {
	db := hermestest.Open(s.t, s.path(name))
	defer db.Close()
	for statement := range strings.SplitSeq(statements, "; ") {
		rows = fmt.Sprint(db.Exec(statement))
	}
	return rows
}

func TestLossesInOtherTables(t *testing.T) {
	t.Parallel()
	const fill = "CREATE TABLE tasks(id INTEGER PRIMARY KEY, title, owner, status); CREATE TABLE notes(text); " +
		"CREATE TABLE events(n); INSERT INTO tasks VALUES(1, 'write', 'ada', 'open'), (2, 'read', 'bo', 'open'); " +
		"INSERT INTO notes VALUES('keep')"
	const read = "SELECT id || title || owner FROM tasks WHERE id < 3 UNION ALL SELECT text FROM notes WHERE text = 'keep'"
	for _, database := range []string{"state.db", "kanban.db"} {
		for statements, want := range map[string]string{
			"DELETE FROM tasks; INSERT INTO events VALUES(1), (2), (3)":                      "2 of the 2 rows of the table tasks",
			"UPDATE tasks SET owner = NULL":                                                  "2 of the 2 rows of the table tasks",
			"DROP TABLE tasks":                                                               "2 of the 2 rows of the table tasks",
			"UPDATE tasks SET title = 'new', owner = 'new' WHERE id = 2":                     "1 of the 2 rows of the table tasks",
			"DELETE FROM tasks WHERE id = 1; INSERT INTO tasks VALUES(3, 'a', 'b', 'c')":     "1 of the 2 rows of the table tasks",
			"UPDATE notes SET text = 'stock'":                                                "1 of the 1 rows of the table notes",
			"UPDATE tasks SET status = 'done'; ALTER TABLE tasks ADD COLUMN due DEFAULT 'x'": "",
		} {
			t.Run(database+" "+statements, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				if database != "state.db" {
					s.write(database, "")
				}
				s.sql(database, fill)
				before := s.sql(database, read)
				o := s.update("", func() { s.sql(database, statements) })
				if got := fmt.Sprint(o.Differences); o.OK != (want == "") || !strings.Contains(got, want) {
					t.Fatalf("ok: %v, with %s", o.OK, got)
				}
				s.rollback()
				if got := s.sql(database, read); got != before {
					t.Errorf("got %s, want %s", got, before)
				}
			})
		}
	}
}

func TestASecondRollbackKeepsLaterEdits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.update("echo stock > SOUL.md; echo A_KEY=wrong > .env; rm contacts.json", nil)
	s.rollback()
	_, err := restore.Undo(t.Context(), restore.Target{
		Selection: hermes.Selection{Dir: s.Home.Dir}, Getenv: s.Getenv, Store: s.Store, Now: s.Now,
	})
	s.must(err)
	s.rollback() // the first was undone, so this one does it all again
	s.expectFiles(homeFiles())

	later := map[string]string{"SOUL.md": "kinder", ".env": "A_KEY=rotated\n", "config.yaml": "_config_version: 34\n"}
	for name, text := range later {
		s.write(name, text)
	}
	s.must(os.Remove(s.path("contacts.json")))
	later["contacts.json"] = ""
	if o := s.rollback(); !o.Repeated || o.Restored.Changed {
		t.Errorf("%+v", o)
	}
	s.expectFiles(later)
}

func TestAVersionThatIsWorkedOutAtRunTime(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(s.code+"/hermes_cli/__init__.py", "__version__: str\n")
	s.write(s.code+"/hermes_agent-0.19.0.dist-info/METADATA", "Metadata-Version: 2.4\nVersion: 0.22.1\n")
	for _, want := range []string{"0.22.1", "0.22.2"} {
		if in, err := install.Find(s.Home, s.Getenv); err != nil || in.Version != want {
			t.Errorf("got %q, want %s: %v", in.Version, want, err)
		}
		s.write(s.code+"/install-stamp.json", "\ufeff{\"baseVersion\": \"0.22.2\"}")
	}
}

func TestHermesOwnPruningIsNoLoss(t *testing.T) {
	t.Parallel()
	const remove = "DELETE FROM messages WHERE session_id = 'old'; DELETE FROM sessions WHERE id = 'old'"
	const prune = remove + "; INSERT INTO state_meta VALUES('last_auto_prune', unixepoch())"
	for name, c := range map[string]struct {
		daysIdle, endedAt, statements string
		ok                            bool
	}{
		"old and ended":    {"100", "1", prune, true},
		"too young":        {"80", "1", prune, false},
		"still open":       {"100", "NULL", prune, false},
		"no prune has run": {"100", "1", remove, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.sql("state.db", "INSERT INTO sessions(id, source, started_at, ended_at) VALUES('old', 'cli', 1, "+c.endedAt+"); "+
				"INSERT INTO messages(session_id, role, content, timestamp) VALUES('old', 'user', 'hi', unixepoch() - 86400 * "+c.daysIdle+")")
			if o := s.update("", func() { s.sql("state.db", c.statements) }); o.OK != c.ok {
				t.Errorf("%+v", o.Differences)
			}
		})
	}
}

func TestASecondRollbackNamesLostSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.update("", nil)
	s.rollback()
	s.sql("state.db", "DELETE FROM messages; DELETE FROM sessions")
	for range 2 {
		o, err := s.Rollback(t.Context())
		s.must(err)
		if o.OK || o.Restored.Changed || fmt.Sprint(o.GoneSince) != "[state.db]" {
			t.Errorf("%+v", o)
		}
	}
}

func TestPruningExcusesOnlyTheRowsOfPrunedSessions(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]string{
		"SELECT 1":                                 "[]",
		"DELETE FROM system_prompts":               "[{system_prompts 1 2}]",
		"DROP TABLE system_prompts":                "[{system_prompts 1 2}]",
		"DELETE FROM session_model_usage":          "[{session_model_usage 1 2}]",
		"DELETE FROM state_meta WHERE value = 's'": "[{state_meta 1 2}]",
	} {
		db := hermestest.New(t, "0.20.0")
		db.Start("old")
		db.Exec("DELETE FROM state_meta")
		db.Exec("DELETE FROM system_prompts")
		db.Exec("UPDATE sessions SET system_prompt_hash = id")
		db.Exec("INSERT INTO system_prompts SELECT id, 'be kind' FROM sessions")
		db.Exec("INSERT INTO session_model_usage(session_id, model) SELECT id, 'm' FROM sessions")
		db.Exec("INSERT INTO state_meta SELECT 'goal:' || id, id FROM sessions")
		before, err := dbcopy.Tables(db.Path, true, nil)
		for table, column := range map[string]string{
			"sessions": "id", "system_prompts": "hash", "session_model_usage": "session_id", "state_meta": "value",
		} {
			db.Exec("DELETE FROM " + table + " WHERE " + column + " = 'old'")
		}
		db.Exec(statement)
		after, afterErr := dbcopy.Tables(db.Path, true, before)
		losses := dbcopy.TableLosses(before, after, dbcopy.Meanwhile{Ran: true, Pruned: map[string]bool{"old": true}})
		if got := fmt.Sprint(losses); got != want || err != nil || afterErr != nil {
			t.Errorf("%s: %s, %v, %v", statement, got, err, afterErr)
		}
	}
}

func TestLossesInALargeTable(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("kanban.db", "")
	s.sql("kanban.db", "CREATE TABLE tasks(id INTEGER PRIMARY KEY, title, body, claim_lock); "+
		"WITH n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 8000) INSERT INTO tasks SELECT id, 't', 'b', 'c' FROM n")
	sound, err := os.ReadFile(s.path("kanban.db"))
	s.must(err)
	before, err := dbcopy.Tables(s.path("kanban.db"), false, nil)
	s.must(err)
	for statement, want := range map[string][2]int{
		"ALTER TABLE tasks DROP COLUMN body":                       {8000, 8000},
		"UPDATE tasks SET body = '' WHERE id > 7990":               {10, 10},
		"UPDATE tasks SET title = 'x', body = 'x' WHERE id > 7900": {40, 100},
		"UPDATE tasks SET claim_lock = NULL":                       {0, 0},
	} {
		s.write("kanban.db", string(sound))
		s.sql("kanban.db", statement)
		after, err := dbcopy.Tables(s.path("kanban.db"), false, before)
		s.must(err)
		lost := 0
		for _, loss := range dbcopy.TableLosses(before, after, dbcopy.Meanwhile{Ran: true}) {
			lost += loss.Lost
		}
		if lost < want[0] || lost > want[1] {
			t.Errorf("%s: lost %d rows", statement, lost)
		}
	}
}

func TestAFileThatShrankIsALoss(t *testing.T) {
	t.Parallel()
	s, text := newSite(t), strings.Repeat("a line\n", 1000)
	s.write("workspace/thesis.md", text)
	o := s.update("echo x > workspace/thesis.md", nil)
	if o.OK || !strings.Contains(fmt.Sprint(o.Differences), "6998 of its 7000") {
		t.Errorf("%+v", o.Differences)
	}
	s.rollback()
	s.expectFiles(map[string]string{"workspace/thesis.md": text})
}
