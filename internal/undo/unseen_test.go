//go:build unix

package undo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/base/blob"
	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

func TestTheLastCopyOfWhatWasNotKeptStays(t *testing.T) {
	t.Parallel()
	for calls, holder := range map[string]string{
		"gzip big":                            "big.gz",
		"split -b 900000 big part_ && rm big": "part_ab",
		"gzip -k big ⏎ rm big":                "big.gz",
		"gzip -c big > old.gz; : > big":       "old.gz",
		"find data -type f | xargs tar cf data.tar --remove-files":    "data.tar",
		"gzip big ⏎ mkdir a; mv big.gz a/b":                           "a/b",
		"gzip big ⏎ tar cf all.tar big.gz --remove-files":             "all.tar",
		"tar czf raw.tgz data/raw/r --remove-files":                   "raw.tgz",
		"find data/raw -type f | xargs tar cf raw.tar --remove-files": "raw.tar",
	} {
		a := newAgent(t)
		a.configure("track: {max_file_mb: 1, exclude: [data/raw]}")
		a.sh("seq 200000 > big; mkdir -p data/raw/r; echo only > data/raw/r/1; echo 0 | tee f > old.gz")
		for command := range strings.SplitSeq(calls, "⏎") {
			a.run(command)
		}
		a.run("echo 1 > f; echo later > later")
		content := a.read(holder)
		a.says(a.undoAll(), "leave "+filepath.Base(holder)+" ", "this may hold it")
		a.holds(holder, content, "f", "0\n", "later", none)
		if a.apply(a.planFor(Scope{Only: []string{a.path(holder)}}, "s")); a.read(holder) == content {
			t.Errorf("%s: --only does not confirm it", calls)
		}
	}
}

func TestNewFilesGoIfNothingOfAPersonsWasLost(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.configure("track: {max_file_mb: 1, exclude: [raw]}")
	a.sh("seq 200000 > big; mkdir node_modules raw; echo 0 > raw/r")
	a.run("seq 300000 > download; tar cf raw.tar raw")
	a.run("head download > first; rm -r download node_modules; mv big moved")
	a.run("ls -R . | xargs echo > list")
	if plan := a.planFor(Scope{}, "s"); plan.Missed() > 0 {
		t.Error(plan.Unseen)
	}
	a.says(a.undoAll(), "remove first", "remove raw.tar", "recreate big", "remove list")
}

func TestAnArchiveStaysIfTheCopyOfItsContentIsGone(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("echo precious > f")
	a.run("gzip f")
	sum := blob.Of([]byte("precious\n")).String()
	a.check(os.Remove(filepath.Join(a.st.Dir(), "blobs", "v1", sum[:2], sum)))
	plan := a.planFor(Scope{}, "s")
	if a.says(a.apply(plan), "leave f its copy is gone", "leave f.gz"); plan.Files[1].IfConfirmed != Remove {
		t.Errorf("the question would be about %q", plan.Files[1].IfConfirmed)
	}
}

func TestFoldersThatAPipeOrSubstitutionWritesInAreWatched(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		"find ~/x -type f | xargs rm", "grep -rl orig ~/x | xargs sed -i.bak s/orig/BAD/", "rm $(find ~/x -type f)",
		`ls ~/x/* | while read f; do rm "$f"; done`, "cd ~; for f in $(ls x); do mv x/$f y/$f.old; done",
		"find ~/x -type f | xargs -I {} mv {} ~/y", "xargs rm < ~/list", "find ~/x -type f > l; cat l | xargs rm", `while read -r f; do : > "$f"; done < <(find ~/x -type f)`,
		`find ~/x -type f | xargs -I{} sh -c 'echo BAD > {}'`, `echo BAD > ~/x/"$(basename a)"`,
	} {
		a := newAgent(t)
		a.sh("mkdir ~/x ~/y; echo orig | tee ~/x/a > ~/x/b; ls ~/x/* > ~/list")
		before := a.picture()
		a.run(command)
		plan := a.planFor(Scope{}, "s")
		if a.looksLike(before, command+"\n"+a.apply(plan)); plan.Missed() > 0 || plan.Pending() == 0 {
			t.Errorf("%s: %d changes, and %v", command, plan.Pending(), plan.Unseen)
		}
	}
}

func TestFilesMovedInFromSharedMemoryGoBack(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/dev/shm", "herma-test") //nolint:usetesting // the place is what is tested
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(dir)
	a := newAgent(t)
	a.sh("echo only > " + dir + "/f")
	a.run("find " + dir + " -type f | xargs mv -t .")
	a.says(a.undoAll(), "recreate f", "remove f")
	a.sh("grep only " + dir + "/f")
}

