//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/base/fsutil"
)

// shortHookLimit makes a Hermes of 0.20.6 or later give up on a hook sooner than a person answers in these tests.
const shortHookLimit, slowAnswer = "plugins:\n  hook_callback_timeout: 5\n", 7 * time.Second

func (r *Rig) guardStatus() (output string, ok bool) {
	out, err := r.HermaCommand("guard", "status").CombinedOutput()
	return string(out), err == nil
}

func TestGuardAsksInAChatWithoutHoldingUpOthers(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "approvals:\n  mode: manual\n", nil)
	r.Configure(shortHookLimit)
	nested := Call{"execute_code", map[string]string{
		"code": "from hermes_tools import terminal\nprint(terminal('trunc' + 'ate -s 0 " + r.Path("nested") + "'))",
	}}
	r.SetScript(Script{
		"first": turns(askCall(r.Path("approved"))), "second": turns(askCall(r.Path("denied"))), "third": turns(nested),
		"meanwhile": turns(shellCall("touch "+r.Path("fine")), shellCall("touch marker")),
	})
	chat := r.NewIRC(r.HermesHome)
	r.Gateway()
	chat.Say("ada", "first")
	chat.Hear("ada", "truncate")
	time.Sleep(slowAnswer)
	chat.Say("bo", "meanwhile")
	chat.Hear("bo", "all done")
	r.expectFiles(map[string]bool{"approved": false, "fine": true})
	chat.Say("ada", "/approve")
	chat.Hear("ada", "all done")
	chat.Say("ada", "second")
	chat.Hear("ada", "truncate")
	chat.Say("ada", "/deny")
	chat.Hear("ada", "all done")
	r.awaitOutcomes("denied blocked approved")

	chat.Say("ada", "third")
	chat.Hear("ada", "execute_code") // Hermes's own question about the script
	chat.Say("ada", "/approve")
	chat.Hear("ada", "truncate -s")
	time.Sleep(slowAnswer)
	chat.Say("ada", "/approve")
	chat.Hear("ada", "all done")
	r.expectFiles(map[string]bool{"approved": true, "denied": false, "nested": true})
	if status, ok := r.guardStatus(); !ok || !strings.Contains(status, "in each running Hermes (1)") ||
		strings.Contains(status, "warning") {
		t.Error(status)
	}
}

func TestGuardStatusNamesAHermesFromBeforeTheInstall(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"hello": {{Text: "hi there"}}})
	irc := r.NewIRC(r.HermesHome)
	gateway, kill := r.Gateway()
	irc.Say("ada", "hello")
	irc.Hear("ada", "hi there")
	chat := r.Chat()
	chat.Send("hello", "hi there")
	r.Herma("guard", "install")
	status, ok := r.guardStatus()
	for _, want := range []string{fmt.Sprint("gateway process ", gateway.Process.Pid), fmt.Sprint("process ", chat.cmd.Process.Pid)} {
		if ok || !strings.Contains(status, want) {
			t.Errorf("no %q in: %s", want, status)
		}
	}
	if audit, _ := r.HermaCommand("audit").Output(); !strings.Contains(string(audit), "running without the guard") {
		t.Errorf("audit: %s", audit)
	}
	kill()
	chat.Exit()
	if status, ok := r.guardStatus(); !ok || !strings.Contains(status, "none is running") {
		t.Error(status)
	}
}

