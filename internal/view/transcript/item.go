package transcript

import (
	"cmp"
	"strings"

	"herma/internal/base/unidiff"
	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
)

// labelWidth bounds a name or a one-line preview, and pathWidth a path.
const (
	labelWidth = 240
	pathWidth  = 4096
)

// Item is one step of a conversation. Its JSON is a contract.
type Item struct {
	Index int    `json:"index"`
	Seq   int    `json:"seq"` // of its first event
	TS    string `json:"ts"`
	// Kind is user, assistant, summary (written by compression), tool, edit (with no call) or damaged.
	Kind   string `json:"kind"`
	Undone bool   `json:"undone,omitzero"`
	// Unverified says that the chain does not vouch for all of its events.
	Unverified bool `json:"unverified,omitzero"`
	Clipped    bool `json:"clipped,omitzero"`
	// Text is shown as it stands: what the user typed, or a damaged line.
	Text      string          `json:"text,omitempty"`
	Body      []markdown.Node `json:"body,omitempty"`
	Reasoning []markdown.Node `json:"reasoning,omitempty"`
	Tool      *Tool           `json:"tool,omitempty"`
	Edits     []Edit          `json:"edits,omitempty"`
}

// Tool is a call with its result.
type Tool struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	State   string `json:"state"` // ok, failed or unanswered
	// Failure is the last line of a failed result, where programs tend to say what went wrong.
	Failure  string  `json:"failure,omitempty"`
	ExitCode *int    `json:"exitCode,omitempty"`
	Input    []Field `json:"input"`
	Output   []Field `json:"output"`
	// ReportedDiff and ReportedContent are Hermes's own account of edits that are not proven.
	ReportedDiff    []Run  `json:"reportedDiff,omitempty"`
	ReportedContent string `json:"reportedContent,omitempty"`
}

// Edit is a change to one file.
type Edit struct {
	Path       string        `json:"path"`
	Verb       string        `json:"verb"` // wrote, changed, moved or deleted
	Proven     bool          `json:"proven"`
	Reason     string        `json:"reason,omitempty"` // why it is not proven
	BeforeHash eventlog.Hash `json:"beforeHash,omitempty"`
	AfterHash  eventlog.Hash `json:"afterHash,omitempty"`
	Added      int           `json:"added"`
	Removed    int           `json:"removed"`
	Diff       []Run         `json:"diff,omitempty"`
	// Withheld says why a proven edit has no diff.
	Withheld string `json:"withheld,omitempty"`
}

// builder makes an item from its events.
type builder struct {
	Item
	budget   budget
	markdown *markdown.Renderer
	call     *eventlog.Call
}

func (b *builder) add(payload eventlog.Payload, line []byte) {
	switch p := payload.(type) {
	case *eventlog.User:
		if p.Native.Summary {
			b.Kind, b.Body = "summary", b.render(p.Text)
		} else {
			b.Kind, b.Text = "user", b.budget.message(p.Text)
		}
	case *eventlog.Assistant:
		b.reply(p)
	case *eventlog.Call:
		p = p.Unwrapped()
		b.Kind, b.call = "tool", p
		b.Tool = &Tool{Name: words.Clip(p.Name, labelWidth), Subject: words.Clip(timeline.Subject(p), labelWidth),
			State: "unanswered", Input: b.budget.fields(string(p.Input))}
	case *eventlog.Result:
		b.result(p)
	case *eventlog.Diff:
		edit := Edit{Path: p.Path, Verb: "changed", Proven: true, AfterHash: p.AfterHash,
			BeforeHash: eventlog.OrEmpty(p.BeforeHash), Diff: provenRuns(b.budget.text(unidiff.Hunks(p.Diff)))}
		edit.Withheld = p.Native.WhyWithheld()
		if p.Kind == "create" {
			edit.Verb = "wrote" // all that "create" says is that the earlier content is unknown
		}
		edit.Added, edit.Removed = unidiff.Size(p.Diff)
		b.edit(edit)
	case *eventlog.Delete:
		b.edit(Edit{Path: p.Path, Verb: "deleted", Proven: true, BeforeHash: p.BeforeHash})
	default:
		b.Kind, b.Text = "damaged", b.budget.text(string(line))
	}
}

func (b *builder) render(text string) []markdown.Node {
	return b.markdown.Render(b.budget.message(text))
}

func (b *builder) reply(p *eventlog.Assistant) {
	said, thought := p.Texts()
	b.Kind, b.Body = "assistant", b.render(said)
	b.Reasoning = b.render(thought)
	if p.Native.Summary {
		b.Kind = "summary"
	}
}

func (b *builder) result(p *eventlog.Result) {
	if b.Tool == nil {
		b.Kind = "tool"
		b.call = new(eventlog.Call)
		b.Tool = &Tool{
			Name:    words.Clip(cmp.Or(p.Native.ToolName, "result"), labelWidth),
			Subject: "(its call is not in this log)",
		}
	}
	b.Tool.State = "ok"
	if p.IsError {
		output := strings.TrimSpace(timeline.Output(p))
		b.Tool.State = "failed"
		b.Tool.Failure = words.Clip(output[strings.LastIndexByte(output, '\n')+1:], labelWidth)
	}
	if code, ok := timeline.ExitCode(p); ok {
		b.Tool.ExitCode = &code
	}
	if diff, content := Reported(b.call, p); diff != "" {
		b.Tool.ReportedDiff = DiffRuns(b.budget.text(diff))
	} else {
		b.Tool.ReportedContent = b.budget.text(content)
	}
	b.budget.fromEnd = p.IsError
	b.Tool.Output = b.budget.fields(p.Output)
	b.budget.fromEnd = false
	verbs := map[string]string{"write": "wrote", "move": "moved", "delete": "deleted"}
	for _, edit := range p.Native.Unproven {
		b.edit(Edit{Path: edit.Path, Verb: cmp.Or(verbs[edit.Kind], "changed"), Reason: words.Clip(edit.Reason, labelWidth)})
	}
}

// Reported is Hermes's own account of a call's unproven edits: its diff, or else the content that it was to write.
func Reported(call *eventlog.Call, result *eventlog.Result) (diff, content string) {
	if len(result.Native.Unproven) == 0 {
		return "", ""
	}
	if diff = member(result.Output, "diff"); diff != "" || call == nil {
		return diff, ""
	}
	return "", member(string(call.Input), "content")
}

func (b *builder) edit(edit Edit) {
	b.Kind = cmp.Or(b.Kind, "edit")
	if b.budget.part() {
		if len(edit.Path) > pathWidth {
			edit.Path = words.Clip(edit.Path, pathWidth)
		}
		b.Edits = append(b.Edits, edit)
	}
}
