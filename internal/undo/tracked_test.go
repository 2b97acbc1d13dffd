//go:build unix

package undo

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/hermes/conf"
)

// operate does one random thing to a folder. Many fail, as a careless agent's do.
func operate(random *rand.Rand, dir string) {
	names := []string{"a", "b", "c d", "-e\n", ".env"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff")
	}
	path := func() string {
		path := dir
		for range 1 + random.IntN(3) {
			if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
				break
			}
			path = filepath.Join(path, names[random.IntN(len(names))])
		}
		return path
	}
	target, other := path(), path()
	if info, err := os.Lstat(target); err == nil && info.Mode().Type() == fs.ModeSymlink && random.IntN(2) == 0 {
		_ = os.Remove(target)
	}
	content := []byte([]string{"", "one\n", "two\r\n", "\x00\xfe", strings.Repeat("x", random.IntN(50))}[random.IntN(5)])
	switch random.IntN(10) {
	case 0, 1, 2:
		_ = os.MkdirAll(filepath.Dir(target), 0o755)
		_ = os.WriteFile(target, content, 0o644)
	case 3:
		_ = os.RemoveAll(target)
	case 4, 5:
		_ = os.Rename(target, other)
	case 6:
		_ = os.Symlink(names[random.IntN(len(names))], target)
	case 7:
		_ = os.Chmod(target, []fs.FileMode{0o700, 0o755, 0o750 | fs.ModeSetgid}[random.IntN(3)])
	case 8:
		_ = os.RemoveAll(target)
		_ = os.MkdirAll(target, 0o750)
	case 9:
		_ = os.RemoveAll(target)
		_ = os.WriteFile(target, content, 0o700)
	}
}

// wreck fills a project, and lets the session change it at random. It returns the pictures before and after.
func (a *agent) wreck(seed uint64) (before, after map[string]string) {
	random := rand.New(rand.NewPCG(seed, 17))
	for range 40 {
		operate(random, a.dir)
	}
	before = a.picture()
	for range 1 + random.IntN(4) {
		end := a.begin("s", "terminal", map[string]string{"command": "./tidy"})
		for range 1 + random.IntN(12) {
			operate(random, a.dir)
		}
		end()
	}
	return before, a.picture()
}

func TestRandomOperationsAreUndoneAndRedone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		a := newAgent(t)
		before, after := a.wreck(seed)
		said := a.undoAll()
		a.looksLike(before, fmt.Sprintf("seed %d, after undo:\n%s", seed, said))
		if again := a.planFor(Scope{}, "s"); again.Count(Already) != len(again.Files) {
			t.Fatalf("seed %d, a second undo:\n%s", seed, a.apply(again))
		}
		if said != "" {
			said = a.redoAll()
			a.looksLike(after, fmt.Sprintf("seed %d, after redo:\n%s", seed, said))
		}
	}
}

func TestAPersonsEditsSurviveRandomOperations(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		a := newAgent(t)
		a.wreck(seed)
		random, edited := rand.New(rand.NewPCG(seed, 1)), map[string]string{}
		a.check(filepath.WalkDir(a.dir, func(path string, entry fs.DirEntry, err error) error {
			if entry.IsDir() {
				path = filepath.Join(path, "the person's")
			}
			if entry.Type() != fs.ModeSymlink && random.IntN(3) == 0 {
				edited[path] = fmt.Sprint("by hand ", random.Int())
			}
			return err
		}))
		for path, text := range edited {
			a.check(os.WriteFile(path, []byte(text), 0o644))
		}
		said := a.undoAll()
		for path, text := range edited {
			if data, _ := os.ReadFile(path); string(data) != text {
				t.Fatalf("seed %d: %q holds %q after:\n%s", seed, path, data, said)
			}
		}
	}
}

func TestAnUndoKilledAtAnyStepCanBeFinishedOrTakenBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		a := newAgent(t)
		before, after := a.wreck(seed)
		plan := a.planFor(Scope{}, "s")
		if plan.Pending() == 0 {
			continue
		}
		a.check(cmp.Or(plan.stageAll(), plan.keep(a.st.UndoDir("s"))))
		operations := plan.operations()
		for _, do := range operations[:rand.New(rand.NewPCG(seed, 2)).IntN(len(operations))] {
			do()
		}
		if seed%2 == 0 {
			a.looksLikeAfter(before, seed, a.undoAll())
		} else {
			a.looksLikeAfter(after, seed, a.redoAll())
		}
	}
}

