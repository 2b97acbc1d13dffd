package track

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
// private too.
func (p *places) markPrivate(call *openCall, changes []witness.Change, before tree) {
	own := p.ownPaths()
	byRepository := map[string][]*witness.Change{}
	repositoryOf := map[string]string{}
	for i := range changes {
		c, path := &changes[i], string(changes[i].Path)
		isAbove := func(dir string) bool { return isWithin(dir, path) }
		inOwnProject := slices.ContainsFunc(call.Projects, func(project fsutil.Name) bool {
			return isAbove(string(project)) && isWithin(p.hermesRoot, string(project)) && !p.isShared(string(project))
		})
		switch {
		case c.Before.Kind != witness.File && c.After.Kind != witness.File:
		case isSecret(path):
			c.Private = witness.Secret
		case slices.ContainsFunc(own, isAbove), isAbove(p.hermesRoot) && !inOwnProject:
			c.Private = witness.Hermes
		default:
			if top := repositoryAround(filepath.Dir(path), call, repositoryOf); top != "" {
				byRepository[top] = append(byRepository[top], c)
			}
		}
	}
	for top, within := range byRepository {
		markIgnored(top, within)
	}
	inherit(changes, before)
}

func inherit(changes []witness.Change, before tree) {
	byPath, bySum := map[fsutil.Name]string{}, map[blob.Sum]string{}
	for _, c := range changes {
		byPath[c.Path] = c.Private
		if c.Before.Kind == witness.Absent && c.After.Size > 0 {
			bySum[c.After.Sum] = ""
		}
	}
	for path, e := range before {
		if _, isCopied := bySum[e.Sum]; isCopied && isSecret(string(path)) {
			bySum[e.Sum] = witness.Secret
		}
	}
	for i, c := range changes {
		for _, private := range []string{bySum[c.After.Sum], byPath[c.MovedFrom], c.Private} {
			if private != "" {
				changes[i].Private = private
			}
		}
	}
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

// markIgnored asks git. Where git cannot say, or the call has changed the rules, every file counts as ignored.
func markIgnored(top string, changes []*witness.Change) {
	const gitTime = 10 * time.Second
	var paths bytes.Buffer
	hasOtherRules := false
	for _, c := range changes {
		// "./" keeps a name that starts with a colon from being read as an option.
		paths.WriteString("./" + filepath.ToSlash(string(c.Path)[len(top):]) + "\x00")
		hasOtherRules = hasOtherRules || filepath.Base(string(c.Path)) == ".gitignore" && c.Before.Kind == witness.File
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTime)
	defer cancel()
	// The agent can write the repository's settings, and core.fsmonitor there names a program to run.
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "-C", top, "check-ignore", "--no-index", "--stdin", "-z")
	git.Stdin = &paths
	out, err := git.Output()
	var exit *exec.ExitError
	hasAnswered := err == nil || errors.As(err, &exit) && exit.ExitCode() == 1 // which says that none is ignored
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(string(out), "\x00") {
		ignored[filepath.Join(top, name)] = true
	}
	for _, c := range changes {
		isRules := filepath.Base(string(c.Path)) == ".gitignore"
		if ignored[string(c.Path)] || !hasAnswered || hasOtherRules && !isRules {
			c.Private = witness.Ignored
		}
	}
}
