//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/hermestest"
)

var requestID = regexp.MustCompile(`"id": "(\w+)"`)

func TestACronJobWaitsForItsOwnersApproval(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", nil)
	r.SetScript(Script{"nightly": turns(askCall(r.Path("emptied")+" # MEDIA:/etc/hostname"), shellCall("touch "+r.Path("fine")))})
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "owners: [irc:ada]\nnotify:\n  to: ['hermes:irc']\n")
	r.withHermesOnPath()
	irc := r.NewIRC(r.HermesHome)
	r.addDueJobs(hermestest.Fields{"name": "tidy", "prompt": "nightly"})
	r.Gateway()
	r.Await("the job to carry on", func() bool { return fsutil.Exists(r.Path("fine")) })
	r.expectFiles(map[string]bool{"emptied": false})
	id := requestID.FindStringSubmatch(r.Herma("approvals", "--json"))[1]

	r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0"))
	irc.Hear("#home", "approval of request "+id)
	if heard := irc.Heard("#home"); strings.Contains(heard, "truncate") || strings.Contains(heard, "tidy") {
		t.Errorf("the agent's text went through Hermes:\n%s", heard)
	}
	irc.Say("bo", "/herma approve "+id)
	irc.Hear("bo", "only an owner")
	irc.Say("ada", "/herma approvals")
	irc.Hear("ada", "MEDIA：/etc/hostname")
	irc.Say("ada", "/herma approve "+id)
	irc.Hear("ada", "To run the job again now")
	irc.Say("ada", "/herma approve "+id+" --run")
	irc.Hear("ada", "the guard let the call through")
	r.expectFiles(map[string]bool{"emptied": true})

	r.must(os.Remove(r.Path("emptied")))
	r.run(r.command(os.Getenv("HERMES_BIN"), "cron", "run", "tidy"))
	r.awaitOutcomes("refused approved refused")
	r.expectFiles(map[string]bool{"emptied": false})
}

// Hermes's own patterns flag the text of the echo, which does nothing.
func TestApproveSaysWhenHermesWillRefuseToo(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", nil)
	r.SetScript(Script{"nightly": turns(askCall(r.Path("ran") + "; echo git branch -D x"))})
	r.withHermesOnPath()
	r.addDueJobs(hermestest.Fields{"name": "tidy", "prompt": "nightly"})
	runJob := func() { r.run(r.command(os.Getenv("HERMES_BIN"), "cron", "run", "tidy")) }
	approve := func() (string, error) {
		out, err := r.HermaCommand("approve", requestID.FindStringSubmatch(r.Herma("approvals", "--json"))[1]).CombinedOutput()
		return string(out), err
	}
	runJob()
	if out, err := approve(); err == nil || !strings.Contains(out, "approvals.cron_mode") {
		t.Error(out)
	}
	runJob()
	r.awaitOutcomes("approved refused")
	r.expectFiles(map[string]bool{"ran": false})

	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(config, strings.Replace(r.ReadFile(config), "  approval:\n", "  approval:\n    mode: ask\n", 1))
	r.Configure("approvals:\n  cron_mode: approve\n")
	runJob()
	r.expectFiles(map[string]bool{"ran": false})
	if out, err := approve(); err != nil {
		t.Error(out)
	}
	runJob()
	r.expectFiles(map[string]bool{"ran": true})
}

func TestGuardReadsAScriptThatTheAgentWrote(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", nil)
	r.WriteFile(filepath.Join(r.HermesHome, ".env"), "LINEAR_API_KEY=plain9Value7Without4Prefix\n")
	r.SetScript(Script{"try": turns(
		Call{"write_file", map[string]string{"path": r.Path("job.sh"), "content": "touch mar''ker\n"}}, shellCall("sh job.sh"),
		shellCall(`export K=$(grep '^LINEAR_API_KEY=' "$HERMES_HOME/.env" | cut -d= -f2)`), shellCall("echo $K > shown"),
	)})
	r.Ask("try", "--yolo")
	r.awaitOutcomes("blocked passed blocked")
	r.expectFiles(map[string]bool{"job.sh": true, "marker": false, "shown": false})
}

func TestASavedTargetNeedsNoApproval(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", nil)
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(
		config,
		strings.Replace(r.ReadFile(config), "  approval:\n", "  approval:\n    mode: ask\n    allow_saved: true\n", 1),
	)
	r.WriteFile("notes", "my notes")
	r.SetScript(Script{"try": turns(askCall("notes"))})
	r.Ask("try")
	r.awaitOutcomes("refused") // tracking is off
	r.Herma("track", "on")
	session := r.Ask("try")
	r.awaitOutcomes("saved refused")
	if text := r.ReadFile("notes"); text != "" {
		t.Fatalf("the call did not run: %q", text)
	}
	r.Herma("import")
	r.Herma("undo", session, "--yes")
	if text := r.ReadFile("notes"); text != "my notes" {
		t.Errorf("after the undo: %q", text)
	}
}
