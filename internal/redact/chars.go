package redact

import "strings"

// A class is a set of bytes.
type class uint16

const (
	alnum      class = 1 << iota
	upperDigit       // capitals and digits
	hexDigit
	digit
	word       // alnum and _-
	alnumUnder // alnum and _
	alnumDash  // alnum and -
	bearerChar // word and .~+/=
	base64Char // word and +/=
	valueChar  // word and ./+
	labelChar  // word, the dot, and all but ASCII
	space      // ASCII white space
	backslash
	authorityEnd // what ends the user, password and host of a URL in running text
	valueEnd     // what ends an assigned value
)

const anyWord = word | bearerChar | base64Char | valueChar | labelChar

// classesOf gives the classes that a set of ASCII characters belongs to. A character may be in several sets.
var classesOf = map[string]class{
	"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ": alnum | alnumUnder | alnumDash | anyWord | upperDigit,
	"abcdefghijklmnopqrstuvwxyz":           alnum | alnumUnder | alnumDash | anyWord,
	"0123456789ABCDEFabcdef":               hexDigit,
	"0123456789":                           digit,
	" \t\n\f\r\\\"'`<>()[]{},;&|":          valueEnd,
	"_":                                    alnumUnder | anyWord,
	"-":                                    alnumDash | anyWord,
	".~+/=":                                bearerChar,
	"+/=":                                  base64Char,
	"./+":                                  valueChar,
	".":                                    labelChar,
	" \t\n\f\r":                            space | authorityEnd,
	`\`:                                    backslash,
	"/\\\"'`<>":                            authorityEnd,
}

var classes = func() (table [256]class) {
	for chars, c := range classesOf {
		for i := range len(chars) {
			table[chars[i]] |= c
		}
	}
	for b := 0x80; b < len(table); b++ {
		table[b] = labelChar
	}
	return table
}()

func is(b byte, c class) bool { return classes[b]&c != 0 }

// run returns the end of the run of class c that starts at i.
func run(s string, i int, c class) int {
	for i < len(s) && is(s[i], c) {
		i++
	}
	return i
}

// runUntil returns the position of the first byte of class c from i on, or the end of the text.
func runUntil(s string, i int, c class) int {
	for i < len(s) && !is(s[i], c) {
		i++
	}
	return i
}

// hasRun reports whether n bytes of class c start at i.
func hasRun(s string, i, n int, c class) bool {
	return i+n <= len(s) && run(s[:i+n], i, c) == i+n
}

func hasAt(s string, i int, prefix string) bool {
	return i >= 0 && i <= len(s) && strings.HasPrefix(s[i:], prefix)
}

// foldedAt is hasAt for a word of small ASCII letters, in any case.
func foldedAt(s string, i int, letters string) bool {
	if i+len(letters) > len(s) {
		return false
	}
	for j := range len(letters) {
		if s[i+j]|0x20 != letters[j] {
			return false
		}
	}
	return true
}

// atWordStart reports whether no letter or digit comes before i, other than the
// last one of an escape such as \n, \u00a0 or %20.
func atWordStart(s string, i int) bool {
	return i == 0 || !is(s[i-1], alnum) ||
		hasAt(s, i-2, `\`) && strings.IndexByte("nrt", s[i-1]) >= 0 ||
		hasAt(s, i-6, `\u`) && hasRun(s, i-4, 4, hexDigit) ||
		hasAt(s, i-3, "%") && hasRun(s, i-2, 2, hexDigit)
}

// skipSpace skips white space, also where it is escaped, to any depth.
func skipSpace(s string, i int) int {
	for {
		i = run(s, i, space)
		j := run(s, i, backslash)
		switch {
		case j == i || j == len(s):
			return i
		case s[j] == 'n' || s[j] == 'r' || s[j] == 't':
			i = j + 1
		case s[j] == 'u' && hasRun(s, j+1, 4, hexDigit):
			i = j + 5
		default:
			return i
		}
	}
}

// skipQuote skips one quote, which may be escaped.
func skipQuote(s string, i int) int {
	if j := run(s, i, backslash); j < len(s) && (s[j] == '"' || s[j] == '\'' || s[j] == '`') {
		return j + 1
	}
	return i
}

// skipBlanks skips spaces, and so stays on its line.
func skipBlanks(s string, i int) int {
	for hasAt(s, i, " ") {
		i++
	}
	return i
}
