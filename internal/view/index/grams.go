package index

import (
	"math/bits"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"herma/internal/base/lists"
)

// A gram is the hash of four characters in a row, in one case, where each run of what is no letter or digit counts as
// one space. In scripts without spaces, such as Chinese, each character and each pair is a gram too. So any part of a
// text has only grams that the text has.
//
// FTS5's own trigram tokenizer would make an index several times the size of the logs.
type gram uint32

const (
	gramBits = 20
	// firstWide is where the scripts of East Asia begin.
	firstWide = 0x2e80
	// mostPerLiteral bounds the grams that are looked up for one piece of a pattern.
	mostPerLiteral = 16
	// anyText is the token of a chunk that must be read for every query.
	anyText = "any"
)

// eachGram calls visit with the grams of a text.
func eachGram(text string, visit func(gram)) {
	hash := func(characters uint64) gram { return gram(characters * 0x9e3779b97f4a7c15 >> (64 - gramBits)) }
	var window uint64 // the last four characters, of 16 bits each
	var last rune
	for _, r := range text {
		if r = normal(r); r == ' ' && last == ' ' {
			continue
		}
		window = window<<16 | uint64(max(1, uint16(r))) // 0 stands for no character yet
		if window>>48 != 0 {
			visit(hash(window))
		}
		if r >= firstWide {
			visit(hash(window & 0xffff))
			if last >= firstWide {
				visit(hash(window & 0xffffffff))
			}
		}
		last = r
	}
}

// normal is the same for all cases of a letter, and a space for what is no letter or digit.
func normal(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z':
		return r - 'a' + 'A'
	case 'A' <= r && r <= 'Z' || '0' <= r && r <= '9':
		return r
	case r < utf8.RuneSelf:
		return ' '
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	if unicode.IsLetter(least) || unicode.IsDigit(least) {
		return least
	}
	return ' '
}

// appendToken spells a gram as a word of FTS5's.
func (g gram) appendToken(text []byte) []byte {
	const digits = "0123456789abcdefghijklmnopqrstuv"
	return append(text, digits[g>>15], digits[g>>10&31], digits[g>>5&31], digits[g&31])
}

// gramSet collects the grams of one chunk.
type gramSet [1 << gramBits / 64]uint64

func (s *gramSet) add(g gram) { s[g/64] |= 1 << (g % 64) }

// take empties the set, and returns the document that FTS5 is given for a chunk of some size. Text that hardly repeats,
// such as base64, would take more room in the index than in the log, and is left to be read.
func (s *gramSet) take(size int64) string {
	var text []byte
	count := int64(0)
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			text = append(gram(64*i+bits.TrailingZeros64(word)).appendToken(text), ' ')
			count++
		}
	}
	clear(s[:])
	if count > max(1000, size/2) {
		return anyText
	}
	return string(text)
}

// expression is the FTS5 query for the chunks in which all the patterns may match. It is empty if any chunk may.
func expression(patterns []*regexp.Regexp) string {
	needed := join(" AND ", lists.Map(patterns, func(pattern *regexp.Regexp) string {
		parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
		return needs(parsed)
	}))
	if needed == "" {
		return ""
	}
	return needed + " OR " + anyText
}

func needs(re *syntax.Regexp) string {
	parts := lists.Map(re.Sub, needs)
	switch {
	case re.Op == syntax.OpLiteral:
		var tokens []string
		eachGram(string(re.Rune), func(g gram) { tokens = append(tokens, string(g.appendToken(nil))) })
		for i := 0; i < len(tokens); i += 1 + len(tokens)/mostPerLiteral {
			parts = append(parts, tokens[i])
		}
		return join(" AND ", parts)
	case re.Op == syntax.OpAlternate && !slices.Contains(parts, ""):
		return join(" OR ", parts)
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		return join(" AND ", parts)
	}
	return ""
}

// join joins the parts that are not empty.
func join(operator string, parts []string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return "(" + strings.Join(parts, operator) + ")"
}
