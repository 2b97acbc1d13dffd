package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Rules says what to redact besides the built-in shapes.
type Rules struct {
	// Salt is the salt that Known was made with.
	Salt []byte
	// Known recognises values. Of two names for one value, the first wins.
	Known    []Fingerprint
	Patterns []Pattern
	// Allow holds regular expressions. A match of any kind is kept if one of
	// them matches its whole text.
	Allow []string
	// Issued keeps to the shapes of keys that a vendor issues, standing alone. It is for
	// files that must still work afterwards, where "token = next()" is code.
	Issued bool
}

// Counts tallies redacted secrets by label. A nil Counts is allowed.
type Counts map[string]int

// A Redactor applies one set of rules. It is safe for concurrent use.
type Redactor struct {
	shapes   *shapeIndex
	known    *knownIndex
	patterns []pattern
	allow    []*regexp.Regexp
	issued   bool
}

// New checks and compiles the rules.
func New(rules Rules) (*Redactor, error) {
	known, err := newKnownIndex(rules.Salt, rules.Known)
	if err != nil {
		return nil, err
	}
	r := &Redactor{shapes: builtinShapes(), known: known, issued: rules.Issued}
	for i, p := range rules.Patterns {
		compiled, err := compilePattern(p, maxShapes+len(infixes)+i)
		if err != nil {
			return nil, err
		}
		r.patterns = append(r.patterns, compiled)
	}
	for _, expr := range rules.Allow {
		re, err := regexp.Compile(expr)
		if err != nil {
			return nil, fmt.Errorf("redaction exception: %w", err)
		}
		re.Longest() // so that a match of the whole text is found if there is one
		r.allow = append(r.allow, re)
	}
	return r, nil
}

// WithoutShapes returns a redactor that finds only the known values and the user's patterns.
func (r *Redactor) WithoutShapes() *Redactor {
	narrowed := *r
	narrowed.shapes = nil
	return &narrowed
}

// maxPasses bounds the search for secrets that only show once their neighbour
// has become a marker. Built-in shapes settle in two or three passes; a pattern
// such as `\ba` would take one for each letter of "aaaa…".
const maxPasses = 8

// Text redacts s. When there is nothing to redact it returns s without
// allocating.
func (r *Redactor) Text(s string, c Counts) string {
	return r.text(s, nil, c)
}

// Field redacts the value of a named field, such as a JSON member: as Text
// does, and as if it were assigned to name.
func (r *Redactor) Field(name, value string, c Counts) string {
	var found []span
	if r.shapes != nil && endsInAssignedName(name) {
		if start, end := assignedValue(value, 0); start < end {
			found = append(found, span{start: start, end: end, lead: start, label: labelAssignment, rank: len(agitShapes) - 1})
		}
	}
	if r.shapes != nil && !r.issued && mayNameASecret(name) && !strings.ContainsAny(value, " \n") {
		before := name + `:"`
		if h := matchShortAssignment(before+value+`"`, len(name)); h.start == len(before) && h.end == len(before)+len(value) {
			found = append(found, span{end: len(value), label: labelAssignment, rank: maxShapes})
		}
	}
	return r.text(value, found, c)
}

func (r *Redactor) text(s string, found []span, c Counts) string {
	for range maxPasses {
		found = r.find(s, found)
		if len(found) == 0 {
			break
		}
		found = withinJSON(s, without(resolve(s, found), markers(s)))
		if len(found) == 0 {
			break
		}
		s = replace(s, found, c)
		found = found[:0]
	}
	return s
}

// find adds every match in s to found, and drops those that are allowed.
func (r *Redactor) find(s string, found []span) []span {
	if r.shapes != nil {
		found = r.shapes.find(s, found)
	}
	if r.issued {
		found = slices.DeleteFunc(found, func(m span) bool { return !isIssued(s, m) })
	}
	found = r.known.find(s, found)
	for i := range r.patterns {
		found = r.patterns[i].find(s, found)
	}
	return slices.DeleteFunc(found, func(m span) bool {
		return r.allowed(s[m.start:m.end]) || m.lead != m.start && r.allowed(s[m.lead:m.end])
	})
}

func (r *Redactor) allowed(match string) bool {
	return slices.ContainsFunc(r.allow, func(re *regexp.Regexp) bool {
		at := re.FindStringIndex(match)
		return at != nil && at[1]-at[0] == len(match)
	})
}
