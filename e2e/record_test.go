//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

func (r *Rig) summaryOf(id string) summary.Summary {
	r.t.Helper()
	return summary.Of(strings.NewReader(r.ReadFile(filepath.Join(r.HermaHome, "sessions", id, "events.jsonl"))))
}

// Files of every awkward kind, edited in every way: each is proven with the hash on disk.
func TestRecordedHashesAreThoseOnDisk(t *testing.T) {
	t.Parallel()
	kinds := map[string]string{
		"lf":     "alpha\nbeta\ngamma\n",
		"crlf":   "alpha\r\nbeta\r\ngamma\r\n",
		"bom":    "\ufeffalpha\nbeta\ngamma\n",
		"both":   "\ufeffalpha\r\nbeta\r\n",
		"open":   "alpha\nbeta",
		"breaks": "alpha\u2028x\fy\nbeta\n",
		"mixed":  "alpha\r\nbeta\ngamma\n",
		"long":   "alpha\n" + strings.Repeat("-\n", 30) + "beta\n",
	}
	var reads, patches, writes []Call
	v4a := "*** Begin Patch\n*** Add File: added.txt\n+one\n+two\n"
	for kind := range kinds {
		reads = append(reads, readCall(kind+".patch.txt"), readCall(kind+".write.txt"), readCall(kind+".v4a.txt"))
		patches = append(patches, patchCall(kind+".patch.txt", "beta", "béta\nmore"))
		writes = append(writes, writeCall(kind+".write.txt", "one\ntwo\nthree\n"))
		v4a += "*** Update File: " + kind + ".v4a.txt\n@@\n-beta\n+BETA\n+more\n"
	}
	v4a += "*** Move File: lf.write.txt -> moved.txt\n*** Delete File: both.write.txt\n*** End Patch"
	r := newRig(t, Script{"edit them": {{Calls: reads}, {Calls: patches}, {Calls: writes},
		{Calls: []Call{{"patch", map[string]string{"mode": "patch", "patch": v4a}}}}, {Text: "done"}}})
	for kind, content := range kinds {
		for _, way := range []string{"patch", "write", "v4a"} {
			r.WriteFile(kind+"."+way+".txt", content)
		}
	}
	id := r.Ask("edit them")
	r.Herma("import")
	files := r.summaryOf(id).Files
	for _, file := range files {
		content, err := os.ReadFile(file.Path)
		if !file.Proven || file.Deleted != (err != nil) || !file.Deleted && file.Hash != eventlog.Sum(content) {
			t.Errorf("%+v holds %q", file, content)
		}
	}
	if len(files) != 3*len(kinds)+2 {
		t.Errorf("%d files\n%s", len(files), r.Herma("replay", id, "--timeline"))
	}
}

func TestEachTurnOnceAcrossCompressionUndoAndBranch(t *testing.T) {
	t.Parallel()
	script := Script{}
	for i := range 12 {
		script[fmt.Sprintf("step %d.", i)] = []Turn{
			{Calls: []Call{shellCall(fmt.Sprintf("seq %d 2500", i))}},
			{Text: fmt.Sprintf("finished %d!", i)},
		}
	}
	r := newRig(t, script)
	chat, step := r.Chat(), 0
	steps := func(n int) {
		for range n {
			chat.Send(fmt.Sprintf("step %d.", step), fmt.Sprintf("finished %d!", step))
			step++
			r.Herma("import")
		}
	}
	steps(5)
	chat.Send("/compress", "Compressed")
	steps(4)
	chat.Send("/compress", "Compressed")
	chat.Send("/undo", "Undid")
	steps(1)
	chat.Send("/branch", "Branched")
	steps(2)
	chat.Exit()
	r.Herma("import")
	parent, child := r.Query("SELECT id FROM sessions WHERE parent_session_id IS NULL"), r.Query(
		"SELECT id FROM sessions WHERE parent_session_id IS NOT NULL",
	)
	before, after := r.summaryOf(parent), r.summaryOf(child)
	if a, b := before.Total(), after.Total(); a.Messages != 20 || a.Commands != 10 || b.Messages != 4 || b.Commands != 2 {
		t.Errorf("%+v and %+v", a, b)
	}
	timeline := r.Herma("replay", parent, "--timeline")
	if strings.Count(timeline, "[compression summary]") != 2 || strings.Count(timeline, "[undone]") != 4 ||
		!strings.Contains(timeline, "[undone] step 8.") {
		t.Error(timeline)
	}
	followed := r.HermaHome
	r.HermaHome = t.TempDir()
	r.Herma("import")
	if r.ReadFile(filepath.Join(followed, "sessions", parent, "events.jsonl")) != r.ReadFile(
		filepath.Join(r.HermaHome, "sessions", parent, "events.jsonl"),
	) {
		t.Error("following gave another log than one import")
	}
}
