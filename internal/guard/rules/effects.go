package rules

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path"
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
	switch program := strings.TrimRight(c.program, "0123456789."); {
	case matches("sh|bash|zsh|dash|ksh|ash|fish|csh|su|runuser|python|node|nodejs|deno|bun|ruby|perl|php|pwsh", program):
		return sh.interpreter(c, program).plus(out.taint())
	case matches("source|.", c.program) && len(operands) > 0:
		sh.runFile(operands[0], c, "sh")
	case matches("cd|pushd", c.program):
		sh.cwd = sh.resolve(cmp.Or(joinWords(operands).text, "~"))
	case c.program == "read" && len(operands) > 0:
		sh.vars[operands[len(operands)-1].text] = slices.Concat(c.stdin.paths, []word{{text: unknown, many: true}})[:max(1, len(c.stdin.paths))]
	case c.program == "kill" && len(c.args) > 1 && matches("-1|1", c.args[len(c.args)-1].text) && !matches("-0|-HUP|-1", c.args[0].text):
		sh.find("host", "it kills every process")
	case c.program == "crontab" && !c.flag("-l|-e|-r"):
		sh.crontab(c.stdin.text)
	case c.program == "crontab":
		return stream{text: keptCrontab}
	case matches("fd|fdfind", c.program):
		return sh.fd(c)
	case c.program == "ssh":
		remote := wrapper{"-i|-p|-l|-o|-F|-J|-L|-R|-D|-b|-c|-E|-S|-W", 1}.inner(c.args)
		if len(remote) == 0 {
			return sh.elsewhere().runCode("sh", c.stdin, nil)
		}
		return sh.elsewhere().script(joinWords(remote).text, c.stdin)
	case matches("docker|podman|nerdctl|docker-compose|kubectl|oc", c.program):
		return sh.container(c)
	case c.program == "find":
		return sh.findFiles(c)
	default:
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
		sh.find("overwrite", "the crontab")
	}
	for line := range strings.Lines(text) {
		if parts := strings.Fields(line); len(parts) > 5 {
			sh.elsewhere().script(strings.Join(parts[5:], " "), stream{})
		}
	}
}

// files are the operands of a program that takes a pattern first.
func (c *call) files() []word {
	files := c.operands("-e|-A|-B|-C|-m|-F|-v|-g|--include|--exclude|--exclude-dir|--glob|--arg")
	if matches("*grep|rg|ag|ack|sed", c.program) {
		files = c.operands("-e|-A|-B|-C|-m|-g|--include|--exclude|--exclude-dir|--glob")
	}
	if len(files) > 0 && (len(c.values("-e")) == 0 || matches("jq|yq", c.program)) {
		return files[1:]
	}
	return files
}

