// Package finding is the one form in which a check says what it found. It does no I/O.
package finding

import (
	"slices"
	"strings"
	"time"
)

// A Severity is how much a finding matters.
type Severity string

// The severities of health and audit, from the gravest down. The checks before an update have their own.
const (
	Serious Severity = "serious"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// A Finding is the result of a check. Its JSON is a contract of 'herma health' and 'herma audit'.
type Finding struct {
	// ID names a finding of health for as long as it lasts.
	ID string `json:"id,omitempty"`
	// Profile is empty for what concerns all profiles.
	Profile  string   `json:"profile"`
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Problem  string   `json:"problem"`
	// Detail is what some other program said of the problem, such as an error. The agent may have written it.
	Detail string    `json:"detail,omitempty"`
	Fix    string    `json:"fix"`
	Since  time.Time `json:"since,omitzero"`
	// Until is when the finding lapses even if nothing is mended.
	Until time.Time `json:"until,omitzero"`
	// Path is the file that Problem and Fix name, if the user may have chosen its name.
	Path string `json:"-"`
	// Anonymous, unless it is empty, is Problem without some other name that the user or the agent chose.
	Anonymous string `json:"anonymous,omitempty"`
}

// IsProblem reports whether the finding is more than a note.
func (f Finding) IsProblem() bool { return f.Severity != Note }

// Covers reports whether a name is an id, or its first parts: "platform" covers "platform:irc".
func Covers(name, id string) bool { return strings.HasPrefix(id+":", name+":") }

// Sort puts findings into the order of their severities, and keeps the order within each.
func Sort(findings []Finding, gravestFirst ...Severity) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(gravestFirst, a.Severity) - slices.Index(gravestFirst, b.Severity)
	})
}
