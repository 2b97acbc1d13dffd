//go:build unix

package update

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
)

func TestLinkedFolders(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"rm -r skills/*", "rm skills", `rm -r "$(readlink skills)"`, `rm -r skills/*; cd /; rm -r "${HERMES_HOME:?}"`} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			s, outside := newSite(t), t.TempDir()+"/skills"
			s.must(os.Rename(s.path("skills"), outside))
			s.must(os.Symlink(outside, s.path("skills")))
			s.must(os.Symlink(outside, outside+"/.loop"))
			if o := s.update(script, nil); o.OK || !strings.Contains(fmt.Sprint(o.Differences), "lost skills/notes/SKILL.md") {
				t.Errorf("%+v", o.Differences)
			}
			s.rollback()
			s.expectFiles(homeFiles())
			if !strings.HasPrefix(fmt.Sprint(os.Readlink(s.path("skills"))), outside) {
				t.Error("skills is no longer a link")
			}
		})
	}
}

func TestWhatTheBackupLacksIsReported(t *testing.T) {
	t.Parallel()
	s, outside := newSite(t), t.TempDir()
	s.write(outside+"/a/plan.md", "plan")
	s.write("checkpoints/one", "x")
	s.must(os.Symlink(outside, s.path("project")))
	o := s.update("rm -r project/a checkpoints", nil)
	if got := fmt.Sprint(
		o.Differences,
	); o.OK ||
		got != "[{files lost checkpoints [] true true} {files lost project [a/plan.md] true true}]" {
		t.Error(got)
	}
	if got := fmt.Sprint(o.Preflight.Findings); !strings.Contains(got, "not in the backup: project") {
		t.Error(got)
	}
}

func TestDamageInsideTheDatabase(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"0.19.0", "0.20.0"} {
		empty := map[string]string{"0.19.0": "DELETE FROM messages_fts", "0.20.0": "INSERT INTO messages_fts(messages_fts) VALUES('delete-all')"}[release]
		for sql, want := range map[string]string{
			"UPDATE messages SET active = 0":                "visible messages",
			"UPDATE messages SET active = 0, compacted = 1": "live context",
			"UPDATE sessions SET title = NULL":              "title",
			"UPDATE messages SET reasoning = NULL":          "reasoning",
			"DELETE FROM session_model_usage":               "usage",
			empty:                                           "search index",
			"UPDATE sessions SET system_prompt = NULL; INSERT INTO messages_fts(messages_fts) VALUES('rebuild')": "",
			"UPDATE messages SET active = 0; UPDATE sessions SET rewind_count = 1":                               "",
			"UPDATE messages SET active = 0, compacted = 1; INSERT INTO messages(session_id, role, content, timestamp) VALUES('s', 'user', 'summary', 1); INSERT INTO messages_fts(rowid, content) SELECT max(id), content FROM messages": "",
		} {
			t.Run(release+sql, func(t *testing.T) {
				t.Parallel()
				s, db := newSite(t), hermestest.New(t, release)
				db.Turn("hello", "hi")
				db.Set("title = 'greeting', system_prompt = 'be kind'")
				db.Exec("UPDATE messages SET reasoning = 'hm' WHERE role = 'assistant'")
				db.Exec("INSERT INTO session_model_usage(session_id, model) VALUES('s', 'large')")
				db.Exec(empty)
				db.Exec("INSERT INTO messages_fts(rowid, content) SELECT id, content FROM messages")
				db.Close()
				s.must(os.Rename(db.Path, s.path("state.db")))
				state := func(statements ...string) string {
					db := hermestest.Open(t, s.path("state.db"))
					defer db.Close()
					for _, statement := range statements {
						db.Exec(statement)
					}
					return fmt.Sprint(db.Exec("SELECT json_array(id, active, compacted, reasoning) FROM messages"),
						db.Exec("SELECT title FROM sessions"), db.Exec("SELECT model FROM session_model_usage"),
						db.Exec("SELECT rowid FROM messages_fts('hello')"))
				}
				before, after := state(), ""
				o := s.update("", func() { after = state(strings.Split(sql, "; ")...) })
				if o.OK != (want == "") || !strings.Contains(fmt.Sprint(o.Differences), want) {
					t.Fatalf("%+v", o.Differences)
				} else if o.OK {
					before = after
				}
				s.rollback()
				if state() != before || s.rollback().Restored.Changed {
					t.Errorf("it holds %s, want %s", state(), before)
				}
			})
		}
	}
}

func TestAForcedUpdateKeepsTheEarlierRollback(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lossy := s.update("rm -r skills", nil)
	for range 2 {
		_, err := s.Run(
			t.Context(),
			Options{
				Force:    true,
				Output:   io.Discard,
				Environ:  os.Environ(),
				Checked:  func(*Preflight) {},
				BackedUp: func(string) {},
			},
		)
		s.must(err)
	}
	o, err := s.Rollback(t.Context())
	s.must(err)
	if o.OK || o.EarlierBackup != lossy.Backup {
		t.Fatalf("%+v", o)
	}
	s.rollback()
	s.expectFiles(homeFiles())
}