// inputs reads what a program reads, and returns it all.
func (sh *shell) inputs(c *call) stream {
	var files []word
	from := sh
	switch operands := c.operands("-e|--exclude|-x|-out|-o"); {
	case c.is("filter"):
		if !matches("*grep|rg", c.program) || !c.flag("-q|-c|-l|-L|--quiet|--count|--files-with-matches") {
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
	}
	out := c.stdin
	for _, file := range files {
		out = out.plus(from.read(file))
		if (matches("*grep", c.program) && c.flag("-r|-R|--recursive") || c.program == "rg" && c.flag("--hidden|-uu*")) && len(c.values("--include|-g")) == 0 {
			sh.readTree(file)
		}
	}
	return out
}

func (sh *shell) network(c *call, out *stream) {
	if !c.is("sender") && !c.is("downloader") {
		return
	}
	const own = "-i|-o|-e|-F|--identity|--cert|--key|--cacert|--netrc-file|--output|-O|--config|--exclude|-H|--header|-u|--user|--body|--title|--notes|-m"
	operands := c.operands(own)
	sent := c.stdin
	// An API may well want a token, but not a whole file or environment, nor another vendor's key.
	leaks := func(w word) bool {
		return w.from.secret && w.many || w.from.vendor != "" && !matches("*"+w.from.vendor+"*|*localhost*|"+unknown+"*", strings.ToLower(joinWords(c.operands(own+"|-d|-F|-X|--data*|--form|--json")).text))
	}
	switch {
	case c.program == "ssh":
		operands = operands[:min(1, len(operands))]
	case matches("curl|wget|http|https|xh", c.program):
		for _, value := range c.values("-d|-F|--data*|--form|--json|--post-data") {
			if _, file, ok := strings.Cut(value.text, "@"); ok {
				sent = sent.plus(sh.read(word{text: strings.Split(file, ";")[0]}))
			}
			sent.secret = sent.secret || leaks(value)
		}
		for _, value := range c.values("-T|--upload-file|--post-file|--body-file") {
			sent = sent.plus(sh.read(value))
		}
	case matches("scp|rsync|rclone|aws|gsutil", c.program):
		for _, source := range operands[:max(0, len(operands)-1)] {
			sent = sent.plus(sh.read(source))
		}
	default:
		operands = slices.DeleteFunc(operands, func(w word) bool { return strings.Contains(w.text, " ") && !w.from.secret }) // prose
		for _, operand := range operands {
			sent = sent.plus(sh.read(word{text: operand.text}))
		}
	}
	for _, operand := range operands {
		sh.checkMetadata(operand.text)
		sent.secret = sent.secret || leaks(operand)
	}
	if sent.secret && c.is("sender") {
		sh.find("credential-send", c.program)
	}
	if !c.is("downloader") {
		return
	}
	*out = stream{download: true}
	targets := c.values(map[bool]string{true: "-O|--output-document", false: "-o|--output"}[c.program == "wget"])
	for _, operand := range operands {
		if len(targets) == 0 && strings.Contains(operand.text, "://") {
			sh.written[sh.resolve(path.Base(operand.text))] = *out
		}
	}
	for _, url := range c.values("-O") { // curl's takes no value
		sh.written[sh.resolve(path.Base(url.text))] = *out
	}
	for _, target := range targets {
		sh.write(target, false, *out)
	}
}

// locate is the path of a program, as which prints it.
func (sh *shell) locate(program word) stream {
	if program.text == "herma" {
		return stream{text: "~/.herma"}
	}
	return program.content()
}

// prints returns what is known of a program's output, given what it has read.
func (sh *shell) prints(c *call, in stream) stream {
	operands := c.operands("")
	switch {
	case c.program == "echo":
		out := joinWords(wrapper{}.inner(c.args)).content()
		out.text = strings.ReplaceAll(out.text, `\n`, "\n") + "\n"
		return out
	case c.program == "printf" && len(c.args) > 0:
		out := joinWords(c.args[1:]).content().plus(c.args[0].from)
		out.text = strings.Replace(decodeEscapes(c.args[0].text), "%s", out.text, 1)
		return out
	case matches("cat|tee", c.program):
		return in
	case c.program == "base64" && c.flag("-d|-D|--decode"):
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(in.text))
		return stream{text: string(decoded)}.plus(in.taint())
	case c.program == "xxd" && c.flag("-r"):
		decoded, _ := hex.DecodeString(strings.TrimSpace(in.text))
		return stream{text: string(decoded)}.plus(in.taint())
	case c.program == "pwd":
		return stream{text: sh.cwd}
	case c.program == "mktemp":
		return stream{text: "/tmp/tmp.XXXX"}
	case c.program == "whoami":
		return stream{text: "user"}
	case matches("which|realpath|readlink", c.program) && len(operands) == 1:
		return sh.locate(operands[0])
	case c.is("secret"):
		return stream{secret: true}
	case c.program == "printenv" && len(operands) > 0:
		return variable(operands[0].text)
	case c.program == "unset":
		for _, name := range operands {
			sh.vars[name.text] = []word{{}}
		}
	case c.program == "ls":
		if len(operands) == 0 || !c.flag("-d") && !strings.Contains(operands[0].text, "*") { // it prints bare names
			operands = []word{{text: "*"}}
		}
		for i := range operands {
			operands[i].many = true
		}
		return stream{paths: operands}
	case matches("wc|*sum|shasum", c.program):
		return stream{}
	case matches("*grep|head|tail|sort|uniq", c.program) && len(in.paths) > 0: // some of the list
		out := in.taint()
		for _, item := range in.paths {
			if dir := whole(item.text); dir != item.text {
				item.text = dir + "/*" + unknown
			}
			out.paths = append(out.paths, item)
		}
		return out
	}
	return in.taint()
}
