package rules

import (
	_ "embed"
	"iter"
	"path"
	"slices"
	"strings"
)

var (
	//go:embed commands.txt
	commandTable string
	//go:embed places.txt
	placeTable string
)

// entries yields a table's lines with the heading of each. Tables are read in place, since one
// process judges one call.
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

// matches reports whether the text fits one of the choices in "a|b*". A wildcard spans slashes.
func matches(choices, text string) bool {
	for choice := range strings.SplitSeq(choices, "|") {
		if choice == text {
			return true
		}
		if mayBegin(choice, text) && strings.ContainsAny(choice, "*?") {
			if ok, _ := path.Match(strings.ReplaceAll(choice, "/", "\x01"), strings.ReplaceAll(text, "/", "\x01")); ok {
				return true
			}
		}
	}
	return false
}

// mayBegin rules most patterns out by their first byte.
func mayBegin(pattern, text string) bool {
	return pattern == "" || text == "" || pattern[0] == text[0] || pattern[0] == '*' || pattern[0] == '?' || pattern[0] == '['
}

// call is one program with its arguments.
type call struct {
	program string
	args    []word
	stdin   stream
	kinds   []string // the headings in commands.txt that it matches
}

func isFlag(text string) bool { return len(text) > 1 && text[0] == '-' }

// flag reports whether any of the flags is given.
func (c *call) flag(choices string) bool {
	for _, arg := range c.args {
		name, _, _ := strings.Cut(arg.text, "=")
		if isFlag(arg.text) && (matches(choices, arg.text) || matches(choices, name)) {
			return true
		}
		if arg.text == "--" {
			break
		}
		if isFlag(name) && name[1] != '-' && len(name) <= 7 && c.program != "find" {
			for _, letter := range name[1:] {
				if matches(choices, "-"+string(letter)) {
					return true
				}
			}
		}
	}
	return false
}

// values returns what is given to any of the flags.
func (c *call) values(choices string) (values []word) {
	for i, arg := range c.args {
		name, value, joined := strings.Cut(arg.text, "=")
		short := isFlag(arg.text) && arg.text[1] != '-'
		switch {
		case joined && matches(choices, name):
			values = append(values, arg.with(value))
		case i+1 < len(c.args) && (matches(choices, arg.text) || short && len(arg.text) <= 7 && matches(choices, "-"+arg.text[len(arg.text)-1:])):
			values = append(values, c.args[i+1])
		case short && len(arg.text) > 2 && matches(choices, arg.text[:2]):
			values = append(values, arg.with(arg.text[2:]))
		}
	}
	return values
}

// operands are the arguments that are neither flags nor the values of the flags named.
func (c *call) operands(valued string) (operands []word) {
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case arg.text == "--":
			return append(operands, c.args[i+1:]...)
		case !isFlag(arg.text):
			operands = append(operands, arg)
		case valued != "" && matches(valued, arg.text):
			i++
		}
	}
	return operands
}

func (c *call) is(kind string) bool { return slices.Contains(c.kinds, kind) }

// lookUp finds the call in commands.txt.
func (c *call) lookUp() {
	for heading, line := range entries(commandTable) {
		if programs, pattern, _ := strings.Cut(line, " "); matches(programs, c.program) && c.fits(strings.Fields(pattern)) {
			c.kinds = append(c.kinds, heading)
		}
	}
}

func (c *call) fits(pattern []string) bool {
	var positional []string
	for _, token := range pattern {
		if banned, ok := strings.CutPrefix(token, "!"); ok {
			if c.flag(banned) || slices.ContainsFunc(c.args, func(w word) bool { return matches(banned, w.text) }) {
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
	for heading, line := range entries(placeTable) {
		if heading == "credential" && isKey {
			return heading
		}
		for pattern := range strings.FieldsSeq(line) {
			if placeMatches(pattern, parts) {
				return heading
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
		if ok, _ := path.Match(want, parts[0]); !ok {
			return false
		}
		parts = parts[1:]
	}
	return len(parts) == 0
}
