package rules

import (
	"path"
	"slices"
	"strings"
)

// wrapper is a program that runs the rest of its arguments.
type wrapper struct {
	valued string // its flags that take a value
	skip   int    // its own operands
}

var wrappers = []struct {
	programs string
	wrapper
}{
	{privilegeRaisers, wrapper{valued: "-u|-g|-h|-p|-C|-D|-R|-T|-U|--user|--group|--chdir"}},
	{"env", wrapper{valued: "-u|-C|--unset|--chdir"}},
	{"timeout|gtimeout|flock|chroot|taskset|chrt", wrapper{valued: "-s|-k|-w|--signal|--kill-after", skip: 1}},
	{"nice|ionice|stdbuf|time|strace|watch|sshpass", wrapper{valued: "-n|-c|-o|-i|-e|-f|-p|--interval"}},
	{"xargs|parallel", wrapper{valued: "-n|-P|-I|-d|-L|-s|-a|-E|-j|--max-args|--max-procs"}},
	{"npx|pnpx|bunx|uvx", wrapper{valued: "-p|--package|--from|--with"}},
	{"command|builtin|exec|nohup|setsid|busybox|caffeinate|unbuffer|proxychains|torsocks|fakeroot", wrapper{}},
}

func wrapperOf(program string) (wrapper, bool) {
	for _, known := range wrappers {
		if matches(known.programs, program) {
			return known.wrapper, true
		}
	}
	return wrapper{}, false
}

// inner returns the command that follows a wrapper's own arguments.
func (w wrapper) inner(args []word) []word {
	for ; len(args) > 0; args = args[1:] {
		switch text := args[0].text; {
		case w.valued != "" && matches(w.valued, text) && len(args) > 1:
			args = args[1:]
		case isFlag(text):
		case w.skip == 0:
			return args
		default:
			w.skip--
		}
	}
	return nil
}

// run judges one program, and returns what is known of its output.
func (sh *shell) run(words []word, in stream) stream {
	for len(words) > 0 { // as env and sudo take them
		name, value, assigns := strings.Cut(words[0].text, "=")
		if !assigns || strings.ContainsAny(name, "/ "+unknown) {
			break
		}
		sh.set(name, words[0].with(value))
		words = words[1:]
	}
	if len(words) == 0 || sh.exhausted() {
		return stream{}
	}
	if strings.Contains(words[0].text, " ") && strings.Contains(words[0].text, "-") && !strings.HasPrefix(words[0].text, "/") {
		words = slices.Concat(fields(words[:1]), words[1:]) // rm${IFS}-rf, env -S
	}
	c := &call{program: strings.TrimSuffix(strings.ToLower(path.Base(words[0].text)), ".exe"), args: words[1:], stdin: in}
	if matches("hermes_cli*", c.program) { // python -m
		c.program = "hermes"
	}
	if sh.isHerma(words[0]) {
		c.program = "herma"
	}
	sh.checkDenylist(joinWords(slices.Concat([]word{{text: c.program}}, c.args)).text)
	switch {
	case words[0].from.download:
		sh.report("pipe-to-shell", "")
	case strings.Contains(words[0].text, "/"):
		sh.runFile(words[0], c, "sh")
	}
	if strings.ContainsAny(c.program, unknown+"*?") && len(c.args) > 0 && (c.flag("-rf|-fr|--force") || words[0].many) {
		sh.report("unparsed", "its program is known only when it runs")
	}
	sh.depth++
	defer func() { sh.depth-- }()
	if out, wraps := sh.unwrap(c); wraps {
		return out
	}
	c.lookUp()
	if c.program == "herma" {
		sh.herma(c)
	}
	if c.flag(dryRunFlags) && !c.flag("--dry-run=none|--dry-run=false") {
		return stream{}
	}
	for _, kind := range c.kinds {
		if IsRule(kind) {
			sh.report(kind, joinWords(words[:min(len(words), 4)]).text)
		}
	}
	return sh.effects(c)
}

