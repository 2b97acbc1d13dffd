package compress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/redact"
)

// Options say how to compress.
type Options struct {
	// Topic is what to keep. Without one, the user's latest message stands in for it.
	Topic  string
	Budget int
	// Summary is a model's summary of Result.Dropped. If Summarized is set, room is left for it.
	Summary    string
	Summarized bool
	// Redactor keeps secrets out of the summary, and must be the record's for references to be found.
	Redactor *redact.Redactor
}

// Result is a compression.
type Result struct {
	Messages []Message
	// Kept, Cut and Condensed count the input's messages. Those that were cut are kept in part.
	Kept, Cut, Condensed int
	// Dropped is the text of what was condensed, for a model to summarise in SummaryTokens.
	Dropped       string
	SummaryTokens int
}

// BudgetError says that the budget cannot hold even the start of the task and of the latest turn.
type BudgetError struct{ Least int }

func (e *BudgetError) Error() string {
	return fmt.Sprintf("the budget is too small: this conversation needs at least %d tokens", e.Least)
}

// The shares of the budget, in percent. The summary has what is left.
const (
	requiredShare = 70
	recentShare   = 25
	verbatimShare = 70
	modelShare    = 12
	// minMatch is the match from which a passage counts as bearing on the topic.
	minMatch = 0.25
)

type plan struct {
	Options
	units    []*unit
	passages []passage
	task     int
	spent    int
}

// Compress leaves a valid list that fits as it is.
func Compress(messages []Message, o Options) (*Result, error) {
	if Size(messages) <= o.Budget && Check(messages) == nil {
		return &Result{Messages: messages, Kept: len(messages)}, nil
	}
	p := &plan{Options: o, units: unitsOf(messages, o.Redactor)}
	p.task = slices.IndexFunc(p.units, func(u *unit) bool { return u.turn >= 0 })
	if p.task < 0 {
		return nil, errors.New("the conversation has no message of the user")
	}
	last := p.units[len(p.units)-1]
	topic := o.Topic
	if strings.TrimSpace(topic) == "" {
		topic = p.units[last.turn].messages[0].Text
	}
	p.passages = passagesOf(p.units, topic)
	if err := p.keepRequired(); err != nil {
		return nil, err
	}
	recent := recentShare
	if topic != o.Topic {
		recent *= 2
	}
	p.keepRecent(p.spent + (p.Budget-p.spent)*recent/100)
	p.keepRelevant(p.spent + max(p.Budget*verbatimShare/100-p.spent, 0))
	return p.assemble(), nil
}

func (u *unit) usable() bool {
	return !u.summary && !u.broken && (u.turn >= 0 || u.isSystem())
}

// withContext lists, with a unit, those that it needs around it for the roles to alternate: its turn's
// question, and what ended that turn.
func (p *plan) withContext(i int) (group []*unit) {
	u := p.units[i]
	if u.isSystem() || i == p.task {
		return []*unit{u}
	}
	end := i
	for j := i + 1; j < len(p.units) && p.units[j].turn == u.turn; j++ {
		if p.units[j].usable() && !p.units[j].isSystem() {
			end = j
		}
	}
	group = []*unit{p.units[u.turn], u, p.units[end]}
	// Between the task and a reply no summary can stand, so the task's first step comes before it.
	if u.turn == p.task {
		if first := p.units[p.task+1]; first.usable() && first.role() == "assistant" {
			group = slices.Insert(group, 1, first)
		}
	}
	return slices.Compact(group)
}

// keepRequired keeps the system's messages, the task and the latest turn, cut if need be.
func (p *plan) keepRequired() error {
	required := []*unit{p.units[p.task]}
	latest := true
	for i, u := range slices.Backward(p.units) {
		if u.usable() && (latest || u.isSystem()) {
			required = append(required, p.withContext(i)...)
			// A to-do list that Hermes puts in the user's mouth is not yet the latest turn.
			latest = latest && (u.isSystem() || u.messages[0].members.Is("_todo_snapshot_synthetic", "true"))
		}
	}
	required = slices.DeleteFunc(required, func(u *unit) bool {
		seen := u.kept
		u.kept = true
		return seen
	})
	frame := Say("user", frameOf("")).Tokens + (len(required)+1)*rangeTokens
	p.spent = frame + squeeze(required, min(p.Budget*requiredShare/100, p.Budget-frame))
	if p.spent > p.Budget {
		return &BudgetError{p.spent}
	}
	return nil
}

