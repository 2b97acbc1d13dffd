package paperclip

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
	"herma/internal/view/timeline"
)

// The transcript has two readers. ui-parser.cjs is one. The other is Paperclip's own parser of
// Hermes's terminal output, which its page keeps where its sandbox for parsers fails to start, as it
// does in Chromium with Paperclip 2026.916.1. So text is marked as Hermes marks it, with CR for a
// line break, and a call is told twice: as a card of one line, and in full under the mark "[tool]",
// which Paperclip's parser skips:
//
//	init MODEL SESSION | result SUBTYPE INPUT OUTPUT CACHED COST ERROR
//	tool_call ID NAME (KEY text|json VALUE)... | tool_result ID NAME ok|error TEXT
//
// Tabs part the fields. They are no JSON, because Paperclip masks what looks like a secret in each
// line, quotes and backslashes with it; a mask ends at white space, so here it harms only text.
const (
	answerMark   = "┊ 💬"
	thinkingMark = "💭"
	systemMark   = "[hermes]"
	errorMark    = "Error:"
	cardMark     = "┊"
	fieldsMark   = "[tool]"
)

var blockMarks = map[string]string{"text": answerMark, "thinking": thinkingMark}

// maxLine keeps a line, escaped, below the size at which Paperclip cuts its middle out.
const maxLine = 20_000

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s\n[%d more bytes are in herma's record]", strings.ToValidUTF8(text[:most], ""), len(text)-most)
}

func textLine(mark, text string) string {
	return mark + "\t" + strings.NewReplacer("\r\n", "\r", "\n", "\r", "\x00", "\ufffd").Replace(clip(text, maxLine)) + "\n"
}

func fieldsLine(kind string, fields ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, "\n", ` \n`, "\t", ` \t`, "\r", ` \r`, "\x00", "\ufffd")
	out, room := fieldsMark+"\t"+kind, maxLine
	for _, field := range fields {
		field = clip(field, max(room*3/4, 100)) // a long field leaves room for the short ones after it
		room -= len(field) + 1
		if room < 0 {
			break
		}
		out += "\t" + escape.Replace(field)
	}
	return out + "\n"
}

// cardLine spells brackets wide: Paperclip's parser drops what stands in round ones, and takes
// "[error]" anywhere for a failure.
func cardLine(call *eventlog.Call, output string, failed bool) string {
	oneLine := strings.NewReplacer("(", "（", ")", "）", "[e", "［e", "[f", "［f",
		"\r\n", " ⏎ ", "\n", " ⏎ ", "\r", " ⏎ ", "💬", "")
	text := call.Name + " " + oneLine.Replace(clip(timeline.Subject(call), 500)+" → "+clip(output, 1500))
	if failed {
		text += " [error]"
	}
	return textLine(cardMark, text)
}

// A transcript words events that the record has redacted.
type transcript struct{ waiting []*eventlog.Call }

func (t *transcript) lines(payload eventlog.Payload) (out []string) {
	switch p := payload.(type) {
	case *eventlog.Assistant:
		for _, block := range p.Blocks {
			out = append(out, textLine(blockMarks[block.Type], block.Text))
		}
	case *eventlog.Call:
		p = p.Unwrapped()
		fields := []string{p.ToolUseID, p.Name}
		for _, member := range jsonobj.Parse(p.Input) {
			if text, _ := jsonobj.Unquote(member.Value); member.Value.Kind() == '"' {
				fields = append(fields, member.Name, "text", text)
			} else {
				fields = append(fields, member.Name, "json", string(member.Value))
			}
		}
		t.waiting = append(t.waiting, p)
		out = append(out, fieldsLine("tool_call", fields...))
	case *eventlog.Result:
		status, output := "ok", timeline.Output(p)
		if p.IsError {
			status = "error"
		}
		if code, _ := timeline.ExitCode(p); code != 0 {
			output = strings.TrimSpace(output + "\nexit code " + strconv.Itoa(code))
		}
		out = append(out, fieldsLine("tool_result", p.ToolUseID, p.Native.ToolName, status, output))
		if i := slices.IndexFunc(t.waiting, func(call *eventlog.Call) bool { return call.ToolUseID == p.ToolUseID }); i >= 0 {
			out = append(out, cardLine(t.waiting[i], output, p.IsError))
			t.waiting = slices.Delete(t.waiting, i, i+1)
		}
	}
	return out
}

// unanswered has the cards of the calls that never got a result.
func (t *transcript) unanswered() (out []string) {
	for _, call := range t.waiting {
		out = append(out, cardLine(call, "no result", true))
	}
	t.waiting = nil
	return out
}