func (a *agent) looksLikeAfter(want map[string]string, seed uint64, said string) {
	a.Helper()
	a.looksLike(want, fmt.Sprintf("seed %d, after:\n%s", seed, said))
}

func TestPathsElsewhereAreWatchedIfTheCallNamesThem(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh(`mkdir -p ~/notes/old ~/docs ~/lib ~/.hermes/{memories,skills/x} node_modules/p
		for f in ~/notes/old/1 ~/docs/{a,b}.md ~/.bashrc ~/lib/{l,v,code,script} ~/.hermes/{SOUL.md,memories/MEMORY.md,skills/x/SKILL.md} \
			node_modules/p/i.js; do echo "$f" > "$f"; done
		ln -s ~/lib/l link; echo 'echo x > ~/lib/script; echo x > ~/.hermes/SOUL.md; rm -r ~/.hermes/skills/x' > tidy.sh`)
	before := a.picture()
	a.run(`rm -r ~/notes; echo x >> $HOME/.bashrc; echo x > link; D=../lib; echo x > "$D/v"; echo x > node_modules/p/i.js`)
	a.run(`for f in ../docs/*.md; do mv "$f" "${f%.md}.txt"; done; mkdir -p ~/new/deep; sh tidy.sh`)
	a.run(`python3 -c "open('../lib/code', 'w').write('x')"`)
	end := a.begin("s", "memory", nil)
	a.sh(`echo x > ~/.hermes/memories/MEMORY.md`)
	end()
	end = a.begin("s", "write_file", map[string]string{"path": "~/made/on/the/way.txt"})
	a.sh(`mkdir -p ~/made/on/the; echo x > ~/made/on/the/way.txt`)
	end()
	a.looksLike(before, a.undoAll())
}

func TestAWholeHomeIsNeverWalked(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.dir = a.user
	a.sh("echo private > diary; echo old > named")
	a.run("echo new > named; ./x 2>/dev/null / ~ || true")
	if _, isKept := blob.Open(a.st.Dir()).Size(blob.Of([]byte("private\n"))); isKept {
		t.Error("a file that no call named was copied")
	}
	plan := a.planFor(Scope{}, "s")
	a.says(fmt.Sprint(plan.Unseen), a.user+" it is a whole home")
	a.apply(plan)
	a.holds("named", "old\n")
}

func TestWhatOthersChangedIsLeft(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("for f in between after deleted moved; do echo 0 > $f; done")
	a.run("for f in between after deleted; do echo 1 >> $f; done; mkdir made; mv moved renamed")
	a.sh("echo person >> between; echo person >> deleted; echo person > own")
	a.run("echo 2 >> between; rm deleted")
	a.sh("echo person >> after; echo person > made/theirs; echo person > moved")
	a.says(a.undoAll(), "leave between somebody else changed it between two calls", "leave after it has changed since",
		"recreate deleted somebody else", "leave made it holds theirs", "leave renamed it was moved here from")
	a.holds("between", "0\n1\nperson\n2\n", "after", "0\n1\nperson\n", "deleted", "0\n1\nperson\n", "own", "person\n",
		"made/theirs", "person\n", "renamed", "0\n", "moved", "person\n")
}

func TestUnnamedChangesOfALongOrSharedCallAreUncertain(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"ran for 31 s", "ran beside one of session other"} {
		a := newAgent(t)
		a.sh("mkdir sub; for f in named sub/one sub/two; do echo 0 > $f; done")
		end := a.begin("s", "terminal", map[string]string{"command": "./build > named"})
		if strings.Contains(cause, "31") {
			a.ahead = 31 * time.Second
		} else {
			a.begin("other", "write_file", map[string]string{"path": "elsewhere"})()
		}
		a.sh("echo 1 > named; rm -r sub")
		end()
		if strings.Contains(cause, "other") && a.planFor(Scope{}, "s", "other").Count(Leave) > 0 {
			t.Error("a call of a session that is undone too is a cause for doubt")
		}
		a.says(a.undoAll(), "restore named", "leave one the call", cause)
		a.says(a.apply(a.planFor(Scope{Only: []string{a.dir}}, "s")), "leave one", "leave two")
		a.apply(a.planFor(Scope{Only: []string{a.path("sub/one")}}, "s"))
		a.holds("named", "0\n", "sub/one", "0\n", "sub/two", none)
		a.apply(a.planFor(Scope{Confirmed: []string{a.path("sub/two")}}, "s"))
		a.holds("sub/two", "0\n")
	}
}

