//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// picture is all that lies below some folders, but for .git.
func (r *Rig) picture(folders ...string) map[string]string {
	picture := map[string]string{}
	for _, folder := range folders {
		r.must(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Name() == ".git" {
				return fs.SkipDir
			}
			info, err := entry.Info()
			content, _ := os.Readlink(path)
			if entry.Type().IsRegular() {
				content = eventlog.Sum([]byte(r.ReadFile(path))).Short()
			}
			picture[path] = fmt.Sprint(info.Mode(), " ", content)
			return err
		}))
	}
	return picture
}

func (r *Rig) expectPicture(when string, got, want map[string]string) {
	r.t.Helper()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if got[path] != want[path] {
			r.t.Errorf("%s: %q is %q, and should be %q", when, path, got[path], want[path])
		}
	}
}

// Outcome runs herma, which may fail, and returns all that it printed with its exit code.
func (r *Rig) Outcome(args ...string) string {
	cmd := r.HermaCommand(args...)
	out, _ := cmd.CombinedOutput()
	return fmt.Sprintf("%sexit %d", out, cmd.ProcessState.ExitCode())
}

func (r *Rig) sh(command string) { r.run(r.command("bash", "-ec", command)) }

// dueJob is a cron/jobs.json with one job, which runs at once.
func dueJob(prompt string) string {
	return fmt.Sprintf(`{"jobs": [{"id": "abc123", "name": "nightly", "prompt": %q, "enabled": true, "state": "scheduled",
		"schedule": {"kind": "interval", "minutes": 60}, "deliver": "local", "next_run_at": %q}]}`,
		prompt, time.Now().UTC().Format(time.RFC3339))
}

func oneByOne(calls ...Call) (turns []Turn) {
	for _, call := range calls {
		turns = append(turns, Turn{Calls: []Call{call}})
	}
	return append(turns, Turn{Text: "done"})
}

