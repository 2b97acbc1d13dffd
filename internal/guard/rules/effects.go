package rules

import (
	"cmp"
	"slices"
	"strings"
)

// effects follows what a program does to files and the network, and returns what is known of its output.
func (sh *shell) effects(c *call) stream {
	out := sh.inputs(c)
	sh.network(c, &out)
	operands := c.operands("")
	if c.is("sql") {
		sh.query(c)
	}
	switch program := c.language(); {
	case matches(interpreters, program):
		return sh.interpreter(c, program).plus(out.opaque())
	case matches("source|.", c.program) && len(operands) > 0:
		return sh.runFile(operands[0], operands[1:], c.stdin, "sh")
	case matches("cd|pushd", c.program):
		sh.cwd = sh.resolve(cmp.Or(joinWords(operands).text, "~"))
	case c.program == "read" && len(operands) > 0:
		lines := c.stdin.paths
		if len(lines) == 0 {
			lines = []word{{text: unknown, many: true, from: stream{hermesPID: c.stdin.hermesPID}}}
		}
		for _, name := range operands {
			sh.hold(name.text, c.stdin.key)
		}
		sh.vars[operands[len(operands)-1].text] = slices.Clone(lines)
	case c.killsEverything():
		sh.report("host", "it kills every process")
	case c.program == "crontab" && !c.flag("-l|-e|-r"):
		sh.crontab(c.stdin.text)
	case c.program == "crontab":
		return stream{text: keptCrontab}
	case matches("fd|fdfind", c.program):
		return sh.fd(c)
	case c.program == "ssh":
		remote := wrapper{valued: sshValuedFlags, skip: 1}.inner(c.args)
		host := hostOf(textAt(wrapper{valued: sshValuedFlags}.inner(c.args), 0))
		return sh.away(host, func(there *shell) stream {
			if len(remote) == 0 {
				return there.runCode("sh", c.stdin, nil)
			}
			return there.script(joinWords(remote).text, c.stdin)
		})
	case matches(containerTools, c.program):
		return sh.container(c)
	case c.program == "find":
		return sh.findFiles(c)
	default:
		sh.handedOn(c)
		sh.changes(c, out)
		return sh.prints(c, out)
	}
	return stream{}
}

// keptCrontab stands for the output of crontab -l.
const keptCrontab = "#kept\n"

// crontab judges a table that replaces the user's.
func (sh *shell) crontab(text string) {
	if !strings.Contains(text, keptCrontab) {
		sh.report("overwrite", "the crontab")
	}
	for line := range strings.Lines(text) {
		if parts := strings.Fields(line); len(parts) > 5 {
			sh.remote().script(strings.Join(parts[5:], " "), stream{})
		}
	}
}

// files are the operands of a program that takes a pattern first.
func (c *call) files() []word {
	files := c.operands(filterValuedFlags)
	if matches(textSearchers, c.program) {
		files = c.operands(searchValuedFlags)
	}
	if len(files) > 0 && (len(c.values("-e|-f|--file")) == 0 || matches("jq|yq", c.program)) {
		return files[1:]
	}
	return files
}

// keyFlags take a credential file for the program's own use.
const keyFlags = "-i|-*key*|-*identity*|-*conf*|-*env*|-*cred*|-*token*|-*cert*|-*secret*|-*auth*|-*netrc*|-*exclude*|-*ignore*"

// mayRead judges the credential files that are given to a program which is not known to leave them unread.
func (sh *shell) mayRead(c *call) {
	for i, arg := range c.args {
		flag, value, isJoined := strings.Cut(arg.text, "=")
		if isJoined && isFlag(flag) {
			arg = arg.with(value)
		} else if flag = ""; i > 0 && !strings.Contains(c.args[i-1].text, "=") {
			flag = c.args[i-1].text
		}
		isPath := strings.ContainsAny(arg.text, "/._") || strings.Contains(sh.cwd, "/.")
		if !isPath || isFlag(arg.text) || strings.ContainsAny(arg.text, " \n") || matches(keyFlags, flag) {
			continue
		}
		name := sh.actual(sh.resolve(arg.text))
		if isMissing := sh.Exists != nil && isDefinite(name) && !strings.ContainsAny(name, "*?[") &&
			!sh.Exists(name); !isMissing {
			sh.read(arg)
		}
	}
}

// inputs reads what a program reads, and returns it all.
func (sh *shell) inputs(c *call) stream {
	var files []word
	from := sh
	switch operands := c.operands("-e|--exclude|-x|-out|-o"); {
	case c.is("filter"):
		if !matches("*grep|rg", c.program) || !c.flag(grepHidesLines) {
			files = c.files()
		}
	case c.program == "dd":
		files = c.values("if")
	case matches("cp|mv|ln|install|ditto|rsync", c.program):
		files = operands[:max(0, len(operands)-1)]
	case c.program == "tar" && len(c.values("-C")) > 0:
		from = sh.fork()
		files = c.operands("-C|--exclude")
		from.cwd = sh.resolve(c.values("-C")[0].text)
	case c.is("reader"):
		files = operands
	case !c.is("handler") && !c.is("sender") && !c.is("downloader"):
		sh.mayRead(c)
	}
	out := c.stdin
	if c.is("filter") || c.is("reader") || matches("date|file|wc", c.program) {
		flags := "--from-file|--to-file|--files-from|--files0-from"
		if c.is("filter") || matches("date|file", c.program) {
			flags += "|-f|--file"
		}
		for _, file := range c.values(flags) {
			sh.read(file)
		}
	}
	for _, file := range files {
		if key := sh.takesKey(c, file); key != "" {
			sh.report("key-use", key)
			out = out.plus(stream{key: key})
			continue
		}
		out = out.plus(from.read(file))
		if c.searchesEveryFile() {
			sh.readTree(file)
		}
	}
	return out
}
