package convert

import (
	"hash/maphash"
	"strings"

	"herma/internal/record/eventlog"
)

// trace is what is remembered of a row in order to recognise its copies. A copy's result may have
// shrunk to one line and its long arguments may be cut, so calls and results go by their ids.
type trace struct {
	role string
	ids  string // of its calls, with their names; or of the call that it answers
	// arguments is the start of the calls' arguments, for providers that repeat one id.
	arguments string
	size      int // of the text, if there are no ids
	text      uint64
	time      float64
	origin    int // the position of the original, or 0 if it is an ancestor's

	summary, undone, compacted bool
	// cut says that herma's context engine shortened the text, and that size is the original's.
	cut bool
}

var seed = maphash.MakeSeed()

func (m *message) undone() bool { return !m.row.Active && !m.row.Compacted }

// uid is empty before the releases that have one.
func (m *message) uid() string {
	if m.ref.Summary && m.row.UID != "" { // a new summary may be merged into an old message
		return m.row.UID + m.text
	}
	return m.row.UID
}

func traceOf(m *message, origin int) trace {
	t := trace{
		role:      m.role,
		time:      m.row.Time,
		origin:    origin,
		summary:   m.ref.Summary,
		undone:    m.undone(),
		compacted: m.row.Compacted,
	}
	switch {
	case m.role == "tool":
		t.ids = "=" + m.row.CallID
	case len(m.calls) > 0:
		for _, c := range m.calls {
			t.ids += c.nativeID + "\x00" + c.name + "\x00"
		}
		t.arguments = argumentsStart(m.calls[0].arguments)
	default:
		text := strings.TrimSpace(m.text)
		t.size = len(text)
		t.text = maphash.String(seed, text)
		if size, _ := eventlog.CutFrom(text); size > 0 {
			t.size, t.cut = size, true
		}
	}
	return t
}

// argumentsStart is a part that stays the same when Hermes cuts the strings and encodes them anew.
func argumentsStart(arguments []byte) string {
	start := string(arguments[:min(len(arguments), 120)])
	start, _, _ = strings.Cut(start, `\u`)
	if i := strings.IndexFunc(start, func(r rune) bool { return r > '~' }); i >= 0 {
		start = start[:i]
	}
	return strings.TrimRight(strings.ReplaceAll(start, " ", ""), `\}`)
}

func (t trace) equals(u trace) bool {
	sameText := t.size == u.size && (t.text == u.text || t.cut || u.cut)
	sameArguments := strings.HasPrefix(t.arguments, u.arguments) || strings.HasPrefix(u.arguments, t.arguments)
	return t.role == u.role && t.ids == u.ids && sameText && sameArguments
}

// copies returns how many of the first rows the message is a copy of. That is more than one where
// Hermes joined neighbours of one role.
func copies(m *message, rows []trace) int {
	if m.role != rows[0].role {
		return 0
	}
	if m.trace == nil {
		m.trace = new(traceOf(m, 0))
	}
	if m.trace.equals(rows[0]) {
		return 1
	}
	rest := strings.TrimSpace(m.text)
	for n, t := range rows {
		if m.trace.ids != "" || t.role != m.role || t.size == 0 || t.size > len(rest) ||
			t.text != maphash.String(seed, rest[:t.size]) {
			break
		}
		rest = strings.TrimSpace(rest[t.size:])
		if rest == "" {
			return n + 1
		}
	}
	return 0
}

// find returns the first rows from an index on that the message is a copy of, or -1.
func find(m *message, rows []trace, from int) (index, length int) {
	for i := from; i < len(rows); i++ {
		if n := copies(m, rows[i:]); n > 0 {
			return i, n
		}
	}
	return -1, 0
}
