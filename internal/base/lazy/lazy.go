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
