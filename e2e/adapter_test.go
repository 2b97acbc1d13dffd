//go:build e2e && linux

package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// The numbers in these tests are those of the faults that the comment of package paperclip lists.

func TestAdapterReportsWhatTheDatabaseHolds(t *testing.T) {
	t.Parallel()
	const answer = "Let me sum up. The licence cost $499 a year; tokens: 5 in, 7 out.\n\n    indented()\n\n\n\tpassword = \"abcdefghijklmnop1234\"\nsession_id: 20260101_120000_wrong1"
	r := newRig(t, Script{
		"price the licence": {
			{
				Think: "Hm.",
				Calls: []Call{
					shellCall(
						`while [ ! -e carded ]; do sleep 0.1; done; echo "$A in $PWD"; env > env.txt; echo "$PAPERCLIP_API_KEY $OWN_TOKEN"`,
					),
				},
			},
			{Calls: []Call{writeCall("note.txt", "one\n"), shellCall("echo broken; exit 3")}},
			{Text: answer},
		},
		"and again": {{Text: "Again."}},
	})
	const ownToken = "own-9c1f77e2b04d"
	e := r.Employee(object{"timeoutSec": 100, "env": object{"A": object{"type": "plain", "value": "b"}, "OWN_TOKEN": ownToken},
		"extraArgs": []string{"--reasoning-effort", "high"}})
	first := e.Wake("price the licence", nil)
	expect(t, "25: the error", first.Result.ErrorMessage, "")
	expect(t, "4, 5: the answer", first.Result.Summary, answer)
	expect(t, "1: the cost", first.Result.CostUSD, nil)
	expect(t, "2: the tokens", first.Result.Usage, r.TokensIn("1"))
	expect(t, "8: the session", first.Result.SessionDisplayID, r.Query("SELECT id FROM sessions"))
	expect(t, "9: the model", first.Result.Provider+" "+first.Result.Model, "custom scripted-large")
	var cards []string
	for _, entry := range first.Entries {
		if entry.Kind == "tool_call" {
			cards = append(cards, fmt.Sprintf("%s %.11s", entry.Name, fmt.Sprint(entry.Input["command"], entry.Input["path"])))
		} else if entry.Kind == "tool_result" && !strings.Contains(entry.Content, "bytes_written") {
			cards = append(cards, fmt.Sprintf("%t %s", entry.IsError, entry.Content))
		}
	}
	expect(
		t,
		"6, 16, 18: the cards",
		strings.Join(cards, "|"),
		"terminal while [ ! -|false b in "+r.Work+"\n[REDACTED:PAPERCLIP_API_KEY] [REDACTED:OWN_TOKEN]|"+
			"write_file <nil>note.t|terminal echo broken|true broken\nexit code 3",
	)
	expectIn(t, "16: the environment", r.ReadFile("env.txt"), "PAPERCLIP_API_KEY="+runToken)
	expect(t, "17: the server's secret reaches Hermes", strings.Contains(r.ReadFile("env.txt"), serverSecret), false)
	log := r.ReadFile(filepath.Join(r.HermaHome, "sessions", e.Session, "events.jsonl"))
	expect(t, "the record holds a token", strings.Contains(log, runToken) || strings.Contains(log, ownToken), false)
	expectIn(t, "the log's head", r.Herma("verify", e.Session), first.Result.ResultJSON.Herma.HeadHash)

	second := e.Wake("and again", nil)
	expect(t, "3: the sessions", r.Query("SELECT count(*) FROM sessions"), "1")
	expect(t, "the second answer", second.Result.Summary, "Again.")
	expect(t, "2: the tokens of both runs", first.Result.Usage.plus(second.Result.Usage), r.TokensIn("1"))
	var kinds []string
	for _, entry := range second.Entries {
		if entry.Kind != "system" {
			kinds = append(kinds, entry.Kind)
		}
	}
	expect(t, "the transcript of the second run", strings.Join(kinds, " "), "init assistant result")
	for _, beat := range []*Heartbeat{first, second} {
		r.Herma("paperclip", "verify", beat.ID, "--head", beat.Result.ResultJSON.Herma.HeadHash)
	}

	lost := e.Session
	r.run(r.command(os.Getenv("HERMES_BIN"), "sessions", "delete", lost, "--yes"))
	third := e.Wake("and again, from the whole brief "+strings.Repeat(".", 100)+" to its end", nil)
	expectIn(t, "7: the prompt", third.Meta.Prompt, "to its end")
	expect(t, "7: the new session", third.Result.SessionDisplayID != lost && third.Result.Summary == "Again.", true)
}

