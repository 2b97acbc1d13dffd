// Package export writes a session for others: as Markdown, as one HTML page, as OpenTelemetry spans
// and as a trajectory in Harbor's format.
//
// It takes only a log that verifies. Session text stays text in every format, and the same log
// gives the same bytes.
package export

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
	"herma/internal/view/report"
)

// Session is a log, grouped as every format needs it.
type Session struct {
	report.Detail
	start *eventlog.Start
	first eventlog.Hash
	steps []*step
}

// step is a message to the agent, or one reply of the model with the calls that it made.
type step struct {
	event
	user           bool
	text, thinking string
	model, stop    string
	summary        bool // Hermes's compression wrote it
	position       int
	undone         bool
	calls          []*call
}

type event struct {
	seq  int
	at   time.Time
	hash eventlog.Hash
}

// call is a use of a tool. A log may lack its request or its result.
type call struct {
	event
	id, name string
	request  *eventlog.Call
	result   *eventlog.Result
	answered time.Time
	edits    []edit
}

type edit struct {
	Path     string        `json:"path"`
	Hash     eventlog.Hash `json:"hash,omitempty"`
	Deleted  bool          `json:"deleted,omitzero"`
	Unproven string        `json:"unproven,omitempty"`
	diff     string
}

// Read verifies and reads a log. Each payload first passes the redactor, which may know secrets
// that whoever wrote the log did not.
func Read(st *store.Store, log *store.Log, prices settings.Prices, redact func(eventlog.Payload)) (*Session, error) {
	verdict := log.Verify()
	if !verdict.OK {
		return nil, fmt.Errorf("it does not verify: %w", verdict.Err())
	}
	s, calls := &Session{}, map[string]*call{}
	var sum summary.Summary
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return nil, err
		}
		payload := e.Decode()
		redact(payload)
		sum.Add(e.Seq, e.Time(), payload)
		s.add(event{e.Seq, e.Time(), e.Hash}, payload, calls)
	}
	for _, step := range s.steps {
		step.undone = sum.Undone.Has(step.position)
	}
	var err error
	s.Detail, err = report.Describe(st, log, sum, verdict, prices)
	return s, err
}

func (s *Session) add(e event, payload eventlog.Payload, calls map[string]*call) {
	row := eventlog.RowOf(payload)
	begin := func() *step {
		s.steps = append(s.steps, &step{event: e, position: row.Position, summary: row.Summary})
		return s.steps[len(s.steps)-1]
	}
	// The calls of one reply follow its text, and come before any of their results.
	newCall := func(id, name string) *call {
		var to *step
		if n := len(s.steps); n > 0 {
			to = s.steps[n-1]
		}
		if to == nil || to.user || to.position != row.Position || len(to.calls) > 0 && to.calls[0].result != nil {
			to = begin()
		}
		calls[id] = &call{event: e, id: id, name: cmp.Or(name, "unknown")}
		to.calls = append(to.calls, calls[id])
		return calls[id]
	}
	addEdit := func(id, tool string, made edit) {
		c := calls[id]
		if c == nil {
			c = newCall(id, tool)
		}
		c.edits = append(c.edits, made)
	}
	switch p := payload.(type) {
	case *eventlog.Start:
		s.start, s.first = p, e.hash
	case *eventlog.User:
		said := begin()
		said.user, said.text = true, p.Text
	case *eventlog.Assistant:
		reply := begin()
		reply.model = text(p.Model)
		reply.stop = text(p.StopReason)
		for _, block := range p.Blocks {
			into := &reply.text
			if block.Type == "thinking" {
				into = &reply.thinking
			}
			if *into != "" {
				*into += "\n\n"
			}
			*into += block.Text
		}
	case *eventlog.Call:
		p = p.Unwrapped()
		newCall(p.ToolUseID, p.Name).request = p
	case *eventlog.Result:
		c := calls[p.ToolUseID]
		if c == nil || c.result != nil {
			c = newCall(p.ToolUseID, p.Native.ToolName)
		}
		c.result, c.answered = p, e.at
		for _, u := range p.Native.Unproven {
			c.edits = append(c.edits, edit{Path: u.Path, Deleted: u.Kind == "delete", Unproven: u.Reason})
		}
	case *eventlog.Diff:
		addEdit(p.ToolUseID, p.Source, edit{Path: p.Path, Hash: p.AfterHash, diff: p.Diff})
	case *eventlog.Delete:
		addEdit(p.ToolUseID, p.Source, edit{Path: p.Path, Deleted: true})
	}
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// onlyModel is the session's model, if it used just one. No Hermes row names the model of a reply.
func (s *Session) onlyModel() string {
	if len(s.Models) != 1 {
		return ""
	}
	return s.Models[0].Model
}

// promptTokens counts cached tokens too, as Harbor and OpenTelemetry do and a log does not.
func promptTokens(u eventlog.Usage) int64 { return u.Input + u.CacheRead + u.CacheWrite }

// arguments is the call's input, which both formats want to be an object.
func (c *call) arguments() jsontext.Value {
	if c.request == nil || c.request.Input.Kind() != '{' {
		return jsontext.Value("{}")
	}
	return c.request.Input
}

// writeJSON turns lone surrogates into U+FFFD, because strict readers refuse them.
func writeJSON(w io.Writer, v any, options ...json.Options) error {
	data, err := json.Marshal(v, append(options, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))...)
	if err == nil {
		_, err = w.Write(append(data, '\n'))
	}
	return err
}
