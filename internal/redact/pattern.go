package redact

import (
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A Pattern is a user's own shape. If Regexp has a capture group, only group 1
// is replaced. The label defaults to "custom".
type Pattern struct{ Label, Regexp string }

type pattern struct {
	re    *regexp.Regexp
	label string
	rank  int
	// literal is in every match. Looking for it first is some hundred times
	// faster than running the expression.
	literal string
}

func compilePattern(p Pattern, rank int) (pattern, error) {
	label := cleanLabel(cmp.Or(p.Label, "custom"))
	re, err := regexp.Compile(p.Regexp)
	if err != nil {
		return pattern{}, fmt.Errorf("redaction pattern %s: %w", label, err)
	}
	tree, _ := syntax.Parse(p.Regexp, syntax.Perl) // Compile has just parsed the same
	return pattern{re: re, label: label, rank: rank, literal: requiredLiteral(tree)}, nil
}

// requiredLiteral returns the longest text that it can tell every match holds.
func requiredLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches bytes that are not UTF-8.
		if text := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if text := requiredLiteral(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

func (p *pattern) find(s string, found []span) []span {
	if !strings.Contains(s, p.literal) {
		return found
	}
	matches := p.matches(s, 0)
	if len(matches) == 0 {
		return found
	}
	// What a match holds beside a marker must match by itself. Otherwise
	// `id=(.{32})` would eat further into the text each time it is applied.
	for _, piece := range without(matches, markers(s)) {
		for matches[0].end < piece.end {
			matches = matches[1:]
		}
		if whole := matches[0]; piece.start == whole.start && piece.end == whole.end {
			found = append(found, piece)
		} else {
			found = append(found, p.matches(s[piece.start:piece.end], piece.start)...)
		}
	}
	return found
}

// matches lists the pattern's matches in s, which starts at offset in the text.
func (p *pattern) matches(s string, offset int) []span {
	var found []span
	group := 2 * min(p.re.NumSubexp(), 1)
	for _, m := range p.re.FindAllStringSubmatchIndex(s, -1) {
		start, end := m[group], m[group+1]
		if start < 0 { // the match took a branch without the group, as in `a(b)|c`
			start, end = m[0], m[1]
		}
		if start < end {
			found = append(found, span{
				start: offset + start, end: offset + end, lead: offset + start, label: p.label, rank: p.rank,
			})
		}
	}
	return found
}
