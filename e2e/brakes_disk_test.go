//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The test plays the plugin, since Hermes adds nothing here.
func TestBrakesOnAFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	disk, resize := smallDisk(t, 64)
	r.HermaHome = filepath.Join(disk, "store")
	r.Herma("guard", "install")
	r.SetLimits("{day: {calls: 2}}")
	if os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	child := r.HermaCommand("guard", "hook", "serve")
	requests, err := child.StdinPipe()
	r.must(err)
	out, err := child.StdoutPipe()
	r.must(err)
	r.must(child.Start())
	answers := bufio.NewReader(out)
	send := func(event string) string {
		_, err := fmt.Fprintf(
			requests,
			`{"event": %q, "home": %q}	{"run": "r", "turn": "r", "sessions": ["s"]}`+"\n",
			event,
			r.HermesHome,
		)
		r.must(err)
		answer, err := answers.ReadString('\n')
		r.must(err)
		return answer
	}
	const allowed = `"refusal":""`
	for range 2 {
		expectIn(t, "a call within the limit", send("before-model"), allowed)
		expectIn(t, "its count", send("after-model"), "no space left")
	}
	expectIn(t, "the third call", send("before-model"), "day.calls")
	status, _ := r.HermaCommand("health").Output()
	expectIn(t, "health", string(status), "the ledger cannot be written")
	r.Herma("limits", "lift")
	expectIn(t, "a lifted call", send("before-model"), allowed)
	r.Herma("pause")
	expectIn(t, "a paused call", send("before-tool"), "paused")
	r.Herma("resume")
	expectIn(t, "a resumed call", send("before-model"), allowed)

	resize(1000)
	r.Await("the lines to be written", func() bool {
		status, err := r.HermaCommand("limits").Output()
		return err == nil && strings.Contains(string(status), "2 model calls")
	})
	r.must(requests.Close())
	r.must(child.Wait())
}
