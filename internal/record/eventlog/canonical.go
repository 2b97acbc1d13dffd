package eventlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
)

// Sum hashes bytes, such as a file's.
func Sum(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// maxDepth bounds the nesting of an event, and with it the work of hashing one.
const maxDepth = 256

// hasher puts events into the canonical form of RFC 8785, as JavaScript would. The JSON library's
// own version cannot serve, because it replaces the lone surrogates that agit's hashes keep.
// It holds buffers between events.
type hasher struct {
	out     []byte
	members []member // a stack, of all the objects that are open
}

type member struct{ name, value jsontext.Value }

// hash is the hash of the event on the line, leaving out its own "hash" member.
// The line must be valid JSON.
func (h *hasher) hash(line []byte) (Hash, error) { return h.hashWithin("", line, 0, "") }

// hashWithin hashes a value that lies at a depth in an event, with the canonical text around it.
func (h *hasher) hashWithin(before string, value []byte, depth int, after string) (Hash, error) {
	if !utf8.Valid(value) {
		return "", errors.New("it is not UTF-8")
	}
	h.out = append(h.out[:0], before...)
	h.members = h.members[:0]
	if err := h.value(value, depth); err != nil {
		return "", err
	}
	h.out = append(h.out, after...)
	return Sum(h.out), nil
}

func (h *hasher) value(raw jsontext.Value, depth int) (err error) {
	switch kind := raw.Kind(); kind {
	case '{', '[':
		return h.container(raw, byte(kind), depth)
	case '"':
		h.out = appendString(h.out, raw)
	case '0':
		h.out, err = appendNumber(h.out, raw)
	default:
		h.out = append(h.out, raw...)
	}
	return err
}

func (h *hasher) container(raw []byte, opener byte, depth int) error {
	if depth == maxDepth {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	h.out = append(h.out, opener)
	if opener == '[' {
		return h.elements(raw, depth)
	}
	base := len(h.members)
	for name, value := range jsonobj.Items(raw) {
		if depth > 0 || compareNames(name, []byte(`"hash"`)) != 0 {
			h.members = append(h.members, member{name, value})
		}
	}
	members := h.members[base:]
	slices.SortFunc(members, func(a, b member) int { return compareNames(a.name, b.name) })
	for i, m := range members {
		if i > 0 {
			h.out = append(h.out, ',')
		}
		h.out = append(appendString(h.out, m.name), ':')
		if err := h.value(m.value, depth+1); err != nil {
			return err
		}
	}
	h.out = append(h.out, '}')
	h.members = h.members[:base]
	return nil
}

// elements finishes an array, which needs no sorting and so no memory for its length.
func (h *hasher) elements(raw []byte, depth int) (err error) {
	start := len(h.out)
	for _, value := range jsonobj.Items(raw) {
		if len(h.out) > start {
			h.out = append(h.out, ',')
		}
		if err = h.value(value, depth+1); err != nil {
			break
		}
	}
	h.out = append(h.out, ']')
	return err
}

// compareNames orders valid JSON strings by their UTF-16 code units.
func compareNames(a, b []byte) int {
	isPlain := func(c byte) bool { return c > '"' && c != '\\' && c < utf8.RuneSelf }
	for i := 1; i < min(len(a), len(b)) && isPlain(a[i]) && isPlain(b[i]); i++ {
		if a[i] != b[i] {
			return int(a[i]) - int(b[i])
		}
	}
	return slices.Compare(codeUnits(a), codeUnits(b))
}

func appendNumber(dst, raw []byte) ([]byte, error) {
	f, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return dst, errors.New("a number is too large to hash")
	}
	if f == 0 { // also -0
		return append(dst, '0'), nil
	}
	return jsontext.AppendFloat(dst, f, 64), nil
}

const shortEscapes, shortEscaped = "\"\\bfnrt", "\"\\\b\f\n\r\t"

// appendString appends the canonical spelling of a valid JSON string.
func appendString(dst, raw []byte) []byte {
	if !bytes.Contains(raw, []byte(`\u`)) && !bytes.Contains(raw, []byte(`\/`)) {
		return append(dst, raw...)
	}
	for rest := raw; ; {
		// Only these two escapes have another spelling.
		plain := 0
		for plain < len(rest) && (rest[plain] != '\\' || rest[plain+1] != 'u' && rest[plain+1] != '/') {
			plain++
			if rest[plain-1] == '\\' {
				plain++
			}
		}
		if plain == len(rest) {
			return append(dst, rest...)
		}
		r, size := nextRune(rest[plain:])
		dst = append(dst, rest[:plain]...)
		rest = rest[plain+size:]
		switch short := bytes.IndexRune([]byte(shortEscaped), r); {
		case short >= 0:
			dst = append(dst, '\\', shortEscapes[short])
		case r < ' ' || utf16.IsSurrogate(r):
			dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func codeUnits(raw []byte) []uint16 {
	units := make([]uint16, 0, len(raw))
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		r, size := nextRune(rest)
		rest = rest[size:]
		if r <= 0xffff {
			units = append(units, uint16(r))
		} else {
			units = utf16.AppendRune(units, r)
		}
	}
	return units
}

// nextRune decodes one character inside a valid JSON string. A lone surrogate is returned as it is.
func nextRune(s []byte) (r rune, size int) {
	switch {
	case s[0] != '\\':
		return utf8.DecodeRune(s)
	case s[1] == '/':
		return '/', 2
	case s[1] != 'u':
		return rune(shortEscaped[bytes.IndexByte([]byte(shortEscapes), s[1])]), 2
	}
	r = hexRune(s[2:6])
	if utf16.IsSurrogate(r) && bytes.HasPrefix(s[6:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, hexRune(s[8:12])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func hexRune(digits []byte) rune {
	n, _ := strconv.ParseUint(string(digits), 16, 16)
	return rune(n)
}
