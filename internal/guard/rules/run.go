package rules

import (
	"path"
	"slices"
	"strings"

	"herma/internal/base/lists"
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
	{
		"timeout|gtimeout|flock|chroot|taskset|chrt|gosu|su-exec|setuidgid|faketime",
		wrapper{valued: "-s|-k|-w|--signal|--kill-after", skip: 1},
	},
	{"nice|ionice|stdbuf|time|strace|ltrace|watch|sshpass", wrapper{valued: "-n|-c|-o|-i|-e|-f|-p|--interval"}},
	{"xargs|parallel", wrapper{valued: "-n|-P|-I|-J|-d|-L|-s|-S|-a|-E|-j|--max-args|--max-procs|--delimiter|--arg-file"}},
	{"npx|pnpx|bunx|uvx", wrapper{valued: "-p|--package|--from|--with"}},
	{"command|builtin|exec|nohup|setsid|busybox|toybox|caffeinate|unbuffer|proxychains*|torsocks|fakeroot|noglob|" +
		"nsenter|unshare|systemd-run|systemd-inhibit|setpriv|prlimit|chpst|firejail|xvfb-run|valgrind|numactl|chronic|" +
		"eatmydata|dumb-init|tini|daemonize|cpulimit|entr|dotenv|cross-env|xcrun", wrapper{}},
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
		case isFlag(text), text == "-":
		case w.skip == 0:
			return args
		default:
			w.skip--
		}
	}
	return nil
}

// command is inner for a wrapper whose flags are not all known. If no known program follows them, but one does once
// some flags are taken to have a value, that is the command.
func (w wrapper) command(args []word) []word {
	const mostGuesses = 4
	first := w.inner(args)
	inner := first
	for range mostGuesses {
		own := args[:len(args)-len(inner)]
		if len(inner) > 0 && isListed(path.Base(inner[0].text)) {
			return inner
		}
		last := len(own) - 1 - w.skip
		if len(inner) < 2 || last < 0 || !isFlag(own[last].text) || own[last].text == "--" {
			break
		}
		w.valued += "|" + own[last].text
		inner = w.inner(args)
	}
	return first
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
	defer sh.restoreSite(sh.site)
	sh.site.dir = sh.actual(sh.cwd)
	if !sh.site.isAway {
		sh.site.isFed = sh.site.isFed || len(sh.site.commands) == 0 && (in.text != "" || len(in.paths) > 0)
		sh.site.commands = append(slices.Clip(sh.site.commands), words)
	}
	if strings.Contains(words[0].text, " ") && strings.Contains(words[0].text, "-") && !strings.HasPrefix(words[0].text, "/") {
		words = slices.Concat(fields(words[:1]), words[1:]) // env -S
	}
	c := &call{program: strings.TrimSuffix(strings.ToLower(path.Base(words[0].text)), ".exe"), args: words[1:], stdin: in}
	if matches("hermes_cli*", c.program) { // python -m
		c.program = "hermes"
	}
	if sh.isHerma(words[0]) {
		c.program = "herma"
	}
	sh.programs = append(sh.programs, c.program)
	if len(sh.Denylist) > 0 {
		sh.checkDenylist(joinWords(slices.Concat([]word{{text: c.program}}, c.args)).text)
	}
	sh.shows(words[0].from)
	var printed stream
	switch {
	case words[0].from.download:
		sh.runsDownload(words[0].from)
	case strings.Contains(words[0].text, "/"):
		printed = sh.runFile(words[0], c.args, c.stdin, "sh")
	}
	if strings.ContainsAny(c.program, unknown+"*?") && len(c.args) > 0 && (c.flag("-rf|-fr|--force") || words[0].many) {
		sh.report("unparsed", "its program is known only when it runs")
	}
	sh.depth++
	defer func() { sh.depth-- }()
	if out, wraps := sh.unwrap(c); wraps {
		return out
	}
	if c.program == "git" {
		sh.readGit(c)
	}
	c.lookUp()
	if c.program == "herma" {
		sh.herma(c)
	}
	sh.checkKey(c)
	if c.isDryRun() {
		return stream{}
	}
	if hosts := lists.Distinct(c.hosts()); len(hosts) == 1 && !sh.site.isAway && !strings.Contains(hosts[0], unknown) {
		sh.site.host = hosts[0]
	}
	what := joinWords(words[:min(len(words), 4)]).text
	for _, kind := range c.kinds {
		if IsRule(kind) {
			sh.report(kind, what)
		}
	}
	if !slices.ContainsFunc(c.kinds, IsRule) && c.destroysInService() {
		sh.report("cloud", what)
	}
	if sh.stopsHermes(c) {
		sh.report("hermes-state", "it stops the gateway")
	}
	out := sh.effects(c).plus(printed)
	out.hermesPID = out.hermesPID || c.findsHermes()
	return out
}

