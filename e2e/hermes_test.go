//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

// Query returns the first value of a query on Hermes's database, as text.
func (r *Rig) Query(sql string) string {
	r.t.Helper()
	db, err := sqlite3.OpenFlags(filepath.Join(r.HermesHome, "state.db"), sqlite3.OPEN_READONLY)
	r.must(err)
	defer func() { r.must(db.Close()) }()
	r.must(db.BusyTimeout(patience))
	stmt, _, err := db.Prepare(sql)
	r.must(err)
	defer func() { r.must(stmt.Close()) }()
	if !stmt.Step() {
		return ""
	}
	return stmt.ColumnText(0)
}

func TestRigDrivesRealHermes(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{
		"write a note": {{Calls: []Call{writeCall("note.txt", "one\n")}}, {Text: "Written."}},
		"change it":    {{Calls: []Call{patchCall("note.txt", "one", "two")}}, {Text: "Changed."}},
		"look around":  {{Calls: []Call{readCall("note.txt"), shellCall("seq 2000")}}, {Text: "Looked."}},
		"never mind":   {{Text: "Forgotten."}},
	})
	id := r.Ask("write a note")
	if resumed := r.Ask("change it", "--resume", id); resumed != id {
		t.Errorf("resumed %s as %s", id, resumed)
	}
	if got := r.ReadFile("note.txt"); got != "two\n" {
		t.Errorf("note.txt holds %q", got)
	}

	chat := r.Chat()
	for range 4 {
		chat.Send("look around", "Looked.")
	}
	chat.Send("never mind", "Forgotten.")
	chat.Send("/undo", "Undid")
	chat.Send("/compress", "Compressed")
	chat.Send("/branch", "Branched")
	chat.Exit()

	for sql, want := range map[string]string{
		"SELECT count(*) FROM messages WHERE role = 'tool' AND session_id = '" + id + "'":                              "2",
		"SELECT count(*) FROM messages WHERE NOT active AND NOT compacted AND content IN ('never mind', 'Forgotten.')": "2",
		"SELECT count(*) > 0 FROM messages WHERE compacted":                                                            "1",
		"SELECT id FROM sessions WHERE end_reason = 'branched'":                                                        chat.ID,
		"SELECT end_reason FROM sessions WHERE parent_session_id IS NOT NULL":                                          "cli_close",
	} {
		if got := r.Query(sql); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}
