package track

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes/homefiles"
	"herma/internal/record/witness"
)

var secretName = lazy.Regexp(
	`(?i)(^\.env(rc|\..*)?|\.(env|pem|key|p8|p12|pfx|jks|keystore|kdbx|tfvars|tfstate|ovpn)|^id_[a-z0-9_]+|` +
		`^\.?(secrets?|credentials?|tokens?|passwords?|auth)(\.(json|ya?ml|toml|ini|txt|cfg|conf|properties|csv))?|` +
		`^(\.htpasswd|shadow|kubeconfig))$`,
)

// isSecret reports whether a path's name says that it holds keys.
func isSecret(path string) bool {
	for rest := filepath.ToSlash(path); rest != ""; {
		_, rest, _ = strings.Cut(rest, "/")
		if strings.HasPrefix(rest, ".") && homefiles.IsAccountSecret(rest) || strings.HasPrefix(rest, "secrets/") {
			return true
		}
	}
	return secretName().MatchString(filepath.Base(path))
}

// markPrivate notes the changes of which a log may hold only hashes. What was moved or copied from such a file is
// private too, and stays so in later calls.
func (t *Tracker) markPrivate(p *places, call *openCall, changes []witness.Change, before tree) {
	repositories := map[string]string{}
	topOf := func(path fsutil.Name) string { return repositoryAround(filepath.Dir(string(path)), call, repositories) }
	// holders are the files that have, or had, each content which the call wrote.
	holders, hasOtherRules := map[blob.Sum][]fsutil.Name{}, map[string]bool{}
	var files []fsutil.Name
	for _, c := range changes {
		if c.Before.Kind == witness.File || c.After.Kind == witness.File {
			files = append(files, c.Path)
		}
		if c.After.HasSum() && c.After.Size > 0 && !c.Before.SameContent(c.After) {
			holders[c.After.Sum] = append(holders[c.After.Sum], c.Path)
		}
		if top := topOf(c.Path); top != "" && isRules(c.Path) && c.Before.Kind == witness.File {
			hasOtherRules[top] = true
			t.keepIgnoring(top, t.droppedRules(top, c))
		}
	}
	for path, e := range before {
		if holders[e.Sum] != nil {
			holders[e.Sum], files = append(holders[e.Sum], path), append(files, path)
		}
	}
	private := t.privateAmong(p, call, files, topOf)
	bySum, inherited := map[blob.Sum]string{}, map[string][]string{}
	for sum, paths := range holders {
		for _, path := range paths {
			bySum[sum] = max(bySum[sum], private[path]) // the same one each time, where there are several reasons
		}
	}
	for i := range changes {
		c, top := &changes[i], topOf(changes[i].Path)
		c.Private = cmp.Or(private[c.Path], private[c.MovedFrom], bySum[c.After.Sum])
		if c.Private != private[c.Path] && c.Before.Kind == witness.Absent && top != "" {
			inherited[top] = append(inherited[top], patternOf(top, string(c.Path)))
		}
		if c.Private == "" && hasOtherRules[top] && !isRules(c.Path) &&
			(c.Before.Kind == witness.File || c.After.Kind == witness.File) {
			c.Private = witness.Ignored // a new rule may have let it in
		}
	}
	for top, patterns := range inherited {
		t.keepIgnoring(top, patterns)
	}
}

// privateAmong says of each file that is private by its place why it is.
func (t *Tracker) privateAmong(
	p *places,
	call *openCall,
	files []fsutil.Name,
	topOf func(fsutil.Name) string,
) map[fsutil.Name]string {
	own, private, byRepository := p.ownPaths(), map[fsutil.Name]string{}, map[string][]fsutil.Name{}
	for _, file := range files {
		isAbove := func(dir string) bool { return isWithin(dir, string(file)) }
		inOwnProject := slices.ContainsFunc(call.Projects, func(project fsutil.Name) bool {
			return isAbove(string(project)) && isWithin(p.hermesRoot, string(project)) && !p.isShared(string(project))
		})
		switch top := topOf(file); {
		case isSecret(string(file)):
			private[file] = witness.Secret
		case slices.ContainsFunc(own, isAbove), isAbove(p.hermesRoot) && !inOwnProject:
			private[file] = witness.Hermes
		case top != "":
			byRepository[top] = append(byRepository[top], file)
		}
	}
	for top, within := range byRepository {
		for _, file := range t.ignoredAmong(top, within) {
			private[file] = witness.Ignored
		}
	}
	return private
}

// repositoryAround returns the top of the repository that a folder is in, or was in before the call, or "".
func repositoryAround(dir string, call *openCall, known map[string]string) string {
	top, isKnown := known[dir]
	switch {
	case isKnown:
	case fsutil.Exists(filepath.Join(dir, ".git")),
		slices.ContainsFunc(call.Repositories, func(r witness.Repository) bool { return string(r.Path) == dir }):
		top = dir
	case dir != filepath.Dir(dir):
		top = repositoryAround(filepath.Dir(dir), call, known)
	}
	known[dir] = top
	return top
}
