package edits

import (
	"path"
	"slices"
	"strings"
)

// Effect is what a command may do to files, as far as its text shows.
type Effect struct {
	// May is false for a command that only reads, or runs tests.
	May bool
	// written are the words that name what it plainly writes, and emptied those for which that
	// takes in all that is below them.
	written, emptied []string
}

// EffectOf reads a shell command.
func EffectOf(command string) Effect {
	sh := &shell{tracker: New(0), text: command}
	sh.script(command)
	return sh.effect
}

// Writes reports whether the command plainly writes a file of that name, or a folder above it.
// Where the command ran is not known, so only the ends of paths are compared.
func (e Effect) Writes(file string) bool {
	if slices.ContainsFunc(e.written, func(word string) bool { return mayName(word, file) }) {
		return true
	}
	for folder := path.Dir(file); len(e.emptied) > 0 && folder != path.Dir(folder); folder = path.Dir(folder) {
		if slices.ContainsFunc(e.emptied, func(word string) bool { return mayName(word, folder) }) {
			return true
		}
	}
	return false
}

// AnyName stands among Names for a pattern.
const AnyName = "*"

// Names lists last elements, one of which is in every path that the command Writes.
func (e Effect) Names() (names []string) {
	for _, word := range e.written {
		name := path.Base(path.Clean(word))
		if strings.ContainsAny(name, `*?[\`) {
			name = AnyName
		}
		names = append(names, name)
	}
	return names
}

// mayName compares a word with a path from their ends, for as far as both go.
func mayName(word, file string) bool {
	patterns, names := strings.Split(path.Clean(word), "/"), strings.Split(file, "/")
	for n := 1; n <= min(len(patterns), len(names)); n++ {
		pattern := patterns[len(patterns)-n]
		if n > 1 && (pattern == ".." || pattern == "~" || strings.Contains(pattern, variable)) {
			break
		}
		if matched, _ := path.Match(pattern, names[len(names)-n]); !matched {
			return false
		}
	}
	return true
}
