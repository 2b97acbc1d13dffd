package unidiff

import (
	"cmp"
	"slices"
	"strings"
)

// maxLine bounds the line numbers of a diff. No recorded file has more bytes.
const maxLine = 32 << 20

// op is a run of lines that a diff keeps, or one line that it removes or adds.
type op struct {
	kind  Kind
	count int
	text  string
}

// parseDiff reads a unified diff of one file. It drops the text of context lines, which may be
// redacted: they are taken from the file, and the hash of the result tells whether that was right.
func parseDiff(diff string) (ops []op, ok bool) {
	passed, inHunk := 0, false // lines of the old file
	for line := range strings.Lines(diff) {
		kind, text := Classify(line)
		switch header, isHeader := strings.CutPrefix(line, "@@ -"); {
		case isHeader:
			oldRange, _, _ := strings.Cut(header, " ")
			start, empty, err := parseRange(oldRange)
			if !empty && start > 0 { // an empty range names the line before it
				start--
			}
			if err != nil || start < passed || start > maxLine {
				return nil, false
			}
			ops = append(ops, op{kind: Kept, count: start - passed})
			passed, inHunk = start, true
		case !inHunk:
		case line[0] == '\\': // "No newline at end of file"
			last := &ops[len(ops)-1]
			last.text = strings.TrimSuffix(last.text, "\n")
		case kind == Note || line == "\n":
			return nil, false
		default:
			ops = append(ops, op{kind: kind, count: 1, text: text})
			if kind != Added {
				passed++
			}
		}
	}
	return ops, true
}

// Apply applies a diff by position, or takes it back. The caller checks the result's hash.
func Apply(text, diff string, back bool) (string, bool) {
	ops, ok := parseDiff(diff)
	adds := Added
	if back {
		adds = Removed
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
			end := cmp.Or(strings.IndexByte(text, '\n')+1, len(text))
			if o.kind == Kept {
				out.WriteString(text[:end])
			}
			text = text[end:]
		}
	}
	return out.String() + text, ok
}

// Carry moves the authors of a file's lines through a diff, whose new lines are by the author.
// Lines beyond the end of the list have none.
func Carry[Author any](authors []*Author, diff string, author *Author) []*Author {
	ops, ok := parseDiff(diff)
	if !ok {
		return nil
	}
	var out []*Author
	for _, o := range ops {
		if o.kind == Added {
			out = append(out, author)
			continue
		}
		known := min(o.count, len(authors))
		if o.kind == Kept {
			out = append(append(out, authors[:known]...), make([]*Author, o.count-known)...)
		}
		authors = authors[known:]
	}
	return slices.Concat(out, authors)
}
