package convert

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
)

// message emits the events of a row that is no copy.
func (c *converter) message(m *message) {
	idle := m.at.Sub(c.lastAt)
	c.lastAt = m.at
	switch m.role {
	case "user":
		c.files.NextTurn(idle)
		c.send(m.ref.Position, m.at, &eventlog.User{Text: m.text, Native: m.ref})
	case "assistant":
		c.reply(m)
	default:
		c.result(m)
	}
}

func (c *converter) reply(m *message) {
	blocks := lists.Map(m.thinking, func(text string) eventlog.Block { return eventlog.Block{Type: "thinking", Text: text} })
	if m.text != "" {
		blocks = append(blocks, eventlog.Block{Type: "text", Text: m.text})
	}
	if len(blocks) > 0 {
		c.send(m.ref.Position, m.at, &eventlog.Assistant{Blocks: blocks, StopReason: orNull(m.row.FinishReason), Native: m.ref})
	} else if len(m.calls) == 0 {
		c.skip("empty:assistant")
	}
	if len(m.calls) == 0 {
		return
	}
	c.abandonCalls()
	c.calls.made(m.calls)
	for _, made := range m.calls {
		made.at = m.at
		c.send(m.ref.Position, m.at, &eventlog.Call{ToolUseID: made.id, Name: made.name, Input: made.arguments, Native: m.ref})
	}
}

func (c *converter) result(m *message) {
	text := unwrap(m.text)
	fields := jsonobj.Parse([]byte(text))
	p := &eventlog.Result{IsError: isError(text, fields), Output: m.text, Structured: status(fields), Native: m.ref}
	var made []edits.Edit
	answered := c.calls.answered(m.row.CallID, m.row.ToolName)
	if answered == nil {
		p.ToolUseID = c.calls.unique(m.row.CallID)
		p.Native.ToolName = m.row.ToolName
		c.skip("missing:tool_call")
		c.files.ForgetAll("the call of an earlier result is missing")
	} else {
		if m.garbled {
			fields = nil
		}
		p.ToolUseID, p.Native.ToolName = answered.id, answered.name
		tool, arguments := answered.unwrapped()
		made = c.files.Result(tool, arguments, fields, p.IsError)
		if len(made) > 0 {
			p.Native.ToolName = tool
		}
	}
	if m.ref.Position <= c.quietUntil {
		return
	}
	proven, made := c.addTracked(answered, m, p, made)
	for _, edit := range made {
		if edit.Unproven != "" {
			unproven := eventlog.Unproven{Path: edit.Path, Kind: edit.Kind, Reason: edit.Unproven}
			p.Native.Unproven = append(p.Native.Unproven, unproven)
		} else {
			proven = append(proven, fileEvent(edit, p, m.ref))
		}
	}
	for _, payload := range append([]eventlog.Payload{p}, proven...) {
		c.send(m.ref.Position, m.at, payload)
	}
}

func fileEvent(edit edits.Edit, result *eventlog.Result, ref eventlog.Row) eventlog.Payload {
	native := eventlog.FileNative{Row: ref}
	if edit.Kind == edits.Delete {
		return &eventlog.Delete{Path: edit.Path, BeforeHash: eventlog.Sum([]byte(*edit.Before)),
			ToolUseID: result.ToolUseID, Source: result.Native.ToolName, Native: native}
	}
	p := &eventlog.Diff{Path: edit.Path, Kind: "create", Diff: edit.Unified(), AfterHash: eventlog.Sum([]byte(edit.After)),
		ToolUseID: result.ToolUseID, Source: result.Native.ToolName, Native: native}
	if edit.Before != nil {
		p.Kind = "modify"
		p.BeforeHash = new(eventlog.Sum([]byte(*edit.Before)))
	} else {
		p.Native.Before = edit.Prior
	}
	return p
}

// unwrap skips the warning that Hermes puts before what it fetched from outside.
func unwrap(text string) string {
	if strings.HasPrefix(text, "<untrusted_tool_result") {
		_, text, _ = strings.Cut(text, "\n\n")
	}
	return text
}

// errorStarts begin the failures that Hermes reports in plain text.
var errorStarts = []string{"Error:", "Error executing tool", "Unknown tool", "[Tool execution "}

// isError reports whether a result is a failure. Its fields are nil if its text is no JSON object.
func isError(text string, fields jsonobj.Object) bool {
	if fields == nil {
		noSuchTool := strings.HasPrefix(text, "Tool '") && strings.Contains(text, "' does not exist")
		return noSuchTool || slices.ContainsFunc(errorStarts, func(start string) bool { return strings.HasPrefix(text, start) })
	}
	code, _ := fields.Int("exit_code") // a command that fails has a null error
	flagged := fields.Is("success", "false") || fields.Is("isError", "true")
	hasError := !slices.Contains([]string{"", "null", `""`, "false", "{}", "[]"}, string(fields.Get("error")))
	badStatus := slices.Contains([]string{"error", "failed", "blocked", "timeout"}, fields.String("status"))
	return code != 0 || flagged || hasError || badStatus
}

// status is a result without its bulk, which the event's output holds already.
func status(fields jsonobj.Object) jsontext.Value {
	if fields == nil {
		return nil
	}
	kept := []string{
		"error", "status", "cwd", "resolved_path", "files_modified", "files_created", "files_deleted", "_warning",
		"delegation_id",
	}
	return slices.DeleteFunc(slices.Clone(fields), func(member jsonobj.Member) bool {
		isBulky := strings.ContainsRune(`"{[`, rune(member.Value.Kind()))
		return isBulky && !slices.Contains(kept, member.Name)
	}).Join()
}
