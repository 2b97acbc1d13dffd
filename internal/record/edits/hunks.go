package edits

import (
	"strconv"
	"strings"
)

// difflibContext is the number of unchanged lines that Hermes shows around a change.
const difflibContext = 3

// cutLine splits off the first line with its terminator, breaking where Python's splitlines does.
func cutLine(text string) (line, rest string, terminated bool) {
	for i, r := range text {
		switch r {
		case '\n', '\r', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
			end := i + len(string(r))
			if r == '\r' && strings.HasPrefix(text[end:], "\n") {
				end++
			}
			return text[:end], text[end:], true
		}
	}
	return text, "", false
}

// applyDiff applies the diff that Hermes reports for one file, and fails if anything in it
// disagrees with the old text.
//
// Such a diff is not a valid unified one. It has no mark for a missing last newline, so that lines
// run together, and its lines are Python's. It can only be read by walking the old text beside it,
// which is why package unidiff cannot serve here.
func applyDiff(old, diff string) (string, bool) {
	_, diff, found := strings.Cut(diff, "\n@@ ")
	if !found {
		return "", false
	}
	var out strings.Builder
	var oldLine, newLine int // lines passed
	for {
		header, body, _ := strings.Cut(diff, " @@\n")
		from, to, _ := strings.Cut(header, " ")
		oldStart, oldLeft, oldOK := parseRange(from, "-")
		newStart, newLeft, newOK := parseRange(to, "+")
		for ; oldLine < oldStart && old != ""; oldLine, newLine = oldLine+1, newLine+1 {
			var line string
			line, old, _ = cutLine(old)
			out.WriteString(line)
		}
		if !oldOK || !newOK || oldLine != oldStart || newLine != newStart {
			return "", false
		}
		trailing := 0
		for oldLeft > 0 || newLeft > 0 {
			if body == "" {
				return "", false
			}
			op := body[0]
			var line string
			var ok bool
			switch op {
			case '+':
				line, body, ok = cutLine(body[1:])
				ok = ok || old == "" // only the file's last line can be open
			case ' ', '-':
				line, old, _ = cutLine(old)
				body, ok = strings.CutPrefix(body[1:], line)
				oldLine++
				oldLeft--
			}
			if op != '-' {
				out.WriteString(line)
				newLine++
				newLeft--
			}
			trailing++
			if op != ' ' {
				trailing = 0
			}
			if !ok || line == "" || oldLeft < 0 || newLeft < 0 {
				return "", false
			}
		}
		// A hunk is short of context only where the file ends.
		if trailing < difflibContext && old != "" {
			return "", false
		}
		if body == "" {
			return out.String() + old, true
		}
		diff, found = strings.CutPrefix(body, "@@ ")
		if !found {
			return "", false
		}
	}
}

// parseRange reads "-4,5" as the lines before the range and the lines in it.
func parseRange(text, sign string) (before, count int, ok bool) {
	text, signed := strings.CutPrefix(text, sign)
	first, length, hasLength := strings.Cut(text, ",")
	if !hasLength {
		length = "1"
	}
	before, firstErr := strconv.Atoi(first)
	count, lengthErr := strconv.Atoi(length)
	if count > 0 {
		before--
	}
	return before, count, signed && firstErr == nil && lengthErr == nil && before >= 0 && count >= 0
}
