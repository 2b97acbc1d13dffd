//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/record/eventlog"
)

func TestPageFollowsRealHermes(t *testing.T) {
	t.Parallel()
	// The command holds Hermes in the middle of its run until the test has seen the page.
	r := newRig(t, Script{"keep notes": {
		{Text: "Starting the notes.", Calls: []Call{writeCall("notes.txt", "one\ntwo\n")}},
		{Calls: []Call{shellCall("until [ -e seen ]; do sleep 0.1; done")}},
		{Calls: []Call{patchCall("notes.txt", "two", "zwei")}},
		{Calls: []Call{writeCall("docs/plan.md", "# Plan é\n")}},
		{Text: "The notes are **done**."},
	}})
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0")))
	b.WaitFor(".empty", "Nothing is recorded yet")
	evaluate[bool](b, "window.neverReloaded = true")

	hermes := r.hermes([]string{"-Q", "-q", "keep notes"})
	r.must(hermes.Start())
	b.WaitFor(".session-row", "keep notes")
	b.Click(".session-row")
	b.WaitFor(".prose", "Starting the notes.")
	b.WaitFor(".edit.proven", sha256Of("one\ntwo\n"))
	if got := r.ReadFile("notes.txt"); got != "one\ntwo\n" {
		t.Fatalf("Hermes did not wait: notes.txt holds %q", got)
	}
	r.WriteFile("seen", "")
	r.must(hermes.Wait())
	b.WaitOnScreen(".prose strong", "done")
	b.WaitFor(".verdict", "Verified")

	onDisk := map[string]string{}
	for _, name := range []string{"notes.txt", "docs/plan.md"} {
		onDisk[r.Path(name)] = sha256Of(r.ReadFile(name))
	}
	shown := evaluate[map[string]string](b, `Object.fromEntries([...document.querySelectorAll('.edit.proven')].map(
		edit => [edit.querySelector('.path').textContent, edit.querySelector('.full-hash:last-child code').textContent]))`)
	recorded := map[string]string{}
	log := r.ReadFile(filepath.Join(r.HermaHome, "sessions", r.Query("SELECT id FROM sessions"), "events.jsonl"))
	for event, err := range eventlog.Events(strings.NewReader(log)) {
		r.must(err)
		if diff, ok := event.Decode().(*eventlog.Diff); ok {
			recorded[diff.Path] = string(diff.AfterHash)
		}
	}
	if !maps.Equal(shown, onDisk) || !maps.Equal(recorded, onDisk) {
		t.Errorf("hashes differ:\non disk  %v\nrecorded %v\nshown    %v", onDisk, recorded, shown)
	}
	if !evaluate[bool](b, "window.neverReloaded === true") {
		t.Error("the page was reloaded")
	}
}

func sha256Of(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
