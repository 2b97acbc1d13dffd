package conf

import (
	"slices"
	"strings"
	"unicode/utf8"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

const memorySeparator = "\n§\n"

var memoryBreak = lazy.Regexp(`(?m)^[\s\v\x{85}\pZ]*§[\s\v\x{85}\pZ]*$`)

// MemoryEntries splits MEMORY.md or USER.md, also where an editor has left space around a separator.
func MemoryEntries(text string) []string {
	entries := memoryBreak().Split(lineEnds().ReplaceAllString(Decode(text), "\n"), -1)
	return slices.DeleteFunc(lists.Map(entries, strings.TrimSpace), func(entry string) bool { return entry == "" })
}

var lineEnds = lazy.Regexp(`\r+\n`)

// MemorySize counts characters as Hermes does for its limit.
func MemorySize(text string) int {
	return utf8.RuneCountInString(strings.Join(MemoryEntries(text), memorySeparator))
}

// MergeMemory appends the entries that local lacks, in the exact form that Hermes writes.
// An entry with blanked secrets is the same as the one that it was made from.
func MergeMemory(local, incoming string) (text string, added int) {
	entries := MemoryEntries(local)
	for _, entry := range MemoryEntries(incoming) {
		if slices.ContainsFunc(entries, func(have string) bool { return sameOrFits(entry, have) }) {
			continue
		}
		added++
		if i := slices.IndexFunc(entries, func(have string) bool { return Fits(have, entry) }); i >= 0 &&
			!strings.Contains(entry, markerStart) {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	if added == 0 {
		return local, 0
	}
	text = strings.Join(entries, memorySeparator)
	if Decode(text) != text { // the first entry would pass for a byte order mark
		text = "\n" + text
	}
	return text, added
}
