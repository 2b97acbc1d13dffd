package convert

import (
	"slices"

	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
)

// Tracked returns what tracking saw of the call behind a result, or nil.
type Tracked func(result witness.Result, toolUseID string) *witness.Seen

// addTracked puts what tracking saw of a call into its result, and returns the file events that follow. It also returns
// the edits that only the rows tell of, such as one of an excluded file.
func (c *converter) addTracked(
	answered *call, m *message, result *eventlog.Result, made []edits.Edit,
) (events []eventlog.Payload, rest []edits.Edit) {
	if c.tracked == nil || answered == nil {
		return nil, made
	}
	tool, _ := answered.unwrapped()
	question := witness.Result{Session: c.member.ID, ToolCallID: answered.nativeID, Tool: tool, At: m.at}
	if answered.id != answered.nativeID { // an earlier call had the same id
		question.NotBefore = answered.at
	}
	seen := c.tracked(question, answered.id)
	if seen == nil {
		return nil, made
	}
	result.Native.Tracked, result.Native.Unproven = seen.ID, seen.Unproven
	if len(seen.Events)+len(seen.Unproven) > 0 {
		result.Native.ToolName = tool
	}
	told := map[string]bool{}
	for _, edit := range seen.Unproven {
		told[edit.Path] = true
	}
	for _, event := range seen.Events {
		switch p := event.(type) {
		case *eventlog.Diff:
			p.ToolUseID, p.Source, p.Native.Row = answered.id, tool, m.ref
			told[p.Path] = true
		case *eventlog.Delete:
			p.ToolUseID, p.Source, p.Native.Row = answered.id, tool, m.ref
			told[p.Path] = true
		}
	}
	return seen.Events, slices.DeleteFunc(made, func(edit edits.Edit) bool { return told[edit.Path] })
}
