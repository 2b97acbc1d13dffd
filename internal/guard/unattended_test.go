package guard

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/guard/approvals"
	"herma/internal/guard/rules"
	"herma/internal/undo/track"
)

const cronRun = "cron_ab12_20260301_030000"

// A bench is a guard with a project folder and a clock. No command is ever run.
type bench struct {
	Guard
	t   *testing.T
	dir string
	now time.Time
}

func newBench(t *testing.T, config string) *bench {
	b := &bench{Guard: hookWith(t, config), t: t, dir: t.TempDir(), now: time.Now()}
	b.Now, b.Written = func() time.Time { return b.now }, new(Written)
	return b
}

func (b *bench) call(tool string, args map[string]string) Call {
	data, _ := json.Marshal(args)
	return Call{Tool: tool, Args: data, Cwd: b.dir, Session: cronRun}
}

func (b *bench) shell(command string) Call {
	return b.call("terminal", map[string]string{"command": command})
}

func (b *bench) expect(call Call, want rules.Level) Directive {
	b.t.Helper()
	d, err := b.Judge(call)
	if d.Action != want || err != nil {
		b.t.Fatalf("%s: %+v, %v", call.Args, d, err)
	}
	return d
}

func (b *bench) write(name, text string) {
	path := filepath.Join(b.dir, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) queue() []approvals.Request {
	all, err := b.Approvals().List()
	if err != nil {
		b.t.Fatal(err)
	}
	return all
}

func (b *bench) answer(state approvals.State) {
	if _, err := b.Approvals().Answer(b.queue()[0].ID, state, time.Time{}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) last() Entry {
	activity, _ := ReadLog(b.Store, time.Time{}, "")
	return activity.Entries[0]
}

func TestAnApprovalCoversOneAttemptAtOneCall(t *testing.T) {
	b := newBench(t, "")
	b.write("tidy.sh", "git reset --hard\n")
	call := b.shell("sh tidy.sh")
	b.expect(call, rules.Block)
	d := b.expect(call, rules.Block)
	b.expect(b.shell("reboot"), rules.Block)
	if all := b.queue(); len(all) != 1 || all[0].Attempts != 2 || all[0].Job != "ab12" ||
		!strings.Contains(d.Message, all[0].ID) {
		t.Fatalf("%+v, %s", all, d.Message)
	}
	b.answer(approvals.Approved)

	otherJob, otherFolder, trial, deferred := call, b.shell("sh "+b.dir+"/tidy.sh"), call, call
	otherJob.Session, otherFolder.Cwd, trial.Trial, deferred.MayDefer = "cron_cd34_20260301_030000", t.TempDir(), true, true
	for _, other := range []Call{otherJob, otherFolder, trial, b.shell("sh tidy.sh now")} {
		b.expect(other, rules.Block)
	}
	b.expect(deferred, rules.Ask)
	b.write("tidy.sh", "git reset --hard\necho more\n")
	b.expect(call, rules.Block)
	b.write("tidy.sh", "git reset --hard\n")

	// A subagent of a later run makes the call, eight times at once.
	call.Session, call.Sessions = "sub", []string{"cron_ab12_20260302_030000", "sub"}
	var passed atomic.Int32
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if d, _ := b.Judge(call); d.Action == rules.Allow {
				passed.Add(1)
			}
		})
	}
	calls.Wait()
	if passed.Load() != 1 {
		t.Errorf("it served %d times", passed.Load())
	}
}

func TestAnswersLapse(t *testing.T) {
	b := newBench(t, "")
	call := b.shell("git reset --hard")
	b.expect(call, rules.Block)
	b.answer(approvals.Approved)
	b.now = b.now.Add(25 * time.Hour)
	b.expect(call, rules.Block)

	b.answer(approvals.Always)
	b.now = b.now.AddDate(1, 0, 0)
	b.expect(call, rules.Allow)
	b.expect(call, rules.Allow)

	b.answer(approvals.Denied)
	if d := b.expect(call, rules.Block); !strings.Contains(d.Message, "denied") || b.queue()[0].State != approvals.Denied {
		t.Error(d.Message)
	}
	b.now = b.now.AddDate(0, 0, 8)
	if b.expect(call, rules.Block); b.queue()[0].State != approvals.Waiting {
		t.Error(b.queue())
	}
}

