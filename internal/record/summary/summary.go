// Package summary condenses a log into what lists and totals need. A Summary is a cache:
// everything in it follows from the events.
package summary

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/words"
	"herma/internal/record/eventlog"
)

// SlotLength is the grain of Activity. Midnight in every time zone falls between two slots.
const SlotLength = 15 * time.Minute

// Summary describes one session. Its zero value is ready for Add.
type Summary struct {
	NativeID  string            `json:"nativeId"`
	Runtime   string            `json:"runtime"`
	Source    string            `json:"source"`
	Cwd       string            `json:"cwd"`
	Parent    string            `json:"parent"` // a native id
	Relation  eventlog.Relation `json:"relation"`
	Title     string            `json:"title"`
	Prompt    string            `json:"prompt"` // the start of the first message
	StartedAt time.Time         `json:"startedAt"`
	LastAt    time.Time         `json:"lastAt"`    // the latest message, call or result
	EndReason string            `json:"endReason"` // empty while Hermes has not closed the session
	Undone    eventlog.Ranges   `json:"undone"`
	Activity  []Slot            `json:"activity"` // in order of time
	Files     []File            `json:"files"`    // in order of their first edit
	Models    []Model           `json:"models"`
	LastTurn  Turn              `json:"lastTurn,omitzero"`

	fileIndex map[string]int
}

// Counts are things that happened.
type Counts struct {
	Messages  int `json:"messages"`
	ToolCalls int `json:"toolCalls"`
	Commands  int `json:"commands"` // calls of a shell that were not refused
	Failures  int `json:"failures"` // results that are errors
	Edits     int `json:"edits"`    // proven or not
	Unproven  int `json:"unprovenEdits"`
	// Refused counts the calls of a shell that the guard, a brake or Hermes did not let run.
	Refused int `json:"refusedCommands"`
}

// Plus adds two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Messages + d.Messages, c.ToolCalls + d.ToolCalls, c.Commands + d.Commands,
		c.Failures + d.Failures, c.Edits + d.Edits, c.Unproven + d.Unproven, c.Refused + d.Refused}
}

// Minus subtracts counts.
func (c Counts) Minus(d Counts) Counts {
	return c.Plus(Counts{-d.Messages, -d.ToolCalls, -d.Commands, -d.Failures, -d.Edits, -d.Unproven, -d.Refused})
}

// Slot is what happened in the SlotLength from At.
type Slot struct {
	At time.Time `json:"at"`
	Counts
}

// MarshalJSONTo leaves out the counts that are zero, since a long session has thousands of slots.
func (s Slot) MarshalJSONTo(out *jsontext.Encoder) error {
	text := s.At.AppendFormat([]byte(`{"at":"`), time.RFC3339Nano+`"`)
	counts := []int{s.Messages, s.ToolCalls, s.Commands, s.Failures, s.Edits, s.Unproven, s.Refused}
	for i, name := range []string{"messages", "toolCalls", "commands", "failures", "edits", "unprovenEdits", "refusedCommands"} {
		if counts[i] != 0 {
			text = strconv.AppendInt(append(text, `,"`+name+`":`...), int64(counts[i]), 10)
		}
	}
	return out.WriteValue(append(text, '}'))
}

// Without takes the counts of some slots off others, and drops those that have none left.
func Without(slots, taken []Slot) []Slot {
	slots = slices.Clone(slots)
	for i := range min(len(slots), len(taken)) { // the taken ones are a beginning of the same log
		j, found := slices.BinarySearchFunc(slots, taken[i], func(a, b Slot) int { return a.At.Compare(b.At) })
		if found {
			slots[j].Counts = slots[j].Minus(taken[i].Counts)
		}
	}
	return slices.DeleteFunc(slots, func(slot Slot) bool { return slot.Counts == Counts{} })
}

// File is a file as its last edit left it.
type File struct {
	Path    string        `json:"path"`
	Hash    eventlog.Hash `json:"hash"` // empty if deleted or not proven
	Proven  bool          `json:"proven"`
	Deleted bool          `json:"deleted"`
	Reason  string        `json:"reason,omitempty"` // why it is not proven
	Edits   int           `json:"edits"`
	Seq     int           `json:"seq"`
	At      time.Time     `json:"at"`
}

// Unverified is what can be said of the file if its log does not verify.
func (f File) Unverified() File {
	f.Hash, f.Proven, f.Reason = "", false, "its log does not verify"
	return f
}

// Model is what one model used.
type Model struct {
	Name  string         `json:"model"`
	Usage eventlog.Usage `json:"usage"`
}

// Of summarises a log, passing over lines that are no events.
func Of(log io.Reader) Summary {
	var s Summary
	for e, err := range eventlog.Events(log) {
		if err == nil {
			s.Add(e.Seq, e.Time(), e.Decode())
		}
	}
	return s
}

