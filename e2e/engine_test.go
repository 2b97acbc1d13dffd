//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// LastRequest is the messages of the latest request that offered the model tools, and their names.
func (r *Rig) LastRequest() (messages, tools string) {
	r.t.Helper()
	for line := range strings.Lines(r.ReadFile(r.scriptPath + ".requests")) {
		var request struct {
			Messages []object
			Tools    []struct{ Function struct{ Name string } }
		}
		r.must(json.Unmarshal([]byte(line), &request, json.MatchCaseInsensitiveNames(true)))
		if len(request.Tools) > 0 {
			messages = fmt.Sprint(request.Messages[1:])
			tools = fmt.Sprint(request.Tools)
		}
	}
	return messages, tools
}

// expectRecorded checks the counts of the record, summaries aside.
func (r *Rig) expectRecorded(questions, calls int) {
	r.t.Helper()
	r.Herma("import")
	logs, _ := filepath.Glob(filepath.Join(r.HermaHome, "sessions", "*", "events.jsonl"))
	counts := map[string]int{}
	for _, log := range logs {
		for line := range strings.Lines(r.ReadFile(log)) {
			if !strings.Contains(line, `"compressedSummary":true`) {
				counts[regexp.MustCompile(`"type":"([^"]+)"`).FindStringSubmatch(line)[1]]++
			}
		}
	}
	expect(
		r.t,
		"the questions, answers, calls and results recorded",
		fmt.Sprint(counts["message.user"], counts["message.assistant"], counts["tool.call"], counts["tool.result"]),
		fmt.Sprint(questions, questions, calls, calls),
	)
}

func listing(from int) Call {
	return shellCall(fmt.Sprintf("seq -f 'crate %%g' %d %d", from, from+900))
}

func TestEngineKeepsTheTopicAndRecallsTheRest(t *testing.T) {
	t.Parallel()
	script := Script{
		"where do we host": {{Text: "The migration to Fly.io goes to region ams, with volume shop_data."}},
		"what was that":    {{Calls: []Call{{"recall", map[string]string{"query": "crate 2345"}}}}, {Text: "Recalled."}},
		"once more":        {{Calls: []Call{{"recall", map[string]string{"query": "crate 2345"}}}}, {Text: "Recalled again."}},
		"carry on":         {{Text: "Carrying on."}},
		"*being put aside": {{Text: "The model's own notes."}},
	}
	for i := range 5 {
		script[fmt.Sprint("count shelf ", i)] = []Turn{
			{Calls: []Call{listing(1000 * i)}},
			{Text: fmt.Sprint("Counted shelf ", i)},
		}
	}
	r := newRig(t, script)
	r.Herma("engine", "use", "herma")
	chat := r.Chat()
	for i := range 5 {
		chat.Send(fmt.Sprint("count shelf ", i), fmt.Sprint("Counted shelf ", i))
		if i == 0 {
			chat.Send("where do we host", "shop_data")
		}
	}
	before, _ := r.LastRequest()
	chat.Send("/compress migration to Fly.io", "Compressed")
	chat.Send("carry on", "Carrying on.")
	after, _ := r.LastRequest()
	if len(after) > len(before)*6/10 || strings.Contains(after, "crate 2345") || !strings.Contains(before, "crate 2345") {
		t.Errorf("the request went from %d to %d bytes:\n%s", len(before), len(after), after)
	}
	for _, part := range []string{"content:count shelf 0", "content:The migration to Fly.io goes to region ams, with volume shop_data.", "The model's own notes."} {
		expectIn(t, "the next request", after, part)
	}
	chat.Send("what was that", "Recalled.")
	expectIn(t, "what was recalled", r.Query("SELECT content FROM messages WHERE role = 'tool' ORDER BY id DESC"), "crate 2345")

	// It reads the conversation at hand, and no other.
	const lastResult = "SELECT content FROM messages WHERE role = 'tool' ORDER BY id DESC"
	chat.Send("/new", "ession")
	chat.Send("what was that", "Recalled.")
	expect(t, "what is recalled in a new session", r.Query(lastResult), `{"matches": []}`)
	chat.Send("/resume "+chat.ID, "Resumed")
	chat.Send("once more", "Recalled again.")
	expectIn(t, "what is recalled after /resume", r.Query(lastResult), "crate 2345")

	chat.Send("/herma status", "session")
	chat.Send("/herma backup", ".tar.zst")
	chat.Send("/herma debug", ".tar.gz")
	chat.Exit()
	r.expectRecorded(10, 8)
	if _, err := os.Stat(filepath.Join(r.HermaHome, "guard.jsonl")); err == nil {
		t.Error("the guard is on")
	}
}

func TestEngineCompressesByItself(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"in place": "compression:\n", "in a new session": "compression:\n  in_place: false\n"} {
		t.Run(name, func(t *testing.T) {
			var work []Turn
			for i := range 6 {
				work = append(work, Turn{Calls: []Call{listing(1000 * i)}})
			}
			work[5].PromptTokens = 150_000
			r := newRig(t, Script{
				"count every shelf": work,
				"CONTEXT SUMMARY": {
					{Text: "unused"},
					{Calls: []Call{rareCall("recall", map[string]string{"query": "crate 2345"})}},
					{Text: "Counted."},
				},
			})
			// The plugin is there for the guard, and the engine is named only as guides describe.
			r.Herma("guard", "install")
			path := filepath.Join(r.HermesHome, "config.yaml")
			r.WriteFile(path, strings.Replace(r.ReadFile(path), "compression:\n", config, 1)+"context_engine: herma\n")
			r.Ask("count every shelf")
			request, _ := r.LastRequest()
			expectIn(t, "the last request", request, "The recall tool fetches")
			expectIn(t, "what was recalled", r.Query("SELECT content FROM messages WHERE role = 'tool' ORDER BY id DESC"),
				"crate 2345")
			calls := r.Query("SELECT count(DISTINCT tool_call_id) FROM messages")
			r.expectRecorded(1, int(calls[0]-'0'))
		})
	}
}

func TestEngineOfTheUsersOwn(t *testing.T) {
	t.Parallel()
	script := Script{"carry on": {{Text: "Carrying on."}}}
	for i := range 4 {
		script[fmt.Sprint("count shelf ", i)] = []Turn{
			{Calls: []Call{listing(1000 * i)}},
			{Text: fmt.Sprint("Counted shelf ", i)},
		}
	}
	r := newRig(t, script)
	example, _ := filepath.Abs("../examples/keep_recent.py")
	program := func(text string) {
		r.WriteFile("mine", "#!/bin/sh\n"+text)
		r.must(os.Chmod(r.Path("mine"), 0o700))
	}
	program("echo nonsense")
	r.Herma("engine", "use", "./mine")
	chat := r.Chat()
	for i := range 4 {
		chat.Send(fmt.Sprint("count shelf ", i), fmt.Sprint("Counted shelf ", i))
	}
	chat.Send("/compress", "is of no use")
	program("sed 's/crate 1234/a turn of its own/'")
	chat.Send("carry on", "Carrying on.")
	request, _ := r.LastRequest()
	expectIn(t, "the request after a failed compression", request, `crate 1233\na turn of its own`)

	program("exec " + example)
	chat.Send("/compress", "Compressed")
	chat.Send("carry on", "Carrying on.")
	request, _ = r.LastRequest()
	expect(t, "which shelves are left",
		fmt.Sprint(strings.Contains(request, "crate 1233"), strings.Contains(request, "crate 3233")), "false true")
	chat.Exit()
	r.expectRecorded(6, 4)
}
