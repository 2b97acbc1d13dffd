package paperclip

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"herma/internal/eventlog"
	"herma/internal/jsonobj"
	"herma/internal/lazy"
	"herma/internal/timeline"
)

// A line of the transcript is "[herma]", a kind and its fields, with tabs between them.
// ui-parser.cjs reads it. It is no JSON, because Paperclip masks what looks like a secret in each
// line, quotes and backslashes with it; a mask ends at white space, so here it harms only text.
//
//	init MODEL SESSION | assistant TEXT | thinking TEXT | system TEXT | stderr TEXT | stdout TEXT
//	tool_call ID NAME (KEY text|json VALUE)... | tool_result ID NAME ok|error TEXT
//	result SUBTYPE INPUT OUTPUT CACHED COST ERROR

// maxLine keeps a line, escaped, below the size at which Paperclip cuts its middle out.
const maxLine = 20_000

func line(kind string, fields ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, "\n", ` \n`, "\t", ` \t`, "\r", ` \r`, "\x00", "\ufffd")
	out, room := "[herma]\t"+kind, maxLine
	for _, field := range fields {
		// A long field leaves room for the short ones after it.
		if most := max(room*3/4, 100); len(field) > most {
			field = fmt.Sprintf("%s\n[%d more bytes are in herma's record]", strings.ToValidUTF8(field[:most], ""), len(field)-most)
		}
		if room -= len(field) + 1; room < 0 {
			break
		}
		out += "\t" + escape.Replace(field)
	}
	return out + "\n"
}

// lines words an event that the record has redacted.
func lines(payload eventlog.Payload) (out []string) {
	switch p := payload.(type) {
	case *eventlog.Assistant:
		for _, block := range p.Blocks {
			out = append(out, line(map[string]string{"text": "assistant", "thinking": "thinking"}[block.Type], block.Text))
		}
	case *eventlog.Call:
		fields := []string{p.ToolUseID, p.Name}
		for _, member := range jsonobj.Parse(p.Input) {
			if text, _ := jsonobj.Unquote(member.Value); member.Value.Kind() == '"' {
				fields = append(fields, member.Name, "text", text)
			} else {
				fields = append(fields, member.Name, "json", string(member.Value))
			}
		}
		out = append(out, line("tool_call", fields...))
	case *eventlog.Result:
		status, output := "ok", timeline.Output(p)
		if p.IsError {
			status = "error"
		}
		if code, _ := timeline.ExitCode(p); code != 0 {
			output = strings.TrimSpace(output + "\nexit code " + strconv.Itoa(code))
		}
		out = append(out, line("tool_result", p.ToolUseID, p.Native.ToolName, status, output))
	}
	return out
}

// output keeps the end of what Hermes prints on one stream, and can pass whole lines on.
type output struct {
	tail    []byte
	pending []byte
	pass    func(line string)
}

func (o *output) Write(data []byte) (int, error) {
	const kept = 64 << 10
	if o.tail = append(o.tail, data...); len(o.tail) > 2*kept {
		o.tail = o.tail[len(o.tail)-kept:]
	}
	if o.pass != nil {
		o.pending = append(o.pending, data...)
		if end := bytes.LastIndexByte(o.pending, '\n'); end >= 0 || len(o.pending) > kept {
			if end < 0 {
				end = len(o.pending) - 1
			}
			if text := plain(o.pending[:end+1]); text != "" {
				o.pass(text)
			}
			o.pending = o.pending[end+1:]
		}
	}
	return len(data), nil
}

var terminalCodes = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\r`)

func plain(printed []byte) string {
	return strings.TrimSpace(terminalCodes().ReplaceAllString(strings.ToValidUTF8(string(printed), "\ufffd"), ""))
}
