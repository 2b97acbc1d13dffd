package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
)

// message is a row, decoded. A row into which Hermes merged a summary gives two.
type message struct {
	row      *statedb.Row
	ref      eventlog.Row
	at       time.Time
	role     string
	text     string
	thinking []string
	calls    []*call
	// garbled says that the row was not valid UTF-8.
	garbled bool
	trace   *trace // made on first use
}

// row decodes a row and hands it to the copyFilter.
func (c *converter) row(row *statedb.Row, position int) {
	if row.Damage != nil {
		c.skip("damaged-row")
		c.out.Damage = append(c.out.Damage, fmt.Errorf("row %d cannot be read: %w", row.ID, row.Damage))
		c.copyFilter.flush()
		c.files.ForgetAll("a row before it is damaged")
		return
	}
	m := &message{row: row, ref: eventlog.Row{RowID: row.ID, Position: position}, role: row.Role}
	texts := []*string{
		&row.Content, &row.Calls, &row.CallID, &row.ToolName, &row.FinishReason, &row.Reasoning, &row.ReasoningContent,
	}
	for _, field := range texts {
		if !utf8.ValidString(*field) {
			*field = strings.ToValidUTF8(*field, "\ufffd")
			m.garbled = true
			c.skip("invalid-utf8")
		}
	}
	if m.role != "user" && m.role != "assistant" && m.role != "tool" {
		c.unmapped("role:"+word(m.role), []byte(row.Content))
		return
	}
	if at, ok := toTime(row.Time); ok {
		c.now = at
	} else {
		c.skip("field:timestamp")
	}
	if row.HasAPIContent {
		c.skip("field:api_content")
	}
	m.at = c.now
	m.text = c.flatten(row.Content)
	if m.role == "assistant" {
		m.thinking = c.thinking(row)
		m.calls = c.parseCalls(row.Calls)
	} else if row.Calls != "" {
		c.unmapped("field:tool_calls", []byte(row.Calls))
	}
	summary, rest := splitSummary(m.text)
	if summary == "" && row.Summary {
		summary, rest = m.text, ""
	}
	if summary != "" && m.role != "tool" {
		s := message{row: row, ref: m.ref, at: m.at, role: m.role, text: summary}
		s.ref.Summary = true
		c.copyFilter.add(&s)
		if rest == "" && len(m.calls) == 0 && len(m.thinking) == 0 {
			return
		}
		m.text = rest
	}
	c.copyFilter.add(m)
}

// splitSummary separates a compression's summary from the message that Hermes merged it into.
func splitSummary(text string) (summary, rest string) {
	if strings.HasPrefix(text, "[PRIOR CONTEXT") {
		_, prior, _ := strings.Cut(text, "]")
		if prior, after, found := strings.Cut(prior, "[END OF PRIOR CONTEXT"); found {
			_, summary, _ = strings.Cut(after, "]")
			return strings.TrimSpace(summary), strings.TrimSpace(prior)
		}
	}
	if !strings.HasPrefix(text, "[CONTEXT COMPACTION") && !strings.HasPrefix(text, "[CONTEXT SUMMARY]:") {
		return "", text
	}
	_, end, _ := strings.Cut(text, "--- END OF CONTEXT SUMMARY")
	_, rest, _ = strings.Cut(end, "---")
	return strings.TrimSuffix(text, rest), strings.TrimSpace(rest)
}

// flatten gives the text of content that Hermes stored as a list of parts.
func (c *converter) flatten(content string) string {
	encoded, ok := strings.CutPrefix(content, "\x00json:")
	if !ok {
		return content
	}
	list := jsontext.Value(encoded)
	if inner := jsonobj.Parse(list).Get("content"); inner != nil {
		list = inner
	}
	var parts []jsontext.Value
	if json.Unmarshal(list, &parts, jsonobj.Loose) != nil {
		return encoded
	}
	texts := make([]string, len(parts))
	for i, raw := range parts {
		part := jsonobj.Parse(raw)
		switch kind := part.String("type"); {
		case raw.Kind() == '"':
			texts[i], _ = jsonobj.Unquote(raw)
		case strings.Contains(kind, "image"):
			texts[i] = "[image]"
		case part.Get("text").Kind() == '"':
			texts[i] = part.String("text")
		default:
			texts[i] = "[" + word(kind) + "]"
			c.unmapped("part:"+word(kind), raw)
		}
	}
	return strings.Join(texts, "\n")
}

// thinking returns the reasoning once, from whichever columns hold it.
func (c *converter) thinking(row *statedb.Row) []string {
	texts := []string{row.Reasoning, row.ReasoningContent}
	if strings.TrimSpace(row.Reasoning+row.ReasoningContent) == "" && row.ReasoningDetails != "" {
		var details []jsontext.Value
		_ = json.Unmarshal([]byte(row.ReasoningDetails), &details, jsonobj.Loose)
		for _, detail := range details {
			texts = append(texts, jsonobj.Parse(detail).String("text", "thinking", "summary"))
		}
		if cmp.Or(texts[2:]...) == "" { // encrypted, as a rule
			c.unmapped("field:reasoning_details", []byte(row.ReasoningDetails))
		}
	}
	var distinct []string
	for _, text := range texts {
		trimmed := strings.TrimSpace(text)
		if trimmed != "" && !slices.ContainsFunc(distinct, func(kept string) bool { return strings.Contains(kept, trimmed) }) {
			distinct = slices.DeleteFunc(distinct, func(kept string) bool {
				return strings.Contains(text, strings.TrimSpace(kept))
			})
			distinct = append(distinct, text)
		}
	}
	return distinct
}