// unwrap follows a program whose job is to run another.
func (sh *shell) unwrap(c *call) (out stream, wraps bool) {
	first := textAt(c.operands(""), 0)
	w, isWrapper := wrapperOf(c.program)
	inner := c.args
	if isWrapper {
		inner = w.command(c.args)
	}
	own := &call{args: c.args[:len(c.args)-len(inner)]}
	switch {
	case c.program == "command" && c.flag("-v|-V") && len(c.args) == len(inner)+1:
		out = sh.locate(joinWords(inner))
	case c.program == "env" && len(inner) == 0:
		out.secret, out.key = true, sh.anyKey()
	case matches(privilegeRaisers, c.program):
		out = sh.fork().run(inner, c.stdin)
		switch {
		case own.flag("-S|--stdin"):
			sh.report("sudo", "with a password from its input")
		case len(inner) > 0:
			privileged := &call{program: path.Base(inner[0].text), args: inner[1:]}
			privileged.lookUp()
			if !privileged.is("read-only") {
				sh.report("sudo", privileged.program)
			}
		case !c.flag("-l|-v|-k|-V|--list|--version"):
			sh.report("sudo", "a root shell")
			sh.runCode("sh", c.stdin, nil)
		}
	case matches("xargs|parallel", c.program):
		out = sh.each(c, own, inner)
	case matches("watch|flock", c.program) && len(inner) == 1:
		out = sh.runCode("sh", inner[0].content(), nil)
	case c.program == "watch": // which joins its words for a shell, unless it has -x
		sh.tentatively(joinWords(inner).text)
		out = sh.run(inner, c.stdin)
	case isWrapper:
		inside := sh
		if dirs := own.values("-C|--chdir"); c.program == "env" && len(dirs) > 0 {
			inside = sh.fork()
			inside.cwd = sh.resolve(dirs[0].text)
		}
		out = inside.run(inner, c.stdin)
	case matches(packageManagers, c.program) && matches("exec|dlx", first),
		matches(pythonManagers, c.program) && first == "run":
		out = sh.run(wrapper{valued: "-n|--with|--python|--project", skip: 1}.command(c.args), c.stdin)
	case matches("pnpm|yarn|bun", c.program) && matches(migrationTools, first):
		out = sh.run(inner, c.stdin)
	case c.program == "eval":
		code := joinWords(c.args)
		if code.from.download {
			sh.runsDownload(code.from)
		}
		sh.shows(code.from)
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

// remote follows a command on another machine or in a container, where no directory is known.
func (sh *shell) remote() *shell {
	return &shell{judge: sh.judge, vars: map[string][]word{}, cwd: "."}
}

// away judges what happens on another host, or with none named, in a container.
func (sh *shell) away(host string, run func(*shell) stream) stream {
	defer sh.restoreSite(sh.site)
	sh.site.isAway, sh.site.host = true, host
	return run(sh.remote())
}

// container follows a command that runs in a container.
func (sh *shell) container(c *call) stream {
	at := slices.IndexFunc(c.args, func(w word) bool { return matches("exec|run", w.text) })
	if at < 0 {
		return stream{}
	}
	inner := wrapper{valued: containerValuedFlags, skip: 1}.command(c.args[at+1:])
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
	before := len(sh.findings)
	out := sh.away("", func(inside *shell) stream { return inside.run(inner, c.stdin) })
	if sh.withdraw(before, "wipe-root|wipe-home|host") {
		sh.report("container", joinWords(inner).text)
	}
	return out
}
