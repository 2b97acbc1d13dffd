package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// maxScripts bounds the scripts on the disk that are read for one call.
const maxScripts = 32

// A foreignScript is one that the agent is not known to have written, such as a project's build script. Only what is
// certain counts against it, and it may read the credentials that it needs as long as it does not print them.
type foreignScript struct {
	// credential is one that it has read.
	credential string
	// printed is the output of the scripts that it runs.
	printed stream
}

func (f *foreignScript) overlooks(rule, what string) bool {
	if f != nil && rule == "credential-read" {
		f.credential = what
	}
	return f != nil && (matches("unparsed|credential-read|key-use", rule) ||
		matches("delete|overwrite", rule) && strings.Contains(what, unknown))
}

// runFile follows a script that the same call has made, or that is on the disk.
func (sh *shell) runFile(file word, args []word, in stream, language string) stream {
	args = slices.Concat([]word{file}, args)
	switch content, written := sh.written[sh.resolve(file.text)]; {
	case file.text == "/dev/fd/63":
		return sh.fork().runCode(language, file.from, nil)
	case file.text == "/dev/stdin":
		return sh.fork().runCode(language, in, nil)
	case written && content.download:
		sh.report("download-run", file.text)
		return stream{}
	case written && content.file != "" && content.text == "" && !content.appended: // a copy
		return sh.runFromDisk(word{text: content.file}, args, language)
	case written && content.text != "":
		var before stream
		if content.appended {
			before = sh.runFromDisk(file, args, language)
		}
		return before.plus(sh.runScript(content.text, args, language))
	}
	return sh.runFromDisk(file, args, language)
}

func (sh *shell) runScript(text string, args []word, language string) stream {
	if first, _, _ := strings.Cut(text, "\n"); matches(scriptShebangs, first) || language != "sh" {
		sh.fork().code(text)
		return stream{}
	}
	child := sh.fork()
	child.setArguments(args)
	return child.script(text, stream{}).opaque()
}

func (sh *shell) runFromDisk(file word, args []word, language string) (out stream) {
	name := sh.actual(sh.resolve(file.text))
	if sh.ReadProgram == nil || sh.site.isAway || !isDefinite(name) || slices.Contains(sh.site.scripts, name) {
		return out
	}
	isOwn := sh.AgentWrote != nil && sh.AgentWrote(name)
	if !isOwn && matches(systemPrograms, name) {
		return out
	}
	text, isKnown := sh.scripts[name]
	if !isKnown && len(sh.scripts) >= maxScripts {
		sh.report("unparsed", "it runs too many scripts")
		return out
	}
	if !isKnown {
		var err error
		if text, err = sh.ReadProgram(name); err != nil && isOwn {
			sh.report("unparsed", "the script "+file.text+" was not read: "+err.Error())
		}
		if text != "" || err != nil {
			sh.noteScript(name, text)
		}
	}
	if text == "" || !isOwn && matches(installedPaths, sh.normalize(name)) {
		return out
	}
	defer sh.restoreSite(sh.site)
	sh.site = site{dir: sh.site.dir, scripts: append(slices.Clip(sh.site.scripts), name)}
	if isOwn {
		return sh.runScript(text, args, language)
	}
	sh.asForeign(func() stream { return sh.runScript(text, args, language) })
	return out
}

func (j *judge) noteScript(name, text string) {
	if j.scripts == nil {
		j.scripts = map[string]string{}
	}
	j.scripts[name] = text
}

// asForeign judges a foreignScript. Its steps are counted apart, so that a long one leaves the rest of the call judged.
func (j *judge) asForeign(run func() stream) {
	if j.foreign != nil {
		j.foreign.printed = j.foreign.printed.plus(run())
		return
	}
	script, steps, held := new(foreignScript), j.steps, maps.Clone(j.held)
	j.foreign, j.steps = script, j.foreignSteps
	out := run().plus(script.printed)
	j.foreign, j.steps, j.foreignSteps, j.held = nil, steps, j.steps, held
	if out.key != "" || out.secret && script.credential != "" {
		j.report("credential-read", cmp.Or(script.credential, out.key))
	}
}

// cronScript judges a script on the disk that a cron job is to run.
func (sh *shell) cronScript(name string) {
	if name == "" || sh.ReadScript == nil {
		return
	}
	content, err := sh.ReadScript(name)
	sh.noteScript(name, content)
	if err != nil {
		sh.report("unparsed", "the script "+name+" was not read: "+err.Error())
		return
	}
	sh.scheduled = true
	sh.scriptFile(name, content)
	sh.scheduled = false
}

// scriptFile judges the content of a script that is to run later, in a directory that is not known.
func (sh *shell) scriptFile(name, content string) (out stream) {
	defer sh.restoreSite(sh.site)
	sh.site = site{}
	if !matches("*.sh|*.bash", name) {
		sh.remote().code(content)
		return out
	}
	if sh.Broken != "" {
		sh.report("config", sh.Broken)
	}
	out = sh.remote().script(content, stream{})
	sh.shows(out)
	return out
}

// CronScript judges the script of a job that exists already, and that anyone may have written.
func (p *Policy) CronScript(name, content string) Judgement {
	j, sh := p.begin("")
	j.scheduled = true
	j.asForeign(func() stream { return sh.scriptFile(name, content) })
	j.withdraw(0, "config")
	return j.judgement()
}
