package undo

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/undo/filehistory"
)

func (r *rig) blame(name string) string {
	b, err := filehistory.NewLibrary(r.st).Blame(r.path(name))
	r.check(err)
	var authors []string
	for _, line := range b.Lines {
		if line.Edit == nil {
			authors = append(authors, "-")
		} else {
			authors = append(authors, fmt.Sprint(line.Edit.Session, line.Edit.Seq))
		}
	}
	return "[" + strings.Join(authors, " ") + "]"
}

func TestBlameFollowsSessionsPeopleAndMoves(t *testing.T) {
	r := newRig(t)
	r.write("a", "first\n")
	r.look("a")
	r.change("a", "first\none\ntwo\n")
	r.end()
	r.write("a", "mine\nfirst\none\ntwo\n")
	r.look("a")
	r.change("a", "mine\nfirst\none\nTWO\n")
	r.edit("a", "mine\nfirst\none\nTWO\nthree\n", true)
	r.move("a", "b")
	r.change("b", "mine\nfirst\none\nTWO\nthree\nfour\n")
	r.end()
	r.says(r.blame("b"), "[- - s4 ss4 ss5 ss8]")
	r.write("b", "\ufeffone\r\nmine too\r\nTWO\r\nthree\r\nfour")
	r.says(r.blame("b"), "[s4 - ss4 ss5 ss8]")
}

func TestBlameAndCompareWithARedactedFile(t *testing.T) {
	r := newRig(t)
	r.edit("conf", secretLine+"port = 1\n", true)
	r.change("only", "x\n")
	a := r.end()
	r.change("conf", secretLine+"port = 2\n")
	b := r.end()
	r.says(r.blame("conf"), "[s2 ss2]")
	if d := filehistory.Compare(a, b); len(d) != 2 || d[0].Status != "different" || d[0].Diff != "" || d[0].A.Reason == "" || d[1].Status != "onlyA" || !strings.Contains(d[1].Diff, "\n-x\n") {
		t.Errorf("%+v", d)
	}
}

func roundTrip(t interface{ Errorf(string, ...any) }, before, after string) {
	diff := edits.Edit{Path: "f", Before: &before, After: after}.Unified()
	if got, _ := filehistory.Patch(before, diff, false); got != after {
		t.Errorf("forward gives %q:\n%s", got, diff)
	}
	if got, _ := filehistory.Patch(after, diff, true); got != before {
		t.Errorf("back gives %q:\n%s", got, diff)
	}
}

func TestRecordedDiffsApplyBothWays(t *testing.T) {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\r\n", "\n", "-- x\n", "@@ -1 +1 @@\n", "\\ No\n", "\ufeff", "open", "\r"}), 0, 60)
	rapid.Check(t, func(t *rapid.T) {
		old := lines.Draw(t, "old")
		var after strings.Builder
		for _, line := range old {
			if rapid.IntRange(0, 9).Draw(t, "keep") == 5 {
				line = rapid.SampledFrom([]string{"", "new\n", "x\ny\n", "end"}).Draw(t, "new")
			}
			after.WriteString(line)
		}
		roundTrip(t, strings.Join(old, ""), after.String())
	})
}

func FuzzPatch(f *testing.F) {
	f.Add("a\nb", "@@ -1,2 +1 @@\n a\n-b\n\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, text, other string) {
		filehistory.Patch(text, other, true)
		filehistory.Carry(make([]*filehistory.Edit, len(text)), other, nil)
		roundTrip(t, text, other)
	})
}

func TestForkLeavesOutWhatACommandWrote(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"a.txt", "b.log", "sub/c", "d"} {
		r.change(name, name)
	}
	r.payloads = append(r.payloads, &eventlog.Call{Name: "terminal", Input: []byte(`{"command":"echo x >> a.txt; rm -r *.log sub"}`)})
	h := r.end()
	for seq, want := range map[int]string{5: "files/a.txt files/b.log files/d files/sub/c", 6: "files/d"} {
		fork, _ := r.fork(h, seq)
		var written []string
		for _, f := range fork.Files {
			if f.Written != "" {
				written = append(written, f.Written)
			}
		}
		if strings.Join(written, " ") != want {
			t.Errorf("event %d: %v", seq, written)
		}
	}
}

func TestBlamePutsARepeatedLineWhereTheCallDid(t *testing.T) {
	for _, c := range []struct{ before, old, new, want string }{
		{"a:\n 1\n\nb:\n 1\n", "b:", "c:\n 1\n\nb:", "[- - - s5 s5 s5 - -]"},
		{"a:\n 1\n\nb:\n 1\n", "a:\n", "a:\n 1\n\nc:\n", "[- s5 s5 s5 - - - -]"},
		{"a\r\nx\r\nx\r\nb\r\n", "a", "a\r\nx", "[- s5 - - -]"},
		{"a\nx\nx\nb", "b", "x\nb", "[- - - s5 -]"},
		{"a\nb\nc\n", "b\n", "", "[- -]"},
		{"a\nb\nc\n", "a\n", "a", "[s5 -]"},
	} {
		r := newRig(t)
		r.write("f", c.before)
		r.look("f")
		r.payloads = append(r.payloads, &eventlog.Call{Name: "patch", Input: []byte(hermestest.JSON(hermestest.Fields{"old_string": c.old, "new_string": c.new}))})
		r.change("f", strings.Replace(c.before, c.old, c.new, 1))
		r.end()
		r.says(r.blame("f"), c.want)
	}
}

func TestForkNamesAFileThatWasThereButIsUnknown(t *testing.T) {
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
