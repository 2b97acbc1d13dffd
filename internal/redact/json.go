package redact

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
)

// escapeLetters may follow a backslash in JSON.
const escapeLetters = `"\/bfnrtu`

// escapeStart moves start back, not below floor, to the start of the escape that
// it is in. It takes every backslash, which is right at any depth of nesting.
func escapeStart(s string, floor, start int) int {
	if u := unicodeEscapeAround(s, floor, start); u >= 0 {
		start = u
	} else if strings.IndexByte(escapeLetters, s[start]) < 0 {
		return start
	}
	for start > floor && s[start-1] == '\\' {
		start--
	}
	return start
}

// escapeEnd moves end on to the end of the escape that it is in.
func escapeEnd(s string, floor, end int) int {
	if u := unicodeEscapeAround(s, floor, end); u >= 0 {
		return u + len(`\u0000`)
	}
	backslashes := end - floor - len(strings.TrimRight(s[floor:end], `\`))
	if backslashes%2 == 1 && end < len(s) && strings.IndexByte(escapeLetters, s[end]) >= 0 {
		return end + 1
	}
	return end
}

// unicodeEscapeAround returns the start of the \uXXXX that i cuts, or -1.
func unicodeEscapeAround(s string, floor, i int) int {
	for u := max(floor, i-5); u < i; u++ {
		if hasAt(s, u, `\u`) && hasRun(s, u+2, 4, hexDigit) {
			return u
		}
	}
	return -1
}

// withinJSON fits spans to the values of s if s is a JSON object, array or
// string. A span that reaches over several values leaves a marker in each and
// spares the punctuation and member names between them.
func withinJSON(s string, spans []span) []span {
	text := strings.TrimSpace(s)
	if len(spans) == 0 || text == "" || strings.IndexByte(`{["`, text[0]) < 0 ||
		!jsontext.Value(s).IsValid(jsonobj.Loose) {
		return spans
	}
	var out []span
	for at := 0; at < len(s) && len(spans) > 0; {
		start, end, isString := at, run(s, at, valueChar), s[at] == '"'
		switch {
		case isString:
			start = at + 1
			end = stringEnd(s, at+1)
			at = end + 1
		case end > start:
			at = end
		default:
			at++
			continue
		}
		isName := isString && hasAt(s, run(s, at, space), ":")
		for len(spans) > 0 && spans[0].end <= start {
			spans = spans[1:]
		}
		for i := 0; i < len(spans) && spans[i].start < end && start < end; i++ {
			piece := spans[i]
			if isName && piece.start < start && piece.end > end {
				continue
			}
			spans[i].continued = true
			if !isString {
				piece.start, piece.end, piece.quoted = start, end, true
				out = append(out, piece)
				break
			}
			piece.start, piece.end = max(piece.start, start), min(piece.end, end)
			out = append(out, piece)
		}
	}
	return out
}

// stringEnd returns the position of the quote that ends a valid JSON string.
func stringEnd(s string, i int) int {
	for ; s[i] != '"'; i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return i
}
