package compress

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/hermes/hermestest"
	"herma/internal/redact"
)

var shapes, _ = redact.New(redact.Rules{})

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", strconv.Itoa(hermestest.Rounds(25)))
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func step(id, command, output string) []Message {
	return []Message{
		Say("assistant", "").withCalls([]Call{{id, "terminal", string(jsonobj.Encode(map[string]string{"command": command}))}}),
		Say("tool", output).with("tool_call_id", id),
	}
}

// conversations alternate as Hermes's do, and may end at any message.
func conversations(t *rapid.T) (messages []Message) {
	words := func(label string) string {
		word := rapid.SampledFrom([]string{"deploy ", "the café ", "移行する。", "error 42\n", "x"}).Draw(t, label)
		return fmt.Sprint(len(messages), " ", strings.Repeat(word, rapid.SampledFrom([]int{1, 5, 40, 900}).Draw(t, "times")))
	}
	if rapid.Bool().Draw(t, "system") {
		messages = append(messages, Say("system", "Be good."))
	}
	for range rapid.IntRange(1, 8).Draw(t, "turns") {
		messages = append(messages, Say("user", words("question")))
		for range rapid.IntRange(0, 4).Draw(t, "steps") {
			messages = append(messages, step(fmt.Sprint("call_", len(messages)), words("command"), words("output"))...)
		}
		messages = append(messages, Say("assistant", words("answer")))
	}
	return messages[:max(len(messages)-rapid.IntRange(0, 3).Draw(t, "unfinished"), 2)]
}

func TestAResultIsValidAndWithinTheBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		messages := conversations(t)
		for round := range 2 { // the second compresses a summary too
			o := Options{
				Topic:      rapid.SampledFrom([]string{"", "deploying", "移行"}).Draw(t, "topic"),
				Budget:     rapid.IntRange(1, Size(messages)+10).Draw(t, "budget"),
				Summarized: rapid.Bool().Draw(t, "model"),
				Summary:    strings.Repeat("Notes. "+summaryEnd, 99),
				Redactor:   shapes,
			}
			r, err := Compress(messages, o)
			if tight, ok := errors.AsType[*BudgetError](err); ok && tight.Least > o.Budget && tight.Least < 1500 {
				o.Budget = tight.Least
				r, err = Compress(messages, o)
			}
			if err != nil {
				t.Fatal(err)
			}
			var roles []string
			for _, m := range r.Messages {
				roles = append(roles, m.Role)
			}
			order := strings.Join(roles, " ")
			if err := Check(r.Messages); err != nil || Size(r.Messages) > o.Budget || r.Kept+r.Cut+r.Condensed != len(messages) {
				t.Fatalf("round %d: %v; %d of %d tokens: %s", round, err, Size(r.Messages), o.Budget, order)
			}
			if strings.Contains(order, "user user") || strings.Contains(order, "assistant assistant") {
				t.Fatalf("round %d: %s", round, order)
			}
			// Nothing is left without a reference that leads to it.
			reached := string(jsonobj.Encode(r.Messages))
			for _, ref := range references().FindAllString(reached, -1) {
				for q := (Question{Ref: ref}); round == 0; {
					found, err := Recall(messages, q, shapes)
					if err != nil {
						t.Fatal(err)
					}
					reached, q.Offset = reached+found.Text, found.Next
					if q.Offset == 0 {
						break
					}
				}
			}
			for _, m := range messages {
				if text := strings.TrimSpace(
					m.Text,
				); round == 0 && !strings.Contains(reached, text) &&
					!strings.Contains(reached, string(jsonobj.Encode(m.Text))) {
					t.Fatalf("%.40q cannot be reached: %s", text, order)
				}
			}
			if last := r.Messages[len(r.Messages)-1]; last.Role == "user" {
				r.Messages = append(r.Messages, Say("assistant", "Yes."))
			}
			messages = slices.Concat(r.Messages, []Message{Say("user", "And now?"), Say("assistant", "Now this.")})
		}
	})
}

var references = lazy.Regexp(`\b[0-9a-f]{8}(?:\.\.[0-9a-f]{8})?\b`)

func chatter(turns int) (messages []Message) {
	for i := range turns {
		messages = slices.Concat(
			messages,
			[]Message{Say("user", fmt.Sprintf("Run the linter on module %d.", i))},
			step(
				fmt.Sprint("call_", i),
				"lint",
				strings.Repeat(fmt.Sprintf("module %d is tidy\n", i), 60),
			),
			[]Message{Say("assistant", fmt.Sprintf("Module %d is tidy.", i))},
		)
	}
	return messages
}

func TestTheTaskTheTopicAndTheLatestTurnStay(t *testing.T) {
	const key = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz"
	messages := slices.Concat(
		[]Message{Say("user", "Tidy the shop up."), Say("assistant", "I will."),
			Say("user", "We are migrating to Fly.io: which region?"), Say("assistant", "Take ams.")},
		[]Message{
			Say("user", "Show the notes."),
		},
		step("notes", "cat notes", strings.Repeat("nothing new\n", 900)+"the fly.io token is "+key+"\n"),
		[]Message{Say("assistant", "Done.")},
		chatter(20),
	)
	r, err := Compress(messages, Options{Topic: "migration to Fly.io", Budget: 1500, Redactor: shapes})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"Tidy the shop up.", "We are migrating to Fly.io: which region?", "Take ams.", "Run the linter on module 19.", "Module 19 is tidy."} {
		if !slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Text == text }) {
			t.Errorf("%q is not kept", text)
		}
	}
	if summary := r.Messages[1].Text; !strings.Contains(summary, "result of terminal: the fly.io token is [REDACTED:") ||
		strings.Contains(r.Dropped, key) {
		t.Error(summary)
	}
}

func TestAdopt(t *testing.T) {
	before := chatter(3)
	for name, c := range map[string]struct {
		after []Message
		want  string
	}{
		"a choice":   {slices.Concat(before[:1], before[8:]), "user assistant* user assistant tool assistant"},
		"a summary":  {slices.Concat([]Message{Say("system", "So far, so good.")}, before[8:]), "user* user assistant tool assistant"},
		"no result":  {before[:2], `the call "call_0" has no result`},
		"no call":    {[]Message{before[0], before[2]}, "message 2 is the result of no call"},
		"a new call": {slices.Concat(before[:1], step("other", "ls", "")), "message 2 is a call that was never made, or is out of order"},
		"nothing":    {nil, "there is no message of the user"},
		"everything": {before, "it takes 906 tokens, and the budget is 500, of which herma's note needs 80"},
	} {
		r, err := Adopt(before, c.after, 500, shapes)
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, m := range r.Messages {
				got += " " + m.Role + map[bool]string{true: "*"}[isSummary(m)]
			}
		}
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func FuzzCompress(f *testing.F) {
	f.Add([]byte(jsonobj.Encode(chatter(2))), 300)
	f.Add(
		[]byte(
			`[{"role":"tool"},{"role":"user","content":[{"type":"image_url"},"a"]},{"role":"assistant","tool_calls":[1,{"id":"a"}]},{"role":"system","content":""}]`,
		),
		200,
	)
	f.Fuzz(func(t *testing.T, data []byte, budget int) {
		var messages []Message
		if json.Unmarshal(data, &messages, jsonobj.Loose) != nil {
			return
		}
		if r, err := Compress(
			messages,
			Options{Budget: budget % 1e6, Redactor: shapes},
		); err == nil &&
			(Check(r.Messages) != nil || Size(r.Messages) > budget) {
			t.Errorf("%v: %s", Check(r.Messages), jsonobj.Encode(r.Messages))
		}
	})
}