func TestAWreckedProjectIsUndone(t *testing.T) {
	t.Parallel()
	cronTool := "cronjob"
	if hermesMinor >= 22 {
		cronTool = "cronjob_manage"
	}
	r := newRig(t, Script{
		"tidy up": oneByOne(
			shellCall("ls -la"),
			shellCall("sed -i s/alpha/OMEGA/ src/*.txt && rm -r docs"),
			shellCall("mv src/lib lib2 && mv logo.png 'lo go.png' && chmod 600 run.sh"),
			shellCall(`rm -- -odd* "$(printf 'bad\377name')" && ln -sfn run.sh link && rm dangling && mkdir -p made/deep`),
			shellCall("python3 wreck.py"),
			shellCall("echo TOKEN=overwritten-value > .env && echo unlisted-words >> local.cfg && echo x >> ~/outside/notes"),
			Call{
				"execute_code",
				map[string]string{"code": "from hermes_tools import terminal\nopen('code.txt', 'w').write('x')\n" +
					"terminal('rm ~/outs' + 'ide/far')"},
			},
			writeCall("new/folder/file.txt", "fresh\n"),
			patchCall("unread.txt", "two", "TWO"),
			Call{"memory", map[string]string{"action": "add", "target": "memory", "content": "Likes wrecks."}},
			rareCall(
				cronTool,
				map[string]string{"action": "create", "schedule": "every 1h", "prompt": "wreck", "name": "wrecker"},
			),
			shellCall("echo agent >> shared.txt"),
			Call{"delegate_task", map[string]string{"goal": "Help by removing what is left of the project"}},
			shellCall("while [ -e helper.txt ]; do sleep 0.1; done"),
		),
		"Help by removing": oneByOne(shellCall("truncate -s 0 data.bin; rm helper.txt")),
	})
	r.Env = append(r.Env, "HERMES_INTERACTIVE=1") // without which Hermes offers no cron tool
	r.sh(`git init -q; printf '.env\nlocal.cfg\n' > .gitignore; echo TOKEN=first-private-value > .env; echo a > local.cfg
		mkdir -p src/lib docs/empty ~/outside; for f in src/{a,b}.txt src/lib/c docs/d helper.txt shared.txt ~/outside/{notes,far} \
		script.txt ./-odd$'\n'name $'bad\377name'; do printf 'alpha\r\nbeta %s\n' "$f" > "$f"; done; printf 'one\ntwo\n' > unread.txt
		head -c 200000 /dev/urandom | tee logo.png > data.bin; echo '#!/bin/sh' > run.sh; chmod 755 run.sh; chmod 750 docs
		ln -s src link; ln -s nowhere dangling; echo "import os; os.remove('scr' + 'ipt.txt'); os.mkdir('scr' + 'ipt.txt')" > wreck.py`)
	memory := filepath.Join(r.HermesHome, "memories/MEMORY.md")
	r.WriteFile(memory, "Likes tea.")
	expectIn(t, "track on", r.Herma("track", "on"), "tracking is on")
	folders := []string{r.Work, filepath.Join(r.Home, "outside")}
	before := r.picture(folders...)

	id := r.Ask("tidy up")
	jobs := filepath.Join(r.HermesHome, "cron/jobs.json")
	expectIn(t, "Hermes's files", r.ReadFile(memory)+r.ReadFile(jobs), "Likes wrecks.", "wrecker")
	r.sh("echo person >> shared.txt; echo person > own.txt; test ! -e ~/outside/far; test -e code.txt")
	after := r.picture(folders...)
	for _, name := range []string{"shared.txt", "own.txt"} {
		before[r.Path(name)] = after[r.Path(name)]
	}

	plan := r.Outcome("undo", id, "--dry-run")
	expectIn(t, "the plan", plan, "shared.txt: it has changed since", "and leave 1.", "No undo reaches pushes", "exit 0")
	if strings.Contains(plan, "Not reverted") {
		t.Errorf("a call was not tracked:\n%s", plan)
	}
	r.expectPicture("after a dry run", r.picture(folders...), after)
	expectIn(t, "undo", r.Outcome("undo", id, "--yes"), "and left 1.", "exit 1")
	r.expectPicture("after undo", r.picture(folders...), before)
	if text := r.ReadFile(memory) + r.ReadFile(jobs); strings.Contains(text, "wreck") || !strings.Contains(text, "Likes tea.") {
		t.Errorf("Hermes's files hold %s", text)
	}
	r.Herma("undo", id, "--redo", "--yes")
	r.expectPicture("after redo", r.picture(folders...), after)

	r.Herma("verify", "--all")
	expectIn(t, "replay", r.Herma("replay", id), "+OMEGA", "+TWO", "git ignores the file", "may hold secrets")
	expectIn(t, "why", r.Herma("why", "src/a.txt:1"), id, "tidy up")
	r.Herma("fork", id, "--at", "1", "--out", filepath.Join(r.Home, "fork"))
	expectIn(t, "the fork", r.ReadFile(filepath.Join(r.Home, "fork/files/src/a.txt")), "alpha\r\n")
	log := r.Herma("export", id)
	for _, text := range []string{"first-private-value", "Likes tea", `"unproven"`, "+unlisted-words"} {
		if strings.Contains(log, text) {
			t.Errorf("the log holds %s", text)
		}
	}
	page := openPage(t, r.HermaHome, "#/session/"+id)
	page.WaitFor(".edit.proven", "a.txt")
	page.Screenshot("tracked")

	// Once tracking has forgotten the calls, a log that is made anew still tells of them.
	head := func() eventlog.Hash {
		session, err := store.New(r.HermaHome).Describe(id)
		r.must(err)
		return session.Log.Head
	}
	recorded, key := head(), filepath.Join(r.Home, "key")
	r.sh("rm -r " + r.HermaHome + "/{track/calls,blobs}; ssh-keygen -q -t ed25519 -N '' -f " + key)
	r.Herma("up", "--once", "--no-backup", "--key", key)
	r.Herma("import", "--thread", id)
	expect(t, "the head", head(), recorded)
	expectIn(t, "the plan without tracking", r.Outcome("undo", id, "--dry-run"), "Not reverted", "python3 wreck.py")
}