func TestSubagentsSideBySideAreUndoneTogether(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("echo 0 > f")
	before := a.picture()
	endLong := a.begin("s", "terminal", map[string]string{"command": "make test"})
	for _, text := range []string{"1", "2"} {
		end := a.begin("other", "write_file", map[string]string{"path": "f"})
		a.write("f", text)
		end()
	}
	a.ahead = time.Minute
	endLong()
	a.looksLike(before, a.apply(a.planFor(Scope{}, "s", "other")))
}

func TestWhatWasNotKeptIsNamedAndNeverRestoredAsEmpty(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.configure("track: {max_file_mb: 1, exclude: ['*.log', cache/]}")
	a.sh(`for f in gone edited moved copied; do head -c 1500000 /dev/urandom > $f; done
		mkdir -p node_modules/p cache app/.git app/node_modules; echo x > app/.git/HEAD; echo x > app/f; echo x > a.log`)
	moved := a.read("moved")
	a.run("rm -r gone node_modules cache; echo x >> edited; echo x >> a.log; mv moved app/m; cp copied c; rm copied; mv app app2")
	plan := a.planFor(Scope{}, "s")
	a.says(fmt.Sprint(plan.Unseen), "a.log track.exclude names it")
	a.says(
		a.apply(plan),
		"leave gone there is no copy of it: it is larger than track.max_file_mb",
		"leave edited there is no copy",
		"leave node_modules there is no copy of it: it can be rebuilt",
		"leave cache",
		"leave c tracking has no copy",
		"remove app2",
	)
	a.holds("gone", none, "moved", moved, "app/.git/HEAD", "x\n", "app/f", "x\n")
	status, err := a.tracker.Status()
	a.check(err)
	a.says(fmt.Sprint(status.NotKept), "gone it is larger", "node_modules it can be rebuilt")
	a.redoAll()
	a.holds("app2/m", moved, "app2/.git/HEAD", "x\n", "moved", none)
}

func TestAFileMovedInFromOutsideIsNotRemoved(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("echo only copy > ~/thesis; sleep 0.05")
	if out, _ := exec.Command("stat", "-c", "%W", filepath.Join(a.user, "thesis")).Output(); len(out) < 5 {
		t.Skip("this file system has no times of birth")
	}
	a.run(`mv "$(python3 -c 'import os; print(os.environ["HOME"])')/thesis" .`)
	a.says(a.undoAll(), "leave thesis it was moved here from a place that is not watched")
}

func TestModesAndHardLinksReturn(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh(
		"mkdir -p d/e ro; echo 0 > d/e/f; echo 0 > one; ln one two; echo 0 > shared; ln shared ~/outside; echo 0 > ro/f; chmod a-w ro",
	)
	before := a.picture()
	a.run("echo 1 >> d/e/f; chmod -R a-w d; rm one two; chmod u+w ro; rm -r ro; chmod 000 shared")
	a.looksLike(before, a.undoAll())
	a.sh("test one -ef two; test shared -ef ~/outside")
	a.run("echo 1 >> shared")
	a.says(a.undoAll(), "leave shared")
}

func TestAnOpenDatabaseIsLeft(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	sql := `python3 -c "import sqlite3; c = sqlite3.connect('app.data'); c.executescript('%s')"`
	a.sh(fmt.Sprintf(sql, "pragma journal_mode=wal; create table t(x)"))
	before := a.picture()
	a.run(fmt.Sprintf(sql, "drop table t"))
	holder := exec.Command(
		"python3",
		"-c",
		"import sqlite3, sys; c = sqlite3.connect('app.data'); c.execute('select * from sqlite_master'); print(flush=True); input(); c.close()",
	)
	holder.Dir = a.dir
	in, _ := holder.StdinPipe()
	out, _ := holder.StdoutPipe()
	a.check(holder.Start())
	_, _ = out.Read(make([]byte, 1))
	a.says(a.undoAll(), "leave app.data it is a database that is open")
	_, _ = in.Write([]byte("\n"))
	a.check(holder.Wait())
	a.looksLike(before, a.undoAll())
}

