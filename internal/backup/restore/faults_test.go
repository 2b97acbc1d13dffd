//go:build unix

package restore

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/fsutil"
)

// These are the faults of Hermes's own import. The ones that need a process to kill or a disk to
// fill are tested in cmd/herma and e2e.

func TestFault1ImportKeepsTheHomesOwnData(t *testing.T) {
	t.Parallel()
	from := newMachine(t, ".env", "A=theirs\nB=2\n", "memories/MEMORY.md", "both\n§\ntheirs", "cron/jobs.json",
		`{"jobs": [{"id": "b"}]}`).with("0.19.0")
	to := newMachine(t, ".env", "# mine\nA=ours\n", "memories/MEMORY.md", "ours\n§\nboth", "cron/jobs.json",
		`{"jobs": [{"id": "a"}]}`).with("0.20.0")
	before, want := to.tree(), slices.Concat(to.conversations(), from.conversations())
	to.restore(from.backUp(true), Options{})
	to.expect(".env", "# mine\nA=ours\nB=2\n")
	to.expect("memories/MEMORY.md", "ours\n§\nboth\n§\ntheirs")
	to.expect("cron/jobs.json", "{\"jobs\": [{\"id\": \"a\"},\n    {\"id\": \"b\"}]}")
	if got := to.conversations(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%d sessions, want %d", len(got), len(want))
	}
	if u := to.undo(); len(u.Later) > 0 {
		t.Errorf("%+v", u)
	}
	to.expectTree(before)
}

func TestFault2ADamagedArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	from, to := newMachine(t, ".env", "A=1\n").with("0.19.0"), newMachine(t).with("0.20.0")
	before, database := to.tree(), from.read("state.db")
	bad := [][]byte{nil, zipOf("notes.txt", "")}
	for _, whole := range [][]byte{from.backUp(true), zipOf(".env", "A=1", "state.db", database)} {
		flipped := bytes.Clone(whole)
		flipped[len(whole)/2] ^= 1
		bad = append(bad, flipped, whole[:len(whole)-5])
	}
	for i, data := range bad {
		if _, err := to.try(data, Options{Strategy: Replace, Only: []string{".env"}}); err == nil ||
			!strings.Contains(err.Error(), "Nothing was changed") {
			t.Errorf("%d: %v", i, err)
		}
		to.expectTree(before)
	}
}

func TestFault5ARunningHermesIsMergedIntoOrLeftAlone(t *testing.T) {
	t.Parallel()
	from, to := newMachine(t, "SOUL.md", "soul").with("0.19.0"), newMachine(t).with("0.20.0")
	data, hermes := from.backUp(true), to.open()
	want := len(query(hermes, "SELECT id FROM sessions")) + len(from.conversations()) + 1
	if _, err := to.try(data,
		Options{Strategy: Replace}); err == nil || !strings.Contains(err.Error(), "Hermes is running") ||
		fsutil.Reachable(to.path("SOUL.md")) {
		t.Fatal(err)
	}
	stop, written := make(chan bool), 0
	go func() {
		for ; ; written++ {
			select {
			case stop <- true:
				return
			case <-time.After(2 * time.Millisecond):
				for _, sql := range saying("live", "hello") {
					query(hermes, sql)
				}
			}
		}
	}()
	to.restore(data, Options{})
	<-stop
	if _, err := Undo(t.Context(), to.target()); err == nil || len(query(hermes, "SELECT id FROM sessions")) != want {
		t.Fatal(err)
	}
	check(hermes.Close())
	to.sound()
	to.undo()
	if got := to.sql(
		"SELECT 1 FROM messages WHERE session_id = 'live'",
	); len(got) != written ||
		len(to.conversations()) != want-len(from.conversations()) {
		t.Errorf("%d of %d messages outlive the undo, in %d sessions", len(got), written, len(to.conversations()))
	}
}