// keep keeps a unit and the units that it needs around it, if they stay within the limit.
func (p *plan) keep(i, limit int) bool {
	group, cost := slices.DeleteFunc(p.withContext(i), func(u *unit) bool { return u.kept }), 0
	for _, u := range group {
		cost += u.tokens + rangeTokens
	}
	if p.spent+cost > min(limit, p.Budget) && cost > 0 {
		return false
	}
	for _, u := range group {
		u.kept = true
	}
	p.spent += cost
	return true
}

// keepRecent goes back from the end. It passes over a few units that are too large, such as a long
// output, so that one of them does not cost the turns around it.
func (p *plan) keepRecent(limit int) {
	for i, misses := len(p.units)-1, 0; i > p.task && misses < 3; i-- {
		if u := p.units[i]; u.usable() && !u.kept && !p.keep(i, limit) {
			misses++
		}
	}
}

// keepRelevant keeps the units that say most about the topic for their size. Of a long one that
// only touches on it, the summary quotes the passages.
func (p *plan) keepRelevant(limit int) {
	worth := make([]float64, len(p.units))
	for _, passage := range p.passages {
		if passage.match >= minMatch {
			worth[passage.unit] += passage.match * float64(Tokens(passage.text))
		}
	}
	var order []int
	for i, u := range p.units {
		worth[i] /= float64(u.tokens)
		if worth[i] > 0.08 && u.usable() {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(worth[b], worth[a]), b-a) })
	for _, i := range order {
		// A long answer is not worth its place for a short question's sake.
		cost := 0
		for _, u := range p.withContext(i) {
			if !u.kept {
				cost += u.tokens
			}
		}
		if cost < 4*p.units[i].tokens+200 {
			p.keep(i, limit)
		}
	}
}

// placeSummary lets go of a reply that would come straight before another, and returns the index of the
// unit after which the summary goes, and the summary's role.
func (p *plan) placeSummary() (after int, role string) {
	next := -1
	for i, u := range slices.Backward(p.units) {
		if !u.kept || u.isSystem() {
			continue
		}
		opening := i == p.task+1 && u.isAnswer()
		// The summary itself parts the first answer from a later reply, or takes its place before a question.
		needless := next >= 0 && opening && p.units[next].role() == "user"
		clashes := next > i+1 && !opening && p.units[next].role() == "assistant"
		if u.isAnswer() && (needless || clashes) {
			u.kept = false
			p.spent -= u.tokens
		} else if i > p.task+1 || i > p.task && u.role() == "user" {
			next = i
		}
	}
	after, role = p.task, "assistant"
	if after+1 < len(p.units) && p.units[after+1].kept && p.units[after+1].role() == "assistant" {
		after++
	}
	if next >= 0 && p.units[next].role() == "assistant" || next < 0 && after > p.task {
		role = "user"
	}
	return after, role
}

// assemble builds the result from the kept units and the summary.
func (p *plan) assemble() *Result {
	after, role := p.placeSummary()
	r := &Result{}
	var dropped strings.Builder
	for _, u := range p.units {
		switch {
		case u.cut && u.kept:
			r.Cut += len(u.messages)
		case u.kept:
			r.Kept += len(u.messages)
		default:
			r.Condensed += len(u.messages)
			dropped.WriteString(u.transcript() + "\n")
		}
	}
	r.Dropped = dropped.String()
	if p.Summarized {
		r.SummaryTokens = min(p.Budget*modelShare/100, (p.Budget-p.spent)/2)
	}
	for i, u := range p.units {
		if u.kept {
			r.Messages = append(r.Messages, u.messages...)
		}
		if i == after {
			r.Messages = append(r.Messages, Say(role, p.summary(r.SummaryTokens)))
		}
	}
	return r
}

func (u *unit) transcript() string {
	return strings.Join(lists.Map(u.texts, func(t text) string { return t.speaker + ": " + t.body + "\n" }), "")
}