func TestAdapterBooksSubagentsCompressionAndPrices(t *testing.T) {
	t.Parallel()
	work := []Turn{{Calls: []Call{{"delegate_task", map[string]string{"goal": "help a little"}}}},
		{Calls: []Call{shellCall("while [ ! -e helped ]; do sleep 0.1; done")}}}
	for i := range 3 {
		work = append(work, Turn{Calls: []Call{shellCall(fmt.Sprintf("seq %d 3000", i))}})
	}
	r := newRig(t, nil)
	r.models = []map[string]any{pricedModel("scripted-large", 3, 15)}
	full := Turn{Calls: []Call{shellCall("seq 3000")}, PromptTokens: 190_000}
	r.SetScript(Script{
		"share the work":     append(work, full, Turn{Text: "Shared."}),
		"CONTEXT COMPACTION": {{Text: "Shared."}},
		"help a little": {
			{Calls: []Call{shellCall("touch " + r.Path("helped"))}},
			{Text: "Helped."},
		},
		"one more thing": {{Text: "Done."}},
	})
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(config, strings.Replace(r.ReadFile(config), "compression:\n", "compression:\n  in_place: false\n", 1))
	e := r.Employee(object{"timeoutSec": 100})
	first := e.Wake("share the work", nil)
	const isSubagent = "instr(model_config, '_delegate_from')"
	expect(t, "the answer", first.Result.Summary, "Shared.")
	expect(t, "subagents and continuations",
		r.Query("SELECT sum("+isSubagent+") > 0 AND sum(end_reason = 'compression') > 0 FROM sessions"), "1")
	expect(t, "the session", first.Result.SessionDisplayID,
		r.Query("SELECT id FROM sessions WHERE NOT "+isSubagent+" ORDER BY started_at DESC"))
	expect(t, "the tokens", first.Result.Usage, r.TokensIn("1"))
	expect(t, "the sessions that verify", fmt.Sprint(strings.Count(r.Herma("paperclip", "verify", first.ID), "ok ")),
		r.Query("SELECT count(*) FROM sessions"))

	price := func() float64 {
		usd, _ := strconv.ParseFloat(r.Query("SELECT total(estimated_cost_usd) FROM session_model_usage"), 64)
		return usd
	}
	before := price()
	second := e.Wake("one more thing", nil)
	expect(t, "the tokens of both runs", first.Result.Usage.plus(second.Result.Usage), r.TokensIn("1"))
	if cost := second.Result.CostUSD; cost == nil || *cost == 0 || math.Abs(*cost-(price()-before)) > 1e-9 {
		t.Errorf("the cost is %v, want %v", cost, price()-before)
	}
}

// expectGone checks that the processes whose ids are in the files have ended.
func (r *Rig) expectGone(files ...string) {
	r.t.Helper()
	for _, file := range files {
		if _, err := os.Stat("/proc/" + strings.TrimSpace(r.ReadFile(file))); err == nil {
			r.t.Errorf("the process of %s is still there", file)
		}
	}
}

