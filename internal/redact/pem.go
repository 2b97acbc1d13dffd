package redact

import (
	"regexp"
	"strings"
	"sync"
)

const (
	pemDashes = "-----"
	pemBegin  = pemDashes + "BEGIN "
	pemEnd    = pemDashes + "END "
)

// pemBody matches the lines of a key that has no END line. Between them may be
// escaped newlines, diff prefixes, line numbers and the quotes of source code.
// A short run counts only as a whole last line (group 1), to spare the first
// word of whatever follows.
var pemBody = sync.OnceValue(func() *regexp.Regexp {
	const (
		gap    = `(?:[\s"',+>#-]|\\+[nrt"]|\d+[|:])*`
		line   = `(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment): [ ,.\w-]*)`
		margin = `(?:\n|\\+n)[ \t]*(?:\d+[|:])?[ +-]?`
	)
	return regexp.MustCompile(
		`^((?:` + gap + line + `)*)(?:\r|\\+r)?(?:` + margin + `([A-Za-z0-9+/=]{1,15})(?:$|[\r\n"'\\]|\.\.\.))?`)
})

// matchPEM matches a private key from its BEGIN line to its END line, or as far
// as its lines go if the text or another key starts before that.
func matchPEM(s string, at int) hit {
	start := at - len(pemDashes)
	body := armourEnd(s, start, pemBegin)
	if body < 0 {
		return hit{}
	}
	limit := len(s)
	for i := body; ; i++ {
		n := strings.Index(s[i:], pemDashes)
		if n < 0 {
			break
		}
		i += n
		if end := armourEnd(s, i, pemEnd); end >= 0 {
			return hit{lead: start, start: start, end: end, resume: i}
		}
		if armourEnd(s, i, pemBegin) >= 0 {
			limit = i
			break
		}
	}
	m := pemBody().FindStringSubmatchIndex(s[body:limit])
	if length := max(m[3], m[5]); length > 0 {
		return hit{lead: start, start: start, end: body + length}
	}
	return hit{} // a header that is only mentioned
}

// armourEnd returns the end of a private key's BEGIN or END line at i, or -1.
func armourEnd(s string, i int, opening string) int {
	if !hasAt(s, i, opening) {
		return -1
	}
	end := i + len(opening)
	for end < len(s) && (s[end] == ' ' || is(s[end], upperDigit)) {
		end++
	}
	if !strings.HasSuffix(strings.TrimSuffix(s[i:end], " BLOCK"), "PRIVATE KEY") || !hasAt(s, end, pemDashes) {
		return -1
	}
	return end + len(pemDashes)
}
