//go:build unix

package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/compress"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
)

// chat is a conversation that is saved as Hermes 0.19 saves it.
type chat struct {
	*Engine
	t        *testing.T
	db       *hermestest.DB
	messages []compress.Message
	said     int
}

func newChat(t *testing.T, script string) *chat {
	db := hermestest.New(t, "0.19.0")
	e := &Engine{Home: hermes.At(filepath.Dir(db.Path)), Importer: &ingest.Importer{Store: store.New(t.TempDir()), Now: time.Now}}
	if script != "" {
		e.Program = filepath.Join(t.TempDir(), "engine")
		if err := os.WriteFile(e.Program, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return &chat{Engine: e, t: t, db: db}
}

func (c *chat) save(messages ...compress.Message) {
	for _, m := range messages {
		var row struct {
			Calls any `json:"tool_calls"`
		}
		_ = json.Unmarshal([]byte(hermestest.JSON(m)), &row)
		c.db.Row(m.Role, m.Text, strings.TrimPrefix(hermestest.JSON(row.Calls), "null"), m.CallID)
	}
	c.messages = append(c.messages, messages...)
}

// turn adds a question, a call with a long result, and an answer. The provider repeats one id.
func (c *chat) turn(question string) {
	n := c.said
	var turn []compress.Message
	if err := json.Unmarshal(fmt.Appendf(nil, `[{"role": "user", "content": %q},
		{"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "terminal", "arguments": "{\"command\": \"look %d\"}"}}]},
		{"role": "tool", "tool_call_id": "call_0", "content": %q}, {"role": "assistant", "content": "Answer %d."}]`,
		question, n, strings.Repeat("dull line\n", 200)+fmt.Sprintf("serial%d is there\n", n), n), &turn); err != nil {
		c.t.Fatal(err)
	}
	c.said += len(turn)
	c.save(turn...)
}

func (c *chat) compress(r Request) Answer {
	r.Session, r.Messages = "s", c.messages
	answer := c.Compress(c.t.Context(), &r)
	if answer.Messages != nil {
		c.db.Exec("UPDATE messages SET active = 0, compacted = 1")
		c.messages, c.db.Step = nil, 1e-6
		c.save(answer.Messages...)
		c.db.Step, c.db.Now = 1, c.db.Now+1
	}
	return answer
}

func (c *chat) expectEachTurnOnce() {
	c.t.Helper()
	_, err := c.record(c.t.Context(), "s")
	if recorded, _, _ := Messages(c.Importer.Store, "s"); len(recorded) != c.said || err != nil {
		c.t.Errorf("%d messages are recorded, of %d: %v", len(recorded), c.said, err)
	}
}

func TestTheRecordCountsEachTurnOnceAndRecallsAll(t *testing.T) {
	example, _ := filepath.Abs("../../../examples/keep_recent.py")
	for name, script := range map[string]string{"herma": "", "example": "exec " + example,
		"summary": `echo '[{"role": "user", "content": "All was well."}]'`} {
		c := newChat(t, script)
		c.turn("The task. " + strings.Repeat("It is long. ", map[string]int{"herma": 3000}[name]))
		for round := range 3 {
			for i := range 8 {
				c.turn(fmt.Sprintf("Question %d.%d on %s?", round, i, []string{"apples", "pears", "plums"}[i%3]))
			}
			if answer := c.compress(Request{Topic: "pears", Limit: 6000}); answer.Messages == nil || answer.Warning != "" {
				t.Fatalf("%s: %+v", name, answer)
			}
		}
		c.turn("The end.")
		c.expectEachTurnOnce()
		for _, ref := range regexp.MustCompile(`\b[0-9a-f]{8}\b`).FindAllString(hermestest.JSON(c.messages), -1) {
			if found, err := c.Recall(
				t.Context(),
				"s",
				compress.Question{Ref: ref},
			); err != nil ||
				!strings.HasPrefix(found.Text, "["+ref+"] ") {
				t.Errorf("%s: %s: %v", name, ref, err)
			}
		}
		// Hermes's gateway deletes the compacted rows at a /retry.
		c.db.Exec("DELETE FROM messages WHERE compacted")
		if found, err := c.Recall(
			t.Context(),
			"s",
			compress.Question{Query: "SERIAL8"},
		); err != nil ||
			!strings.Contains(found.Matches[0].Text, "serial8 is there") {
			t.Errorf("%s: %+v, %v", name, found, err)
		}
	}
}

func TestAModelsSummaryIsAskedForAndAdded(t *testing.T) {
	c := newChat(t, "")
	for range 8 {
		c.turn("Go on.")
	}
	r := &Request{Session: "s", Messages: c.messages, Topic: "kiwis", CanSummarize: true}
	first := c.Compress(t.Context(), r)
	if asked := hermestest.JSON(
		first.Ask,
	); !strings.Contains(asked, "kiwis") || !strings.Contains(asked, "serial4") ||
		first.Messages == nil {
		t.Fatal(asked)
	}
	r.Summary = new("The model's notes. " + strings.Repeat("More. ", 9000))
	second := c.Compress(t.Context(), r)
	if !strings.Contains(hermestest.JSON(second.Messages), "The model's notes.") || second.Ask != nil ||
		compress.Size(second.Messages) > compress.Size(c.messages)/2 {
		t.Errorf("%+v", second)
	}
}

func TestABrokenProgramHarmsNothing(t *testing.T) {
	for script, want := range map[string]string{
		"echo oops >&2; exit 3": "exit status 3: oops", "echo hello": "did not print", "echo '[]'": "no message of the user", "echo '[1]'": "did not print",
		`echo '{"messages": [{"role": "user", "content": "a"}, {"role": "tool", "content": "b"}]}'`: "result of no call", "cat": "the budget is", "yes": "far too long",
	} {
		c := newChat(t, script)
		for range 8 {
			c.turn("Go on.")
		}
		before := slices.Clone(c.messages)
		if answer := c.compress(Request{Manual: true}); answer.Messages != nil || !strings.Contains(answer.Warning, want) {
			t.Errorf("%s: %+v", script, answer)
		}
		if answer := c.Turn(t.Context(), &Request{Messages: before}); (answer.Messages != nil) != (script == "cat") {
			t.Errorf("%s, for a turn: %+v", script, answer)
		}
		// A compression that Hermes needs is done all the same.
		if answer := c.compress(Request{}); answer.Warning == "" || compress.Check(answer.Messages) != nil {
			t.Errorf("%s: %+v", script, answer)
		}
		c.expectEachTurnOnce()
	}
}

func TestRecallReadsWhatIsStoredWhileTheStoreIsLocked(t *testing.T) {
	c := newChat(t, "")
	c.turn("question")
	if _, err := c.record(t.Context(), "s"); err != nil {
		t.Fatal(err)
	}
	w, err := c.Importer.Store.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer w.Unlock()
	outOfPatience, cancel := context.WithCancel(t.Context())
	cancel()
	if ids, _ := c.record(outOfPatience, "s"); !slices.Equal(ids, []string{"s"}) {
		t.Errorf("recall would read %v", ids)
	}
}
