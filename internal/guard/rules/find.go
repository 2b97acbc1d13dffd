package rules

import (
	"cmp"
	"slices"
	"strings"
)

// findFiles follows find. What it finds is written as wildcards below its roots.
func (sh *shell) findFiles(c *call) stream {
	var roots, names []string
	var commands [][]word
	args, narrowed := c.args, false
	if len(args) > 0 && matches("-L|-H|-P", args[0].text) {
		args = args[1:]
	}
	for ; len(args) > 0 && !isFlag(args[0].text) && !matches("(|!", args[0].text); args = args[1:] {
		roots = append(roots, args[0].text)
	}
	text := func(i int) string { return textAt(args, i) }
	for i := 0; i < len(args); i++ {
		switch negated := matches("!|-not", text(i-1)) || text(i+2) == "-prune" && text(i+3) == "-o"; {
		case matches("-exec|-execdir|-ok", text(i)):
			end := i + 1
			for end < len(args) && !matches(";|+", text(end)) {
				end++
			}
			commands = append(commands, args[i+1:end])
			i = end
		case text(i) == "-delete":
			commands = append(commands, []word{{text: "rm"}})
		case negated && matches(findValuedTests, text(i)):
			i++
		case negated:
		case matches("-name|-iname|-path|-ipath", text(i)):
			names = append(names, strings.TrimPrefix(text(i+1), "./"))
			i++
		case text(i) == "-empty":
			names = append(names, "empty.tmp") // nothing is lost with it
		case isFlag(text(i)) && !matches(findKeepsAll, text(i)):
			narrowed = true
			if matches(findValuedTests, text(i)) {
				i++
			}
		}
	}
	if len(names) == 0 {
		names = []string{"*"}
	}
	if len(roots) == 0 {
		roots = []string{"."}
	}
	var found []word
	for _, root := range roots {
		for _, name := range names[:min(len(names), maxWords)] {
			if name == "*" && narrowed {
				name += unknown
			}
			// The unknown part keeps it from being taken for one of the root's own folders.
			if name != "*" && matches("/|/home|/Users", sh.resolve(root)) {
				name = unknown + "/any/" + name
			}
			found = append(found, word{text: root + "/" + name, many: true, deep: name == "*"})
		}
	}
	if len(commands) == 0 {
		return stream{paths: found}
	}
	var out stream
	for _, command := range commands {
		out = out.plus(sh.runOn(command, "{}", found))
	}
	return out
}

// fd follows fd as if it were find.
func (sh *shell) fd(c *call) stream {
	end := slices.IndexFunc(c.args, func(w word) bool { return matches("-x|-X|--exec|--exec-batch", w.text) })
	if end < 0 {
		end = len(c.args)
	}
	own := &call{args: c.args[:end]}
	operands, name := own.operands(fdValuedFlags), "*"
	if extensions := own.values("-e|--extension"); len(extensions) > 0 {
		name = "*." + extensions[0].text
	} else if len(operands) > 0 && operands[0].text != "." && operands[0].text != "" {
		name = strings.Trim(operands[0].text, "^$")
	}
	found := []word{{text: cmp.Or(textAt(operands, 1), ".") + "/" + name, many: true, deep: name == "*"}}
	return sh.runOn(c.args[min(end+1, len(c.args)):], "{}", found)
}
