package transcript

import (
	"strconv"
	"strings"
)

// Run is neighbouring lines of a diff that are of one kind, without their marks.
type Run struct {
	Kind  string   `json:"kind"` // added, removed, kept or note
	Lines []string `json:"lines"`
	// Start numbers the first line: in the old file if removed, otherwise in the new. 0 is unknown.
	Start int `json:"start,omitzero"`
}

// hunksOf drops the header of one file's diff, which only repeats its path.
func hunksOf(diff string) string {
	if i := strings.Index(diff, "\n@@"); i >= 0 && !strings.HasPrefix(diff, "@@") {
		return diff[i+1:]
	}
	if strings.HasPrefix(diff, "--- ") {
		return ""
	}
	return diff
}

// provenRuns reads the hunks of a valid unified diff.
func provenRuns(hunks string) []Run {
	var runs []Run
	var before, after int
	for line := range strings.Lines(hunks) {
		kind, text := classify(line)
		start := after
		switch kind {
		case "note":
			start = 0
			if ranges := strings.Fields(text); len(ranges) >= 3 && ranges[0] == "@@" {
				before = rangeStart(ranges[1])
				after = rangeStart(ranges[2])
			}
		case "removed":
			start = before
			before++
		case "added":
			after++
		default:
			before++
			after++
		}
		runs = extend(runs, kind, text, start)
	}
	return runs
}

// reportedRuns colours Hermes's own diff. That may span files and miscount lines, so it is not numbered.
func reportedRuns(diff string) []Run {
	var runs []Run
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	header := func(i int) bool {
		return i >= 0 && i+1 < len(lines) && strings.HasPrefix(lines[i], "--- ") && strings.HasPrefix(lines[i+1], "+++ ")
	}
	for i, line := range lines {
		kind, text := classify(line)
		if header(i) || header(i-1) {
			kind, text = "note", line
		}
		runs = extend(runs, kind, text, 0)
	}
	return runs
}

func classify(line string) (kind, text string) {
	line = strings.TrimSuffix(line, "\n")
	switch {
	case line == "":
		return "kept", ""
	case line[0] == '+':
		return "added", line[1:]
	case line[0] == '-':
		return "removed", line[1:]
	case line[0] == ' ':
		return "kept", line[1:]
	}
	return "note", line
}

// rangeStart reads 12 from "-12,3".
func rangeStart(text string) int {
	start, _, _ := strings.Cut(text[1:], ",")
	n, _ := strconv.Atoi(start)
	return n
}

func extend(runs []Run, kind, text string, start int) []Run {
	if n := len(runs); n > 0 && runs[n-1].Kind == kind {
		runs[n-1].Lines = append(runs[n-1].Lines, text)
		return runs
	}
	return append(runs, Run{kind, []string{text}, start})
}
