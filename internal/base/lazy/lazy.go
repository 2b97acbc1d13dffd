// Package lazy puts off work that would otherwise be done at every start. The guard starts herma
// before each of Hermes's tool calls.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern on first use.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// FirstGroup returns what the first group of a pattern matches in a text, or "".
func FirstGroup(pattern *regexp.Regexp, text string) string {
	if m := pattern.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}
