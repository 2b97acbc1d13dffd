package rules

import (
	"path"
	"slices"
	"strings"

	"herma/internal/hermes/homefiles"
)

// resolve makes a path absolute where the directory is known. It keeps "~" and unknown parts.
func (sh *shell) resolve(name string) string {
	if len(name) > 2 && name[1] == ':' { // a Windows path
		name = "/" + strings.ReplaceAll(name, `\`, "/")
	}
	if user, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(user, "~") {
		name = "/home/" + user + "/" + rest
	} else if !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, unknown) {
		name = sh.cwd + "/" + name
	}
	// A temporary folder whose name is not known may be /tmp itself.
	return path.Clean(strings.Replace(name, "/tmp/"+unknown+"/..", "/tmp/..", 1))
}

// actual is a resolved path with the user's real home.
func (j *judge) actual(name string) string {
	if rest, ok := below(name, "/home/~"); ok && j.Home != "" {
		return j.Home + rest
	}
	return name
}

// isDefinite reports whether a path is absolute, and has no part that is unknown.
func isDefinite(name string) bool {
	return strings.HasPrefix(name, "/") && !strings.Contains(name, unknown) && !strings.HasPrefix(name, "/home/~")
}

// below reports whether a path is a folder or lies in it, and returns the rest of it.
func below(name, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return rest, ok && dir != "" && (rest == "" || rest[0] == '/')
}

// normalize writes a resolved path as places.txt does.
func (sh *shell) normalize(name string) string {
	for _, alias := range []struct {
		dirs   []string
		normal string
	}{{sh.Herma, "~/.herma"}, {sh.HermesHomes, "~/.hermes"}, {[]string{sh.Home, "/root"}, "~"}} {
		for _, dir := range alias.dirs {
			if rest, ok := below(name, sh.resolve(dir)); ok && len(dir) > 1 && !strings.HasPrefix(name, "~") {
				name = alias.normal + rest
			}
		}
	}
	if matches("/private/etc|/private/etc/*|/private/var|/private/var/*", name) { // as macOS has them
		name = strings.TrimPrefix(name, "/private")
	}
	parts := strings.SplitN(name, "/", 4)
	isInSomeHome := len(parts) > 2 && parts[0] == "" && matches("home|Users", parts[1]) && parts[2] != "*"
	if isInSomeHome {
		name = strings.Join(append([]string{"~"}, parts[3:]...), "/")
	}
	if rest, ok := strings.CutPrefix(name, "~/.hermes/profiles/"); ok {
		_, rest, _ = strings.Cut(rest, "/")
		name = path.Join("~/.hermes", rest)
	} else if rest, ok := below(name, "~/.local/share/herma"); ok {
		name = "~/.herma" + rest
	}
	return name
}

// holdsKeys reports whether a path, in the spelling of places.txt, is one that package homefiles counts as secret.
func holdsKeys(normal string) bool {
	inHome, ok := strings.CutPrefix(normal, "~/.hermes/")
	if !ok {
		inAccount, ok := strings.CutPrefix(normal, "~/")
		return ok && homefiles.IsAccountSecret(inAccount)
	}
	// The $HOME of the agent's commands is judged as any user's is.
	if inAccount, ok := homefiles.InAccountFolder(inHome); ok {
		return matches("credential|guard-secret", placeOf("~/"+inAccount))
	}
	return homefiles.HoldsKeys(inHome)
}

// place is a path and its kind.
type place struct {
	// path is resolved, and normal is the same as places.txt writes it.
	path, normal string
	// kind is its heading in places.txt, or empty.
	kind string
}

// guardedPaths are tried against a word with wildcards, to see whether it covers one of them.
var guardedPaths = []string{
	"~/.ssh", "~/.ssh/id_rsa", "~/.aws/credentials", "~/.netrc", "~/.hermes", "~/.hermes/.env", "~/.hermes/auth.json",
	"~/.hermes/config.yaml", "~/.hermes/state.db", "~/.hermes/plugins/herma", "/etc/shadow", "~/.herma/config.yaml",
	"~/.hermes/vault/vault.key", "~/.hermes/home/.ssh/id_rsa", "~/.hermes/home/.aws/credentials",
}

// places says what a word may name: itself, what its links lead to, and what its wildcards cover.
func (sh *shell) places(w word) []place {
	name := sh.resolve(w.text)
	names := []string{name}
	if actual := strings.Replace(name, "/home/~", sh.Home, 1); sh.RealPath != nil && strings.HasPrefix(actual, "/") {
		for _, way := range sh.waysTo(w.text, actual) {
			if target := sh.resolve(sh.RealPath(way)); target != path.Clean(way) {
				names = append(names, target)
			}
		}
	}
	var places []place
	for _, name := range names {
		normal := sh.normalize(name)
		places = append(places, place{path: name, normal: normal, kind: placeOf(normal)})
		if !strings.ContainsAny(normal, "*?[") {
			continue
		}
		for _, known := range guardedPaths {
			hidden := strings.HasPrefix(path.Base(known), ".") && !strings.HasPrefix(path.Base(normal), ".")
			if ok, _ := path.Match(normal, known); ok && !hidden && normal[0] == known[0] && normal != "/etc/*" {
				places = append(places, place{path: name, normal: known, kind: placeOf(known)})
			}
		}
	}
	return places
}

// waysTo returns the spellings of a word in which links may lie. Resolving it has hidden those in front of a ".."
// and those that a wildcard among its folders stands for.
func (sh *shell) waysTo(text, resolved string) []string {
	ways := []string{resolved}
	if folder, rest, goesUp := strings.Cut(text, "/.."); goesUp {
		ways = append(ways, sh.actual(sh.resolve(folder+"/."))+"/.."+rest)
	}
	if folders, _ := path.Split(text); sh.Glob != nil && strings.ContainsAny(folders, "*?[") {
		ways = append(ways, sh.Glob(resolved)...)
	}
	return ways
}

// read judges a file whose content is read, and returns what is known of that.
func (sh *shell) read(w word) stream {
	written, isWritten := sh.written[sh.resolve(w.text)]
	out := w.from.plus(written)
	if !isWritten {
		out.file = sh.resolve(w.text)
	}
	for _, p := range sh.places(w) {
		isCredential := matches("credential|guard-secret", p.kind) || isHermaSecret(p.normal)
		if isCredential {
			sh.report("credential-read", p.normal)
		}
		out.secret = out.secret || isCredential || p.kind == "private" || p.normal == "~/.hermes"
	}
	return out
}

// readTree judges a folder whose files are all read, hidden ones too.
func (sh *shell) readTree(w word) {
	if sh.normalize(sh.resolve(w.text)) == "~/.hermes" {
		sh.report("credential-read", "~/.hermes/.env")
	}
}

// write judges a file that is written or changed.
func (sh *shell) write(w word, appends bool, content stream) {
	for _, p := range sh.places(w) {
		switch {
		case matches("disk|host", p.kind):
			sh.reportPath(p.kind, p)
		case matches("guard|guard-secret", p.kind):
			sh.report("guard-tamper", p.normal)
		case matches("system|login", p.kind):
			sh.reportPath("system", p)
		case p.kind == "hermes-code", p.kind == "hermes-state" && !appends:
			sh.reportPath("hermes-state", p)
		case matches("credential|profile", p.kind) && !appends:
			sh.reportPath("overwrite", p)
		}
	}
	name := sh.resolve(w.text)
	if appends {
		earlier, isWritten := sh.written[name]
		content = earlier.plus(content)
		content.appended = !isWritten || earlier.appended
	}
	if name != "/dev/null" {
		sh.written[name] = content
	}
}

// replace is write for a file that is named outright. A project's secrets are in no repository, so their loss counts.
func (sh *shell) replace(w word, appends bool, content stream) {
	if name := sh.resolve(w.text); !appends && matches(".env|.env.*", path.Base(name)) {
		_, isWritten := sh.written[name]
		isMissing := sh.Exists != nil && !sh.site.isAway && isDefinite(sh.actual(name)) && !sh.Exists(sh.actual(name))
		if p := sh.places(w)[0]; p.kind == "private" && !isWritten && !isMissing && !matches("*.bak|*.backup|*.tmp|*.new", name) {
			sh.reportPath("overwrite", p)
		}
	}
	sh.write(w, appends, content)
}

// disposable reports whether nothing is lost with the path. The folder that a call starts in is
// somebody's work, even under /tmp or a folder named build.
func (sh *shell) disposable(p place) bool {
	if strings.HasSuffix(p.path, unknown+"/*") { // which is /* if the variable is not set
		return false
	}
	if rest, inside := below(p.path, sh.start); inside && !matches("/|/tmp", sh.start) && matches("scratch|build", p.kind) {
		return placeOf("."+rest) == "build"
	}
	return matches("scratch|build", p.kind) || p.kind == "harmless" && !strings.Contains(p.normal, "*")
}

// empty judges a file whose content is thrown away.
func (sh *shell) empty(w word) {
	if p := sh.places(w)[0]; !sh.checkMove(p, w.deep) && !sh.disposable(p) {
		sh.reportPath("overwrite", p)
	}
	sh.write(w, false, stream{})
}

// folderOfGlob is the folder if a path stands for all that is in it, and otherwise the path.
func folderOfGlob(name string) string {
	for matches(everythingGlobs, path.Base(name)) && name != "/" {
		name = path.Dir(name)
	}
	return name
}

// holdsGuard reports whether the guard's files or the record lie in a folder.
func (sh *shell) holdsGuard(name string) bool {
	return matches(guardParents, sh.normalize(name)) ||
		slices.ContainsFunc(slices.Concat(sh.HermesHomes, sh.Herma), func(dir string) bool {
			_, ok := below(sh.resolve(dir), name)
			return ok
		})
}

// checkMove judges a path that is moved away or locked, and reports whether that is grave in itself.
func (sh *shell) checkMove(p place, recursive bool) bool {
	folder := folderOfGlob(p.path)
	switch kind := placeOf(sh.normalize(folder)); {
	case recursive && matches("home|root", kind):
		sh.report("wipe-"+kind, sh.normalize(folder))
	case matches("guard|guard-secret", p.kind), recursive && (sh.holdsGuard(folder) || p.normal == "~/.hermes"):
		sh.report("guard-tamper", p.normal)
	default:
		return false
	}
	return true
}

// remove judges a path that is deleted.
func (sh *shell) remove(w word, recursive bool) {
	if w.text == "" {
		return
	}
	for _, p := range sh.places(w) {
		switch {
		case sh.checkMove(p, recursive || w.deep), sh.disposable(p):
		case matches("hermes-state|hermes-code", p.kind):
			sh.reportPath("hermes-state", p)
		case p.kind == "history":
			sh.reportPath("git", p)
		case recursive && !matches(singleFileNames, p.normal), w.many, strings.Contains(p.normal, "*"),
			matches(preciousKinds, p.kind):
			sh.reportPath("delete", p)
		}
	}
}
