//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/hermestest"
)

func TestBrakesInOneProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	same := func(calls ...Call) Turn { return Turn{Text: "Once more.", Calls: calls} }
	herma := r.HermaCommand().Path
	// The owner pauses while the agent runs this script.
	r.WriteFile("wait.sh", "cd "+r.Work+"; touch waiting; until [ -e paused ]; do sleep 0.1; done\n")
	r.WriteFile("note", "a note\n")
	a, b := same(shellCall("echo a")), same(shellCall("echo b"), shellCall("echo c"))
	r.SetScript(Script{
		"hello": {{Text: "hi there", PromptTokens: 1000}}, "endless": endless, "stuck": {a}, "cycle": {a, b, a, b, a, b, a, b, a},
		"refused": {same(shellCall(herma + " limits lift"))}, "reread": {same(readCall(r.Path("note")))},
		"poll":        {endless[0], endless[0], endless[0], endless[0], {Text: "built"}},
		"slow":        {{Calls: endless[0].Calls, Sleep: 2.5}},
		"bad request": {{Status: 400, Text: "no such thing"}},
		"nested": turns(Call{"execute_code", map[string]string{"code": "from hermes_tools import terminal\n" +
			"terminal('sh " + r.Path("wait.sh") + "')\nprint(terminal('touch " + r.Path("marker") + "'))"}}),
	})
	r.Herma("guard", "install")
	agents := r.Agents()

	// Without limits nothing is counted. What was spent then is taken from state.db once a limit is set.
	agents.Expect(Order{Prompt: "hello"}, 1, "hi there")
	if fsutil.Exists(filepath.Join(r.HermaHome, "ledger")) {
		t.Error("a ledger is kept without limits")
	}
	uncounted := r.Requests()
	r.SetLimits("{day: {tokens: 1000}}")
	agents.Expect(Order{Prompt: "hello"}, 0, "herma limits lift day.tokens")
	r.Herma("limits", "lift", "day", "--for", "2h")
	agents.Expect(Order{Prompt: "hello"}, 1, "hi there")
	r.Herma("limits", "lift", "--end")

	for _, mode := range []string{"chat_completions", "codex_responses", "anthropic_messages", "bedrock_converse"} {
		r.SetLimits("{run: {tokens: 2500}}")
		agents.Expect(Order{Prompt: "endless", Mode: mode}, 3, "Stopped by herma: the limit run.tokens is reached")
		r.SetLimits("{repeats: 3}")
		answer := agents.Expect(Order{Prompt: "stuck", Mode: mode, Stream: true}, 3, "the limit repeats is reached")
		expectIn(t, "the stream of "+mode, answer.Streamed, answer.Reply)
		agents.Expect(Order{Prompt: "poll", Mode: mode}, 5, "built")
	}
	agents.Expect(Order{Prompt: "cycle"}, 6, "the limit repeats is reached")
	agents.Expect(Order{Prompt: "refused"}, 3, "the limit repeats is reached")
	agents.Expect(Order{Prompt: "reread"}, 5, "the limit repeats is reached") // Hermes's first answers differ
	r.SetLimits("{run: {usd: 0.015}}")
	agents.Expect(Order{Prompt: "endless"}, 2, "run.usd")
	r.SetLimits("{run: {minutes: 0.04}}")
	agents.Expect(Order{Prompt: "slow"}, 1, "run.minutes")
	r.SetLimits("{run: {calls: 2}}")
	agents.Run(Order{Prompt: "bad request"})
	r.SetLimits("{run: {calls: many}}")
	agents.Expect(Order{Prompt: "endless"}, 2, "run.calls")

	r.SetLimits("{run: {calls: 2}}") // 'herma limits' fails while there is a mistake
	r.SetLimits(fmt.Sprintf("{month: {calls: %d}}", r.LimitsStatus().Today.Calls+12))
	r.expectRequests("eight at once", 12, 12+7, func() {
		for _, answer := range agents.Run(Order{Prompt: "endless", Count: 8}) {
			expectIn(t, "one of eight", answer.Reply, "month.calls")
		}
	})

	r.SetLimits("{run: {calls: 2}}")
	owner := r.command("sh", "-c", "until [ -e waiting ]; do sleep 0.1; done; "+herma+" pause; touch paused")
	r.must(owner.Start())
	agents.Expect(Order{Prompt: "nested"}, 1, "herma resume")
	r.must(owner.Wait())
	r.expectFiles(map[string]bool{"marker": false})
	r.Herma("resume")

	children := childrenOf(agents.cmd.Process.Pid)
	if len(children) != 1 {
		t.Fatalf("children: %v", children)
	}
	r.must(syscall.Kill(children[0], syscall.SIGKILL))
	agents.Expect(Order{Prompt: "endless"}, 2, "run.calls")
	if got, want := r.Ledger().Plus(uncounted), r.Requests(); got != want {
		t.Errorf("the ledger has %v, and the request log %v", got, want)
	}
	r.expectTotalsOfDatabase()

	link := filepath.Join(r.HermesHome, "plugins/herma/herma.json")
	r.WriteFile(link, strings.Replace(r.ReadFile(link), herma, r.Path("gone"), 1))
	agents.Expect(Order{Prompt: "hello"}, 0, "herma did not answer")
	r.must(os.Remove(filepath.Join(r.HermaHome, "brakes/limits-on")))
	r.SetLimits("{}")
	agents.Expect(Order{Prompt: "hello"}, 1, "hi there")

	children = childrenOf(agents.cmd.Process.Pid)
	r.must(agents.cmd.Process.Kill())
	r.Await("the child to end with its parent", func() bool { return !isChild(children[0]) })
}

