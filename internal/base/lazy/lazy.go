// Package lazy puts off work until it is needed, and does it only once. That matters at every start, because the guard
// starts herma before each of Hermes's tool calls.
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
