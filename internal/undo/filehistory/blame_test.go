package filehistory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
)

func (r *rig) blame(name string) string {
	b, err := NewLibrary(r.st).Blame(r.path(name))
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
	t.Parallel()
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
	t.Parallel()
	r := newRig(t)
	r.edit("conf", secretLine+"port = 1\n", true)
	r.change("only", "x\n")
	a := r.end()
	r.says(a.Edits[0].diff, "[REDACTED:")
	r.change("conf", secretLine+"port = 2\n")
	b := r.end()
	r.says(r.blame("conf"), "[s2 ss2]")
	if d := Compare(
		a,
		b,
	); len(d) != 2 || d[0].Status != "different" || d[0].Diff != "" || d[0].A.Reason == "" || d[1].Status != "onlyA" ||
		!strings.Contains(d[1].Diff, "\n-x\n") {
		t.Errorf("%+v", d)
	}
}

func TestForkLeavesOutWhatACommandWrote(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"a.txt", "b.log", "sub/c", "d"} {
		r.change(name, name)
	}
	r.payloads = append(
		r.payloads,
		&eventlog.Call{Name: "terminal", Input: []byte(`{"command":"echo x >> a.txt; rm -r *.log sub"}`)},
	)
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
	t.Parallel()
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
		r.payloads = append(
			r.payloads,
			&eventlog.Call{
				Name:  "patch",
				Input: []byte(hermestest.JSON(hermestest.Fields{"old_string": c.old, "new_string": c.new})),
			},
		)
		r.change("f", strings.Replace(c.before, c.old, c.new, 1))
		r.end()
		r.says(r.blame("f"), c.want)
	}
}

const secretLine = "key = sk-ant-" + "0123456789abcdefghijKLMN\n"

func TestAnEditsJSONHasOnlyItsDocumentedFields(t *testing.T) {
	t.Parallel()
	data, _ := json.Marshal(Edit{Before: "a", After: "b", Existed: true})
	want := `{"session":"","seq":0,"at":"0001-01-01T00:00:00Z","path":"","tool":"","prompt":null,"said":null}`
	if string(data) != want {
		t.Errorf("got %s", data)
	}
}
