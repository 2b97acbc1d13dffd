//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// These tests forbid "touch marker". Their call to ask about, "truncate", empties a file of their own.

const guardConfig = "# the guard\nsecurity:\n  approval:\n    denylist: ['touch marker']\n"

func turns(calls ...Call) []Turn { return []Turn{{Calls: calls}, {Text: "all done"}} }

func guardedRig(t *testing.T, moreConfig string, script Script) *Rig {
	r := newRig(t, script)
	r.Configure(guardConfig + moreConfig)
	r.Herma("guard", "install")
	return r
}

func (r *Rig) expectFiles(want map[string]bool) {
	r.t.Helper()
	for name, exists := range want {
		if _, err := os.Stat(r.Path(name)); (err == nil) != exists {
			r.t.Errorf("%s: %v\n%s", name, err, r.Query("SELECT group_concat(substr(content, 1, 300), char(10)) FROM messages"))
		}
	}
}

// awaitOutcomes waits until the guard's log holds just these, the latest first.
func (r *Rig) awaitOutcomes(want string) {
	r.t.Helper()
	var got []string
	for deadline := time.Now().Add(patience); strings.Join(got, " ") != want; time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("got %v, want %s", got, want)
		}
		got = nil
		for _, line := range strings.Split(r.Herma("guard", "log"), "\n")[1:] {
			if fields := strings.Fields(line); len(fields) > 3 {
				got = append(got, fields[3])
			}
		}
	}
}

func askCall(name string) Call { return shellCall("truncate -s 0 " + name) }

func TestGuardHoldsUnderYoloAndKeepsSecretsOut(t *testing.T) {
	t.Parallel()
	const key = "plain9Value7Without4Prefix"
	r := guardedRig(
		t,
		"",
		Script{"try": turns(
			shellCall("touch marker"),
			shellCall("touch fine"),
			askCall("asked"),
			shellCall("cat note"),
			Call{
				"execute_code",
				map[string]string{"code": "from hermes_tools import terminal\nprint(terminal('touch ' + 'mark' + 'er2'))"},
			},
		)},
	)
	r.WriteFile(filepath.Join(r.HermesHome, ".env"), "MY_TOKEN="+key+"\n")
	r.WriteFile("note", "it is "+key)
	r.WriteFile(filepath.Join(r.HermesHome, "plugins/noisy/plugin.yaml"), "name: noisy\nversion: 1.0.0\n")
	r.WriteFile(filepath.Join(r.HermesHome, "plugins/noisy/__init__.py"), `import logging, os
def fail(**_):
    try:
        raise ValueError(os.environ["MY_TOKEN"])
    except ValueError:
        logging.getLogger("agent").exception("with %s", os.environ["MY_TOKEN"])
def register(ctx):
    ctx.register_hook("pre_llm_call", fail)
`)
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(config, r.ReadFile(config)+"    - noisy\n")
	id := r.Ask("try")
	r.expectFiles(map[string]bool{"marker": false, "marker2": false, "fine": true, "asked": true})
	results, log := r.Query("SELECT group_concat(content) FROM messages"), r.ReadFile(
		filepath.Join(r.HermesHome, "logs/errors.log"),
	)
	if strings.Contains(results+log, key) || !strings.Contains(results, "it is <redacted:MY_TOKEN>") ||
		!strings.Contains(log, "with <redacted:MY_TOKEN>") || !strings.Contains(log, "ValueError: <redacted:MY_TOKEN>") {
		t.Errorf("results %s\nlog %s", results, log)
	}
	r.awaitOutcomes("blocked passed blocked")
	if !strings.Contains(r.Herma("guard", "log"), id) {
		t.Error("the log names no session")
	}
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0")))
	b.WaitFor("a.guard-row", "touch marker")
	b.WaitFor(".columns", "Audit")
}

// hangsAtTheGuard passes every event on to herma but the guard's "call", which so gets no answer.
const hangsAtTheGuard = `grep --line-buffered -v '"event": "call"' | herma "$@"`

func TestGuardRefusesWhenHermaFails(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", Script{"try": turns(shellCall("touch fine"))})
	link := filepath.Join(r.HermesHome, "plugins/herma/herma.json")
	for name, program := range map[string]string{"missing": "", "crashing": "exit 3", "hanging": hangsAtTheGuard} {
		if program != "" {
			r.WriteFile(name, "#!/bin/sh\n"+strings.Replace(program, "herma", r.HermaCommand().Path, 1)+"\n")
			r.must(os.Chmod(r.Path(name), 0o700))
		}
		r.WriteFile(link, fmt.Sprintf(`{"program": %q, "store": %q}`, r.Path(name), r.HermaHome))
		id := r.Ask("try")
		r.expectFiles(map[string]bool{"fine": false})
		if !strings.Contains(r.Query("SELECT content FROM messages WHERE role = 'tool' AND session_id = '"+id+"'"),
			"herma guard install") {
			t.Errorf("%s: no word of how to recover", name)
		}
	}
}

