package compress

import (
	"io"
	"slices"
	"strings"

	"herma/internal/record/eventlog"
)

// Recorded reads a log as the messages that were sent, without Hermes's summaries and what was undone.
func Recorded(log io.Reader, undone eventlog.Ranges) (messages []Message, err error) {
	reply := 0 // the position of the row that the last message came from, if that is a reply
	for e, err := range eventlog.Events(log) {
		if err != nil {
			return nil, err
		}
		switch p := e.Decode().(type) {
		case *eventlog.User:
			reply = 0
			if !p.Native.Summary && !undone.Has(p.Native.Position) {
				messages = append(messages, Say("user", p.Text))
			}
		case *eventlog.Assistant:
			var texts []string
			for _, block := range p.Blocks {
				if block.Type == "text" {
					texts = append(texts, block.Text)
				}
			}
			reply = 0
			if len(texts) > 0 && !p.Native.Summary && !undone.Has(p.Native.Position) {
				messages = append(messages, Say("assistant", strings.Join(texts, "\n")))
				reply = p.Native.Position + 1
			}
		case *eventlog.Call:
			if undone.Has(p.Native.Position) {
				continue
			}
			if reply != p.Native.Position+1 {
				messages = append(messages, Say("assistant", ""))
				reply = p.Native.Position + 1
			}
			last := &messages[len(messages)-1]
			call := Call{ID: p.ToolUseID, Name: p.Name, Arguments: string(p.Input)}
			*last = last.withCalls(append(slices.Clone(last.Calls), call))
		case *eventlog.Result:
			reply = 0
			if !undone.Has(p.Native.Position) {
				messages = append(messages, Say("tool", p.Output).with("tool_call_id", p.ToolUseID))
			}
		}
	}
	return messages, nil
}