func TestFault6AStaleWAL(t *testing.T) {
	t.Parallel()
	data, crashed := newMachine(t).with("0.19.0").backUp(true), newMachine(t).with("0.20.0")
	conn := crashed.open()
	for _, sql := range append([]string{"PRAGMA journal_mode=WAL"}, saying("last", "words")...) {
		query(conn, sql)
	}
	database, wal := crashed.read("state.db"), crashed.read("state.db-wal")
	check(conn.Close())
	for _, strategy := range []Strategy{Merge, Replace} {
		to := newMachine(t, "state.db", database, "state.db-wal", wal)
		to.restore(data, Options{Strategy: strategy})
		to.sound()
		if strategy == Replace {
			to.undo()
		}
		if len(to.sql("SELECT 1 FROM messages WHERE content = 'words'")) != 1 {
			t.Errorf("%s lost what the WAL held", strategy)
		}
	}
	for _, files := range [][]string{{"state.db-wal", wal}, {"state.db-wal", wal, "state.db", ""}} {
		to := newMachine(t, files...)
		r := to.restore(data, Options{})
		to.sound()
		if !fsutil.Reachable(filepath.Join(r.Kept, "before", "state.db-wal")) {
			t.Error("the WAL was not kept")
		}
		to.undo()
		to.expect("state.db-wal", wal)
	}
}

func TestFault9ModesAndTimesAreKept(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "config.yaml", "# c\nterminal:\n  cwd: '/srv/a b'\nmodel: {base_url: http://192.168.1.2:80/v1}",
		".env", "\ufeffA_KEY=abc\r\n", "skills/x/run.sh", "#!/bin/sh", "skills/x/caf\u00e9", "", "words.db", "text",
		"profiles/work/memories/USER.md", " loose \n").with("0.19.0")
	check(os.Chmod(m.path("skills/x/run.sh"), 0o755))
	check(os.Chmod(m.path("skills"), 0o750))
	check(os.Chtimes(m.path("words.db"), time.Unix(0, 0), time.Unix(0, 0)))
	check(os.Symlink("../words.db", m.path("skills/link")))
	check(os.Mkdir(m.path("hooks"), 0o755))
	before, data := m.tree(), m.backUp(true)
	check(os.RemoveAll(m.home))
	m.restore(data, Options{Target: Target{DryRun: true}})
	if fsutil.Reachable(m.home) {
		t.Error("the dry run made the home")
	}
	m.restore(data, Options{})
	m.expectTree(before)
	m.undo()
	if fsutil.Reachable(m.home) {
		t.Error("the undo left the home")
	}
	m.restore(
		zipOf(".hermes/config.yaml", "", ".hermes/a.sh", "", ".hermes/mcp-tokens/t.json", "{}", ".hermes/gateway.pid", "1"),
		Options{},
	)
	if tree := m.tree(); tree["/a.sh"][:10] != "-rwxr-xr-x" || tree["/mcp-tokens/t.json"][:10] != "-rw-------" ||
		tree[""] != "drwx------ " ||
		fsutil.Reachable(m.path("gateway.pid")) {
		t.Error(tree)
	}
}

func TestFault11ALinkedConfigIsMergedThroughTheLink(t *testing.T) {
	t.Parallel()
	to := newMachine(t, "../dotfiles/hermes.yaml", "a: 1\n", "SOUL.md", "")
	check(os.Symlink("../dotfiles/hermes.yaml", to.path("config.yaml")))
	to.restore(newMachine(t, "config.yaml", "b: 2\n").backUp(false), Options{})
	to.expect("../dotfiles/hermes.yaml", "a: 1\nb: 2\n")
	to.undo()
	to.expect("../dotfiles/hermes.yaml", "a: 1\n")
	must(os.Readlink(to.path("config.yaml")))
}