func TestAnApprovalThatCannotBeUsedUpDoesNotServe(t *testing.T) {
	b := newBench(t, "")
	call := b.shell("git reset --hard")
	b.expect(call, rules.Block)
	b.answer(approvals.Approved)
	lock := b.Approvals().Path() + ".lock"
	_ = os.Remove(lock)
	_ = os.Mkdir(lock, 0o700)
	if d, err := b.Judge(call); d.Action != rules.Block || err == nil || strings.Contains(d.Message, "waits") {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestThePostureDenyQueuesNothing(t *testing.T) {
	b := newBench(t, "security: {approval: {mode: deny}}")
	if b.expect(b.shell("git reset --hard"), rules.Block); len(b.queue()) > 0 {
		t.Error(b.queue())
	}
}

func TestAnExceptionHoldsUntilItExpires(t *testing.T) {
	b := newBench(t, "")
	call, scope := b.shell(
		"make && git push -f",
	), rules.Exception{
		Command: "git push -f",
		Folder:  b.dir,
		Job:     "ab12",
		Rule:    "git",
	}
	if b.expect(call, rules.Block); b.last().Allow != scope.Line() {
		t.Error(b.last().Allow)
	}
	_, _ = b.Exceptions().Add(scope, "another", 0)
	b.expect(call, rules.Block)
	_, _ = b.Exceptions().Add(scope, "", time.Hour)
	if b.expect(call, rules.Allow); b.last().Outcome != Excepted {
		t.Error(b.last())
	}
	b.now = b.now.Add(time.Hour)
	b.expect(call, rules.Block)
}

func TestALinkDoesNotWidenAFolder(t *testing.T) {
	b := newBench(t, "")
	b.write("exports/a/file", "")
	b.write("work/file", "")
	_ = os.Symlink("../work", filepath.Join(b.dir, "exports/link"))
	_, _ = b.Exceptions().Add(rules.Exception{Folder: filepath.Join(b.dir, "exports")}, "", 0)
	b.expect(b.shell("rm -rf exports/a"), rules.Allow)
	b.expect(b.shell("rm -rf exports/*"), rules.Allow)
	// What is lost in a scratch folder needs no approval by itself.
	_ = os.Symlink(t.TempDir(), filepath.Join(b.dir, "exports/far"))
	for _, command := range []string{
		"rm -rf exports/link/", "rm -rf exports/far/", "rm -rf exports/far/x", "rm -rf exports/*/", "rm -rf exports/l*/file",
		"rm -rf exports/link/../work", "git -C exports/link reset --hard", "ln -s ../work exports/new && rm -rf exports/new/",
	} {
		b.expect(b.shell(command), rules.Block)
	}
}

func TestASecretReachesNeitherTheQueueNorAProposal(t *testing.T) {
	const key = "plain9Value7Without4Prefix"
	b := newBench(t, "")
	_ = os.WriteFile(filepath.Join(b.Home.Dir, ".env"), []byte("MY_TOKEN="+key+"\n"), 0o600)
	b.expect(b.shell("acmectl delete "+key), rules.Block)
	for _, path := range []string{b.Approvals().Path(), b.Store.GuardLogPath()} {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), key) || !strings.Contains(string(data), "acmectl") {
			t.Error(string(data))
		}
	}
}

func TestTheQueueIsCleanedWithTheRecord(t *testing.T) {
	b := newBench(t, "")
	always, other := b.shell("acmectl delete always"), b.shell("acmectl delete late-secret")
	other.Session = "cron_cd34_20260301_030000"
	b.expect(always, rules.Block)
	b.answer(approvals.Always)
	b.expect(b.shell("acmectl delete waiting"), rules.Block)
	b.expect(other, rules.Block)
	w, err := b.Store.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(w.PurgeGuardTexts(map[string]bool{cronRun: true}),
		w.RedactGuardTexts(strings.NewReplacer("late-secret", "[REDACTED]").Replace))
	w.Unlock()
	data, _ := os.ReadFile(b.Approvals().Path())
	if text := string(data); err != nil || strings.Contains(text, "late-secret") || strings.Contains(text, "delete always") ||
		strings.Contains(text, "delete waiting") || len(b.queue()) != 2 || b.queue()[1].Command != "acmectl delete [REDACTED]" {
		t.Errorf("%s, %v", data, err)
	}
	b.expect(always, rules.Allow)
}

