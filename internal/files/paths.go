package files

import (
	"path"
	"strings"
)

func hasDrive(p string) bool { return len(p) > 2 && p[1] == ':' && (p[2] == '/' || p[2] == '\\') }

// slashed is a recorded path in its one spelling, whichever system it is from.
func slashed(p string) string {
	if hasDrive(p) {
		p = strings.ReplaceAll(p, `\`, "/")
	}
	if p == "" {
		return ""
	}
	return path.Clean(p)
}

func isAbs(p string) bool { return path.IsAbs(p) || hasDrive(p) }

// inProject returns a recorded path relative to the project, if it lies there.
func (h *History) inProject(p string) (string, bool) {
	if !isAbs(p) {
		first, _, _ := strings.Cut(p, "/")
		return p, first != ".." && !strings.HasPrefix(first, "~")
	} else if h.Project == "" {
		return p, false
	}
	return strings.CutPrefix(p, strings.TrimSuffix(h.Project, "/")+"/")
}
