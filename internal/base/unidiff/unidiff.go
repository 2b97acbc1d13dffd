// Package unidiff reads, applies and reverses the unified diff of one file.
//
// It is written by hand because the diffs of a log are redacted: their context lines may no longer match the file, and
// libraries refuse such a diff. Apply goes by position alone, and its caller checks the hash of the result.
package unidiff

import (
	"iter"
	"strconv"
	"strings"
)

// Kind says what a line of a diff is.
type Kind int

// The kinds. A Note is any line that is not the file's, such as the header of a hunk.
const (
	Kept Kind = iota
	Added
	Removed
	Note
)

// marks has the first character of a Kept, an Added and a Removed line.
const marks = " +-"

// Line is a line of a diff.
type Line struct {
	Kind Kind
	// Text has its line end, and lacks its mark unless it is a Note.
	Text string
	// Number counts from 1, in the old file for a Removed line and otherwise in the new. It is 0 for a Note.
	Number int
}

// Classify splits a line into its kind and its text. An empty line counts as Kept.
func Classify(line string) (Kind, string) {
	if line == "" || line == "\n" {
		return Kept, line
	}
	if kind := strings.IndexByte(marks, line[0]); kind >= 0 {
		return Kind(kind), line[1:]
	}
	return Note, line
}

// Hunks drops the header of one file's diff, which only repeats its path.
func Hunks(diff string) string {
	if i := strings.Index(diff, "\n@@"); i >= 0 && !strings.HasPrefix(diff, "@@") {
		return diff[i+1:]
	}
	if strings.HasPrefix(diff, "--- ") {
		return ""
	}
	return diff
}

// Lines yields the lines of hunks, whether or not they are valid.
func Lines(hunks string) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		var inOld, inNew int
		for text := range strings.Lines(hunks) {
			line := Line{Number: inNew}
			line.Kind, line.Text = Classify(text)
			switch line.Kind {
			case Note:
				line.Number = 0
				if fields := strings.Fields(text); len(fields) >= 3 && fields[0] == "@@" {
					inOld, _, _ = parseRange(fields[1][1:])
					inNew, _, _ = parseRange(fields[2][1:])
				}
			case Removed:
				line.Number = inOld
				inOld++
			case Added:
				inNew++
			case Kept:
				inOld++
				inNew++
			}
			if !yield(line) {
				return
			}
		}
	}
}

// parseRange reads a range such as "12,3".
func parseRange(text string) (start int, empty bool, err error) {
	first, count, _ := strings.Cut(text, ",")
	start, err = strconv.Atoi(first)
	return start, count == "0", err
}

// Size counts the lines that a diff adds and removes.
func Size(diff string) (added, removed int) {
	_, hunks, _ := strings.Cut(diff, "\n@@")
	return strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
}