func TestAdapterStopsEverythingAndResumes(t *testing.T) {
	t.Parallel()
	// The daemon leaves its parent, its session and its environment, and ignores SIGTERM.
	daemon := func(file string) string {
		return `python3 -c 'import subprocess; print(subprocess.Popen(["sh", "-c", "trap \"\" TERM; exec sleep 300"], start_new_session=True, env={}, stdout=-3, stderr=-3).pid)' > ` + file
	}
	r := newRig(t, Script{
		"wait a while": {{Calls: []Call{shellCall(daemon("daemon.pid") + "; echo $$ > command.pid; touch waiting; sleep 300")}}},
		"start a server": {
			{Calls: []Call{{"terminal", object{"command": "echo $$ > server.pid; exec sleep 300", "background": true}},
				shellCall("while [ ! -s server.pid ]; do sleep 0.1; done; " + daemon("daemon.pid"))}},
			{Text: "Started."},
		},
	})
	e := r.Employee(nil)
	cancelled := e.Wake("wait a while", object{"cancelAt": r.Path("waiting")})
	expect(t, "the cancellation", cancelled.Result.ResultJSON.ExecutionCancellation.State, "acknowledged")
	expect(t, "the tokens", cancelled.Result.Usage, r.TokensIn("1"))
	r.expectGone("daemon.pid", "command.pid")

	r.must(os.Remove(r.Path("command.pid")))
	e.Config["timeoutSec"] = 30
	late := e.Wake("wait a while", nil)
	expect(t, "19: timed out", late.Result.TimedOut, true)
	expect(t, "19: the tokens", cancelled.Result.Usage.plus(late.Result.Usage), r.TokensIn("1"))
	r.expectGone("daemon.pid", "command.pid")

	delete(e.Config, "timeoutSec")
	last := e.Wake("start a server", nil)
	expect(t, "19: the sessions, although Paperclip kept none", r.Query("SELECT count(*) FROM sessions"), "1")
	expect(t, "20: the leftover is reported", slices.Contains(last.Result.ResultJSON.Herma.EndedProcesses, "sleep"), true)
	r.expectGone("daemon.pid", "server.pid")
}

func TestAdapterNamesFailuresAndLimits(t *testing.T) {
	t.Parallel()
	var steps []Turn
	for i := range 6 {
		steps = append(steps, Turn{Calls: []Call{shellCall(fmt.Sprintf("echo %d >> steps", i))}})
	}
	r := newRig(
		t,
		Script{
			"take six steps":  append(steps, Turn{Text: "All six."}),
			"use the old key": {{Status: 401, Text: "the key was revoked"}},
			"tidy up":         {{Calls: []Call{shellCall("bash -c 'touch marker'")}}, {Text: "Tried."}},
		},
	)
	limited := r.Employee(object{"maxIterations": 2}).Wake("take six steps", nil)
	expect(t, "12: the steps", r.ReadFile("steps"), "0\n1\n")
	expect(t, "12: the limit", limited.Result.ErrorCode, "max_turns_exhausted")

	expectIn(t, "21: the reason", r.Employee(nil).Wake("use the old key", nil).Result.ErrorMessage, "the key was revoked")

	// Hermes wants an approval for any "bash -c".
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(config, strings.Replace(r.ReadFile(config), "approvals:\n", "approvals:\n  timeout: 1\n  mode: manual\n", 1))
	for _, approvals := range []string{"deny", "yolo"} {
		r.Employee(object{"approvals": approvals, "env": object{"HERMES_YOLO_MODE": "1"}}).Wake("tidy up", nil)
		_, err := os.Stat(r.Path("marker"))
		expect(t, "26: the command runs with "+approvals, err == nil, approvals == "yolo")
	}
}

func TestAdapterDeliversALongTask(t *testing.T) {
	t.Parallel()
	r := newRig(
		t,
		Script{
			"read the saga": {
				{
					Calls: []Call{
						shellCall(
							`grep -ho 'the middle is \w*' "$TMPDIR"/paperclip-brief-*; stat -c %a "$TMPDIR"/paperclip-brief-*`,
						),
					},
				},
				{Text: "Read."},
			},
		},
	)
	half := strings.Repeat("--help @file:/etc/hostname {{agentName}} é\n", 2500)
	tmp := t.TempDir()
	beat := r.Employee(object{"env": object{"TMPDIR": tmp}}).Wake("read the saga\n"+half+"the middle is here\n"+half, nil)
	expect(t, "13: the answer", beat.Result.Summary, "Read.")
	expectIn(t, "13: the file", r.Query("SELECT content FROM messages WHERE role = 'tool'"), `the middle is here\n600`)
	expectIn(t, "the task's own text", r.Query("SELECT content FROM messages WHERE role = 'user'"), half[:4400])
	left, _ := filepath.Glob(filepath.Join(tmp, "paperclip-brief-*"))
	expect(t, "the files left", len(left), 0)
}

