package eventlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Sum hashes bytes, such as a file's.
func Sum(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// hasher puts events into the canonical form of RFC 8785, as JavaScript would. The JSON library's
// own version cannot serve, because it replaces the lone surrogates that agit's hashes keep.
// It holds buffers between events.
type hasher struct {
	dec     jsontext.Decoder
	out     []byte
	scratch []byte
}

// hash is the hash of the event on the line, leaving out its own "hash" member.
func (h *hasher) hash(line []byte) (Hash, error) {
	if !utf8.Valid(line) {
		return "", errors.New("it is not UTF-8")
	}
	h.dec.Reset(bytes.NewBuffer(line), looseText)
	h.out = h.out[:0]
	if err := h.value(); err != nil {
		return "", err
	}
	if _, err := h.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return "", errors.New("text follows the event")
	}
	return Sum(h.out), nil
}

func (h *hasher) value() error {
	switch h.dec.PeekKind() {
	case '{':
		return h.object()
	case '[':
		return h.array()
	}
	raw, err := h.dec.ReadValue()
	if err != nil {
		return err
	}
	switch raw.Kind() {
	case '"':
		h.out = appendString(h.out, raw)
	case '0':
		h.out, err = appendNumber(h.out, raw)
	default:
		h.out = append(h.out, raw...)
	}
	return err
}

func (h *hasher) array() error {
	if _, err := h.dec.ReadToken(); err != nil {
		return err
	}
	h.out = append(h.out, '[')
	for first := true; h.dec.PeekKind() != ']'; first = false {
		if !first {
			h.out = append(h.out, ',')
		}
		if err := h.value(); err != nil {
			return err
		}
	}
	h.out = append(h.out, ']')
	_, err := h.dec.ReadToken()
	return err
}

func (h *hasher) object() error {
	if _, err := h.dec.ReadToken(); err != nil {
		return err
	}
	type member struct {
		name     []uint16
		from, to int
	}
	members := make([]member, 0, 8)
	base, top := len(h.out), h.dec.StackDepth() == 1
	for h.dec.PeekKind() != '}' {
		raw, err := h.dec.ReadValue()
		if err != nil {
			return err
		}
		name, from := codeUnits(raw), len(h.out)
		h.out = append(appendString(h.out, raw), ':')
		omit := top && string(h.out[from:]) == `"hash":`
		if err := h.value(); err != nil {
			return err
		}
		if !omit {
			members = append(members, member{name, from - base, len(h.out) - base})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return slices.Compare(a.name, b.name) })
	h.scratch = append(h.scratch[:0], h.out[base:]...)
	h.out = append(h.out[:base], '{')
	for i, m := range members {
		if i > 0 {
			h.out = append(h.out, ',')
		}
		h.out = append(h.out, h.scratch[m.from:m.to]...)
	}
	h.out = append(h.out, '}')
	_, err := h.dec.ReadToken()
	return err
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
	dst = append(dst, '"')
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		plain := bytes.IndexByte(rest, '\\')
		if plain < 0 {
			dst = append(dst, rest...)
			break
		}
		r, size := nextRune(rest[plain:])
		dst, rest = append(dst, rest[:plain]...), rest[plain+size:]
		switch short := bytes.IndexRune([]byte(shortEscaped), r); {
		case short >= 0:
			dst = append(dst, '\\', shortEscapes[short])
		case r < ' ' || utf16.IsSurrogate(r):
			dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// codeUnits is a valid JSON string as UTF-16, the order in which names are sorted.
func codeUnits(raw []byte) []uint16 {
	units := make([]uint16, 0, len(raw))
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		r, size := nextRune(rest)
		if rest = rest[size:]; r <= 0xffff {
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