func TestFault16AnotherUsersPathsAreMovedOrListed(t *testing.T) {
	t.Parallel()
	from, to := newMachine(t).with("0.19.0"), newMachine(t, "../work/x", "")
	config := "terminal:\n  cwd: USER/work # here\nskills:\n  external_dirs: [/srv/gone/skills, DATA/x, \"USER/.hermes/scripts\"]\n"
	files := map[string]string{
		"config.yaml":    config,
		".env":           "NOTES=USER/work\n",
		"cron/jobs.json": `[{"id": "a", "workdir": "USER/work"}]`,
	}
	for name, text := range files {
		from.put(name, strings.NewReplacer("USER", from.user, "DATA", "/mnt/old").Replace(text))
	}
	from.put("scripts/s.sh", "cd "+from.user+"/work")
	from.sql("UPDATE sessions SET cwd = '" + from.user + "/work'")
	data := from.backUp(true)
	r := to.restore(data, Options{Maps: []Mapping{{"/mnt/old/", to.user + "/work"}}})
	for name, text := range files {
		to.expect(name, strings.NewReplacer("USER", to.user, "DATA", to.user+"/work").Replace(text))
	}
	if want := []Stale{
		{"config.yaml", "skills.external_dirs[0]", "/srv/gone/skills"},
		{"scripts/s.sh", "", from.user},
	}; !slices.Equal(r.Stale, want) ||
		!slices.Equal(to.sql("SELECT DISTINCT cwd FROM sessions"), []string{to.user + "/work"}) {
		t.Errorf("stale: %v", r.Stale)
	}
	to = newMachine(t)
	to.restore(zipOf("config.yaml", "a: /home/alice/.hermes/x\nb: /home/alice/y\nc: /home/alice2/y\nd: /x/home/alice\n"),
		Options{})
	to.expect("config.yaml", "a: "+to.home+"/x\nb: "+to.user+"/y\nc: /home/alice2/y\nd: /x/home/alice\n")
}

func TestFault17OnlyTheNamedProfileIsRestored(t *testing.T) {
	t.Parallel()
	from := newMachine(t, "config.yaml", "root: 1\n", "profiles/work/config.yaml", "work: 1\n",
		"profiles/play/config.yaml", "play: 1\n")
	whole := from.backUp(true)
	from.profile = "work"
	for i, c := range []struct {
		data    []byte
		profile string
	}{{whole, "work"}, {from.backUp(true), ""}, {zipOf("config.yaml", "work: 1\n"), "work"}} {
		to := newMachine(t, "config.yaml", "mine: 1\n")
		to.profile = c.profile
		to.restore(c.data, Options{Strategy: Replace})
		to.expect("config.yaml", "mine: 1\n")
		to.expect("profiles/work/config.yaml", "work: 1\n")
		to.undo()
		if len(to.tree()) != 2 {
			t.Errorf("%d: %v", i, to.tree())
		}
	}
	from.profile = "other"
	if _, err := from.try(whole, Options{}); err == nil {
		t.Error("a profile that the backup lacks was restored")
	}
}

func TestNothingLandsOutsideTheHome(t *testing.T) {
	t.Parallel()
	to := newMachine(t, "../outside/kept", "mine", "config.yaml", "")
	outside := to.path("../outside")
	for _, files := range [][]string{{"../outside/x", ""}, {outside + "/x", ""}, {`..\outside\x`, ""}, {"a", "->" + outside, "a/x", ""}, {"a", "", "a", ""}} {
		if _, err := to.try(zipOf(append(files, ".env", "")...), Options{}); err == nil {
			t.Errorf("%v was accepted", files)
		}
	}
	to.restore(zipOf(".env", "", "a", "->"+outside, "b", "->"+outside+"/kept", "_external/outside/x", ""), Options{})
	r := must(to.try(zipOf(".env", "", "a/x", "", "a/d/x", "", "b", "theirs"), Options{Strategy: Replace}))
	to.expect("../outside/kept", "mine")
	if len(r.Problems) != 2 || len(must(os.ReadDir(outside))) != 1 {
		t.Errorf("%v", r.Problems)
	}
}
