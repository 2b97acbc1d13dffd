//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func (r *Rig) expectUpdate(bin string, code int, args []string, wanted ...string) {
	r.t.Helper()
	out, got := r.withHermes(bin, append([]string{"update"}, args...)...)
	r.expectText(out, wanted, nil)
	if got != code {
		r.t.Fatalf("update %v ended with %d:\n%s", args, got, out)
	}
}

func TestAnUpdaterThatDeletesJobsAndMemoriesIsCaughtAndRolledBack(t *testing.T) {
	t.Parallel()
	remember := func(fact string) []Turn {
		return turns(Call{"memory", map[string]string{"action": "add", "target": "memory", "content": fact}})
	}
	r := guardedRig(t, "", Script{"first": remember("likes tea"), "second": remember("has a cat")})
	hermes := func(args ...string) string {
		stdout, _ := r.run(r.command(os.Getenv("HERMES_BIN"), args...))
		return stdout
	}
	before := r.Ask("first")
	hermes("cron", "create", "0 3 * * *", "water the plants", "--name", "nightly")
	// It is a launcher as Hermes's installer writes one, but for what it does on "update".
	r.WriteFile("bin/hermes", `#!/bin/sh
if [ "$1" = update ]; then cd "$HERMES_HOME" && rm -r cron/jobs.json memories plugins/herma; exit; fi
exec "`+filepath.Join(realBin(), "hermes")+`" "$@"
`)
	r.must(os.Chmod(r.Path("bin/hermes"), 0o755))

	r.expectUpdate(r.Path("bin"), 1, nil, fmt.Sprintf(`Hermes 0\.%d\.\S+, installed with pip`, hermesMinor),
		`lost in cron/jobs.json: nightly`, `lost in memories/MEMORY.md: entry 1`, `guard +lost`, `sessions +1 kept`)
	since := r.Ask("second")
	r.expectUpdate(r.Path("bin"), 0, []string{"--rollback"}, `cron +1 kept`, `guard +still holds`, "Rolled back")
	r.expectText(hermes("cron", "list")+hermes("sessions", "list"), []string{"nightly", before, since}, nil)
	if got := r.ReadFile(filepath.Join(r.HermesHome, "memories", "MEMORY.md")); got != "likes tea\n§\nhas a cat" {
		t.Errorf("the memories are %q", got)
	}
	r.Herma("guard", "status")
}

func TestPreflightOfRealHermes(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withSessions()
	code, _ := filepath.Glob(filepath.Join(realBin(), "..", "lib", "python3*", "site-packages"))
	r.expectUpdate(realBin(), 0, []string{"--check", "--to", code[0]}, `ok +python +Python 3\.\S+ meets <3\.1\d,>=3\.11`,
		`ok +local-edits`, `ok +database`)

	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	r.WriteFile(filepath.Join(r.HermesHome, "noise"), string(noise))
	r.HermaHome, _ = smallDisk(t, 256)
	r.expectUpdate(realBin(), 1, nil, `blocker +disk`, "Nothing was updated")
	r.expectUpdate(realBin(), 1, []string{"--force"}, "nothing was updated, because there is no good backup")
}
