package rules

import (
	"path"
	"slices"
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
	case matches("tar|unzip", c.program) && (c.program == "unzip" || c.flag("-x|--extract") || len(operands) > 0 && matches("x|x?|x??|x???", operands[0].text)):
		apply(c.values("-C|-d|--directory"), edit)
	case c.program == "git" && slices.ContainsFunc(operands, func(w word) bool { return matches("checkout|restore|reset|stash|clean|pull", w.text) }):
		if dir := sh.resolve(joinWords(c.values("-C")).text); !c.flag("-n|-b|--dry-run") && sh.spell(dir) == "~/.hermes" {
			sh.find("guard-tamper", "~/.hermes")
		}
	case c.program == "hermes" && sh.vars["HERMES_HOME"] != nil && sh.spell(sh.resolve(joinWords(sh.vars["HERMES_HOME"]).text)) != "~/.hermes":
		sh.find("hermes-state", "another home, which may have no guard")
	case c.program == "tar" && c.flag("--remove-files") && len(operands) > 0:
		apply(operands[len(operands)-1:], func(w word) { sh.displace(sh.places(w)[0], true) })
	case matches("tar|zip", c.program) && !c.flag("-x|-t") && len(operands) > 1:
		sh.written[sh.resolve(operands[0].text)], sh.written[sh.resolve(operands[1].text)] = content.taint(), content.taint()
	}
}

func (sh *shell) copies(c *call, content stream) {
	sources := c.operands("-t|-m|-e|--exclude|--include")
	targets := c.values("-t|--target-directory")
	if c.program == "rsync" || len(targets) == 0 {
		sources = c.operands("-m|-e|--exclude|--include")
		if len(sources) < 2 {
			return
		}
		sources, targets = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	target := targets[0]
	if c.program == "rsync" && c.flag("-n") {
		return
	}
	if c.program == "rsync" && c.flag("--delete*|--del") {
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
			source.many = true // so that even one file counts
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
		mode = "-x"
		operands = append([]word{{}}, operands...)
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
