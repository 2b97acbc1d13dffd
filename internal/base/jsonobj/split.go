package jsonobj

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Items yields the names and values of an object, or with nil names the values of an array,
// undecoded. If the text is broken it yields a nil value and stops.
//
// It finds where each value ends and checks nothing inside it. Most of a session is long strings
// that are only passed along, and this steps over them several times faster than a decoder.
func Items(text []byte) iter.Seq2[jsontext.Value, jsontext.Value] {
	return func(yield func(name, value jsontext.Value) bool) {
		rest := trim(text)
		if len(rest) == 0 || rest[0] != '{' && rest[0] != '[' {
			yield(nil, nil)
			return
		}
		closer := rest[0] + 2 // as in ASCII
		rest = trim(rest[1:])
		if len(rest) > 0 && rest[0] == closer {
			return
		}
		for {
			var name, value []byte
			value, rest = cutValue(rest)
			if closer == '}' {
				name, value = value, nil
				if len(name) > 0 && name[0] == '"' && len(rest) > 0 && rest[0] == ':' {
					value, rest = cutValue(trim(rest[1:]))
				}
			}
			if len(value) == 0 || len(rest) == 0 || rest[0] != ',' && rest[0] != closer {
				yield(nil, nil)
				return
			}
			if !yield(name, value) || rest[0] == closer {
				return
			}
			rest = trim(rest[1:])
		}
	}
}

func trim(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

// cutValue splits off the first value, which is empty if it has no end.
func cutValue(text []byte) (value, rest []byte) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i)
			if depth > 0 {
				continue
			}
		case '{', '[':
			depth++
			continue
		case '}', ']':
			depth--
			if depth < 0 {
				return text[:i:i], text[i:]
			}
			if depth > 0 {
				continue
			}
		case ',', ':', ' ', '\n', '\t', '\r':
			if depth == 0 {
				return text[:i:i], trim(text[i:])
			}
			continue
		default:
			continue
		}
		if i < len(text) {
			return text[: i+1 : i+1], trim(text[i+1:])
		}
	}
	return nil, nil
}

// stringEnd returns the index of the quote that closes the one at start, or the length of the text.
func stringEnd(text []byte, start int) int {
	for at := start + 1; ; at++ {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			return len(text)
		}
		at += quote
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}
