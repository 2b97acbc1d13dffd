package eventlog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Payload is a pointer to one of the structs below. Their fields are in agit's order,
// and what herma adds is under "native".
type Payload interface{ Type() Type }

// emptyPayload makes the struct into which the payload of each type is decoded.
var emptyPayload = map[Type]func() Payload{
	TypeStart:     newPayload[Start],
	TypeUser:      newPayload[User],
	TypeAssistant: newPayload[Assistant],
	TypeCall:      newPayload[Call],
	TypeResult:    newPayload[Result],
	TypeDiff:      newPayload[Diff],
	TypeDelete:    newPayload[Delete],
	TypeCost:      newPayload[Cost],
	TypeEnd:       newPayload[End],
}

func newPayload[T any]() Payload { return any(new(T)).(Payload) }

// Start opens a log. It holds nothing that Hermes changes later.
type Start struct {
	Runtime         string      `json:"runtime"`
	RuntimeVersion  *string     `json:"runtimeVersion"`
	NativeSessionID string      `json:"nativeSessionId"`
	Cwd             *string     `json:"cwd"`
	GitBranch       *string     `json:"gitBranch"`
	Adapter         Adapter     `json:"adapter"`
	ParentSessionID string      `json:"parentSessionId,omitempty"`
	AgentID         string      `json:"agentId,omitempty"`
	Native          StartNative `json:"native"`
}

// Adapter names the program that wrote a log.
type Adapter struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// StartNative says where a session came from.
type StartNative struct {
	Source          string   `json:"source"`
	ParentSessionID *string  `json:"parentSessionId"`
	Relation        Relation `json:"relation,omitempty"`
	Title           string   `json:"title,omitempty"` // only in agit's own logs
}

// Relation is how a session descends from its parent.
type Relation string

// The relations.
const (
	Subagent     Relation = "subagent"
	Branch       Relation = "branch"
	Continuation Relation = "continuation"
	// Successor is the new conversation that took its parent's place in a chat, as after /new.
	Successor Relation = "successor"
)

// StartsAfresh reports whether a session of this relation begins without its parent's conversation.
func (r Relation) StartsAfresh() bool { return r == Subagent || r == Successor }

// IsReset reports whether a session that ended for this reason made way for a new conversation.
func IsReset(endReason string) bool {
	return slices.Contains(resetReasons, endReason)
}

var resetReasons = []string{
	"session_reset", "session_switch", "new_session", "idle", "daily", "suspended", "resume_pending_expired",
}

// Row points at the Hermes row behind an event.
type Row struct {
	RowID int64 `json:"rowId"`
	// Position counts the session's rows from 1. Unlike RowID it survives Hermes saving them again.
	Position int `json:"position"`
	// Summary marks the text that Hermes's compression wrote in place of earlier turns.
	Summary  bool       `json:"compressedSummary,omitzero"`
	ToolName string     `json:"toolName,omitempty"`
	Unproven []Unproven `json:"unproven,omitempty"`
	// Tracked, on a result, is the id under which tracking noted the call.
	Tracked string `json:"tracked,omitempty"`
}

// Unproven is an edit that Hermes reported but whose bytes the log cannot tell.
type Unproven struct {
	Path   string `json:"path"`
	Kind   string `json:"kind"` // write, patch, move (the new name) or delete
	Reason string `json:"reason"`
}

// User is a message to the agent.
type User struct {
	Text   string `json:"text"`
	Native Row    `json:"native"`
}

// Assistant is a reply of the model. Model is null in herma's logs: no Hermes row names one.
type Assistant struct {
	Model      *string `json:"model"`
	Blocks     []Block `json:"blocks"`
	StopReason *string `json:"stopReason"`
	Native     Row     `json:"native"`
}

// Texts returns what the model said and what it thought, each with a blank line between its blocks.
func (a *Assistant) Texts() (said, thought string) {
	var saidBlocks, thoughtBlocks []string
	for _, block := range a.Blocks {
		if block.Type == "thinking" {
			thoughtBlocks = append(thoughtBlocks, block.Text)
		} else {
			saidBlocks = append(saidBlocks, block.Text)
		}
	}
	return strings.Join(saidBlocks, "\n\n"), strings.Join(thoughtBlocks, "\n\n")
}

// Block is a part of a reply.
type Block struct {
	Type string `json:"type"` // thinking or text
	Text string `json:"text"`
}

