// Package repeats tells when an agent makes the same tool calls with the same results again and again.
package repeats

import (
	"hash/crc32"
	"strings"
)

// longestCycle is the most steps that a loop may have before it begins again.
const longestCycle = 4

// A Counter follows the steps of one turn. Its zero value is ready for use, and it can be copied and stored as JSON.
type Counter struct {
	// Recent holds the latest steps, the newest first.
	Recent [longestCycle]uint32 `json:"recent"`
	// Matched[i] counts the latest steps in a row that equal the step i+1 before them.
	Matched [longestCycle]int `json:"matched"`
}

// Add takes the next step, and returns how often the cycle that ends with it has now run. That is 1 for a new step.
func (c *Counter) Add(step uint32) (times int) {
	for i, earlier := range c.Recent {
		c.Matched[i]++
		if earlier != step {
			c.Matched[i] = 0
		}
		times = max(times, c.Matched[i]/(i+1)+1)
	}
	copy(c.Recent[1:], c.Recent[:])
	c.Recent[0] = step
	return times
}

// WithCall adds a call to a step. A step starts as 0, and holds the calls of one reply and their results.
func WithCall(step uint32, tool string, arguments []byte) uint32 {
	return crc32.Update(crc32.Update(step, crc32.IEEETable, []byte(tool)), crc32.IEEETable, arguments)
}

// WithResult adds a result to a step. It leaves out the notes that Hermes adds to a repeated result, since they count up.
func WithResult(step uint32, output string) uint32 {
	for _, note := range []string{"[hermes note: ", "[Tool loop "} {
		output, _, _ = strings.Cut(output, note)
	}
	return crc32.Update(step, crc32.IEEETable, []byte(strings.TrimSpace(output)))
}
