package compress

import (
	"fmt"
	"slices"
	"strings"

	"herma/internal/redact"
)

// NoteTokens is what Adopt may add to another engine's list for its references.
const NoteTokens = 80

// same reports whether two messages are one. An engine may shorten calls and results, so those go by their ids.
func same(a, b Message) bool {
	if a.Role != b.Role || a.CallID != b.CallID {
		return false
	}
	sameCalls := slices.EqualFunc(a.Calls, b.Calls, func(c, d Call) bool { return c.ID == d.ID })
	sameText := len(a.Calls) > 0 || strings.TrimSpace(a.Text) == strings.TrimSpace(b.Text)
	return a.Role == "tool" || sameCalls && sameText
}

// Adopt checks what another engine made of a list, and marks what is new in it as a summary, or the
// record would count it, and the copies after it, as turns. A list without one gets a note.
func Adopt(before, after []Message, budget int, redactor *redact.Redactor) (*Result, error) {
	if err := Check(after); err != nil {
		return nil, err
	}
	head := 0
	for head < min(len(before), len(after)) && same(before[head], after[head]) {
		head++
	}
	r := &Result{Messages: slices.Clone(after), Kept: head}
	from, marked := head, head == len(before) && head == len(after)
	for i := head; i < len(after); i++ {
		m := after[i]
		if found := slices.IndexFunc(before[from:], func(b Message) bool { return same(b, m) }); found >= 0 {
			from += found + 1
			r.Kept++
		} else if m.Role == "tool" || len(m.Calls) > 0 || slices.ContainsFunc(before, func(b Message) bool { return same(b, m) }) {
			return nil, fmt.Errorf("message %d is a call that was never made, or is out of order", i+1)
		} else {
			// Hermes saves no system message, so a summary in one would not outlive a restart.
			if m.isSystem() {
				m = Say("user", m.Text)
			}
			if !isSummary(m) {
				m = m.with("content", summaryStart+" "+m.Text+"\n"+summaryEnd)
			}
			r.Messages[i] = m
			marked = marked || i == head
		}
	}
	r.Condensed = len(before) - r.Kept
	if !marked {
		units := slices.DeleteFunc(unitsOf(before, redactor), func(u *unit) bool { return !u.usable() || u.isSystem() })
		role, reference := "user", ""
		if head > 0 && after[head-1].Role == "user" {
			role = "assistant"
		}
		if len(units) > 0 {
			reference = fmt.Sprintf("[%s..%s]\n", units[0].ref, units[len(units)-1].ref)
		}
		r.Messages = slices.Insert(r.Messages, head, Say(role, frameOf(reference)))
	}
	if Size(r.Messages) > budget {
		return nil, fmt.Errorf("it takes %d tokens, and the budget is %d, of which herma's note needs %d", Size(after),
			budget, NoteTokens)
	}
	return r, Check(r.Messages)
}
