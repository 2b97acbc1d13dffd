package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/record/summary"
	"herma/internal/view/report"
)

// compact writes a count in about four characters.
func compact(n int64) string {
	for _, unit := range []struct {
		size   float64
		suffix string
	}{{1e9, "B"}, {1e6, "M"}, {1e3, "k"}} {
		if float64(n) >= unit.size*0.99995 {
			return fmt.Sprintf("%.1f%s", float64(n)/unit.size, unit.suffix)
		}
	}
	return strconv.FormatInt(n, 10)
}

// money writes a cost for a column. A plus says that some tokens have no price.
func money(s report.Spend) string {
	switch {
	case s.CostUSD == nil && s.Tokens == 0:
		return "-"
	case s.CostUSD == nil:
		return "unknown"
	}
	text := fmt.Sprintf("$%.2f", *s.CostUSD)
	if 0 < *s.CostUSD && *s.CostUSD < 0.01 {
		text = fmt.Sprintf("$%.4f", *s.CostUSD)
	}
	if s.UnpricedTokens > 0 {
		text += "+"
	}
	return text
}

// moneyInWords is money where there is room to explain it.
func moneyInWords(s report.Spend) string {
	if s.CostUSD == nil && s.Tokens > 0 {
		return "unknown (Hermes has no price; see --price)"
	}
	if s.UnpricedTokens > 0 {
		return strings.TrimSuffix(money(s), "+") + ", plus " + words.Plural(s.UnpricedTokens, "token") + " of unknown price"
	}
	return money(s)
}

func tokensInWords(s report.Spend) string {
	u := s.Usage
	return fmt.Sprintf("%s (%s in, %s out, %s cache read, %s cache written)", words.Grouped(s.Tokens),
		words.Grouped(u.Input), words.Grouped(u.Output), words.Grouped(u.CacheRead), words.Grouped(u.CacheWrite))
}

func editsInWords(c summary.Counts) string {
	if c.Unproven > 0 {
		return words.Plural(c.Edits, "edit") + ", " + words.Grouped(c.Unproven) + " unproven"
	}
	return words.Plural(c.Edits, "edit")
}

func minute(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// tally writes counts by name.
func tally[K ~string](counts map[K]int) string {
	counted := func(name K) string { return words.Grouped(counts[name]) + " " + string(name) }
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(counts)), counted), ", ")
}

// field prints a labelled line, unless the value is empty.
func (p *printer) field(label string, value any) {
	if text := sprintf("%v", value); text != "" {
		p.line("  %s %s", p.paint(dim, fmt.Sprintf("%-9s", label)), text)
	}
}

// fields prints several lines under one label.
func (p *printer) fields(label string, lines []string) {
	for _, line := range lines {
		p.field(label, line)
		label = ""
	}
}

// diffColours are by the first character of a line of a unified diff.
var diffColours = map[byte]style{'+': green, '-': red, '@': cyan}

// diff prints a unified diff in colour.
func (p *printer) diff(text string) {
	p.lines("", text, func(line string) style { return diffColours[line[0]] })
}

// lines prints text line by line, each after the indent. colourOf may be nil, and may return no style.
func (p *printer) lines(indent safe, text string, colourOf func(line string) style) {
	for line := range strings.Lines(text) {
		shown := block(strings.TrimSuffix(line, "\n"))
		if colourOf != nil && colourOf(line) != "" {
			shown = p.paint(colourOf(line), shown)
		}
		p.line("%s%s", indent, shown)
	}
}

// A statusName is how a report words one status of a session.
type statusName struct {
	status ingest.Status
	name   string
}

// countStatuses says what happened to how many sessions, in the order of the names.
func countStatuses(counts map[ingest.Status]int, names []statusName) string {
	var parts []string
	for _, s := range names {
		if n := counts[s.status]; n > 0 {
			parts = append(parts, words.Plural(n, "session")+" "+s.name)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no sessions found")
}

// skipped prints the counts of the rows that got no event. Most such rows are no loss.
func (p *printer) skipped(counts map[string]int) {
	p.field("skipped", tally(counts))
	if strings.Contains(tally(counts), "copy:") {
		p.field("", p.paint(dim, "(a copy is a row that Hermes saved again; the original is recorded)"))
	}
}

// files prints files as their last edits left them.
func (p *printer) files(files []summary.File) {
	for _, f := range files {
		state, remark := p.paint(green, fmt.Sprintf("%-12s", f.Hash.Short())), words.Plural(f.Edits, "edit")
		switch {
		case !f.Proven && f.Deleted:
			state = p.paint(yellow, "deleted     ")
			remark += "; unproven: " + f.Reason
		case !f.Proven:
			state = p.paint(yellow, "unproven    ")
			remark += "; " + f.Reason
		case f.Deleted:
			state = p.paint(red, "deleted     ")
		}
		p.line("  %s  %s  %s", state, f.Path, p.paint(dim, "("+remark+")"))
	}
}

// outcome says so if a session's last turn did not end with a reply.
func (p *printer) outcome(s report.Session) {
	text := s.Outcome.InWords()
	if s.Error != "" {
		text += ": " + s.Error
	}
	if s.Outcome.Died() {
		p.field("last turn", p.paint(red, text))
	} else {
		p.field("last turn", text)
	}
}

// sessions prints a list.
func (p *printer) sessions(sessions []report.Session) {
	rows := make([][]any, len(sessions))
	for i, s := range sessions {
		name := s.Name()
		if outcome := s.Outcome.InWords(); outcome != "" {
			name = "[" + strings.ToUpper(outcome) + "] " + name
		}
		if s.Lost {
			name = "[LOST TURNS] " + name
		}
		if len(s.Tags) > 0 {
			name = "#" + strings.Join(s.Tags, " #") + " " + name
		}
		if s.Parent != "" {
			name = "↳ " + name
		}
		rows[i] = []any{
			s.ID, minute(s.LastActiveAt), words.Clip(s.Source, 12), s.ToolCalls, s.Failures, s.FilesChanged,
			compact(s.Tokens), money(s.Spend), name,
		}
	}
	p.table([]string{"ID", "LAST ACTIVE", "SOURCE", ">CALLS", ">FAILED", ">FILES", ">TOKENS", ">COST", "TITLE"}, rows)
}
