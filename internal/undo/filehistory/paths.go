package filehistory

import (
	"strings"

	"herma/internal/record/edits"
)

// slashed is a recorded path in its one spelling. One that is not known stays empty.
func slashed(p string) string {
	if p == "" {
		return ""
	}
	return edits.Clean(p)
}

// InProject returns a recorded path relative to the project, if it lies there.
func (h *History) InProject(p string) (string, bool) {
	if !edits.IsAbs(p) {
		first, _, _ := strings.Cut(p, "/")
		return p, first != ".." && !strings.HasPrefix(first, "~")
	}
	if h.Project == "" {
		return p, false
	}
	return strings.CutPrefix(p, strings.TrimSuffix(h.Project, "/")+"/")
}
