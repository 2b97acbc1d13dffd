package filehistory

import (
	"slices"
	"strconv"
	"strings"
)

// maxLine bounds the line numbers of a diff. No recorded file has more bytes.
const maxLine = 32 << 20

// op is a run of lines that a diff keeps (' '), or one line that it removes ('-') or adds ('+').
type op struct {
	kind  byte
	count int
	text  string
}

// parseDiff reads a unified diff of one file. It drops the text of context lines, which may be
// redacted: they are taken from the file, and the hash of the result tells whether that was right.
func parseDiff(diff string) (ops []op, ok bool) {
	passed, inHunk := 0, false // lines of the old file
	for line := range strings.Lines(diff) {
		switch kind := line[0]; {
		case strings.HasPrefix(line, "@@ -"):
			span, _, _ := strings.Cut(line[len("@@ -"):], " ")
			first, count, _ := strings.Cut(span, ",")
			start, err := strconv.Atoi(first)
			if count != "0" && start > 0 { // an empty span names the line before it
				start--
			}
			if err != nil || start < passed || start > maxLine {
				return nil, false
			}
			ops = append(ops, op{kind: ' ', count: start - passed})
			passed = start
			inHunk = true
		case !inHunk:
		case kind == ' ' || kind == '-' || kind == '+':
			ops = append(ops, op{kind, 1, line[1:]})
			if kind != '+' {
				passed++
			}
		case kind == '\\':
			last := &ops[len(ops)-1]
			last.text = strings.TrimSuffix(last.text, "\n")
		default:
			return nil, false
		}
	}
	return ops, true
}

// Patch applies a diff by position, or takes it back. The caller checks the result's hash.
func Patch(text, diff string, back bool) (string, bool) {
	ops, ok := parseDiff(diff)
	adds := byte('+')
	if back {
		adds = '-'
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, o := range ops {
		if o.kind == adds {
			out.WriteString(o.text)
			continue
		}
		for range o.count {
			if text == "" {
				return "", false
			}
			end := strings.IndexByte(text, '\n') + 1
			if end == 0 {
				end = len(text)
			}
			if o.kind == ' ' {
				out.WriteString(text[:end])
			}
			text = text[end:]
		}
	}
	return out.String() + text, ok
}

// Carry moves the authors of a file's lines through a diff, whose new lines are by the author.
// Lines beyond the end of the list have none.
func Carry(authors []*Edit, diff string, author *Edit) []*Edit {
	ops, ok := parseDiff(diff)
	if !ok {
		return nil
	}
	var out []*Edit
	for _, o := range ops {
		if o.kind == '+' {
			out = append(out, author)
			continue
		}
		known := min(o.count, len(authors))
		if o.kind == ' ' {
			out = append(append(out, authors[:known]...), make([]*Edit, o.count-known)...)
		}
		authors = authors[known:]
	}
	return slices.Concat(out, authors)
}
