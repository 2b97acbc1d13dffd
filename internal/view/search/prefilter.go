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
)

// A need is what a text must hold for a pattern to match in it: a run of characters that JSON never
// escapes, or all of some needs, or any of them. So it holds for a stored line too, and most lines
// are never decoded. Its zero value is always met.
type need struct {
	run   []byte
	fold  byte // caseBit, if the run may be in any case
	parts []need
	any   bool
}

func needsOf(pattern *regexp.Regexp) *need {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	return new(needOf(parsed))
}

func needOf(re *syntax.Regexp) (n need) {
	n.any = re.Op == syntax.OpAlternate
	switch {
	case re.Op == syntax.OpLiteral:
		separates := func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_.,()", r)
		}
		for run := range strings.FieldsFuncSeq(string(re.Rune), separates) {
			// A space at the start may be the one that Readable puts after a name.
			part := need{run: []byte(strings.TrimLeft(run, " "))}
			if re.Flags&syntax.FoldCase != 0 {
				part.fold = caseBit
			}
			n.parts = append(n.parts, part)
		}
	case n.any, re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			n.parts = append(n.parts, needOf(sub))
		}
	}
	return n
}

// caseBit is the bit by which ASCII's two cases differ.
const caseBit = 0x20

// met reports whether the text has what is needed.
func (n *need) met(text []byte) bool {
	for i := range n.parts {
		if n.parts[i].met(text) == n.any {
			return n.any
		}
	}
	// The long s and the Kelvin sign fold to ASCII.
	return !n.any && (n.runIn(text) || n.fold != 0 && (bytes.Contains(text, []byte("ſ")) || bytes.Contains(text, []byte("\u212a"))))
}

// runIn tries eight places at a time for the run's first and last byte. bytes.Contains cannot fold,
// and is slow for a run that begins with a common letter.
func (n *need) runIn(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	size := len(n.run)
	if size == 0 {
		return true
	}
	fold, first, last := ones*uint64(n.fold), ones*uint64(n.run[0]|n.fold), ones*uint64(n.run[size-1]|n.fold)
	starts := func(text []byte) bool {
		return slices.EqualFunc(text[:size], n.run, func(a, b byte) bool { return a|n.fold == b|n.fold })
	}
	for ; len(text) >= size+8; text = text[8:] {
		differ := (binary.LittleEndian.Uint64(text) | fold ^ first) | (binary.LittleEndian.Uint64(text[size-1:]) | fold ^ last)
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

// isWorded reports whether a line may be of an event whose wording is herma's own, and so not in the line.
func isWorded(line []byte) bool {
	_, rest, _ := bytes.Cut(line[:min(len(line), 320)], []byte(`type":`))
	kind := bytes.TrimLeft(rest, ` "`)
	return slices.ContainsFunc([]string{"session.", "file.delete", "cost"}, func(start string) bool { return bytes.HasPrefix(kind, []byte(start)) })
}
