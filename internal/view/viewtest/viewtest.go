// Package viewtest writes session folders for the page's tests, which need logs that Hermes
// would not readily produce: hostile, huge, and growing on cue.
package viewtest

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/fsutil"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// Session is a log to write. Its events are a millisecond apart.
type Session struct {
	ID    string
	At    time.Time
	Start eventlog.Start
	Body  []eventlog.Payload
	Costs []eventlog.Payload
	End   eventlog.EndNative
}

// Write puts the session into a store as a new folder, as an import would, and returns its log's path.
func (s Session) Write(tb testing.TB, dir string) string {
	tb.Helper()
	staged, folder := filepath.Join(dir, "staged"), filepath.Join(dir, "sessions", s.ID)
	must(tb, os.MkdirAll(staged, 0o700))
	must(tb, os.MkdirAll(filepath.Dir(folder), 0o700))
	file, err := os.Create(filepath.Join(staged, store.LogFile))
	must(tb, err)
	buffer := bufio.NewWriter(file)
	w := eventlog.NewWriter(buffer, s.ID, eventlog.Position{})
	s.Start.Runtime, s.Start.NativeSessionID = "hermes", s.ID
	end := &eventlog.End{Reason: "messages-end", Synthesized: true, Native: s.End}
	for i, payload := range slices.Concat([]eventlog.Payload{&s.Start}, s.Body, s.Costs, []eventlog.Payload{end}) {
		must(tb, w.Append(s.At.Add(time.Duration(i)*time.Millisecond), payload))
	}
	must(tb, buffer.Flush())
	must(tb, file.Close())
	meta, err := json.Marshal(eventlog.Meta{Schema: eventlog.MetaSchema, SessionID: s.ID, EventCount: w.Events, HeadHash: w.Head})
	must(tb, err)
	must(tb, os.WriteFile(filepath.Join(staged, store.MetaFile), meta, 0o600))
	must(tb, fsutil.ReplaceDir(staged, folder, staged+".old"))
	return filepath.Join(folder, store.LogFile)
}

// Tamper replaces the first occurrence of a text in a file, in place.
func Tamper(tb testing.TB, path, old, forged string) {
	tb.Helper()
	data, err := os.ReadFile(path)
	must(tb, err)
	if !strings.Contains(string(data), old) {
		tb.Fatalf("%s does not hold %q", path, old)
	}
	must(tb, os.WriteFile(path, []byte(strings.Replace(string(data), old, forged, 1)), 0o600))
}

// User is a message to the agent.
func User(text string) *eventlog.User { return &eventlog.User{Text: text} }

// Reply is a message from the agent.
func Reply(text string) *eventlog.Assistant {
	return &eventlog.Assistant{Blocks: []eventlog.Block{{Type: "text", Text: text}}}
}

// Command is a call of the shell.
func Command(id, command string) *eventlog.Call {
	return &eventlog.Call{ToolUseID: id, Name: "terminal", Input: object(map[string]any{"command": command})}
}

// Output is the result of a Command.
func Output(id, output string, exitCode int) *eventlog.Result {
	return &eventlog.Result{ToolUseID: id, IsError: exitCode != 0, Structured: object(map[string]any{"exit_code": exitCode}),
		Output: string(object(map[string]any{"output": output, "exit_code": exitCode, "error": nil}))}
}

// Turns is a conversation of four events and 12 KB a turn, whose texts count from 0.
func Turns(n int) []eventlog.Payload {
	var body []eventlog.Payload
	output := strings.Repeat("a line of output, of which a build prints a great many\n", 190)
	for i := range n {
		id := fmt.Sprint("call-", i)
		body = append(body, User(fmt.Sprintf("question %d.", i)), Command(id, fmt.Sprint("make step-", i)),
			Output(id, output, 0), Reply(fmt.Sprintf("**answer %d.**\n\n- one\n- two", i)))
	}
	return body
}

func object(members map[string]any) []byte {
	data, _ := json.Marshal(members, json.Deterministic(true)) // strings and numbers always encode
	return data
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
