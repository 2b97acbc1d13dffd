//go:build e2e && linux

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project is each file below Work, with its mode and its bytes.
func (r *Rig) project() map[string]string {
	files := map[string]string{}
	r.must(filepath.WalkDir(r.Work, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			files[strings.TrimPrefix(path, r.Work+"/")] = info.Mode().String() + " " + r.ReadFile(path)
		}
		return err
	}))
	return files
}

func TestUndoOfARealSessionFindsTheOriginalBytes(t *testing.T) {
	t.Parallel()
	kinds := map[string]string{
		"lf":     "alpha\nbeta\ngamma\n",
		"crlf":   "alpha\r\nbeta\r\ngamma\r\n",
		"both":   "\ufeffalpha\r\nbeta\r\n",
		"open":   "alpha\nbeta",
		"breaks": "alpha\u2028x\fy\nbeta\n",
		"secret": "customer CUST-12345678\nbeta\n",
	}
	reads := []Call{readCall("absent.txt"), readCall("gone.txt"), readCall("run.sh"), readCall("link.txt")}
	changes := []Call{writeCall("absent.txt", "new\n"), patchCall("link.txt", "beta", "through a link")}
	for kind := range kinds {
		reads = append(reads, readCall(kind+".patch.txt"))
		changes = append(changes, patchCall(kind+".patch.txt", "beta", "béta\nmore"))
		if kind != "secret" {
			reads = append(reads, readCall(kind+".write.txt"))
			changes = append(changes, writeCall(kind+".write.txt", "one\ntwo\n"))
		}
	}
	v4a := "*** Begin Patch\n*** Update File: lf.patch.txt\n@@\n-more\n+MORE\n*** Move File: run.sh -> moved.sh\n*** Delete File: gone.txt\n*** End Patch"
	r := newRig(t, Script{
		"edit them": {
			{Calls: reads},
			{Calls: changes},
			{Calls: []Call{{"patch", map[string]string{"mode": "patch", "patch": v4a}}}},
			{Text: "done"},
		},
		"unseen": {
			{Calls: []Call{writeCall("lf.write.txt", "blind\n")}},
			{Calls: []Call{shellCall("echo more >> gone.txt")}},
			{Text: "done"},
		},
	})
	for kind, content := range kinds {
		r.WriteFile(kind+".patch.txt", content)
		r.WriteFile(kind+".write.txt", content)
	}
	r.WriteFile("gone.txt", "kept\r\n")
	r.WriteFile("run.sh", "#!/bin/sh\n")
	r.WriteFile("target.txt", "beta\n")
	r.must(os.Symlink("target.txt", r.Path("link.txt")))
	r.must(os.Chmod(r.Path("run.sh"), 0o755))
	r.must(os.Chmod(r.Path("crlf.patch.txt"), 0o664))
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"),
		"redact:\n  patterns:\n    - {label: customer, regexp: 'CUST-\\d{8}'}\n")
	original := r.project()
	id := r.Ask("edit them")
	edited := r.project()
	r.Herma("import")

	if why := r.Herma("why", "lf.patch.txt:3"); !strings.Contains(why, "MORE") || !strings.Contains(why, id) ||
		!strings.Contains(why, "edit them") {
		t.Error(why)
	}
	if plan := r.Herma("undo", id, "--dry-run"); !strings.Contains(plan, "Would change 16 files, and leave 0") ||
		!maps.Equal(r.project(), edited) {
		t.Fatal(plan)
	}
	for _, step := range []struct {
		flags []string
		want  map[string]string
	}{{nil, original}, {[]string{"--redo"}, edited}, {nil, original}} {
		if out := r.Herma(append([]string{"undo", id, "--yes"}, step.flags...)...); !maps.Equal(r.project(), step.want) {
			t.Fatalf("%s\ngot  %q\nwant %q", out, r.project(), step.want)
		}
	}

	id = r.Ask("unseen")
	edited = r.project()
	r.Herma("import")
	out, err := r.HermaCommand("undo", id, "--yes").Output()
	blindWriteIsLeft := err != nil && strings.Contains(string(out), "may have existed")
	if hermesMinor >= 22 { // which refuses to write over a file that it has not read
		blindWriteIsLeft = err == nil && strings.Contains(string(out), "no file edit")
	}
	if !blindWriteIsLeft || !strings.Contains(string(out), "echo more >> gone.txt") || !maps.Equal(r.project(), edited) {
		t.Errorf("%v\n%s", err, out)
	}
}
