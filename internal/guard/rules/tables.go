package rules

import (
	_ "embed"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed commands.txt
	commandTable string
	//go:embed places.txt
	placeTable string
)

// entries yields a table's lines with the heading of each.
func entries(table string) iter.Seq2[string, string] {
	return func(yield func(heading, line string) bool) {
		heading := ""
		for line := range strings.Lines(table) {
			line = strings.TrimSpace(line)
			switch {
			case line == "" || line[0] == '#':
			case line[0] == '[':
				heading = strings.Trim(line, "[]")
			case !yield(heading, line):
				return
			}
		}
	}
}

// A tableLine is a line of a table, in words.
type tableLine struct {
	heading string
	words   []string
}

func linesOf(table string) (lines []tableLine) {
	for heading, line := range entries(table) {
		lines = append(lines, tableLine{heading, strings.Fields(line)})
	}
	return lines
}

var (
	commandLines = sync.OnceValue(func() []tableLine { return linesOf(commandTable) })
	placeLines   = sync.OnceValue(func() []tableLine { return linesOf(placeTable) })
)

// matches reports whether the text fits one of the choices in "a|b*". A wildcard spans slashes.
func matches(choices, text string) bool {
	for choice := range strings.SplitSeq(choices, "|") {
		if !mayFit(choice, text) {
			continue
		}
		if choice == text {
			return true
		}
		if strings.ContainsAny(choice, "*?[") {
			if ok, _ := path.Match(strings.ReplaceAll(choice, "/", "\x01"), strings.ReplaceAll(text, "/", "\x01")); ok {
				return true
			}
		}
	}
	return false
}

// anyMatches reports whether some word fits one of the choices.
func anyMatches(choices string, words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return matches(choices, w.text) })
}

// mayFit rules most patterns out by their first and last bytes.
func mayFit(pattern, text string) bool {
	if pattern == "" || text == "" {
		return true
	}
	first, last := pattern[0], pattern[len(pattern)-1]
	return (first == text[0] || first == '*' || first == '?' || first == '[') &&
		(last == text[len(text)-1] || last == '*' || last == '?' || last == ']')
}

// lookUp finds the call in commands.txt.
func (c *call) lookUp() {
	for _, line := range commandLines() {
		programs := line.words[0]
		mayName := strings.Contains(programs, c.program) || strings.Contains(programs, "*")
		if mayName && matches(programs, c.program) && c.fits(line.words[1:]) {
			c.kinds = append(c.kinds, line.heading)
		}
	}
}

// isListed reports whether commands.txt or the code knows a program by name.
func isListed(program string) bool {
	_, wraps := wrapperOf(program)
	return wraps || matches(interpreters, strings.TrimRight(program, "0123456789.")) ||
		slices.ContainsFunc(commandLines(), func(line tableLine) bool { return matches(line.words[0], program) })
}

// fits reports whether the arguments fit a line of commands.txt.
func (c *call) fits(pattern []string) bool {
	var positional []string
	for _, token := range pattern {
		if banned, ok := strings.CutPrefix(token, "!"); ok {
			if c.flag(banned) || anyMatches(banned, c.args) {
				return false
			}
		} else if !isFlag(token) {
			positional = append(positional, token)
		} else if !c.flag(token) {
			return false
		}
	}
	return c.fitsFrom(0, positional, false)
}

// fitsFrom matches the operands from an index on. With anywhere, others may come before the first that matches.
func (c *call) fitsFrom(from int, pattern []string, anywhere bool) bool {
	if len(pattern) == 0 {
		return true
	}
	if pattern[0] == "**" {
		return c.fitsFrom(from, pattern[1:], true)
	}
	for i := from; i < len(c.args); i++ {
		arg := c.args[i]
		if isFlag(arg.text) {
			continue
		}
		if (matches(pattern[0], arg.text) || pattern[0] == "(substituted)" && arg.many) && c.fitsFrom(i+1, pattern[1:], false) {
			return true
		}
		// An operand after a flag may be that flag's value.
		if !anywhere && (i == 0 || !isFlag(c.args[i-1].text) || strings.Contains(c.args[i-1].text, "=")) {
			return false
		}
	}
	return pattern[0] == "$"
}

// placeOf finds a path, in the spelling of places.txt, in that table.
func placeOf(name string) string {
	parts := strings.Split(name, "/")
	isKey := holdsKeys(name)
	for _, line := range placeLines() {
		if line.heading == "credential" && isKey {
			return line.heading
		}
		for _, pattern := range line.words {
			if placeMatches(pattern, parts) {
				return line.heading
			}
		}
	}
	return ""
}

func placeMatches(pattern string, parts []string) bool {
	if rest, anywhere := strings.CutPrefix(pattern, "**/"); anywhere {
		for i := range parts {
			if placeMatches(rest, parts[i:]) {
				return true
			}
		}
		return false
	}
	for want := range strings.SplitSeq(pattern, "/") {
		if want == "**" {
			return true
		}
		if len(parts) == 0 {
			return false
		}
		if !mayFit(want, parts[0]) {
			return false
		}
		if ok, _ := path.Match(want, parts[0]); !ok {
			return false
		}
		parts = parts[1:]
	}
	return len(parts) == 0
}
