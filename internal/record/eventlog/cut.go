package eventlog

import (
	"fmt"
	"strconv"
	"strings"

	"herma/internal/base/lazy"
)

// CutMark ends a copy that herma's context engine has shortened. It gives the size of the original,
// without the white space around it, by which the copy is recognised.
func CutMark(size int, ref string) string {
	return fmt.Sprintf("\n[Cut from %d bytes; recall %s has them all.]", size, ref)
}

var cutMark = lazy.Regexp(`\n\[Cut from (\d{1,9}) bytes; recall ([0-9a-f]{8}) has them all\.\]$`)

// CutFrom reads a CutMark. The size is 0 for a text without one.
func CutFrom(text string) (size int, ref string) {
	if !strings.HasSuffix(text, " has them all.]") {
		return 0, ""
	}
	if m := cutMark().FindStringSubmatch(text[max(0, len(text)-80):]); m != nil {
		size, _ = strconv.Atoi(m[1])
		return size, m[2]
	}
	return 0, ""
}
