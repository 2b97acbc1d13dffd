package transcript

import (
	"strings"

	"herma/internal/base/unidiff"
)

// Run is neighbouring lines of a diff that are of one kind, without their marks.
type Run struct {
	Kind  string   `json:"kind"` // added, removed, kept or note
	Lines []string `json:"lines"`
	// Start numbers the first line: in the old file if removed, otherwise in the new. 0 is unknown.
	Start int `json:"start,omitzero"`
}

// kindNames are the values of Run.Kind.
var kindNames = [...]string{unidiff.Kept: "kept", unidiff.Added: "added", unidiff.Removed: "removed", unidiff.Note: "note"}

// provenRuns reads the hunks of a valid unified diff.
func provenRuns(hunks string) (runs []Run) {
	for line := range unidiff.Lines(hunks) {
		runs = extend(runs, line.Kind, line.Text, line.Number)
	}
	return runs
}

// DiffRuns colours a diff such as Hermes's own. That may span files and miscount lines, so it is not numbered.
func DiffRuns(diff string) (runs []Run) {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	startsHeader := func(i int) bool {
		return i >= 0 && i+1 < len(lines) && strings.HasPrefix(lines[i], "--- ") && strings.HasPrefix(lines[i+1], "+++ ")
	}
	for i, line := range lines {
		kind, text := unidiff.Classify(line)
		if startsHeader(i) || startsHeader(i-1) {
			kind, text = unidiff.Note, line
		}
		runs = extend(runs, kind, text, 0)
	}
	return runs
}

// extend adds a line to the last run, or begins a new one.
func extend(runs []Run, of unidiff.Kind, text string, start int) []Run {
	kind := kindNames[of]
	text = strings.TrimSuffix(text, "\n")
	if n := len(runs); n > 0 && runs[n-1].Kind == kind {
		runs[n-1].Lines = append(runs[n-1].Lines, text)
		return runs
	}
	return append(runs, Run{Kind: kind, Lines: []string{text}, Start: start})
}
