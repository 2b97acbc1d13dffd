package export

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/eventlog"
)

// atifVersion is the first to allow extra fields on calls and results.
const atifVersion = "ATIF-v1.7"

type object = map[string]any

// Harbor refuses fields that it does not know, so all that is herma's own goes under extra.
type atifTrajectory struct {
	Version string     `json:"schema_version"`
	Session string     `json:"session_id"`
	Agent   atifAgent  `json:"agent"`
	Steps   []atifStep `json:"steps"`
	Notes   string     `json:"notes"`
	Metrics object     `json:"final_metrics"`
	Extra   object     `json:"extra"`
}

type atifAgent struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Model   string `json:"model_name,omitempty"`
}

type atifStep struct {
	ID          int        `json:"step_id"`
	Timestamp   string     `json:"timestamp"`
	Source      string     `json:"source"`
	Model       string     `json:"model_name,omitempty"`
	Message     string     `json:"message"`
	Reasoning   string     `json:"reasoning_content,omitempty"`
	Calls       []atifCall `json:"tool_calls,omitempty"`
	Observation struct {
		Results []atifResult `json:"results"`
	} `json:"observation,omitzero"`
	Extra object `json:"extra"`
}

type atifCall struct {
	ID        string         `json:"tool_call_id"`
	Name      string         `json:"function_name"`
	Arguments jsontext.Value `json:"arguments"`
}

type atifResult struct {
	Call    string  `json:"source_call_id,omitempty"`
	Content *string `json:"content,omitzero"`
	Extra   object  `json:"extra"`
}

// ATIF writes the session in Harbor's Agent Trajectory Interchange Format.
func (s *Session) ATIF(w io.Writer) error {
	if len(s.steps) == 0 {
		return errors.New("it has no message, and a trajectory needs one")
	}
	t := atifTrajectory{
		Version: atifVersion,
		Session: s.ID,
		Agent: atifAgent{
			cmp.Or(s.Runtime, "unknown"),
			cmp.Or(eventlog.OrEmpty(s.start.RuntimeVersion), "unknown"),
			s.onlyModel(),
		},
		Notes:   "Tokens are totals of the session, without those of its subagents.",
		Metrics: object{"total_steps": len(s.steps), "extra": object{"models": s.Models}},
		Extra: object{"headHash": s.Verification.Head, "events": s.Verification.Events, "signatures": s.Verification.Signatures,
			"title": s.Title, "project": s.Project, "parent": s.Parent, "relation": s.Relation},
	}
	if len(s.Models) > 0 {
		t.Metrics["total_prompt_tokens"], t.Metrics["total_completion_tokens"] = promptTokens(s.Usage), s.Usage.Output
		t.Metrics["total_cached_tokens"] = s.Usage.CacheRead
	}
	if s.CostUSD != nil && s.UnpricedTokens == 0 {
		t.Metrics["total_cost_usd"] = *s.CostUSD
	}
	for i, step := range s.steps {
		t.Steps = append(t.Steps, step.atif(i+1))
	}
	return writeJSON(w, t, jsontext.WithIndent("  "))
}

func (s *step) atif(id int) atifStep {
	out := atifStep{
		ID:        id,
		Timestamp: s.at.Format(time.RFC3339Nano),
		Source:    "agent",
		Message:   s.text,
		Extra:     object{"seq": s.seq, "undone": s.undone},
	}
	switch {
	case s.summary && len(s.calls) == 0:
		out.Source = "system"
	case s.user:
		out.Source = "user"
	default:
		out.Model, out.Reasoning = s.model, s.thinking
	}
	for _, c := range s.calls {
		result := atifResult{Extra: object{}}
		if c.request != nil {
			out.Calls = append(out.Calls, atifCall{c.id, c.name, c.arguments()})
			result.Call = c.id
		}
		if c.result != nil {
			result.Content, result.Extra["isError"] = &c.result.Output, c.result.IsError
		}
		if len(c.edits) > 0 {
			result.Extra["edits"] = c.edits
		}
		if len(result.Extra) > 0 {
			out.Observation.Results = append(out.Observation.Results, result)
		}
	}
	return out
}
