package export

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/record/eventlog"
)

// The spans follow OpenTelemetry's GenAI conventions of this version, in OTLP's JSON encoding:
// ids in hex, enums as numbers, and 64-bit numbers as strings.
const schemaURL = "https://opentelemetry.io/schemas/1.41.0"

const (
	kindInternal = 1
	kindClient   = 3
	statusError  = 2
)

type span struct {
	Trace      string      `json:"traceId"`
	ID         string      `json:"spanId"`
	Parent     string      `json:"parentSpanId,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"status,omitzero"`
	// size is about that of its content.
	size int
}

type attribute struct {
	Key   string `json:"key"`
	Value object `json:"value"`
}

// set leaves out a string or a list that is empty.
func (s *span) set(key string, value any) {
	var typed object
	switch v := value.(type) {
	case string:
		s.size += len(v)
		if v != "" {
			typed = object{"stringValue": v}
		}
	case int64:
		typed = object{"intValue": strconv.FormatInt(v, 10)}
	case float64:
		typed = object{"doubleValue": v}
	case bool:
		typed = object{"boolValue": v}
	case []string:
		var values []object
		for _, item := range v {
			values = append(values, object{"stringValue": item})
			typed = object{"arrayValue": object{"values": values}}
		}
	}
	if typed != nil {
		s.Attributes = append(s.Attributes, attribute{key, typed})
	}
}

// setJSON records a structure as JSON text, which is what back ends read on spans.
func (s *span) setJSON(key string, value any) {
	s.set(key, string(jsonobj.Encode(value)))
}

// Trace is a session's spans.
type Trace struct {
	session *Session
	content bool
	spans   []*span
}

// ID is the same at every export of the session.
func (t *Trace) ID() string { return string(t.session.first[:32]) }

// Len is the number of spans.
func (t *Trace) Len() int { return len(t.spans) }

// nanos keeps a damaged time within what OTLP can carry.
func nanos(at time.Time) int64 {
	return min(max(at.UnixMilli(), 0), (1<<63-1)/int64(time.Millisecond)) * int64(time.Millisecond)
}

func (t *Trace) add(operation, subject string, kind int, hash eventlog.Hash, start, end time.Time) *span {
	s := &span{Trace: t.ID(), ID: string(eventlog.Sum([]byte(operation + string(hash)))[:16]), Kind: kind,
		Name: strings.TrimSpace(operation + " " + subject), Start: nanos(start), End: max(nanos(start), nanos(end))}
	if len(t.spans) > 0 {
		root := t.spans[0]
		s.Parent, root.Start, root.End = root.ID, min(root.Start, s.Start), max(root.End, s.End)
	}
	s.set("gen_ai.operation.name", operation)
	s.set("gen_ai.conversation.id", t.session.ID)
	if operation != "execute_tool" {
		s.set("gen_ai.provider.name", "unknown") // it is required, and no log names it
	}
	t.spans = append(t.spans, s)
	return s
}

// Trace makes one span for the session, and under it one for each reply and each call. Without
// content it leaves out messages, arguments, results, paths and the title.
func (s *Session) Trace(content bool) *Trace {
	t := &Trace{session: s, content: content}
	t.root()
	var asked []object
	since := s.StartedAt
	for _, step := range s.steps {
		if step.user || step.summary {
			role := "user"
			if !step.user {
				role = "assistant"
			}
			asked = append(asked, object{"role": role, "parts": []object{{"type": "text", "content": step.text}}})
		} else if step.text+step.thinking != "" || len(step.calls) > 0 && step.calls[0].request != nil {
			t.chat(step, since, asked)
			asked = nil
		}
		since = step.at
		for _, c := range step.calls {
			t.tool(step, c)
			if c.answered.After(since) {
				since = c.answered
			}
		}
	}
	if content && len(asked) > 0 { // no reply came
		t.spans[0].setJSON("gen_ai.input.messages", asked)
	}
	return t
}

