// Package timeline says in words what an event is.
// What it returns is session text: the caller makes it safe for a terminal or a page.
package timeline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/base/unidiff"
	"herma/internal/base/words"
	"herma/internal/record/eventlog"
)

// Headline says on one line what happened.
func Headline(payload eventlog.Payload) string {
	const width = 200
	switch p := payload.(type) {
	case *eventlog.Call:
		return words.Clip(p.Unwrapped().Name+" "+Subject(p), width)
	case *eventlog.Result:
		line := "ok"
		if p.IsError {
			line = "failed"
		}
		if code, ok := ExitCode(p); ok && code != 0 {
			line += fmt.Sprintf(" (exit %d)", code)
		}
		for _, edit := range p.Native.Unproven {
			line += fmt.Sprintf(", unproven %s of %s", edit.Kind, edit.Path)
		}
		isEdit := p.Native.ToolName == "write_file" || p.Native.ToolName == "patch"
		if p.IsError || !isEdit { // an edit has its own event
			line += " " + Output(p)
		}
		return words.Clip(line, width)
	case *eventlog.Diff:
		added, removed := unidiff.Size(p.Diff)
		verb := "changed"
		if p.Kind == "create" {
			verb = "wrote"
		}
		if p.Native.Withheld != "" {
			return words.Clip(verb+" "+p.Path+" (hashes only)", width)
		} else if p.Kind != "create" && added+removed == 0 {
			return words.Clip("wrote "+p.Path+" as it was", width)
		}
		return words.Clip(fmt.Sprintf("%s %s +%d -%d", verb, p.Path, added, removed), width)
	case *eventlog.Assistant:
		if n := len(p.Blocks); n > 0 && p.Blocks[n-1].Type == "thinking" {
			return words.Clip("(thinking) "+p.Blocks[n-1].Text, width)
		} else if n > 0 {
			return words.Clip(p.Blocks[n-1].Text, width)
		}
	}
	return words.Clip(Text(payload), width)
}

// Text is all that an event says, as a person would read it.
func Text(payload eventlog.Payload) string {
	switch p := payload.(type) {
	case *eventlog.Start:
		parts := []string{p.Runtime, p.Native.Source}
		if p.Cwd != nil {
			parts = append(parts, *p.Cwd)
		}
		if p.Native.ParentSessionID != nil {
			relation := p.Native.Relation
			// Earlier releases wrote this of the chat after a reset too, and one event cannot tell the two apart.
			if relation == eventlog.Subagent && p.Native.Source != "subagent" {
				relation = ""
			}
			parts = append(parts, cmp.Or(string(relation), "child"), "of", *p.Native.ParentSessionID)
		}
		return strings.Join(parts, " ")
	case *eventlog.User:
		return p.Text
	case *eventlog.Assistant:
		return strings.Join(lists.Map(p.Blocks, func(block eventlog.Block) string { return block.Text }), "\n\n")
	case *eventlog.Call:
		p = p.Unwrapped()
		return p.Name + "\n" + Readable(string(p.Input))
	case *eventlog.Result:
		return Readable(p.Output)
	case *eventlog.Diff:
		return cmp.Or(p.Diff, p.Native.WhyWithheld())
	case *eventlog.Delete:
		return "deleted " + p.Path
	case *eventlog.Cost:
		return p.Model + ": " + Tokens(p.Usage)
	case *eventlog.End:
		reason := p.Reason
		if p.Synthesized {
			reason = "not closed by the agent"
		}
		return strings.TrimSuffix(reason+"; title: "+p.Native.Title, "; title: ")
	}
	return ""
}

// Subject is the argument that says most about a call, such as its command or path.
func Subject(call *eventlog.Call) string {
	call = call.Unwrapped()
	names := []string{"command", "pattern", "query", "path", "file_path", "url", "goal", "code", "patch", "name", "action"}
	return cmp.Or(jsonobj.Parse(call.Input).String(names...), Readable(string(call.Input)))
}

// Output is the main part of a result: what a command printed, a file's text, Hermes's own diff or the error.
func Output(result *eventlog.Result) string {
	members := jsonobj.Parse([]byte(result.Output))
	if _, isCommand := ExitCode(result); isCommand {
		return strings.TrimSpace(members.String("output") + "\n" + members.String("error"))
	}
	if text := members.String("error", "output", "content", "diff"); text != "" {
		return text
	}
	return Readable(result.Output)
}

// ExitCode is the status of a command, if the result has one.
func ExitCode(result *eventlog.Result) (int, bool) {
	var status struct {
		Code *int `json:"exit_code"`
	}
	if json.Unmarshal(result.Structured, &status, jsonobj.Loose) != nil || status.Code == nil {
		return 0, false
	}
	return *status.Code, true
}

// Paths lists the files that an event names.
func Paths(payload eventlog.Payload) []string {
	switch p := payload.(type) {
	case *eventlog.Call:
		if path := jsonobj.Parse(p.Input).String("path", "file_path"); path != "" {
			return []string{path}
		}
	case *eventlog.Result:
		return lists.Map(p.Native.Unproven, func(edit eventlog.Unproven) string { return edit.Path })
	case *eventlog.Diff:
		return []string{p.Path}
	case *eventlog.Delete:
		return []string{p.Path}
	}
	return nil
}

// Readable writes the JSON object that a text starts with as "name: value" lines, with its strings
// unescaped. Any other text is returned as it is.
func Readable(text string) string {
	if !strings.HasPrefix(text, "{") {
		return text
	}
	var out strings.Builder
	dec := jsontext.NewDecoder(strings.NewReader(text), jsonobj.Loose)
	for name := ""; ; {
		kind, length := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		switch k := token.Kind(); {
		case err != nil:
			return text
		case dec.StackDepth() == 0:
			return strings.TrimSuffix(out.String(), "\n") + text[dec.InputOffset():]
		case k == '{' || k == '}' || k == '[' || k == ']':
		case kind == '{' && length%2 == 0:
			name = token.String()
		default:
			out.WriteString(name + ": " + token.String() + "\n")
		}
	}
}

// Tokens spells out the four counts of a usage.
func Tokens(u eventlog.Usage) string {
	return fmt.Sprintf("%d in, %d out, %d cache read, %d cache written", u.Input, u.Output, u.CacheRead, u.CacheWrite)
}
