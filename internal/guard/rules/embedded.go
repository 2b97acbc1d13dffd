package rules

import (
	"slices"
	"strings"

	"herma/internal/base/lazy"
)

const awkString = `"(?:\\.|[^"\\])*"`

var (
	// awkRuns finds system(COMMAND), "COMMAND" | getline and print | "COMMAND".
	awkRuns = lazy.Regexp(`\bsystem\s*\(((?:` + awkString + `|\([^()]*\)|[^()"])*)\)|` +
		`(` + awkString + `(?:` + awkString + `|[^;{}|"])*)\|&?\s*getline|` +
		`\bprintf?\b((?:` + awkString + `|[^;{}|"])*)\|&?\s*(` + awkString + `)`)
	awkAssigns = lazy.Regexp(`(\w+)\s*=\s*(` + awkString + `(?:` + awkString + `|[^;{}\n"])*)`)
	awkReads   = lazy.Regexp(`getline[^<;{}]*<\s*(` + awkString + `)`)
	awkPrints  = lazy.Regexp(`\bprintf?[\s(]*(` + awkString + `(?:` + awkString + `|[^;{}"])*)`)
	awkToken   = lazy.Regexp(awkString + `|[^"\s(),]+`)
)

// awkValue is what is known of an expression that joins strings.
func awkValue(expression string, assigned map[string]string) (text string) {
	for _, token := range awkToken().FindAllString(expression, maxWords) {
		switch known, isAssigned := assigned[token]; {
		case isAssigned:
			text += known
		case token[0] == '"':
			text += decodeEscapes(strings.ReplaceAll(token[1:len(token)-1], "%s", unknown))
		case token != "sprintf":
			text += unknown
		}
	}
	return text
}

// awk judges the commands that an awk program runs, and the files that it opens.
func (sh *shell) awk(program string) {
	sh.keysInCode(program)
	if !strings.Contains(program, "system") && !strings.Contains(program, "getline") && !strings.Contains(program, "|") {
		return
	}
	assigned := map[string]string{}
	value := func(expression string) string { return awkValue(expression, assigned) }
	for _, assignment := range awkAssigns().FindAllStringSubmatch(program, maxWords) {
		assigned[assignment[1]] = value(assignment[2])
	}
	for _, run := range awkRuns().FindAllStringSubmatch(program, -1) {
		command := value(run[1] + run[2] + run[4])
		if command == unknown {
			sh.report("unparsed", "awk runs its input")
		}
		sh.shows(sh.fork().script(command, stream{text: value(run[3])}))
	}
	for _, read := range awkReads().FindAllStringSubmatch(program, maxWords) {
		sh.read(word{text: value(read[1])})
	}
}

// handedOn judges a command that a program other than a wrapper is given to run.
func (sh *shell) handedOn(c *call) {
	switch dashes := slices.IndexFunc(c.args, func(w word) bool { return w.text == "--" }); {
	case matches(awks, c.program):
		sh.awk(textAt(c.operands(filterValuedFlags), 0))
	case c.program == "tmux" && anyMatches("new*|send*|split*|run*|respawn*", c.args):
		operands := c.operands("-t|-s|-n|-c|-x|-y|-L|-S")
		keys := slices.DeleteFunc(operands[min(1, len(operands)):], func(w word) bool { return matches("Enter|C-?", w.text) })
		sh.tentatively(joinWords(keys).text)
	case c.program == "screen":
		sh.fork().run(wrapper{valued: "-*S|-t|-c|-p"}.inner(c.args), stream{})
	case matches("script|sg", c.program):
		sh.tentatively(textAt(c.values("-c|--command"), 0))
	case matches("at|batch", c.program):
		sh.fork().runCode("sh", c.stdin, nil)
	case dashes > 0 && anyMatches("run|exec|x", c.args[:dashes]) && !c.is("local"): // as secret managers start a program
		sh.shows(sh.fork().run(c.args[dashes+1:], c.stdin))
	}
}
