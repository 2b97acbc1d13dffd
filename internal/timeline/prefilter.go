package timeline

import (
	"bytes"
	"encoding/binary"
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
	run    []byte
	folded bool
	parts  []need
	any    bool
}

func needsOf(pattern *regexp.Regexp) need {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	return needOf(parsed)
}

func needOf(re *syntax.Regexp) (n need) {
	switch n.any = re.Op == syntax.OpAlternate; {
	case re.Op == syntax.OpLiteral:
		separates := func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_.,()", r)
		}
		for run := range strings.FieldsFuncSeq(string(re.Rune), separates) {
			// A space at the start may be the one that Readable puts after a name.
			part := need{run: []byte(strings.TrimLeft(run, " ")), folded: re.Flags&syntax.FoldCase != 0}
			if part.folded {
				part.run = appendFolded(nil, part.run)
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

// appendFolded sets the bit by which ASCII's two cases differ, eight bytes at a time.
func appendFolded(to, text []byte) []byte {
	to = append(to, text...)
	rest := to[len(to)-len(text):]
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|0x2020202020202020)
	}
	for i := range rest {
		rest[i] |= 0x20
	}
	return to
}

// prefilter tests texts, for one goroutine.
type prefilter struct {
	need   need
	folded []byte
}

func (f *prefilter) passes(text []byte) bool {
	f.folded = f.folded[:0]
	return f.meets(&f.need, text)
}

func (f *prefilter) meets(n *need, text []byte) bool {
	if n.folded {
		if len(f.folded) == 0 {
			f.folded = appendFolded(f.folded, text)
		}
		// The long s and the Kelvin sign fold to ASCII.
		return bytes.Contains(f.folded, n.run) || bytes.Contains(text, []byte("ſ")) || bytes.Contains(text, []byte("\u212a"))
	}
	for i := range n.parts {
		if f.meets(&n.parts[i], text) == n.any {
			return n.any
		}
	}
	return !n.any && bytes.Contains(text, n.run)
}

// isWorded reports whether a line may be of an event whose wording is herma's own, and so not in the line.
func isWorded(line []byte) bool {
	head := line[:min(len(line), 320)]
	return slices.ContainsFunc([]string{`session.start"`, `session.end"`, `file.delete"`, `cost"`}, func(kind string) bool { return bytes.Contains(head, []byte(kind)) })
}
