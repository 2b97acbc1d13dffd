package search

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/record/eventlog"
)

// A prefilter is what a text must hold for a pattern to match in it: a run of characters that JSON never
// escapes, or all of some prefilters, or any of them. So it holds for a stored line too, and most lines
// are never decoded. Its zero value is always passed.
type prefilter struct {
	run     []byte
	anyCase bool // of the run
	parts   []prefilter
	any     bool
}

func newPrefilter(pattern *regexp.Regexp) *prefilter {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	return new(prefilterOf(parsed))
}

func prefilterOf(re *syntax.Regexp) (n prefilter) {
	n.any = re.Op == syntax.OpAlternate
	switch {
	case re.Op == syntax.OpLiteral:
		separates := func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_.,()", r)
		}
		for run := range strings.FieldsFuncSeq(string(re.Rune), separates) {
			// A space at the start may be the one that Readable puts after a name.
			run = strings.TrimLeft(run, " ")
			n.parts = append(n.parts, prefilter{run: []byte(run), anyCase: re.Flags&syntax.FoldCase != 0})
		}
	case n.any, re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus,
		re.Op == syntax.OpRepeat && re.Min > 0:
		n.parts = lists.Map(re.Sub, prefilterOf)
	}
	return n
}

// caseBit is the bit by which ASCII's two cases differ.
const caseBit = 0x20

// passes reports whether the text has what is needed.
func (n *prefilter) passes(text []byte) bool {
	for i := range n.parts {
		if n.parts[i].passes(text) == n.any {
			return n.any
		}
	}
	if n.any {
		return false
	}
	if !n.anyCase {
		return bytes.Contains(text, n.run)
	}
	// The long s and the Kelvin sign fold to ASCII.
	return containsFold(text, n.run) || bytes.Contains(text, []byte("ſ")) || bytes.Contains(text, []byte("\u212a"))
}

// containsFold is bytes.Contains in any case, which the library lacks. Lowering each line first would copy every log.
// It tries eight places at a time for the run's first and last byte.
func containsFold(text, run []byte) bool {
	const ones, highs, fold = 0x0101010101010101, 0x8080808080808080, 0x0101010101010101 * caseBit
	size := len(run)
	if size == 0 {
		return true
	}
	first, last := ones*uint64(run[0]|caseBit), ones*uint64(run[size-1]|caseBit)
	starts := func(text []byte) bool {
		return slices.EqualFunc(text[:size], run, func(a, b byte) bool { return a|caseBit == b|caseBit })
	}
	for ; len(text) >= size+8; text = text[8:] {
		firsts, lasts := binary.LittleEndian.Uint64(text)|fold, binary.LittleEndian.Uint64(text[size-1:])|fold
		differ := (firsts ^ first) | (lasts ^ last) // has a zero byte at each place where both fit
		for zeros := (differ - ones) &^ differ & highs; zeros != 0; zeros &= zeros - 1 {
			if starts(text[bits.TrailingZeros64(zeros)/8:]) {
				return true
			}
		}
	}
	for ; len(text) >= size; text = text[1:] {
		if starts(text) {
			return true
		}
	}
	return false
}

// hasGeneratedText reports whether a line may be of an event whose wording is herma's own, and so not in the line.
func hasGeneratedText(line []byte) bool {
	kind := fromType(line)
	return bytes.HasPrefix(kind, []byte("session.")) || bytes.HasPrefix(kind, []byte("file.delete")) ||
		bytes.HasPrefix(kind, []byte("cost"))
}

// mayShowOtherText reports whether a line may be of a reply, which the page shows without its Markdown.
func mayShowOtherText(line []byte) bool {
	return bytes.HasPrefix(fromType(line), []byte(eventlog.TypeAssistant))
}

// fromType returns a line from its event's type on.
func fromType(line []byte) []byte {
	_, rest, _ := bytes.Cut(line[:min(len(line), 320)], []byte(`type":`))
	return bytes.TrimLeft(rest, ` "`)
}

// byWord asks for each word of a run on its own.
func (n *prefilter) byWord() prefilter {
	words := prefilter{any: n.any, parts: lists.Map(n.parts, func(part prefilter) prefilter { return part.byWord() })}
	for word := range bytes.FieldsFuncSeq(n.run, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		words.parts = append(words.parts, prefilter{run: word, anyCase: n.anyCase})
	}
	return words
}

// mayShow reports whether some Markdown may show the words, which spares rendering most replies. Only marks of emphasis
// and code, links and entities can stand inside a word, and the space or line break that pads code, with a quote's mark.
func mayShow(source string, words *prefilter) bool {
	unmarked := slices.DeleteFunc([]byte(source), func(b byte) bool {
		return b <= ' ' || b == '*' || b == '_' || b == '~' || b == '`' || b == '>'
	})
	return words.passes(unmarked) || strings.ContainsAny(source, "]&<") && linkOrEntity().MatchString(source)
}

var linkOrEntity = lazy.Regexp(`\][(\[:]|&#?\w+;|<\w+[:@]`)
