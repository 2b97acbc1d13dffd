// Package finding is the one form in which a check says what it found. It does no I/O.
package finding

import "slices"

// A Severity is how much a finding matters. Each set of checks has its own, and lists them from the gravest down.
type Severity string

// A Finding is the result of a check. Its JSON is a contract of 'herma audit'.
type Finding struct {
	// Profile is empty for what concerns all profiles.
	Profile  string   `json:"profile"`
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
	// Path is the file that Problem and Fix name, if the user may have chosen its name.
	Path string `json:"-"`
	// Anonymous, unless it is empty, is Problem without some other name that the user chose.
	Anonymous string `json:"-"`
}

// Sort puts findings into the order of their severities, and keeps the order within each.
func Sort(findings []Finding, gravestFirst ...Severity) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(gravestFirst, a.Severity) - slices.Index(gravestFirst, b.Severity)
	})
}