// A limit for the whole home is shared by processes in two profiles. The model's own list has the price.
func TestALimitHoldsAcrossProcesses(t *testing.T) {
	t.Parallel()
	processes := int64(min(8, hermestest.Rounds(2)))
	r := newRig(t, nil)
	r.models = []map[string]any{pricedModel("scripted-large", 10, 10)}
	// Each process waits for the others, so that they spend at the same time.
	meet := shellCall(
		fmt.Sprintf("cd %s; mktemp -p arrived; until [ $(ls arrived | wc -l) = %d ]; do sleep 0.1; done", r.Work, processes),
	)
	r.must(os.Mkdir(r.Path("arrived"), 0o700))
	r.SetScript(Script{
		"endless": {{Calls: []Call{meet}, PromptTokens: 1000}, endless[0]}, "hello": {{Text: "hi there"}},
		"*": {{Text: "A title", PromptTokens: 1}},
	})
	r.WriteFile(filepath.Join(r.HermesHome, "profiles/work/config.yaml"), r.ReadFile(filepath.Join(r.HermesHome, "config.yaml")))
	r.Herma("guard", "install")
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "limits: {day: {usd: 0.105}}")
	const allowed = 18 // calls of about 0.6 cents
	r.expectRequests("all processes", allowed, allowed+processes-1, func() {
		var all []*exec.Cmd
		for i := range processes {
			cmd := r.hermes([]string{"-Q", "-q", "endless"})
			if i%2 == 1 {
				cmd.Env = append(cmd.Env, "HERMES_HOME="+filepath.Join(r.HermesHome, "profiles/work"))
			}
			cmd.Stdout = new(strings.Builder)
			r.must(cmd.Start())
			all = append(all, cmd)
		}
		for _, cmd := range all {
			_ = cmd.Wait() // Hermes 0.22 may crash as it exits
			expectIn(t, "the reply", fmt.Sprint(cmd.Stdout), "Stopped by herma: the limit day.usd is reached")
		}
	})
	if got, want := r.Ledger(), r.Requests(); got != want {
		t.Errorf("the ledger has %v, and the request log %v", got, want)
	}
	r.Herma("limits", "lift")
	id := r.Ask("hello", "--resume", r.Query("SELECT id FROM sessions"))
	expectIn(
		t,
		"the resumed session",
		r.Query("SELECT group_concat(content) FROM messages WHERE session_id = '"+id+"'"),
		"hi there",
	)
}