func TestAWriteThatWasNotSeenCountsAsMissed(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"rm -f $T/k":                                       "could not be resolved",
		"ls > list; sed -i s/a/b/ $T/k || true":            "could not be resolved",
		"find $T/project -name k | xargs rm -f":            "could not be resolved",
		`cd "$(git rev-parse --show-toplevel)" && rm -f k`: "",
		`ls ~; uniq "$(echo a.log)" out`:                   "",
		"echo bad > .git/hooks/pre-commit":                 "pre-commit it is a repository's own data",
		"echo bad >> a.log":                                "a.log track.exclude names it",
		"find ~ -name '*.tmp' | xargs rm -f":               "it is a whole home",
		"sort a.log .git/HEAD | uniq > out":                "",
		"uniq a.log out; mkdir node_modules":               "",
		`echo x > "out-$(date +%s)"; ls -d ~ >f`:           "",
	} {
		a := newAgent(t)
		a.configure("track: {exclude: ['*.log']}")
		a.sh("git init -q; mkdir -p .git/hooks; echo 0 > a.log")
		end := a.begin("s", "terminal", map[string]string{"command": command})
		a.sh("T=~; " + command)
		end()
		plan := a.planFor(Scope{}, "s")
		if a.says(fmt.Sprint(plan.Unseen), want); (plan.Missed() > 0) != (want != "") {
			t.Errorf("%s: %v", command, plan.Unseen)
		}
	}
}

func TestAMovedRepositoryStaysWhole(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("git init -q; git -c user.name=n -c user.email=e@example.com commit -q --allow-empty -m m; git gc -q; : > .git/empty")
	a.run("mv .git .git.bak")
	after := a.picture()
	a.looksLike(after, a.undoAll())
	a.sh("mv .git.bak .git; git --git-dir .git fsck")
}

// withoutPrivileges reports whether modes bind this process. If not, it runs the test in one that they do bind.
func withoutPrivileges(t *testing.T) bool {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o500); err != nil || os.Mkdir(filepath.Join(dir, "probe"), 0o700) != nil {
		return true
	}
	drop := []string{"--bounding-set=-all", "--inh-caps=-all"}
	if os.Getenv("HERMA_TEST_DROPPED") != "" || exec.Command("setpriv", append(drop, "true")...).Run() != nil {
		t.Skip("root's capabilities cannot be dropped here")
	}
	cmd := exec.Command("setpriv", append(drop, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), "HERMA_TEST_DROPPED=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	} else if strings.Contains(string(out), "--- SKIP") {
		t.Skip(string(out))
	}
	return false
}

func TestAChangeBehindAClosedFolderIsNamed(t *testing.T) {
	t.Parallel()
	if !withoutPrivileges(t) {
		return
	}
	a := newAgent(t)
	a.sh("mkdir d closed; echo good > d/f; chmod 000 closed")
	a.run("touch other")
	if plan := a.planFor(Scope{}, "s"); plan.Missed() > 0 {
		t.Errorf("a folder that was always closed counts: %v", plan.Unseen)
	}
	a.run("echo bad > d/f; chmod 000 d")
	a.run("chmod 755 d")
	a.says(fmt.Sprint(a.planFor(Scope{}, "s").Unseen), "d/f it could not be seen after the call true")
}

func TestAReadOnlyFolderIsOpenedForTheMoment(t *testing.T) {
	t.Parallel()
	if !withoutPrivileges(t) {
		return
	}
	a := newAgent(t)
	a.sh("mkdir ro; echo 0 | tee ro/f > ro/gone; chmod 555 ro")
	before := a.picture()
	a.run("echo 1 > ro/f; chmod u+w ro; mv ro/gone ro/new; mkdir ro/sub; chmod u-w ro")
	after := a.picture()
	a.looksLike(before, a.undoAll())
	a.looksLike(after, a.redoAll())
}

func TestAnUndoThatChangedNothingLeavesNothingToRedo(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.run("mkdir new")
	plan := a.planFor(Scope{}, "s")
	a.write("new/late", "")
	a.says(a.apply(plan), "leave new")
	if _, err := PlanRedo("s", a.st.UndoDir("s")); err == nil {
		t.Error("there is an undo to take back")
	}
}

func TestNoUndoWritesInHermasOwnFolder(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	queue := filepath.Join(a.st.Dir(), "approvals.json")
	a.sh("echo approved > " + queue)
	a.run("echo used > " + queue + "; touch f")
	a.says(a.undoAll(), "remove f")
	a.sh("grep used " + queue)

	r := newRig(t)
	r.write("store/approvals.json", "approved")
	r.change("store/approvals.json", "used")
	r.says(
		r.apply(r.plan(r.end(), Scope{Local: true, Store: r.path("store")})),
		"leave approvals.json it is in herma's own folder",
	)
	r.holds("store/approvals.json", "used")
}

func TestACallThatTheGuardRefusedIsNotListed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, field := range []string{"error", "output"} {
		r.payloads = append(
			r.payloads,
			&eventlog.Call{
				ToolUseID: field,
				Name:      "terminal",
				Input:     jsonobj.Encode(map[string]string{"command": "rm -r " + field}),
			},
			&eventlog.Result{ToolUseID: field, Output: `{"` + field + `": "BLOCKED by the herma guard, rule delete"}`},
		)
	}
	plan := r.plan(r.end(), Scope{Local: true})
	if len(plan.Commands) != 1 || plan.Commands[0].Text != "rm -r output" || plan.Missed() > 0 {
		t.Errorf("%+v", plan.Commands)
	}
}