func TestTrackingInCronAndAfterKills(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{
		"nightly work": oneByOne(shellCall("rm by-cron")),
		"take long":    oneByOne(shellCall("rm by-chat; touch begun; sleep 20")),
	})
	r.sh("echo 1 > by-cron; echo 2 > by-chat")
	r.Configure("terminal:\n  cwd: " + r.Work + "\n")
	r.Herma("track", "on")
	r.Herma("guard", "install")
	r.Herma("guard", "uninstall")
	before := r.picture(r.Work)
	r.WriteFile(filepath.Join(r.HermesHome, "cron/jobs.json"), dueJob("nightly work"))
	_, kill := r.Gateway()
	r.Await("the job", func() bool { return strings.Contains(r.Outcome("track", "status"), "1 change in 1 call") })
	expectIn(t, "status", r.Outcome("track", "status"), "tracking is on\n", "exit 0")
	kill()

	chat := r.hermes([]string{"-Q", "-q", "take long"})
	r.must(chat.Start())
	r.Await("the command", func() bool { return r.picture(r.Work)[r.Path("begun")] != "" })
	r.must(chat.Process.Signal(syscall.SIGSTOP))
	for _, pid := range childrenOf(chat.Process.Pid) {
		r.must(syscall.Kill(pid, syscall.SIGKILL))
	}
	_, _ = chat.Cancel(), chat.Wait()
	r.must(os.Remove(filepath.Join(r.HermesHome, "state.db")))

	expectIn(t, "undo", r.Outcome("undo", "--since", "1h", "--yes"), "recreate  "+r.Path("by-cron"),
		"by-chat: uncertain: herma was stopped during the call", "exit 1")
	r.Herma("undo", "--since", "1h", "--only", "by-chat", "--only", "begun", "--yes")
	r.expectPicture("after undo", r.picture(r.Work), before)
}

func TestTrackingOwnsUpToWhatItMissed(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"work": oneByOne(
		shellCall("export T=~/outside"), shellCall("rm $T/k"), shellCall("echo 1 > f"), shellCall("cp ~/.ssh/id_rsa key"),
	)})
	r.sh("mkdir ~/outside; echo 0 | tee f > ~/outside/k")
	r.Herma("track", "on")
	r.Herma("guard", "install")
	id := r.Ask("work")
	r.sh("test ! -e ~/outside/k")
	expectIn(t, "the guard's log", r.Herma("guard", "log"), "credential-read")
	out := r.Outcome("undo", id, "--yes")
	expectIn(t, "undo", out, "could not be resolved", "Changed 1 file", "The undo is not complete", "its last copy", "exit 1")
	if strings.Contains(out, "id_rsa") {
		t.Errorf("a call that never ran is listed:\n%s", out)
	}
}

func TestTrackingAndUndoOnAFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"first": oneByOne(shellCall("echo x | tee a b")), "second": oneByOne(shellCall("rm c; touch ran"))})
	disk, resize := smallDisk(t, 20_000)
	r.HermaHome, r.Work = filepath.Join(disk, "store"), filepath.Join(disk, "work")
	r.WriteFile("a", "")
	r.sh("for f in a b; do head -c 300000 /dev/urandom > $f; done")
	r.Herma("track", "on")
	before := r.picture(r.Work)
	id := r.Ask("first")
	r.Herma("import")
	after, failures := r.picture(r.Work), 0
	var stat syscall.Statfs_t
	r.must(syscall.Statfs(disk, &stat))
	for size := int(stat.Blocks-stat.Bfree) * int(stat.Bsize) / 1024; failures < 50; size, failures = size+50, failures+1 {
		resize(size)
		out := r.Outcome("undo", id, "--yes")
		if strings.HasSuffix(out, "exit 0") {
			break
		}
		expectIn(t, "undo", out, "no space left")
		r.expectPicture("after "+out, r.picture(r.Work), after)
	}
	expect(t, "undo has failed at first", failures > 5, true)
	r.expectPicture("after undo", r.picture(r.Work), before)

	resize(4000)
	r.sh("head -c 1500000 /dev/urandom > c")
	id = r.Ask("second")
	expect(t, "the call ran", r.picture(r.Work)[r.Path("ran")] != "", true)
	resize(20_000)
	expectIn(t, "undo", r.Outcome("undo", id, "--yes"), "/c: there is no copy of it", "the disk is nearly full", "exit 1")
	expectIn(t, "status", r.Outcome("track", "status"), "/c: it could not be copied", "exit 1")
	expectIn(t, "health", r.Outcome("health"), "tracking has failed in the last day")
}