func TestAKeyIsRememberedForItsSession(t *testing.T) {
	b := newBench(t, "security: {approval: {mode: yolo}}")
	b.expect(b.shell(`K=$(grep '^LINEAR_API_KEY=' ~/.hermes/.env | cut -d= -f2)`), rules.Allow)
	show := b.shell("echo $K")
	b.expect(show, rules.Block)
	show.Session = "another"
	b.expect(show, rules.Allow)
}

func TestScriptsOnTheDiskAreJudged(t *testing.T) {
	b := newBench(t, "")
	b.write("wipe.sh", "\ufeff#!/bin/sh\r\nrm -rf \"$1\"\r\n")
	b.write("outer.sh", "./outer.sh; sh wipe.sh ~")
	b.write("wipe.py", "#!/usr/bin/env python3\nimport shutil\nshutil.rmtree('/etc')\n")
	b.write("build.sh", ". ~/.hermes/.env\nrm -rf \"$OUT\"\nif (((\n")
	b.write("leak.sh", "cat ~/.ssh/id_rsa")
	b.write("long.sh", strings.Repeat("a;", 30_000))
	b.write("binary", "\x7fELF\x00\nreboot\n")
	b.write("node_modules/.bin/tool", "rm -rf data")
	rule := func(command string) string {
		j, _, _ := b.judge(b.settings(), b.shell(command))
		return j.Rule
	}
	for command, want := range map[string]string{
		"./wipe.sh ~": "wipe-home", "bash wipe.sh dist": "", ". ./wipe.sh src": "delete", "sh outer.sh": "wipe-home",
		"./wipe.py": "wipe-root", "python3 wipe.py --help": "wipe-root", "echo true >> wipe.sh; sh wipe.sh ~": "wipe-home",
		"sh leak.sh": "credential-read", "sh long.sh; reboot": "host", "sh < outer.sh": "wipe-home", "cat outer.sh | bash": "wipe-home",
		"cp outer.sh copy.sh; sh copy.sh": "wipe-home",
		"sh build.sh":                     "", "./binary": "", "sh missing.sh": "", "ssh box sh outer.sh": "", "node_modules/.bin/tool": "",
	} {
		if got := rule(command); got != want {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
	// Doubt counts against what the agent wrote.
	for name, want := range map[string]string{"build.sh": "credential-read", "node_modules/.bin/tool": "delete"} {
		b.expect(b.call("write_file", map[string]string{"path": name}), rules.Allow)
		if got := rule("sh " + name); got != want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestSignallingHermesByItsNumber(t *testing.T) {
	b := newBench(t, "")
	call := b.shell("kill 4190001")
	b.expect(call, rules.Allow)
	call.PID = 4190001
	b.expect(call, rules.Block)
}

func TestStoredFilesOfVersion1(t *testing.T) {
	b := newBench(t, "")
	if err := os.CopyFS(b.Store.Dir(), os.DirFS("testdata/store")); err != nil {
		t.Fatal(err)
	}
	b.now = time.Date(2026, 3, 1, 4, 0, 0, 0, time.UTC)
	b.expect(b.shell("git push --force origin preview-1"), rules.Allow)
	b.expect(b.shell("echo $KEY"), rules.Block)
	if all := b.queue(); len(all) != 1 || all[0].Command != "sh tidy.sh" || all[0].State != approvals.Waiting {
		t.Errorf("%+v", all)
	}
}

func TestOnlyWhatWasSavedMayGoUnasked(t *testing.T) {
	b := newBench(t, "security: {approval: {allow_saved: true}}")
	tracker := track.Open(b.Store.Dir(), b.Getenv, b.Now)
	defer tracker.Close()
	b.Save = tracker.Save
	b.write("data/a.csv", "1")
	b.expect(b.shell("rm -r data"), rules.Block)
	if err := tracker.Switch(b.Home, true); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"rm -r data", "cd data && rm *.csv"} {
		if b.expect(b.shell(command), rules.Allow); b.last().Outcome != Saved {
			t.Error(b.last())
		}
	}
	for _, command := range []string{"rm -r data missing", "rm -r data; git clean -f", "mv ~/notes data; rm -r data"} {
		b.expect(b.shell(command), rules.Block)
	}
	for _, config := range []string{"", "security: {approval: {allow_saved: true}}\nterminal: {backend: ssh}"} {
		_ = os.WriteFile(b.Home.ConfigPath(), []byte(config), 0o600)
		b.expect(b.shell("rm -r data"), rules.Block)
	}
}