// Call asks a tool to run.
type Call struct {
	ToolUseID string         `json:"toolUseId"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	Native    Row            `json:"native"`
}

// Result answers the call with the same ToolUseID. Output is the result as Hermes stored it,
// usually JSON text; Structured repeats its status fields, or is null.
type Result struct {
	ToolUseID  string         `json:"toolUseId"`
	IsError    bool           `json:"isError"`
	Output     string         `json:"output"`
	Structured jsontext.Value `json:"structured"`
	Native     Row            `json:"native"`
}

// Diff is a proven edit. The hashes are those of the whole file, before redaction.
type Diff struct {
	Path       string     `json:"path"`
	Kind       string     `json:"kind"` // create or modify
	Diff       string     `json:"diff"`
	BeforeHash *Hash      `json:"beforeHash"`
	AfterHash  Hash       `json:"afterHash"`
	ToolUseID  string     `json:"toolUseId"`
	Source     string     `json:"source"`
	Native     FileNative `json:"native"`
}

// Delete is a proven deletion.
type Delete struct {
	Path       string     `json:"path"`
	BeforeHash Hash       `json:"beforeHash"`
	ToolUseID  string     `json:"toolUseId"`
	Source     string     `json:"source"`
	Native     FileNative `json:"native"`
}

// FileNative qualifies a file event.
type FileNative struct {
	Row
	// Before is set on a "create", which in agit's format means only that the earlier content is
	// not known: the file was "absent", "existed", or that is "unknown".
	Before string `json:"before,omitempty"`
	// Withheld is why a tracked change has hashes and no diff.
	Withheld string `json:"withheld,omitempty"`
}

// WhyWithheld says in words why an event has no diff, or returns "".
func (n FileNative) WhyWithheld() string {
	if n.Withheld == "" {
		return ""
	}
	what := map[string]string{
		"git-ignored": "git ignores the file", "secret": "the file may hold secrets", "hermes": "the file is Hermes's own",
		"binary": "the file is not text", "large": "the change is too large", "not-kept": "tracking had no copy",
	}
	return "The log holds only its hashes, because " + cmp.Or(what[n.Withheld], "its diff is withheld") + "."
}

// Cost is what one model used over the whole session. Money is never part of a log.
type Cost struct {
	Model  string     `json:"model"`
	Usage  Usage      `json:"usage"`
	Native CostNative `json:"native"`
}

// Usage counts tokens. Input excludes the cached ones; Output includes reasoning.
type Usage struct {
	Input      int64 `json:"inputTokens"`
	Output     int64 `json:"outputTokens"`
	CacheRead  int64 `json:"cacheReadInputTokens"`
	CacheWrite int64 `json:"cacheCreationInputTokens"`
}

// Plus adds two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite}
}

// Total is the number of tokens of all kinds.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// CostNative breaks a cost down.
type CostNative struct {
	Aggregate       bool    `json:"aggregate"`
	APICallCount    *int64  `json:"apiCallCount"`
	RequestID       *string `json:"requestId"`
	ReasoningTokens int64   `json:"reasoningTokens"`
	// Auxiliary is the part of Usage that went on side tasks, such as titles, by task.
	Auxiliary map[string]Usage `json:"auxiliary,omitempty"`
}

// End closes a log. It and the costs before it are replaced when the session grows.
type End struct {
	Reason      string    `json:"reason"`
	Synthesized bool      `json:"synthesized"`
	Native      EndNative `json:"native,omitzero"`
}

// EndNative holds what Hermes changes after the fact.
type EndNative struct {
	Title  string `json:"title,omitempty"`
	Undone Ranges `json:"undone,omitempty"`
}

// Ranges is a set of row positions, as inclusive pairs.
type Ranges [][2]int

// Has reports whether the position is in the set.
func (r Ranges) Has(position int) bool {
	return slices.ContainsFunc(r, func(pair [2]int) bool { return pair[0] <= position && position <= pair[1] })
}

// RowOf returns the row behind a payload, or the zero Row for those that have none.
func RowOf(p Payload) Row {
	switch p := p.(type) {
	case *User:
		return p.Native
	case *Assistant:
		return p.Native
	case *Call:
		return p.Native
	case *Result:
		return p.Native
	case *Diff:
		return p.Native.Row
	case *Delete:
		return p.Native.Row
	}
	return Row{}
}

// Type implements Payload.
func (*Start) Type() Type { return TypeStart }

// Type implements Payload.
func (*User) Type() Type { return TypeUser }

// Type implements Payload.
func (*Assistant) Type() Type { return TypeAssistant }

// Type implements Payload.
func (*Call) Type() Type { return TypeCall }

// Type implements Payload.
func (*Result) Type() Type { return TypeResult }

// Type implements Payload.
func (*Diff) Type() Type { return TypeDiff }

// Type implements Payload.
func (*Delete) Type() Type { return TypeDelete }

// Type implements Payload.
func (*Cost) Type() Type { return TypeCost }

// Type implements Payload.
func (*End) Type() Type { return TypeEnd }

// OrEmpty returns the text of a field that may be null.
func OrEmpty[T ~string](field *T) T { return *cmp.Or(field, new(T)) }
