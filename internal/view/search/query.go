package search

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/record/eventlog"
	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
)

// Query is what to search for.
type Query struct {
	// Patterns must each match some line of an event.
	Patterns []*regexp.Regexp
	// Preferred, unless it is nil, chooses the match to show where an event has it.
	Preferred *regexp.Regexp
	Types     []eventlog.Type // empty for all
	Paths     bool            // match the paths of files rather than the text
	Shown     bool            // also match a reply as the page shows it, without its Markdown
	Tool      string          // only the calls and results of this tool, in any case
	Errors    bool            // only results that are errors
	// Since and Until bound the time of the event, unless they are zero.
	Since, Until time.Time
	// NewestFirst reverses the order of a session's matches.
	NewestFirst bool
	// Revisions adds to the matches of a session those that only its earlier revisions have. It goes with NewestFirst.
	Revisions bool
	Limit     int // the most matches of one session; 0 for all
	// Index, unless it is nil, spares reading most of the logs.
	Index Narrower
}

// MaxText bounds the text of a phrase or of words.
const MaxText = 1000

// ErrText refuses a text that cannot be searched for.
var ErrText = errors.New("give 1 to 1000 bytes of text to search for")

// Phrase finds a text as it stands, in any case.
func Phrase(text string) (Query, error) {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > MaxText || !utf8.ValidString(text) {
		return Query{}, ErrText
	}
	return Query{Patterns: []*regexp.Regexp{anyCase(text)}, Shown: true}, nil
}

var term = lazy.Regexp(`["“]([^"“”]+)["”](?:[\s\p{Z}]|$)|[^\s\p{Z}]+`)

// Words finds the events that hold all the words of a text, in any order and case, the newest first.
// Words in double quotes stay together. It passes over the counts of tokens, which no transcript shows.
func Words(text string) (Query, error) {
	q, err := Phrase(text)
	if err != nil {
		return q, err
	}
	q.Preferred, q.Patterns, q.NewestFirst, q.Revisions = q.Patterns[0], nil, true, true
	q.Types = slices.DeleteFunc(slices.Clone(eventlog.Types), func(t eventlog.Type) bool { return t == eventlog.TypeCost })
	for _, found := range term().FindAllStringSubmatch(text, -1) {
		word := found[0]
		if found[1] != "" {
			word = found[1]
		}
		q.Patterns = append(q.Patterns, anyCase(word))
	}
	return q, nil
}

func anyCase(text string) *regexp.Regexp { return regexp.MustCompile("(?i)" + regexp.QuoteMeta(text)) }

// Searchable is all the text of an event that any query may match.
func Searchable(payload eventlog.Payload) []string {
	return append(timeline.Paths(payload), timeline.Text(payload), shownText(payload))
}

// shownText is empty unless the event is a reply.
func shownText(payload eventlog.Payload) string {
	reply, ok := payload.(*eventlog.Assistant)
	if !ok {
		return ""
	}
	return strings.Join(lists.Map(reply.Blocks, func(block eventlog.Block) string { return markdown.Shown(block.Text) }), "\n")
}

// admits reports whether an event passes all of the query but its patterns.
func (q *Query) admits(e eventlog.Event, payload eventlog.Payload) bool {
	var tools []string
	isError := false
	switch p := payload.(type) {
	case *eventlog.Call:
		tools = lists.Map(p.Inner(), func(call *eventlog.Call) string { return call.Name })
	case *eventlog.Result:
		tools, isError = []string{p.Native.ToolName}, p.IsError
	}
	isOfTool := q.Tool == "" || slices.ContainsFunc(tools, func(tool string) bool { return strings.EqualFold(tool, q.Tool) })
	isInTime := (q.Since.IsZero() || !e.Time().Before(q.Since)) && (q.Until.IsZero() || e.Time().Before(q.Until))
	return isOfTool && isInTime && (isError || !q.Errors) && (len(q.Types) == 0 || slices.Contains(q.Types, e.Type))
}