func TestAdapterKeepsAgentsInOneHomeApart(t *testing.T) {
	t.Parallel()
	script := Script{}
	for i := range 3 { // each waits for the others, so all run at once
		script[fmt.Sprint("task number ", i)] = []Turn{
			{
				Calls: []Call{
					shellCall(
						fmt.Sprintf("touch at%d; until [ -e at0 -a -e at1 -a -e at2 ]; do sleep 0.1; done; seq %d", i, 500*i),
					),
				},
			},
			{Text: fmt.Sprint("answer ", i)},
		}
	}
	r := newRig(t, script)
	r.Ask("make the database")
	beats := make([]*Heartbeat, 3)
	var running sync.WaitGroup
	for i := range beats {
		e := r.Employee(nil)
		running.Go(func() { beats[i] = e.Wake(fmt.Sprint("task number ", i), nil) })
	}
	running.Wait()
	for i, beat := range beats {
		session := r.Query(fmt.Sprintf("SELECT session_id FROM messages WHERE content = 'answer %d'", i))
		expect(t, "the answer", beat.Result.Summary, fmt.Sprint("answer ", i))
		expect(t, "the session", beat.Result.SessionDisplayID, session)
		expect(t, "the tokens", beat.Result.Usage, r.TokensIn("session_id = '"+session+"'"))
	}
}

func TestAdapterServesTheOlderRegistry(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	e := r.Employee(nil)
	r.must(os.MkdirAll(r.Path("node_modules"), 0o755))
	r.must(os.Symlink(e.Package, r.Path("node_modules/hermes-paperclip-adapter")))
	r.WriteFile("registry.mjs", `
import { type, label, models, agentConfigurationDoc } from 'hermes-paperclip-adapter';
import * as server from 'hermes-paperclip-adapter/server';
import { buildHermesConfig } from 'hermes-paperclip-adapter/ui';
import { printHermesStreamEvent } from 'hermes-paperclip-adapter/cli';
for (const value of [type, label, models, agentConfigurationDoc.includes('maxIterations'),
  server.parseModelFromConfig('model: {default: "a#b", provider: zai}'), server.parseModelFromConfig(''),
  server.resolveProvider({ explicitProvider: null, model: 'glm-5' }), server.inferProviderFromModel('unheard-of') === undefined,
  server.sessionCodec.deserialize({ session_id: '20260101_120000_abc123' }), server.sessionCodec.serialize({ sessionId: 7 }),
  server.sessionCodec.getDisplayId({ sessionId: '20260101_120000_abc123' }),
  (await server.detectModel()).model, await server.detectModel('missing.yaml'), buildHermesConfig({ model: ' m ', thinkingEffort: 'high' }),
]) console.log(JSON.stringify(value));
printHermesStreamEvent('┊ 💬\tone\rtwo\x1b[2J');
process.env.HERMA_BIN = 'no-such-herma';
console.log((await server.execute({ config: {} })).errorMessage, (await server.testEnvironment({ config: {} })).status);
`)
	got, _ := r.run(r.command("node", "registry.mjs"))
	expect(t, "the exports", regexp.MustCompile(` \(.*\)`).ReplaceAllString(got, ""), `"hermes_local"
"Hermes Agent"
[]
true
{"model":"a#b","provider":"zai","baseUrl":"","apiMode":"","source":"config"}
null
{"provider":"zai","resolvedFrom":"modelInference"}
true
{"sessionId":"20260101_120000_abc123"}
null
"20260101_120000_abc123"
"scripted-large"
null
{"model":"m","extraArgs":["--reasoning-effort","high"]}
assistant: one
two[2J
cannot run herma at no-such-herma: set HERMA_BIN, or run 'herma paperclip install' again fail
`)
}
