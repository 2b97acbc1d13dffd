package redact

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// A Secret is a known value. Its Name becomes the label of its marker.
type Secret struct{ Name, Value string }

// A Fingerprint recognises one spelling of a value without holding it.
// Fingerprints are stored, so the hashes below must never change.
type Fingerprint struct {
	Label  string `json:"label"`
	Length int    `json:"length"` // in bytes
	// Anchor and Tail are short salted hashes of the first and the last six
	// bytes. They pick the few places in a text that are worth a SHA-256.
	Anchor uint32 `json:"anchor"`
	Tail   uint8  `json:"tail"`
	// Sum is the SHA-256 of the salt and the value, in hex.
	Sum string `json:"sum"`
}

const (
	edgeBytes  = 6
	anchorBits = 20
	// A value shorter than this is taken only if it mixes letters with
	// something else; words and numbers that short are all over any text.
	minPlainLength = 8
	minLineLength  = 16
)

// Spellings returns a value and its other spellings: JSON-escaped once and
// twice, with and without escapes for what is not ASCII, and URL-encoded. It
// returns none for a value too short to match safely.
func Spellings(value string) []string {
	value = strings.TrimSpace(value)
	if !longEnough(value) {
		return nil
	}
	texts := spellings(value)
	if strings.Contains(value, "\n") {
		// Tools show a file with line numbers or diff prefixes, which part the
		// lines of a value.
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= minLineLength && !strings.ContainsAny(line, " \t") {
				texts = append(texts, spellings(line)...)
			}
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Fingerprints returns the fingerprints of a secret's Spellings.
func Fingerprints(salt []byte, s Secret) []Fingerprint {
	h := newHasher(salt)
	var prints []Fingerprint
	for _, text := range Spellings(s.Value) {
		sum := h.sum(text)
		prints = append(prints, Fingerprint{
			Label: cleanLabel(s.Name), Length: len(text),
			Anchor: h.anchor(edge(text)), Tail: h.tail(text), Sum: hex.EncodeToString(sum[:]),
		})
	}
	return prints
}

func longEnough(value string) bool {
	if len(value) >= minPlainLength {
		return true
	}
	return len(value) >= edgeBytes && strings.ContainsFunc(value, unicode.IsLetter) &&
		strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) })
}

func spellings(value string) []string {
	query := url.QueryEscape(value)
	percent := strings.ReplaceAll(query, "+", "%20")
	once := jsonEscape(value)
	ascii := asciiEscape(once)
	return []string{
		value, once, ascii, jsonEscape(once), jsonEscape(ascii), asciiEscape(jsonEscape(once)),
		query, percent, strings.ReplaceAll(percent, "%2F", "/"), // Python's quote keeps slashes
	}
}

func jsonEscape(s string) string {
	// The only error is for invalid UTF-8, which is written as U+FFFD all the same.
	quoted, _ := jsontext.AppendQuote(nil, s)
	return string(quoted[1 : len(quoted)-1])
}

// asciiEscape does what Python's ensure_ascii adds to JSON escaping.
func asciiEscape(s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		if unit < unicode.MaxASCII {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

// A hasher computes the parts of a fingerprint under one salt.
type hasher struct {
	salt       []byte
	multiplier uint64
}

func newHasher(salt []byte) hasher {
	h := hasher{salt: slices.Clone(salt)}
	seed := h.sum("")
	// The shift drops the top two bytes of whatever is multiplied, so that a
	// scan can load eight bytes where it means six.
	h.multiplier = (binary.LittleEndian.Uint64(seed[:]) | 1) << (64 - 8*edgeBytes)
	return h
}

// edge returns the first six bytes of s as a number.
func edge(s string) uint64 {
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 | uint64(s[4])<<32 | uint64(s[5])<<40
}

func (h *hasher) anchor(first uint64) uint32 {
	return uint32(first * h.multiplier >> (64 - anchorBits))
}

func (h *hasher) tail(s string) uint8 { return uint8(edge(s[len(s)-edgeBytes:]) * h.multiplier >> 56) }

func (h *hasher) sum(s string) (sum [sha256.Size]byte) {
	d := sha256.New()
	d.Write(h.salt)
	var block [256]byte // converting s would allocate
	for s != "" {
		n := copy(block[:], s)
		d.Write(block[:n])
		s = s[n:]
	}
	d.Sum(sum[:0])
	return sum
}
