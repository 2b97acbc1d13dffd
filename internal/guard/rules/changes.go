package rules

import (
	"path"
	"strings"
)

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
	case matches(removers, c.program):
		apply(operands, func(w word) { sh.remove(w, c.program == "rimraf" || c.flag("-r|-R|--recursive")) })
	case matches("shred|truncate", c.program):
		if size := joinWords(c.values("-s|--size")).text; c.program == "shred" || size == "0" {
			apply(c.operands("-n|-s|--size"), sh.empty)
		} else {
			apply(c.operands("-s|--size"), edit)
		}
	case c.program == "tee":
		apply(operands, func(w word) { sh.replace(w, c.flag("-a|--append"), content) })
	case c.program == "dd":
		apply(c.values("of"), func(w word) { sh.write(w, false, content) })
	case matches(copiers, c.program):
		sh.copies(c, content)
	case matches(permissionChangers, c.program) && len(operands) > 0:
		sh.permissions(c, operands)
	case c.is("filter") && matches("sed|yq|*awk", c.program) && c.flag(inPlaceFlags):
		apply(c.files(), edit)
	case c.is("editor"):
		apply(operands, edit)
	case c.extracts():
		apply(c.values("-C|-d|--directory"), edit)
	case c.program == "git" && anyMatches(gitRewritesFiles, operands):
		if !c.flag("-n|-b|--dry-run") && sh.normalize(c.dir) == "~/.hermes" {
			sh.report("guard-tamper", "~/.hermes")
		}
	case c.program == "hermes" && sh.namesOtherHome():
		sh.report("hermes-state", "another home, which may have no guard")
	case c.program == "tar" && c.flag("--remove-files") && len(operands) > 0:
		apply(operands[len(operands)-1:], func(w word) { sh.checkMove(sh.places(w)[0], true) })
	case matches("tar|zip", c.program) && !c.flag("-x|-t") && len(operands) > 1:
		sh.written[sh.resolve(operands[0].text)], sh.written[sh.resolve(operands[1].text)] = content.opaque(), content.opaque()
	}
}

// extracts reports whether the call unpacks an archive. tar takes its first flags without a dash too.
func (c *call) extracts() bool {
	startsWithX := matches("x|x?|x??|x???", textAt(c.operands(""), 0))
	return c.program == "unzip" || c.program == "tar" && (c.flag("-x|--extract") || startsWithX)
}

// namesOtherHome reports whether the command has set HERMES_HOME to a home other than the guard's.
func (sh *shell) namesOtherHome() bool {
	home := sh.vars["HERMES_HOME"]
	return home != nil && sh.normalize(sh.resolve(joinWords(home).text)) != "~/.hermes"
}

// copies judges a program that copies, moves or links files.
func (sh *shell) copies(c *call, content stream) {
	sources := c.operands("-t|-m|-e|--exclude|--include")
	targets := c.values("-t|--target-directory")
	if matches("rsync|scp", c.program) || len(targets) == 0 {
		sources = c.operands("-m|-e|--exclude|--include")
		if c.program == "scp" {
			sources = c.operands("-i|-P|-o|-F|-J|-c|-l|-S")
		}
		if len(sources) < 2 {
			return
		}
		sources, targets = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	target := targets[0]
	if c.program == "rsync" && c.flag("-n") {
		return
	}
	isUpload := matches("rsync|scp", c.program) && sh.upload(sources, target)
	if deletes := c.program == "rsync" && c.flag("--delete*|--del"); deletes && isUpload {
		host, _, _ := strings.Cut(target.text, ":")
		sh.away(hostOf(host), func(there *shell) stream {
			there.report("delete", target.text)
			return stream{}
		})
	} else if deletes {
		sh.remove(target.with(target.text+"/*"), true)
	}
	for _, source := range sources {
		switch {
		case source.text == "/dev/null" && c.program == "cp":
			sh.empty(target)
		case c.program == "mv" && target.text == "/dev/null":
			source.many = true // so that even one file counts
			sh.remove(source, true)
		case c.program == "mv" || c.flag("--remove-source-files"):
			for _, p := range sh.places(source) {
				if !sh.checkMove(p, true) && matches("system|hermes-state", p.kind) {
					sh.reportPath(p.kind, p)
				}
			}
		}
		sh.write(target.with(target.text+"/"+path.Base(source.text)), false, content)
	}
	// A project's .env is made from a template, so that counts only where one is known to be there.
	if isTemplate := placeOf(textAt(sources, 0)) == "harmless"; c.flag("-n|--no-clobber") || isTemplate && sh.Exists == nil {
		sh.write(target, false, content)
	} else {
		sh.replace(target, false, content)
	}
}

// permissions judges a change of modes or owners. The first operand is the mode.
func (sh *shell) permissions(c *call, operands []word) {
	mode, recursive := operands[0].text, c.flag("-R|--recursive")
	if anyMatches("-x|-w|-r|-rwx|-i", c.args) {
		mode = "-x"
		operands = append([]word{{}}, operands...)
	}
	private := c.program == "chmod" && matches(privateModes, mode)
	open := c.program == "chmod" && matches(extremeModes, mode)
	for _, operand := range operands[1:] {
		for _, p := range sh.places(operand) {
			switch kind := placeOf(sh.normalize(folderOfGlob(p.path))); {
			case p.normal == "/usr/local": // which Homebrew has users take over
				sh.reportPath("permissions", p)
			case recursive && kind == "root", kind == "root" && open:
				sh.report("wipe-root", p.normal)
			case !private && kind != "home" && sh.checkMove(p, recursive || open): // which has reported it
			case sh.disposable(p) && !matches(setuidModes, mode):
			case recursive && (open || kind == "home"), c.program == "chmod" && matches(setuidModes, mode),
				!private && p.kind == "system", open && matches("credential|login", p.kind):
				sh.reportPath("permissions", p)
			}
		}
	}
}
