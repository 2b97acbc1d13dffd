package export

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/statefile"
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
	// Withheld is why a proven edit has no diff.
	Withheld string `json:"withheld,omitempty"`
	diff     string
}

// Read verifies and reads a log. Each payload first passes the redactor, which may know secrets
// that whoever wrote the log did not.
func Read(st *store.Store, log *store.Log, prices settings.Prices, redact func(eventlog.Payload)) (*Session, error) {
	verdict := log.Verify()
	if !verdict.OK {
		return nil, fmt.Errorf("it does not verify: %w", verdict.Err())
	}
	s := &Session{}
	grouped := grouper{session: s, byID: map[string]*call{}}
	var sum summary.Summary
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return nil, err
		}
		payload := e.Decode()
		redact(payload)
		sum.Add(e.Seq, e.Time(), payload)
		grouped.add(event{seq: e.Seq, at: e.Time(), hash: e.Hash}, payload)
	}
	for _, step := range s.steps {
		step.undone = sum.Undone.Has(step.position)
	}
	var err error
	s.Detail, err = report.Describe(st, log, sum, verdict, prices)
	return s, err
}

// grouper sorts events into a session's steps.
type grouper struct {
	session *Session
	calls   eventlog.Joiner[*call]
	// byID holds the call that an edit with the id belongs to.
	byID map[string]*call
	// event and row are those of the event that is being added.
	event event
	row   eventlog.Row
}

func (g *grouper) add(e event, payload eventlog.Payload) {
	g.event, g.row = e, eventlog.RowOf(payload)
	if request, ok := payload.(*eventlog.Call); ok {
		request = request.Unwrapped()
		made := g.newCall(request.ToolUseID, request.Name)
		made.request = request
		g.calls.Call(request.ToolUseID, made)
		return
	}
	answered, _ := g.calls.Answer(payload)
	switch p := payload.(type) {
	case *eventlog.Start:
		g.session.start, g.session.first = p, e.hash
	case *eventlog.User:
		said := g.newStep()
		said.user, said.text = true, p.Text
	case *eventlog.Assistant:
		reply := g.newStep()
		reply.model, reply.stop = eventlog.OrEmpty(p.Model), eventlog.OrEmpty(p.StopReason)
		reply.text, reply.thinking = p.Texts()
	case *eventlog.Result:
		if answered == nil {
			answered = g.newCall(p.ToolUseID, p.Native.ToolName)
		}
		g.byID[p.ToolUseID] = answered
		answered.result, answered.answered = p, e.at
		for _, u := range p.Native.Unproven {
			answered.edits = append(answered.edits, edit{Path: u.Path, Deleted: u.Kind == "delete", Unproven: u.Reason})
		}
	case *eventlog.Diff:
		g.addEdit(p.ToolUseID, p.Source, edit{Path: p.Path, Hash: p.AfterHash, Withheld: p.Native.WhyWithheld(), diff: p.Diff})
	case *eventlog.Delete:
		g.addEdit(p.ToolUseID, p.Source, edit{Path: p.Path, Deleted: true})
	}
}

func (g *grouper) newStep() *step {
	begun := &step{event: g.event, position: g.row.Position, summary: g.row.Summary}
	g.session.steps = append(g.session.steps, begun)
	return begun
}

// replyStep returns the step that a call belongs to. The calls of one reply follow its text, and come before any of
// their results.
func (g *grouper) replyStep() *step {
	if steps := g.session.steps; len(steps) > 0 {
		last := steps[len(steps)-1]
		hasResult := len(last.calls) > 0 && last.calls[0].result != nil
		if !last.user && last.position == g.row.Position && !hasResult {
			return last
		}
	}
	return g.newStep()
}

func (g *grouper) newCall(id, name string) *call {
	reply := g.replyStep()
	g.byID[id] = &call{event: g.event, id: id, name: cmp.Or(name, "unknown")}
	reply.calls = append(reply.calls, g.byID[id])
	return g.byID[id]
}

func (g *grouper) addEdit(id, tool string, made edit) {
	c := g.byID[id]
	if c == nil {
		c = g.newCall(id, tool)
	}
	c.edits = append(c.edits, made)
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
	data, err := statefile.Encode(v, append(options, jsonobj.Loose)...)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
