package conf

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// A Union is the result of merging two versions of a file. If nothing was added, Text is the
// local text, byte for byte.
type Union struct {
	Text string
	// Added and Kept name what came in, and what differs and stayed as it was. They hold no values.
	Added, Kept []string
}

const byteOrderMark = "\ufeff"

// Decode returns a settings file as text without a byte order mark. Bytes that are not UTF-8 stay
// as they are, unless the file is in UTF-16.
func Decode(data string) string { return strings.TrimPrefix(FromUTF16(data), byteOrderMark) }

// FromUTF16 converts a file that starts with a byte order mark of UTF-16, and returns any other as it is.
func FromUTF16(data string) string {
	if strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff") {
		data, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().String(data) // it replaces what it cannot read
	}
	return data
}

// bomLength is the length of the byte order mark that a text starts with, or 0.
func bomLength(text string) int { return len(text) - len(strings.TrimPrefix(text, byteOrderMark)) }
