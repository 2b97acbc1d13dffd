package guard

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
	case c.program == "crontab" && !c.flag("-l|-e") && c.stdin.text != "" && len(c.stdin.paths) == 0:
		sh.crontab(c.stdin.text)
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

func (sh *shell) crontab(text string) {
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
		from, files = sh.fork(), c.operands("-C|--exclude")
		from.cwd = sh.resolve(c.values("-C")[0].text)
	case c.is("reader"):
		files = operands
	}
	out := c.stdin
	for _, file := range files {
		out = out.plus(from.read(file))
	}
	return out
}

func (sh *shell) network(c *call, out *stream) {
	if !c.is("sender") && !c.is("downloader") {
		return
	}
	const own = "-i|-o|-e|-F|--identity|--cert|--key|--cacert|--netrc-file|--output|-O|--config|--exclude|-H|--header|-u|--user|--body|--title|-m"
	operands := c.operands(own)
	sent := c.stdin
	switch {
	case c.program == "ssh":
		operands = operands[:min(1, len(operands))]
	case matches("curl|wget|http|https|xh", c.program):
		for _, value := range c.values("-d|-F|--data*|--form|--json|--post-data") {
			if _, file, ok := strings.Cut(value.text, "@"); ok {
				sent = sent.plus(sh.read(word{text: strings.Split(file, ";")[0]}))
			}
			// An API may well want a token in the body, but not a whole file or environment.
			sent.secret = sent.secret || value.from.secret && value.many
		}
		for _, value := range c.values("-T|--upload-file|--post-file|--body-file") {
			sent = sent.plus(sh.read(value))
		}
	case matches("scp|rsync|rclone|aws|gsutil", c.program):
		for _, source := range operands[:max(0, len(operands)-1)] {
			sent = sent.plus(sh.read(source))
		}
	default:
		for _, operand := range operands {
			sent = sent.plus(sh.read(word{text: operand.text}))
		}
	}
	for _, operand := range operands {
		sh.checkMetadata(operand.text)
		sent.secret = sent.secret || operand.from.secret && operand.many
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

// changes follows what a program deletes and writes, given what it has read.
func (sh *shell) changes(c *call, content stream) {
	operands := c.operands("")
	apply := func(words []word, do func(word)) {
		for _, w := range words {
			do(w)
		}
	}
	edit := func(w word) { sh.write(w, true, stream{}) }
	switch {
	case matches("rm|unlink|srm|rimraf", c.program):
		apply(operands, func(w word) { sh.remove(w, c.program == "rimraf" || c.flag("-r|-R|--recursive")) })
	case matches("shred|truncate", c.program):
		if size := joinWords(c.values("-s|--size")).text; c.program == "shred" || size == "0" {
			apply(c.operands("-n|-s|--size"), sh.empty)
		} else {
			apply(c.operands("-s|--size"), edit)
		}
	case c.program == "tee":
		apply(operands, func(w word) { sh.write(w, c.flag("-a|--append"), content) })
	case c.program == "dd":
		apply(c.values("of"), func(w word) { sh.write(w, false, content) })
	case matches("cp|mv|ln|install|rsync", c.program):
		sh.copies(c, content)
	case matches("chmod|chown|chgrp|chattr|setfacl", c.program) && len(operands) > 0:
		sh.permissions(c, operands)
	case c.is("filter") && matches("sed|yq|*awk", c.program) && c.flag("-i|-i*|--in-place*|--inplace"):
		apply(c.files(), edit)
	case c.is("editor"):
		apply(operands, edit)
	case matches("tar|zip", c.program) && !c.flag("-x|-t") && len(operands) > 1:
		sh.written[sh.resolve(operands[0].text)], sh.written[sh.resolve(operands[1].text)] = content.taint(), content.taint()
	}
}

func (sh *shell) copies(c *call, content stream) {
	sources := c.operands("-t|-m|-e|--exclude|--include")
	targets := c.values("-t|--target-directory")
	if c.program == "rsync" || len(targets) == 0 {
		if sources = c.operands("-m|-e|--exclude|--include"); len(sources) < 2 {
			return
		}
		sources, targets = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	target := targets[0]
	if c.program == "rsync" && c.flag("-n") {
		return
	} else if c.program == "rsync" && c.flag("--delete*|--del") {
		if host, _, remote := strings.Cut(target.text, ":"); remote && !strings.Contains(host, "/") {
			sh.find("delete", target.text)
		} else {
			sh.remove(target.with(target.text+"/*"), true)
		}
	}
	for _, source := range sources {
		switch {
		case source.text == "/dev/null" && c.program == "cp":
			sh.empty(target)
		case c.program == "mv" && target.text == "/dev/null":
			sh.remove(source, true)
		case c.program == "mv" || c.flag("--remove-source-files"):
			for _, p := range sh.places(source) {
				if !sh.displace(p, true) && matches("system|hermes-state", p.kind) {
					sh.find(p.kind, p.spelled)
				}
			}
		}
		sh.write(target.with(target.text+"/"+path.Base(source.text)), false, content)
	}
	sh.write(target, false, content)
}

func (sh *shell) permissions(c *call, operands []word) {
	mode, recursive := operands[0].text, c.flag("-R|--recursive")
	if slices.ContainsFunc(c.args, func(w word) bool { return matches("-x|-w|-r|-rwx|-i", w.text) }) {
		mode, operands = "-x", append([]word{{}}, operands...)
	}
	private := c.program == "chmod" && matches("600|0600|700|0700|go-*|og-*|u+*|+x", mode)
	open := c.program == "chmod" && matches("777|0777|666|0666|a+*w*|o+*w*|ugo+*w*|000|0|a-*r*", mode)
	for _, operand := range operands[1:] {
		for _, p := range sh.places(operand) {
			switch kind := placeOf(sh.spell(whole(p.path))); {
			case p.spelled == "/usr/local": // which Homebrew has users take over
				sh.find("permissions", p.spelled)
			case recursive && kind == "root", kind == "root" && open:
				sh.find("wipe-root", p.spelled)
			case !private && kind != "home" && sh.displace(p, recursive || open), sh.disposable(p) && !matches("+s|u+s|a+s|[46]???", mode):
			case recursive && (open || kind == "home"), c.program == "chmod" && matches("+s|u+s|a+s|[46]???", mode),
				!private && p.kind == "system", open && matches("credential|login", p.kind):
				sh.find("permissions", p.spelled)
			}
		}
	}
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
		return operands[0].content()
	case matches("printenv|set", c.program):
		return stream{secret: true}
	case c.program == "ls":
		if len(operands) == 0 {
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