func TestGuardHoldsAfterASlowOrBrokenStart(t *testing.T) {
	t.Parallel()
	const key = "plain9Value7Without4Prefix"
	r := guardedRig(t, "", Script{"try": turns(shellCall("touch marker"), shellCall("cat note"), shellCall("touch fine"))})
	r.Configure("plugins:\n  load_timeout_seconds: 3\n  hook_callback_timeout: 2\n")
	r.WriteFile(filepath.Join(r.HermesHome, ".env"), "MY_TOKEN="+key+"\n")
	r.WriteFile("note", "it is "+key)
	r.WriteFile("slow", "#!/bin/sh\n[ \"$3\" = serve ] && sleep 4\nexec "+r.HermaCommand().Path+" \"$@\"\n")
	r.must(os.Chmod(r.Path("slow"), 0o700))
	folder := filepath.Join(r.HermesHome, "plugins/herma")
	r.WriteFile(folder+"/herma.json", fmt.Sprintf(`{"program": %q, "store": %q}`, r.Path("slow"), r.HermaHome))
	r.Ask("try")
	r.expectFiles(map[string]bool{"marker": false, "fine": true})
	if results := r.Query("SELECT group_concat(content) FROM messages"); !strings.Contains(results, "it is <redacted:MY_TOKEN>") {
		t.Error(results)
	}

	r.must(os.Remove(r.Path("fine")))
	r.WriteFile(folder+"/guard.py", "raise SystemExit(1)\n")
	r.Ask("try")
	r.expectFiles(map[string]bool{"marker": false, "fine": false})
}

func TestGuardInAGatewayThatServesTwoProfiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	if hermesMinor < 22 {
		t.Skip("this Hermes runs one gateway for each profile")
	}
	r.SetScript(Script{"try": turns(shellCall("touch "+r.Path("of-root")), shellCall("touch "+r.Path("of-work")))})
	config, work := r.ReadFile(filepath.Join(r.HermesHome, "config.yaml")), filepath.Join(r.HermesHome, "profiles/work")
	r.WriteFile(filepath.Join(work, "config.yaml"),
		strings.Replace(config, "security:\n", "security:\n  approval: {denylist: [of-root]}\n", 1))
	r.WriteFile(filepath.Join(r.HermesHome, "config.yaml"),
		strings.Replace(config, "security:\n", "security:\n  approval: {denylist: [of-root, of-work]}\n", 1))
	rootChat, workChat := r.NewIRC(r.HermesHome), r.NewIRC(work)
	r.Herma("guard", "install")
	r.Gateway()
	rootChat.Say("ada", "try")
	rootChat.Hear("ada", "all done")
	r.expectFiles(map[string]bool{"of-root": false, "of-work": false})
	workChat.Say("ada", "try")
	workChat.Hear("ada", "all done")
	r.expectFiles(map[string]bool{"of-root": false, "of-work": true})
	if status, ok := r.guardStatus(); !ok || strings.Count(status, "in each running Hermes (1)") != 2 {
		t.Error(status)
	}
	r.Herma("import")
	if list := r.Herma("ls", "--profile", "work"); strings.Count(list, "irc") != 1 {
		t.Error(list)
	}
}

// The job runs inside the gateway, next to a chat in which a person could be asked.
func TestGuardTakesAGatewaysCronJobForUnattended(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", nil)
	r.WriteFile(filepath.Join(r.HermesHome, "scripts/job.sh"), "touch marker\n")
	tool := "cronjob"
	if hermesMinor >= 22 {
		tool = "cronjob_manage"
	}
	create := rareCall(tool, map[string]any{"action": "create", "schedule": "1h", "prompt": "x", "script": "job.sh"})
	r.SetScript(Script{"plan it": turns(create), "nightly": turns(askCall(r.Path("asked")), shellCall("touch "+r.Path("fine")))})
	chat := r.NewIRC(r.HermesHome)
	r.Gateway()
	chat.Say("ada", "plan it")
	chat.Hear("ada", "all done")
	r.awaitOutcomes("blocked")
	r.Herma("import")
	id := r.Query("SELECT id FROM sessions")
	expectIn(t, "the recorded call", r.Herma("replay", id, "--timeline"), " "+tool)
	expectIn(t, "the guard's log", r.Herma("guard", "log", "--json"), `"tool": "`+tool+`"`)

	soon := time.Now().UTC().Add(20 * time.Second).Format("2006-01-02T15:04:05")
	r.run(r.command(os.Getenv("HERMES_BIN"), "cron", "create", soon, "nightly", "--deliver", "irc"))
	r.Await("the job to run", func() bool { return fsutil.Exists(r.Path("fine")) })
	r.awaitOutcomes("refused blocked")
	r.expectFiles(map[string]bool{"asked": false})
}