func TestGitIsNotTouchedAndAMovedHeadIsToldOf(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	const commit = "git add -A; git -c user.name=n -c user.email=e@example.com commit -qm m"
	a.sh("git init -qb main; echo 0 > f; " + commit + "; git pack-refs --all")
	a.run("echo 1 > f")
	if warnings := a.planFor(Scope{}, "s").Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}
	a.run(commit + "; git push 2>/dev/null || true")
	plan := a.planFor(Scope{}, "s")
	a.says(fmt.Sprint(plan.Warnings, plan.Beyond), "HEAD of "+a.dir+" has moved from main ", "git push")
	if said := a.apply(plan); said != "restore f" {
		t.Error(said)
	}
}

func TestCronJobsAreUndoneByTheirDefinitions(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	path := filepath.Join(a.home.Dir, "cron", "jobs.json")
	set := func(lastRun string, jobs ...string) {
		for i, job := range jobs {
			id, prompt, _ := strings.Cut(job, "=")
			jobs[i] = fmt.Sprintf(`{"id": %q, "name": %[1]q, "prompt": %q, "schedule": {"kind": "interval"}, "enabled": true,
				"last_run_at": %q, "next_run_at": "2020-01-01T00:00:00+00:00"}`, id, prompt, lastRun)
		}
		a.check(os.WriteFile(path, []byte(`{"jobs": [`+strings.Join(jobs, ",")+"]}"), 0o600))
	}
	jobs := func() (all string) {
		text, _ := os.ReadFile(path)
		jobs, err := conf.Jobs(string(text))
		a.check(err)
		for _, job := range jobs {
			all += fmt.Sprintf("%s=%s@%s ", job.ID, job.Fields.String("prompt"), job.Fields.String("last_run_at"))
		}
		return all
	}
	set("1", "edited=old", "removed=old", "theirs=old")
	end := a.begin("s", "terminal", map[string]string{"command": "make"})
	set("2", "edited=old", "removed=old", "theirs=old")
	end()
	if changes := a.calls("s")[0].Changes; len(changes) > 0 {
		t.Errorf("a run is taken for a change: %v", changes)
	}
	end = a.begin("s", "cronjob", nil)
	set("2", "added=new", "edited=new", "theirs=new")
	end()
	set("3", "added=new", "edited=new", "theirs=person", "later=person")
	a.says(a.undoAll(), "restore jobs.json", "leave jobs.json somebody else has edited these jobs: theirs")
	if got := jobs(); got != "edited=old@3 theirs=person@3 later=person@3 removed=old@2 " {
		t.Error(got)
	}
	set("4", "edited=old", "theirs=person", "removed=old")
	a.redoAll()
	if got := jobs(); got != "edited=new@4 theirs=person@4 added=new@3 " {
		t.Error(got)
	}
}

func TestADamagedCopyIsNeverRestored(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("echo precious > f; echo other > g")
	a.run("mv f h; echo x > g")
	sum := blob.Of([]byte("precious\n")).String()
	a.check(os.WriteFile(filepath.Join(a.st.Dir(), "blobs", "v1", sum[:2], sum), []byte("rot"), 0o600))
	a.says(a.undoAll(), "damaged", "leave h")
	a.holds("f", none, "h", "precious\n", "g", "other\n")
}

func TestAProjectThatHasMovedIsUndoneWithDir(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.sh("echo 0 > f")
	a.run("rm f; echo 1 > ~/outside")
	a.sh("mv ~/project ~/moved")
	a.dir = filepath.Join(a.user, "moved")
	a.says(a.apply(a.planFor(Scope{Dir: a.dir}, "s")), "recreate f", "leave outside it is outside")
	a.holds("f", "0\n")
}

func TestSecondJournalFormatIsRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sum := blob.Of([]byte("new"))
	r.write("undos/1/"+sum.String(), "new")
	r.check(os.Symlink("old", r.path("link")))
	r.write("undos/1/undo.json", fmt.Sprintf(`{"version": 2, "paths": [
		{"path": "%[1]s/d", "from": {"kind": "folder", "mode": 493}, "to": {}},
		{"path": "%[1]s/d/a", "from": {"kind": "file", "mode": 420, "size": 3, "sum": "%[2]s", "identity": "1:3:1"}, "to": {}},
		{"path": "%[1]s/link", "from": {"kind": "link", "target": "d/a"}, "to": {"kind": "link", "target": "old"}}]}`, r.dir, sum))
	plan, err := PlanRedo("s", r.path("undos"))
	r.check(err)
	r.apply(plan)
	r.holds("link", "new")
}
