// Package words writes numbers, lists and long text the way that herma's messages show them.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// ByteSize writes a number of bytes in about five characters.
func ByteSize(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 999.5 && unit < 4; unit++ {
		size /= 1000
	}
	if unit == 0 || size >= 99.95 {
		return fmt.Sprintf("%.0f %s", size, []string{"B", "kB", "MB", "GB", "TB"}[unit])
	}
	return fmt.Sprintf("%.1f %cB", size, " kMGT"[unit])
}

// Grouped writes 1234567 as 1,234,567.
func Grouped[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count with its noun.
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Grouped(n) + " " + noun
}

// FirstOf joins the start of a list, and says how many names it leaves out.
func FirstOf(names []string, most int) string {
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and " + Grouped(len(names)-most) + " more"
	}
	return strings.Join(names, ", ")
}

// Clip puts text on one line of at most limit characters.
func Clip(text string, limit int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, r := range word {
			line = append(line, r)
			if len(line) > limit {
				return string(line[:limit-1]) + "…"
			}
		}
	}
	return string(line)
}
