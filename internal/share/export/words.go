package export

import (
	"fmt"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/record/summary"
	"herma/internal/view/report"
	"herma/internal/view/timeline"
)

// This is the wording that the Markdown and the HTML share.

const timeLayout = "2006-01-02 15:04:05 UTC"

func (s *Session) facts() [][2]string {
	models := lists.Map(s.Models, func(m report.ModelSpend) string { return m.Model })
	cost := "unknown"
	if s.CostUSD != nil {
		cost = fmt.Sprintf("$%.4f", *s.CostUSD)
		if s.UnpricedTokens > 0 {
			cost += fmt.Sprintf(", plus %d tokens of unknown price", s.UnpricedTokens)
		}
	}
	facts := [][2]string{
		{"Session", s.ID},
		{"Time", s.StartedAt.UTC().Format(timeLayout) + " to " + s.LastActiveAt.UTC().Format(timeLayout)},
		{"Last turn", s.Outcome.InWords()},
		{"Source", strings.TrimSpace(s.Runtime + " " + s.Source)},
		{"Project", s.Project},
		{"Parent", s.Parent},
		{"Activity", fmt.Sprintf("messages: %d, tool calls: %d, failed: %d", s.Messages, s.ToolCalls, s.Failures)},
		{"Models", strings.Join(models, ", ")},
		{"Tokens", timeline.Tokens(s.Usage)},
		{"Cost", cost},
		{"Head", fmt.Sprintf("%s (%d events)", s.Verification.Head, s.Verification.Events)},
	}
	for _, signed := range s.Verification.Signatures {
		facts = append(facts, [2]string{"Signed by", signed.Fingerprint})
	}
	return slices.DeleteFunc(facts, func(fact [2]string) bool { return fact[1] == "" })
}

const caveat = "herma verified the log before it made this report. " +
	"The report itself proves nothing: to check it, ask for the log."

func (s *step) heading() string {
	who := "Agent"
	if s.summary {
		who = "Summary by compression"
	} else if s.user {
		who = "User"
	}
	if s.undone {
		who += " (undone)"
	}
	return who
}

func (c *call) status() string {
	switch {
	case c.result == nil:
		return "no result"
	case !c.result.IsError:
		return "ok"
	}
	if code, ok := timeline.ExitCode(c.result); ok {
		return fmt.Sprintf("failed, exit %d", code)
	}
	return "failed"
}

func (e edit) state() string {
	switch {
	case e.Unproven != "" && e.Deleted:
		return "deleted, unproven: " + e.Unproven
	case e.Unproven != "":
		return "unproven: " + e.Unproven
	case e.Deleted:
		return "deleted"
	}
	return strings.TrimSuffix("sha256 "+e.Hash.Short()+". "+e.Withheld, ". ")
}

func stateOf(f summary.File) string {
	return edit{Hash: f.Hash, Deleted: f.Deleted, Unproven: f.Reason}.state()
}