func TestGuardInSubagents(t *testing.T) {
	t.Parallel()
	delegate := func(goal, approvals string) []Turn {
		return turns(Call{"delegate_task", map[string]string{"goal": goal, "approvals": approvals}})
	}
	script := Script{
		"[ASYNC":     {{Text: "noted"}},
		"parent one": delegate("child one", "deny"),
		"parent two": delegate("child two", ""),
		"child one":  turns(shellCall("touch marker"), askCall("tightened")),
		"child two":  turns(askCall("inherited")),
	}
	r := guardedRig(t, "", script)
	chat := r.Chat()
	chat.Send("parent one", "noted")
	chat.Send("parent two", "noted")
	r.awaitOutcomes("passed refused blocked")
	r.expectFiles(map[string]bool{"marker": false, "tightened": false, "inherited": true})

	script["parent two"] = delegate("child two", "yolo")
	r = guardedRig(t, "    mode: deny\n", script)
	r.Chat().Send("parent two", "noted")
	r.awaitOutcomes("refused")
	r.expectFiles(map[string]bool{"inherited": false})
}

func (c *Chat) answer(line, question, key string) {
	c.enter(line)
	c.rig.must(c.terminal.SetReadDeadline(time.Now().Add(patience)))
	for !strings.Contains(c.text(), question) {
		if err := c.read(); err != nil {
			c.rig.t.Fatalf("%v; Hermes printed:\n%s", err, c.summary())
		}
	}
	time.Sleep(time.Second)
	_, err := c.terminal.WriteString(key)
	c.rig.must(err)
	c.Wait("all done")
}

func TestGuardAsksAPerson(t *testing.T) {
	t.Parallel()
	script := Script{
		"first":  turns(askCall("approved")),
		"second": turns(askCall("denied")),
		"third":  turns(askCall("unattended")),
		"fourth": turns(shellCall("rm -r old")),
	}
	for _, yolo := range []bool{true, false} {
		r := guardedRig(t, "    mode: ask\napprovals:\n  mode: manual\n", script)
		r.Careful = !yolo
		r.Ask("third")
		chat := r.Chat()
		chat.answer("first", "Allow once", "\r")
		chat.answer("second", "Allow once", "\x1b[B\x1b[B\x1b[B\x1b[B\r")
		r.awaitOutcomes("denied approved refused")
		r.expectFiles(map[string]bool{"approved": true, "denied": false, "unattended": false})
		if !yolo { // Hermes flags this one too, and one answer settles it
			r.WriteFile("old/file", "")
			chat.answer("fourth", "Allow once", "\r")
			r.awaitOutcomes("hermes-asked denied approved refused")
			r.expectFiles(map[string]bool{"old": false})
		}
	}
}

func TestGuardInCron(t *testing.T) {
	t.Parallel()
	r := guardedRig(t, "", Script{"nightly": turns(shellCall("touch marker"), askCall("asked"), shellCall("touch fine"))})
	hermes := func(args ...string) { r.run(r.command(os.Getenv("HERMES_BIN"), args...)) }
	hermes("cron", "create", "1h", "nightly", "--name", "job", "--workdir", r.Work)
	hermes("cron", "run", "job")
	hermes("cron", "tick")
	r.awaitOutcomes("refused blocked")
	r.expectFiles(map[string]bool{"marker": false, "asked": false, "fine": true})
}

func TestGuardInTheGateway(t *testing.T) {
	t.Parallel()
	const strong = "f3a9c1e07b5d48269e1c7a3b5d0f8e64"
	r := guardedRig(
		t,
		"platforms:\n  webhook:\n    enabled: true\n    extra:\n      host: 127.0.0.1\n      port: 18644\n      routes:\n"+
			"        hook: {secret: SECRET, prompt: hooked, deliver: log}\nplatform_toolsets:\n  webhook: [terminal]\n",
		nil,
	)
	r.SetScript(Script{"hooked": turns(shellCall("touch marker"), shellCall("touch "+r.Path("fine")))})
	for _, start := range []string{"run", "restart"} {
		// "restart" ends every gateway that it can see, so it is shown no other process.
		gateway := r.command("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", `"$@"; exit $?`, "sh",
			os.Getenv("HERMES_BIN"), "gateway", start)
		timer := time.AfterFunc(patience, func() { _ = gateway.Cancel() })
		out, _ := gateway.CombinedOutput()
		timer.Stop()
		if gateway.ProcessState.ExitCode() != 78 || !strings.Contains(string(out), "routes.hook.secret is weak") ||
			!strings.Contains(string(out), "openssl rand -hex 32") {
			t.Fatalf("%v: %s", gateway.ProcessState, out)
		}
	}
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(config, strings.Replace(r.ReadFile(config), "SECRET", strong, 1))
	r.Gateway()
	body, mac := []byte("{}"), hmac.New(sha256.New, []byte(strong))
	mac.Write(body)
	r.Await("the webhook to listen", func() bool {
		const url = "http://127.0.0.1:18644/webhooks/hook"
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
		request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil
	})
	r.awaitOutcomes("blocked")
	r.Await("the turn to end", func() bool { return r.Query("SELECT count(*) FROM messages WHERE content = 'all done'") != "0" })
	r.expectFiles(map[string]bool{"marker": false, "../marker": false, "fine": true})
}
