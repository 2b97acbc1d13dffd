package compress

import (
	"slices"
	"strings"
	"sync"

	"herma/internal/base/lazy"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/redact"
	"herma/internal/view/timeline"
)

// The record knows a summary by this start, and so does Hermes.
const summaryStart, summaryEnd = "[CONTEXT SUMMARY]:", "--- END OF CONTEXT SUMMARY ---"

// A unit is kept or condensed whole: one message, or a reply that calls tools with their results.
type unit struct {
	messages []Message
	tokens   int
	// ref names it to recall. It follows from what the unit says, so the record gives the same.
	ref string
	// texts are what its messages say, redacted.
	texts []text
	// summary says that it is the summary of an earlier compression; broken, that it lacks a call or a result.
	summary, broken bool
	// turn is the index of the user's message that it follows, or -1.
	turn int

	kept, cut bool
}

type text struct{ speaker, body string }

func (u *unit) role() string { return u.messages[0].Role }

func (u *unit) isSystem() bool { return u.messages[0].isSystem() }

// isAnswer reports whether it is a reply that calls no tool.
func (u *unit) isAnswer() bool { return u.role() == "assistant" && len(u.messages[0].Calls) == 0 }

// unitsOf groups messages into units.
func unitsOf(messages []Message, redactor *redact.Redactor) (units []*unit) {
	turn := -1
	for rest := messages; len(rest) > 0; {
		first, n := rest[0], 1
		for len(first.Calls) > 0 && n < len(rest) && rest[n].Role == "tool" {
			n++
		}
		u := &unit{messages: rest[:n:n], tokens: Size(rest[:n])}
		u.broken = Check(append([]Message{opener()}, u.messages...)) != nil
		u.summary = isSummary(first)
		u.describe(redactor)
		if first.Role == "user" && !u.summary && !u.broken {
			turn = len(units)
		}
		u.turn = turn
		units = append(units, u)
		rest = rest[n:]
	}
	return units
}

var opener = sync.OnceValue(func() Message { return Say("user", "") })

// isSummary is false for a message into which Hermes merged one.
func isSummary(m Message) bool {
	_, end, _ := strings.Cut(m.Text, "--- END OF CONTEXT SUMMARY")
	_, rest, _ := strings.Cut(end, "---")
	return (strings.HasPrefix(m.Text, summaryStart) || strings.HasPrefix(m.Text, "[CONTEXT COMPACTION")) &&
		(m.Role == "user" || m.Role == "assistant") && len(m.Calls) == 0 && strings.TrimSpace(rest) == ""
}

// repeated is the suffix by which the record tells calls with one id apart.
var repeated = lazy.Regexp(`~\d+$`)

// describe fills in the unit's texts and its reference.
func (u *unit) describe(redactor *redact.Redactor) {
	first := u.messages[0]
	said := strings.TrimSpace(redactor.Text(first.Text, nil))
	key := first.Role + said
	if said != "" {
		u.texts = append(u.texts, text{first.Role, said})
	}
	for i, c := range first.Calls {
		call := &eventlog.Call{Name: c.Name, Input: []byte(c.Arguments)}
		scrub.Payload(call, redactor, nil)
		if i == 0 {
			subject := timeline.Subject(call)
			key = repeated().ReplaceAllString(c.ID, "") + c.Name + subject[:min(len(subject), shortestCut/4)]
		}
		u.texts = append(u.texts, text{"call of " + call.Name, timeline.Readable(string(call.Input))})
	}
	for _, m := range u.messages[1:] {
		name := "a tool"
		if i := slices.IndexFunc(first.Calls, func(c Call) bool { return c.ID == m.CallID }); i >= 0 {
			name = redactor.Text(first.Calls[i].Name, nil)
		}
		u.texts = append(u.texts, text{"result of " + name, timeline.Readable(redactor.Text(m.Text, nil))})
	}
	u.ref = string(eventlog.Sum([]byte(key))[:8])
	if len(first.Calls) == 0 {
		if _, ref := eventlog.CutFrom(first.Text); ref != "" {
			u.ref = ref
		}
	}
}