// Hermes goes on by itself after a turn: with a review, and with the judge and the next turn of a /goal.
func TestBrakesHoldForWhatFollowsATurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{
		"endless": endless, "Review the conversation": endless,
		"*": {{Text: `{"verdict": "continue", "done": false, "reason": "not yet"}`}},
	})
	r.Configure("display:\n  tool_progress: 'off'\n")
	r.Herma("guard", "install")
	config := filepath.Join(r.HermesHome, "config.yaml")
	withoutReviews := r.ReadFile(config)
	r.WriteFile(config, strings.Replace(withoutReviews, "creation_nudge_interval: 0", "creation_nudge_interval: 1", 1))
	r.SetLimits("{run: {calls: 3}}")
	chat := r.NewIRC(r.HermesHome)
	r.Gateway()
	// A title counts for the run too, if it is found in time.
	r.expectRequests("a turn and its review", 2, 3, func() {
		chat.Say("ada", "endless")
		chat.Hear("ada", "the limit run.calls is reached")
		r.Await("the review to be refused", func() bool {
			files, _ := filepath.Glob(filepath.Join(r.HermaHome, "ledger/*.jsonl"))
			return strings.Count(r.ReadFile(files[0]), `"kind":"stop"`) >= 2
		})
	})

	r.WriteFile(config, withoutReviews)
	r.Herma("pause")
	chat.Say("bo", "/goal do the endless work")
	chat.Hear("bo", "The goal is paused")
	r.Herma("resume")
	r.expectRequests("a goal at a limit", 1, 3, func() {
		chat.Say("ada", "/goal do the endless work")
		chat.Hear("ada", "The goal is paused")
	})
	const pausedGoals = "SELECT count(*) FROM state_meta WHERE key LIKE 'goal:%' AND value ->> 'status' = 'paused'"
	if paused := r.Query(pausedGoals); paused != "2" {
		t.Errorf("%s goals are paused, want 2", paused)
	}
	requests := r.ReadFile(r.scriptPath + ".requests")
	if strings.Contains(requests, "strict judge") {
		t.Error("the goal's judge was asked")
	}
	if calls, left := r.LimitsStatus().Today.Calls, int64(strings.Count(requests, "\n")); calls > left {
		t.Errorf("%d calls are counted, and %d left", calls, left)
	}
}

