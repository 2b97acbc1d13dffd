package redact

import (
	"sort"
	"strings"
)

// Diff redacts a unified diff. It reads the old and the new text without their
// prefixes, so it finds what Text finds in the files. A secret over several
// lines leaves a marker on each of them, and hunk counts stay right.
func (r *Redactor) Diff(s string, c Counts) string {
	for range maxPasses {
		found := r.findInSide(s, '+', nil)
		found = r.findInSide(s, '-', found)
		if len(found) == 0 {
			break
		}
		found = without(without(resolve(s, found), markers(s)), diffFrame(s))
		if len(found) == 0 {
			break
		}
		s = replace(s, found, c)
	}
	return s
}

// findInSide adds the matches in the lines of diff that do not start with
// other, at their positions in diff.
func (r *Redactor) findInSide(diff string, other byte, found []span) []span {
	var side strings.Builder
	side.Grow(len(diff))
	eachSideLine(diff, other, func(_ int, text string) { side.WriteString(text) })
	matches := r.find(side.String(), nil)
	if len(matches) == 0 {
		return found
	}

	type line struct{ inSide, inDiff int }
	var lines []line
	length := 0
	eachSideLine(diff, other, func(at int, text string) {
		lines = append(lines, line{length, at})
		length += len(text)
	})
	inDiff := func(i int) int {
		l := lines[sort.Search(len(lines), func(n int) bool { return lines[n].inSide > i })-1]
		return l.inDiff + i - l.inSide
	}
	for _, m := range matches {
		m.lead, m.start, m.end = inDiff(m.lead), inDiff(m.start), inDiff(m.end-1)+1
		found = append(found, m)
	}
	return found
}

// eachSideLine passes on the text and position of each line that does not start
// with other.
func eachSideLine(diff string, other byte, visit func(at int, text string)) {
	at := 0
	for line := range strings.Lines(diff) {
		if n := framePrefix(line); line[0] != other && n < len(line) {
			visit(at+n, line[n:])
		}
		at += len(line)
	}
}

// framePrefix returns how much of a line is the diff's own syntax.
func framePrefix(line string) int {
	const noNewline = `\ No newline at end of file`
	switch {
	case line[0] == '+' || line[0] == '-' || line[0] == ' ':
		return 1
	case strings.HasPrefix(line, noNewline):
		return len(noNewline)
	case strings.HasPrefix(line, "@@ "):
		if i := strings.Index(line, " @@"); i >= 0 {
			return i + len(" @@")
		}
	}
	return 0
}

// diffFrame lists the diff's own syntax and its line ends.
func diffFrame(diff string) []interval {
	var frame []interval
	at := 0
	for line := range strings.Lines(diff) {
		if n := framePrefix(line); n > 0 {
			frame = append(frame, interval{at, at + n})
		}
		if text, ok := strings.CutSuffix(line, "\n"); ok {
			frame = append(frame, interval{at + len(strings.TrimSuffix(text, "\r")), at + len(line)})
		}
		at += len(line)
	}
	return frame
}