// Reopened is a copy without what the costs and the end added, ready for more events.
func (s Summary) Reopened() Summary {
	s.Title, s.EndReason, s.Undone, s.Models = "", "", nil, nil
	s.Activity, s.Files, s.fileIndex = slices.Clone(s.Activity), slices.Clone(s.Files), nil
	return s
}

// Total adds up the activity.
func (s *Summary) Total() Counts {
	var total Counts
	for _, slot := range s.Activity {
		total = total.Plus(slot.Counts)
	}
	return total
}

// Tokens adds up what the models used.
func (s *Summary) Tokens() (tokens int64) {
	for _, model := range s.Models {
		tokens += model.Usage.Total()
	}
	return tokens
}

// Add takes the next event.
func (s *Summary) Add(seq int, at time.Time, payload eventlog.Payload) {
	s.LastTurn.add(at, payload)
	switch p := payload.(type) {
	case *eventlog.Start:
		s.NativeID, s.Runtime, s.Source, s.Title = p.NativeSessionID, p.Runtime, p.Native.Source, p.Native.Title
		s.Cwd = eventlog.OrEmpty(p.Cwd)
		s.StartedAt = at
		s.LastAt = at
		s.Parent = cmp.Or(p.ParentSessionID, eventlog.OrEmpty(p.Native.ParentSessionID))
		s.Relation = p.Native.Relation
		if p.ParentSessionID != "" {
			s.Relation = eventlog.Subagent
		}
	case *eventlog.User:
		if !p.Native.Summary {
			s.slot(at).Messages++
			if s.Prompt == "" {
				s.Prompt = words.Clip(p.Text, 120)
			}
		}
	case *eventlog.Assistant:
		if !p.Native.Summary {
			s.slot(at).Messages++
		}
	case *eventlog.Call:
		slot := s.slot(at)
		for _, call := range p.Inner() {
			slot.ToolCalls++
			if IsShell(call.Name) {
				slot.Commands++
			}
		}
	case *eventlog.Result:
		slot := s.slot(at)
		if p.IsError {
			slot.Failures++
		}
		if isRefusedCommand(p) {
			s.refuseCommand()
		}
		for _, edit := range p.Native.Unproven {
			slot.Unproven++
			s.edit(File{Path: edit.Path, Deleted: edit.Kind == "delete", Reason: edit.Reason, Seq: seq, At: at})
		}
	case *eventlog.Diff:
		s.edit(File{Path: p.Path, Hash: p.AfterHash, Proven: true, Seq: seq, At: at})
	case *eventlog.Delete:
		s.edit(File{Path: p.Path, Proven: true, Deleted: true, Seq: seq, At: at})
	case *eventlog.Cost:
		i := slices.IndexFunc(s.Models, func(m Model) bool { return m.Name == p.Model })
		if i < 0 {
			i = len(s.Models)
			s.Models = append(s.Models, Model{Name: p.Model})
		}
		s.Models[i].Usage = s.Models[i].Usage.Plus(p.Usage)
	case *eventlog.End:
		s.Title = cmp.Or(p.Native.Title, s.Title)
		s.Undone = p.Native.Undone
		if !p.Synthesized {
			s.EndReason = p.Reason
		}
	}
}

// IsShell reports whether a tool runs shell commands: Hermes's, or its kin in other agit logs.
func IsShell(tool string) bool { return tool == "terminal" || tool == "Bash" || tool == "shell" }

// refuseCommand counts the latest command as one that did not run.
func (s *Summary) refuseCommand() {
	for i, slot := range slices.Backward(s.Activity) {
		if slot.Commands > 0 {
			s.Activity[i].Commands--
			s.Activity[i].Refused++
			return
		}
	}
}

func (s *Summary) slot(at time.Time) *Slot {
	if at.After(s.LastAt) {
		s.LastAt = at
	}
	start := at.Truncate(SlotLength)
	i, found := slices.BinarySearchFunc(s.Activity, start, func(slot Slot, t time.Time) int { return slot.At.Compare(t) })
	if !found {
		s.Activity = slices.Insert(s.Activity, i, Slot{At: start})
	}
	return &s.Activity[i]
}

func (s *Summary) edit(f File) {
	s.slot(f.At).Edits++
	if s.fileIndex == nil {
		s.fileIndex = map[string]int{}
		for i, known := range s.Files {
			s.fileIndex[known.Path] = i
		}
	}
	i, known := s.fileIndex[f.Path]
	if !known {
		i = len(s.Files)
		s.Files = append(s.Files, File{})
		s.fileIndex[f.Path] = i
	}
	f.Edits = s.Files[i].Edits + 1
	s.Files[i] = f
}