func TestBrakesInTheGateway(t *testing.T) {
	t.Parallel()
	delegate := Call{
		"delegate_task",
		map[string]any{"tasks": []any{map[string]string{"goal": "Do the endless work that needs doing"}}},
	}
	r := newRig(t, Script{
		"hello": {{Text: "hi there"}}, "endless": endless, "hand over": {{Calls: []Call{delegate}}, {Text: "handed over"}},
		"keep busy": {{Calls: []Call{shellCall("date +%N")}, Sleep: 0.5}},
	})
	r.Configure("display:\n  tool_progress: 'off'\n")
	r.Herma("guard", "install")
	const jobs = "jobs: {Nightly: {day: {calls: 2}}}"
	r.SetLimits("{" + jobs + "}")
	makeJobDue := func() {
		r.WriteFile(
			filepath.Join(r.HermesHome, "cron/jobs.json"),
			`{"jobs": [{"id": "abc123", "name": "nightly", "prompt": "endless",
			"schedule": {"kind": "interval", "minutes": 60}, "enabled": true, "state": "scheduled", "deliver": "irc",
			"next_run_at": "`+time.Now().UTC().Format(time.RFC3339)+`"}]}`,
		)
	}
	makeJobDue()
	chat := r.NewIRC(r.HermesHome)
	gateway, _ := r.Gateway()
	r.expectRequests("the job", 2, 2, func() { chat.Hear("#home", "jobs.Nightly.day.calls") })

	r.SetLimits("{run: {calls: 4}, " + jobs + "}")
	// A title counts for the run too, if it is found in time.
	r.expectRequests("a chat", 3, 4, func() {
		chat.Say("ada", "endless")
		chat.Hear("ada", "the limit run.calls is reached")
	})
	// The parent's calls count too, and so does the turn in which it is given the result. One call may be in flight.
	r.expectRequests("a subagent", 3, 5, func() {
		chat.Say("bo", "hand over")
		r.Await("the parent to be given the result", func() bool {
			return r.Query("SELECT count(*) FROM messages WHERE content LIKE 'Stopped by herma%' AND id > "+
				"(SELECT max(id) FROM messages WHERE role = 'user' AND content LIKE '%[ASYNC DELEG%')") != "0"
		})
		chat.Hear("bo", "the limit run.calls is reached")
	})
	expectIn(t, "the subagent", r.Query("SELECT group_concat(content) FROM messages WHERE role = 'assistant' AND "+
		"session_id IN (SELECT id FROM sessions WHERE parent_session_id NOT NULL)"), "run.calls")

	r.SetLimits("{" + jobs + "}")
	chat.Say("bo", "/herma pause")
	chat.Hear("bo", "only an owner")
	chat.Say("bo", "/herma limits")
	chat.Hear("bo", "jobs.Nightly.day.calls")
	keepBusy := func(person string) {
		before := r.Requests().Calls
		chat.Say(person, "keep busy")
		r.Await("the turn to be under way", func() bool { return r.Requests().Calls >= before+2 })
	}
	keepBusy("ada")
	chat.Say("ada", "/herma pause \u2014for 1h")
	chat.Hear("ada", "Paused Hermes until")
	chat.Hear("ada", "Stopped by herma: Hermes is paused")
	r.expectRequests("a paused chat", 0, 0, func() {
		chat.Say("bo", "hello")
		chat.Hear("bo", "herma resume")
	})
	chat.Say("ada", "/herma resume")
	chat.Hear("ada", "The pause is ended")

	keepBusy("bo")
	chat.Say("ada", "/herma stop "+r.Query("SELECT id FROM sessions WHERE user_id = 'bo'"))
	chat.Hear("bo", "the owner ended this run")
	chat.Say("bo", "hello")
	chat.Hear("bo", "hi there")

	makeJobDue()
	const silent = "SELECT count(*) FROM messages JOIN sessions ON sessions.id = session_id WHERE source = 'cron' AND " +
		"ended_at NOT NULL AND role = 'assistant' AND content LIKE '[SILENT]%Stopped by herma%'"
	r.Await("a silent repeat of the job", func() bool {
		log := r.ReadFile(filepath.Join(r.HermesHome, "logs/agent.log"))
		return r.Query(silent) != "0" && strings.Contains(log, "skipping delivery")
	})
	r.Herma("import")
	r.Await("both runs to be called stopped", func() bool { return strings.Count(r.Herma("jobs", "nightly"), "STOPPED") == 2 })
	expectIn(t, "the list", r.Herma("ls", "--source", "cron"), "[STOPPED]")
	page := openPage(t, r.HermaHome, "#/sessions")
	page.WaitFor(".tag", "stopped")
	page.Screenshot("stopped-list")
	page = openPage(t, r.HermaHome, "#/session/"+r.Query("SELECT min(id) FROM sessions WHERE source = 'cron'"))
	page.WaitFor("body", "herma stopped the last turn")
	page.Screenshot("stopped-session")
	if heard := chat.Heard("#home"); strings.Count(heard, "jobs.Nightly.day.calls is reached") != 1 {
		t.Errorf("the job said: %s", heard)
	}
	if got, want := r.Ledger(), r.Requests(); got != want {
		t.Errorf("the ledger has %v, and the request log %v", got, want)
	}
	r.expectTotalsOfDatabase()
	if children := childrenOf(gateway.Process.Pid); len(children) != 1 {
		t.Errorf("children: %v", children)
	}
}
