package transcript

import (
	"strings"
	"unicode/utf8"
)

// budget is how much text an item may still take.
type budget struct {
	bytes   int // in all
	perText int // bytes of one tool text; a message may take all
	lines   int // of one tool text
	parts   int // fields and edits
	clipped bool
	// fromEnd takes the end of a tool text, where a command that fails says why.
	fromEnd bool
}

var (
	pageBudget  = budget{bytes: 32 << 10, perText: 6 << 10, lines: 80, parts: 60}
	wholeBudget = budget{bytes: 16 << 20, perText: 8 << 20, lines: 200_000, parts: 5000}
)

// message takes the start of a message.
func (r *budget) message(text string) string { return r.take(text, r.bytes) }

// text takes the start of an argument, an output or a diff.
func (r *budget) text(text string) string {
	limit, end, lines := min(r.perText, r.bytes), 0, 0
	for line := range strings.Lines(text) {
		lines++
		if lines > r.lines || end >= limit {
			break
		}
		end += len(line)
	}
	if r.fromEnd && min(limit, end) < len(text) {
		return r.tail(text, limit)
	}
	return r.take(text, min(limit, end))
}

// cutMark stands for the start of a text of which only the end is shown.
const cutMark = "…\n"

func (r *budget) tail(text string, limit int) string {
	text = text[len(text)-min(len(text), max(0, limit-len(cutMark))):]
	for excess := strings.Count(text, "\n") - r.lines; excess >= 0; excess-- {
		_, text, _ = strings.Cut(text, "\n")
	}
	r.clipped = true
	return r.take(cutMark+strings.ToValidUTF8(text, ""), limit)
}

func (r *budget) take(text string, limit int) string {
	if len(text) > limit {
		for limit > 0 && !utf8.RuneStart(text[limit]) {
			limit--
		}
		// A copy, so that a page does not hold on to each whole event.
		text = strings.Clone(text[:limit])
		r.clipped = true
	}
	r.bytes -= len(text)
	return text
}

// part reports whether one more field or edit fits.
func (r *budget) part() bool {
	r.parts--
	r.clipped = r.clipped || r.parts < 0
	return r.parts >= 0
}