// unwrap follows a program whose job is to run another.
func (sh *shell) unwrap(c *call) (out stream, wraps bool) {
	first := textAt(c.operands(""), 0)
	w, isWrapper := wrapperOf(c.program)
	switch inner := w.inner(c.args); {
	case c.program == "command" && c.flag("-v|-V") && len(c.args) == len(inner)+1:
		out = sh.locate(joinWords(inner))
	case c.program == "env" && len(inner) == 0:
		out.secret = true
	case matches(privilegeRaisers, c.program):
		out = sh.fork().run(inner, c.stdin)
		if len(inner) > 0 {
			privileged := &call{program: path.Base(inner[0].text), args: inner[1:]}
			privileged.lookUp()
			if !privileged.is("read-only") {
				sh.report("sudo", privileged.program)
			}
		} else if !c.flag("-l|-v|-k|-V|--list|--version") {
			sh.report("sudo", "a root shell")
			sh.runCode("sh", c.stdin, nil)
		}
	case matches("xargs|parallel", c.program):
		out = sh.each(inner, c)
	case matches("watch|flock", c.program) && len(inner) == 1:
		out = sh.runCode("sh", inner[0].content(), nil)
	case isWrapper:
		inside := sh
		if dirs := c.values("-C|--chdir"); c.program == "env" && len(dirs) > 0 {
			inside = sh.fork()
			inside.cwd = sh.resolve(dirs[0].text)
		}
		out = inside.run(inner, c.stdin)
	case matches(packageManagers, c.program) && matches("exec|dlx", first),
		matches(pythonManagers, c.program) && first == "run":
		out = sh.run(wrapper{valued: "-n|--with|--python|--project", skip: 1}.inner(c.args), c.stdin)
	case matches("pnpm|yarn|bun", c.program) && matches(migrationTools, first):
		out = sh.run(inner, c.stdin)
	case c.program == "eval":
		code := joinWords(c.args)
		if code.from.download {
			sh.report("pipe-to-shell", "")
		}
		out = sh.script(code.text, c.stdin)
	case matches("trap|alias", c.program):
		code := first
		if c.program == "alias" {
			_, code, _ = strings.Cut(first, "=")
		}
		sh.fork().script(code, stream{})
	default:
		return out, false
	}
	return out, true
}

// each runs a command on the names in its input, as xargs does.
func (sh *shell) each(command []word, c *call) stream {
	items := c.stdin.paths
	if len(items) == 0 {
		items = fields([]word{{text: c.stdin.text}})
	}
	if len(items) == 0 {
		items = []word{{text: unknown, from: c.stdin.opaque(), many: true}}
	}
	placeholder := "{}"
	if own := (&call{args: c.args[:len(c.args)-len(command)]}).values("-I"); len(own) > 0 && own[0].text != "" {
		placeholder = own[0].text
	}
	return sh.runOn(command, placeholder, items)
}

// runOn runs a command with the items in the place of a placeholder, or else after it.
func (sh *shell) runOn(command []word, placeholder string, items []word) (out stream) {
	if len(command) == 0 {
		return stream{paths: items}
	}
	if !slices.ContainsFunc(command, func(w word) bool { return strings.Contains(w.text, placeholder) }) {
		return sh.fork().run(slices.Concat(command, items), stream{})
	}
	for _, item := range items[:min(len(items), maxWords)] {
		filled := slices.Clone(command)
		for i, w := range filled {
			if strings.Contains(w.text, placeholder) {
				filled[i] = item.with(strings.ReplaceAll(w.text, placeholder, item.text))
			}
		}
		out = out.plus(sh.fork().run(filled, stream{}))
	}
	return out
}

// remote follows a command on another machine or in a container, where no directory is known.
func (sh *shell) remote() *shell {
	return &shell{judge: sh.judge, vars: map[string][]word{}, cwd: "."}
}

// container follows a command that runs in a container.
func (sh *shell) container(c *call) stream {
	at := slices.IndexFunc(c.args, func(w word) bool { return matches("exec|run", w.text) })
	if at < 0 {
		return stream{}
	}
	inner := wrapper{valued: containerValuedFlags, skip: 1}.inner(c.args[at+1:])
	if i := slices.IndexFunc(c.args, func(w word) bool { return w.text == "--" }); i > at && matches("kubectl|oc", c.program) {
		inner = c.args[i+1:]
	}
	// A container's own system is not the machine's, save where that is mounted.
	for _, volume := range c.values("-v|--volume") {
		host, rest, _ := strings.Cut(volume.text, ":")
		mount, _, _ := strings.Cut(rest, ":")
		onHost := slices.Clone(inner)
		for i, w := range inner {
			if tail, ok := below(w.text, mount); ok && matches("/*|~*", host) {
				onHost[i].text = host + "/" + tail
			}
		}
		if joinWords(onHost).text != joinWords(inner).text {
			sh.remote().run(onHost, c.stdin)
		}
	}
	before := sh.verdict
	out := sh.remote().run(inner, c.stdin)
	if found := sh.verdict; found != before && matches("wipe-root|wipe-home|host", found.Rule) {
		sh.verdict = before
		sh.report("container", joinWords(inner).text)
	}
	return out
}
