package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/undo/filehistory"
)

const secretLine = "key = sk-ant-0123456789abcdefghijKLMN\n"

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs links and modes")
	}
}

func TestUndoKeepsBytesAndModesAndCanBeUndone(t *testing.T) {
	t.Parallel()
	needUnix(t)
	r := newRig(t)
	before := map[string]string{
		"crlf":     "\ufeffa\r\nb\r\n",
		"open":     "a\nb",
		"gone":     "x\n",
		"run":      "#!/bin/sh\n",
		"empty":    "",
		"new":      none,
		"ran":      none,
		"crlf.new": "mine",
	}
	for name, text := range before {
		if text != none {
			r.write(name, text)
		}
	}
	r.check(os.Chmod(r.path("open"), 0o751))
	r.change("crlf", "\ufeffa\r\nB\r\n")
	r.change("open", "a\nb\nc\n")
	r.change("open", "c")
	r.change("empty", "full\n")
	r.change("new", "1\n")
	r.look("gone")
	r.change("gone", none)
	r.move("run", "ran")
	r.check(os.Chmod(r.path("ran"), 0o755))
	h, after := r.end(), map[string]string{}
	for name := range before {
		after[name] = r.read(name)
	}
	for range 2 {
		r.undo(h)
		for name, text := range before {
			r.holds(name, text)
		}
		for name, want := range map[string]fs.FileMode{"open": 0o751, "run": 0o755, "gone": 0o600} {
			if info, err := os.Stat(r.path(name)); err != nil || info.Mode() != want {
				t.Errorf("%s: %v, %v", name, info, err)
			}
		}
		if plan := r.plan(h, Scope{Local: true}); plan.Count(Already) != len(plan.Files) {
			t.Errorf("a second undo would do something")
		}
		r.redo(h)
		for name, text := range after {
			r.holds(name, text)
		}
	}
	if entries, _ := os.ReadDir(r.dir); len(entries) != 6 {
		t.Errorf("left behind: %v", entries)
	}
	if _, err := PlanRedo(h.ID, r.st.UndoDir(h.ID)); err == nil {
		t.Error("an undo is still kept")
	}
}

func TestUndoLeavesWhatItCannotProve(t *testing.T) {
	t.Parallel()
	needUnix(t)
	r := newRig(t)
	for _, name := range []string{"since", "between", "link", "hard", "from", "taken"} {
		r.write(name, name+"\n")
		r.change(name, "edited\n")
	}
	r.write("since", "mine\n")
	r.write("between", "edited\nmine\n")
	r.change("between", "again\nmine\n")
	r.write("target", "edited\n")
	r.check(errors.Join(os.Remove(r.path("link")), os.Symlink("target", r.path("link")), os.Link(r.path("hard"), r.path("twin"))))
	r.move("from", "to")
	r.write("from", "mine\n")
	r.change("taken", none)
	r.check(os.Mkdir(r.path("taken"), 0o755))
	r.edit("blind", "new\n", true)
	r.write("secret", secretLine)
	r.change("secret", "key = none\n")
	r.write("masked", "key = [REDACTED:x]\n")
	r.change("masked", "plain\n")
	r.payloads = append(r.payloads, &eventlog.Call{Name: "terminal", Input: []byte(`{"command":"sed -i s/a/b/ x"}`)},
		&eventlog.Call{Name: "terminal", Input: []byte(`{"command":"ls"}`)}, &eventlog.Call{Name: "patch", ToolUseID: "killed"})
	h := r.end()
	plan := r.plan(h, Scope{Local: true})
	r.says(
		r.apply(plan),
		"since it has changed since",
		"between something that is not proven changed it before event 8; --to 7",
		"link it is a link",
		"hard it has other hard links",
		"to it was moved here",
		"taken it is not a plain file",
		"blind it may have existed",
		"secret its earlier hash is known",
		"masked its earlier content holds a redaction marker",
	)
	if plan.Count(Leave) != len(plan.Files) || len(plan.Commands) != 2 {
		t.Errorf("%+v", plan)
	}
	for name, text := range map[string]string{"since": "mine\n", "target": "edited\n", "to": "edited\n", "blind": "new\n", "secret": "key = none\n"} {
		r.holds(name, text)
	}
	r.apply(r.plan(h, Scope{To: 7, Local: true}))
	r.holds("between", "edited\nmine\n")
}

func TestUndoKeepsASecretBesideTheEdit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("conf", secretLine+"port = 1\n")
	r.change("conf", secretLine+"port = 2\n")
	r.change("conf", secretLine+"port = 3\n"+secretLine)
	redacted := r.payloads[0].(*eventlog.Diff)
	h := r.end()
	r.says(redacted.Diff, "[REDACTED:")
	r.undo(h)
	r.holds("conf", secretLine+"port = 1\n")
}

func TestFileThatChangesAfterThePlanIsLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("a", "1\n")
	r.change("a", "2\n")
	r.change("b", "2\n")
	r.write("c", "moved\n")
	r.move("c", "d")
	h := r.end()
	plan := r.plan(h, Scope{Local: true})
	for _, name := range []string{"a", "b", "c"} {
		r.write(name, "mine")
	}
	r.apply(plan)
	if plan.Pending() != 0 || r.read("a")+r.read("b")+r.read("c")+r.read("d") != "mineminemine"+"moved\n" {
		t.Errorf("%+v", plan)
	}
}

// A kill can come after any swap, and leaves the rest staged.
func TestKilledUndoCanBeFinishedOrTakenBack(t *testing.T) {
	t.Parallel()
	for done := range 3 {
		for _, finish := range []bool{false, true} {
			r := newRig(t)
			for _, name := range []string{"a", "b"} {
				r.write(name, "old")
				r.change(name, "new")
			}
			h := r.end()
			plan := r.plan(h, Scope{Local: true})
			r.check(errors.Join(plan.stageAll(), plan.keep(r.st.UndoDir(h.ID))))
			for _, c := range plan.Files[:done] {
				r.check(c.swap())
			}
			want := "new"
			if finish {
				r.undo(h)
				want = "old"
			} else {
				r.redo(h)
			}
			if entries, _ := os.ReadDir(r.dir); r.read("a") != want || r.read("b") != want || len(entries) != 2 {
				t.Errorf("after %d swaps: %v", done, entries)
			}
		}
	}
}

func TestUndoThatCannotKeepACopyChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("a", "old")
	r.change("a", "new")
	err := r.plan(r.end(), Scope{Local: true}).Apply(r.path("a"))
	if entries, _ := os.ReadDir(r.dir); err == nil || len(entries) != 1 || r.read("a") != "new" {
		t.Error(err, entries)
	}
}

func TestFirstJournalFormatIsRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("a", "old")
	r.write("undos/1/"+string(filehistory.Sum("new")), "new")
	r.write(
		"undos/1/undo.json",
		`{"version":1,"files":[{"path":"`+strings.ReplaceAll(
			r.path("a"),
			`\`,
			`\\`,
		)+`","from":"`+string(
			filehistory.Sum("new"),
		)+`","to":"`+string(
			filehistory.Sum("old"),
		)+`","mode":420}]}`,
	)
	plan, err := PlanRedo("s", r.path("undos"))
	r.check(err)
	r.apply(plan)
	r.holds("a", "new")
}

func TestPathsFromElsewhereAreConfined(t *testing.T) {
	t.Parallel()
	needUnix(t)
	r, outside := newRig(t), t.TempDir()
	r.write(".git/hooks/sample", "")
	r.check(errors.Join(os.Symlink(outside, r.path("out")), os.Symlink(".git/hooks", r.path("hooks"))))
	r.edit("seed", "planted\n", true)
	for _, path := range []string{outside + "/x", r.dir + "/../x", "../x", "~/x", "out/x", ".git/hooks/x", ".GIT/x", "hooks/x", ".envrc", "C:\\x", "", ".", "a\x00b", "fine"} {
		r.payloads = append(r.payloads, &eventlog.Delete{Path: path, BeforeHash: filehistory.Sum("planted\n")})
	}
	h := r.end()
	if _, err := NewPlan([]Session{{ID: h.ID, History: h}}, nil, Scope{}); !errors.Is(err, ErrNeedsDir) {
		t.Error(err)
	}
	plan := r.plan(h, Scope{Dir: r.dir})
	if outcome := r.apply(plan); plan.Pending() != 1 || r.read("fine") != "planted\n" {
		t.Error(outcome)
	}
	fork, dir := r.fork(h, 2)
	for _, f := range fork.Files {
		if f.Written != "" && (!filepath.IsLocal(f.Written) || strings.Contains(strings.ToLower(f.Written), ".git/")) {
			t.Errorf("%+v", f)
		}
	}
	beside, _ := os.ReadDir(filepath.Dir(dir))
	if entries, _ := os.ReadDir(outside); len(entries) > 0 || len(beside) != 1 {
		t.Error(entries, beside)
	}
}

func TestForkNamesAFileThatWasThereButIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.edit("overwritten", "new\n", true)
	r.payloads[0].(*eventlog.Diff).Native.Before = "existed"
	r.edit("perhaps new", "new\n", true)
	result := new(eventlog.Result)
	result.Native.Unproven = []eventlog.Unproven{{Path: r.path("patched"), Kind: edits.Patch}}
	r.payloads = append(r.payloads, result)
	h := r.end()
	if fork, _ := r.fork(h, 1); len(fork.Files) != 2 || fork.Files[0].Reason == "" || fork.Files[1].Reason == "" {
		t.Errorf("%+v", fork.Files)
	}
	r.says(r.apply(r.plan(h, Scope{Local: true})), "overwritten the log does not hold", "perhaps new it may have existed")
}