func (t *Trace) root() {
	s := t.session
	root := t.add("invoke_agent", s.Runtime, kindInternal, s.first, s.StartedAt, s.LastActiveAt)
	root.set("gen_ai.agent.name", s.Runtime)
	root.set("gen_ai.request.model", s.onlyModel())
	if len(s.Models) > 0 {
		root.set("gen_ai.usage.input_tokens", promptTokens(s.Usage))
		root.set("gen_ai.usage.output_tokens", s.Usage.Output)
		root.set("gen_ai.usage.cache_read.input_tokens", s.Usage.CacheRead)
		root.set("gen_ai.usage.cache_creation.input_tokens", s.Usage.CacheWrite)
		root.setJSON("herma.models", s.Models)
	}
	if s.CostUSD != nil && s.UnpricedTokens == 0 {
		root.set("herma.cost_usd", *s.CostUSD)
	}
	root.set("herma.head_hash", string(s.Verification.Head))
	root.set("herma.source", s.Source)
	root.set("herma.parent", s.Parent)
	root.set("herma.signers", lists.Map(s.Verification.Signatures, func(by eventlog.Signed) string { return by.Fingerprint }))
	if t.content {
		root.set("herma.title", s.Title)
	}
}

func (s *span) mark(seq int, undone bool) {
	s.set("herma.seq", int64(seq))
	if undone {
		s.set("herma.undone", true)
	}
}

func (t *Trace) chat(step *step, since time.Time, asked []object) {
	model := cmp.Or(step.model, t.session.onlyModel())
	s := t.add("chat", model, kindClient, step.hash, since, step.at)
	s.set("gen_ai.request.model", model)
	s.mark(step.seq, step.undone)
	if step.stop != "" {
		s.set("gen_ai.response.finish_reasons", []string{step.stop})
	}
	if !t.content {
		return
	}
	parts, finish := []object{}, cmp.Or(step.stop, "unknown")
	if step.thinking != "" {
		parts = append(parts, object{"type": "reasoning", "content": step.thinking})
	}
	if step.text != "" {
		parts = append(parts, object{"type": "text", "content": step.text})
	}
	for _, c := range step.calls {
		parts = append(parts, object{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments()})
		finish = "tool_call"
	}
	if len(asked) > 0 {
		s.setJSON("gen_ai.input.messages", asked)
	}
	s.setJSON("gen_ai.output.messages", []object{{"role": "assistant", "parts": parts, "finish_reason": finish}})
}

func (t *Trace) tool(step *step, c *call) {
	s := t.add("execute_tool", c.name, kindInternal, c.hash, c.at, c.answered)
	s.set("gen_ai.tool.name", c.name)
	s.set("gen_ai.tool.call.id", c.id)
	s.set("gen_ai.tool.type", "function")
	s.mark(c.seq, step.undone)
	if c.result != nil && c.result.IsError {
		s.set("error.type", "_OTHER")
		s.Status.Code = statusError
		s.Status.Message = c.status()
	}
	if !t.content {
		return
	}
	s.setJSON("gen_ai.tool.call.arguments", c.arguments())
	if c.result != nil {
		s.set("gen_ai.tool.call.result", c.result.Output)
	}
	if len(c.edits) > 0 {
		s.setJSON("herma.edits", c.edits)
	}
}

// Write writes the trace as one export request, on one line.
func (t *Trace) Write(w io.Writer) error { return t.write(w, t.spans) }

func (t *Trace) write(w io.Writer, spans []*span) error {
	var resource span
	resource.set("service.name", cmp.Or(t.session.Runtime, "unknown_service"))
	return writeJSON(w, object{"resourceSpans": []object{{
		"resource":   object{"attributes": resource.Attributes},
		"scopeSpans": []object{{"scope": object{"name": "herma"}, "schemaUrl": schemaURL, "spans": spans}},
	}}})
}
