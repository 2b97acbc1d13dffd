package rules

import (
	"slices"
	"strings"
)

// call is one program with its arguments.
type call struct {
	program string
	args    []word
	stdin   stream
	dir     string   // where git works
	kinds   []string // the headings in commands.txt that it matches
}

func isFlag(text string) bool { return len(text) > 1 && text[0] == '-' }

// flag reports whether any of the flags is given.
func (c *call) flag(choices string) bool {
	for _, arg := range c.args {
		name, _, _ := strings.Cut(arg.text, "=")
		if isFlag(arg.text) && (matches(choices, arg.text) || matches(choices, name) || c.abbreviates(name, choices)) {
			return true
		}
		if arg.text == "--" {
			break
		}
		isCluster := isFlag(name) && name[1] != '-' && len(name) <= 7 && c.program != "find" // such as -rf
		if isCluster && strings.ContainsFunc(name[1:], func(letter rune) bool { return matches(choices, "-"+string(letter)) }) {
			return true
		}
	}
	return false
}

// abbreviates reports whether the program takes a flag for the start of one of the choices.
func (c *call) abbreviates(flag, choices string) bool {
	if len(flag) < len("--x") || !strings.HasPrefix(flag, "--") || !matches(abbreviators, c.program) {
		return false
	}
	for choice := range strings.SplitSeq(choices, "|") {
		if strings.HasPrefix(choice, flag) && !strings.Contains(choice, "=") {
			return true
		}
	}
	return false
}

// isDryRun reports whether the program only says what it is or would do.
func (c *call) isDryRun() bool {
	if c.flag("--version") && len(c.args) == 1 { // with more, it may name a version
		return true
	}
	if matches(removers, c.program) { // on macOS, a flag after an operand is the name of a file
		return matches(dryRunFlags, textAt(c.args, 0))
	}
	// Those that run another command may be passing the flag on to it.
	return c.flag(dryRunFlags) && !c.flag("--dry-run=none|--dry-run=false|--no-dry-run") &&
		!matches(commandRunners, c.program) && !matches(interpreters, c.language()) && !matches(httpClients, c.program)
}

// language is the program without a version, as in python3.12.
func (c *call) language() string { return strings.TrimRight(c.program, "0123456789.") }

// values returns what is given to any of the flags.
func (c *call) values(choices string) (values []word) {
	for i, arg := range c.args {
		name, value, joined := strings.Cut(arg.text, "=")
		short := isFlag(arg.text) && arg.text[1] != '-'
		endsCluster := short && len(arg.text) <= 7 && matches(choices, "-"+arg.text[len(arg.text)-1:]) // as f does in -xzf
		switch {
		case joined && matches(choices, name):
			values = append(values, arg.with(value))
		case i+1 < len(c.args) && (matches(choices, arg.text) || endsCluster):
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

// searchesEveryFile reports whether the call reads all of a folder, hidden files included.
func (c *call) searchesEveryFile() bool {
	isRecursive := matches("*grep", c.program) && c.flag("-r|-R|--recursive") || c.program == "rg" && c.flag("--hidden|-uu*")
	return isRecursive && len(c.values("--include|-g")) == 0
}

// killsEverything reports whether the call sends a fatal signal to init or to all processes.
func (c *call) killsEverything() bool {
	return c.program == "kill" && len(c.args) > 1 &&
		matches("-1|1", c.args[len(c.args)-1].text) && !matches("-0|-HUP|-1", c.args[0].text)
}
