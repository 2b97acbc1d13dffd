package edits

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Unified is a proven edit as a valid unified diff, from nothing if the earlier content is unknown.
func (e Edit) Unified() string {
	label := func(side string) string {
		name := side + strings.TrimPrefix(e.Path, "/")
		if strings.ContainsAny(name, "\n\r\t") {
			return strconv.Quote(name)
		}
		return name
	}
	if e.Before != nil && *e.Before != e.After && *e.Before != "" {
		return udiff.Unified(label("a/"), label("b/"), *e.Before, e.After)
	}
	from := "/dev/null"
	if e.Before != nil {
		from = label("a/")
	}
	header := "--- " + from + "\n+++ " + label("b/") + "\n"
	if e.After == "" || e.Before != nil && *e.Before == e.After {
		return header
	}
	body, ended := strings.CutSuffix(e.After, "\n")
	end := "\n"
	if !ended {
		end = "\n\\ No newline at end of file\n"
	}
	hunk := fmt.Sprintf("@@ -0,0 +1,%d @@\n", strings.Count(body, "\n")+1)
	return header + hunk + "+" + strings.ReplaceAll(body, "\n", "\n+") + end
}
