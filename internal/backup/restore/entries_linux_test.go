package restore

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"herma/internal/base/fsutil"
)

func TestABadDatabaseCostsOnlyItself(t *testing.T) {
	t.Parallel()
	database := newMachine(t).with("0.9.0").read("state.db")
	data := zipOf(".env", "A=1", "state.db", "text", "profiles/a/state.db", database[:len(database)/2],
		"profiles/b/state.db", database, "profiles/c/state.db", database)
	to := newMachine(t, "profiles/b/state.db", "damaged here")
	r := must(to.try(data, Options{}))
	to.expect(".env", "A=1")
	if len(r.Problems) != 3 || fsutil.Reachable(to.path("state.db")) || fsutil.Reachable(to.path("profiles/a/state.db")) ||
		!fsutil.Reachable(to.path("profiles/c/state.db")) {
		t.Errorf("problems: %q", r.Problems)
	}
}

func TestTheLongestPathIsRestored(t *testing.T) {
	t.Parallel()
	m, long := newMachine(t, "SOUL.md", "soul"), ""
	for len(m.path(long)) < maxPath()-200 {
		long += strings.Repeat("d", 99) + "/"
	}
	long += strings.Repeat("e", maxPath()-len(m.path(long))-3) + "/f"
	m.put(long, "old")
	data := m.backUp(true)
	m.put(long, "new")
	m.restore(data, Options{Strategy: Replace})
	m.expect(long, "old")
	m.undo()
	m.expect(long, "new")

	m.profile = "with-a-longer-path"
	if r := must(
		m.try(data, Options{}),
	); len(r.Problems) == 0 ||
		!fsutil.Reachable(m.path("profiles/with-a-longer-path/SOUL.md")) {
		t.Errorf("%d problems", len(r.Problems))
	}
}

func TestALinkedProfileGoesBackThroughItsLink(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "../disk/skills/a/SKILL.md", "mine", "profiles/other/SOUL.md", "")
	check(os.Symlink("../../disk", m.path("profiles/work")))
	data := m.backUp(true)
	check(os.RemoveAll(m.path("../disk/skills")))
	m.restore(data, Options{})
	m.expect("../disk/skills/a/SKILL.md", "mine")
}

func TestNoRestoreUnderAHermesWhoseHomeWasDeleted(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "SOUL.md", "soul").with("0.9.0")
	data, database := m.backUp(true), must(os.Open(m.path("state.db")))
	holder := exec.CommandContext(t.Context(), "sleep", "600")
	holder.ExtraFiles = []*os.File{database}
	check(cmp.Or(holder.Start(), database.Close(), os.RemoveAll(m.home)))
	t.Cleanup(func() { _ = holder.Wait() })
	if _, err := m.try(data, Options{}); err == nil || !strings.Contains(err.Error(), "still running") ||
		fsutil.Reachable(m.home) {
		t.Error(err)
	}
}

func TestRootRestoresForTheHomesOwner(t *testing.T) {
	t.Parallel()
	const owner = 61001
	from, to := newMachine(t, "skills/a/SKILL.md", "a", ".env", "A=1").with("0.9.0"), newMachine(t)
	check(os.Symlink("a", from.path("skills/link")))
	if err := os.Chown(to.user, owner, owner); err != nil {
		t.Skip("only root can give files away:", err)
	}
	to.restore(from.backUp(true), Options{})
	check(filepath.Walk(to.home, func(path string, info fs.FileInfo, err error) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != owner || stat.Gid != owner {
			t.Errorf("%s is not the owner's", path)
		}
		return err
	}))
}
