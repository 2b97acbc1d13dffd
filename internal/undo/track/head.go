package track

import (
	"cmp"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// Head returns a repository's branch and commit, such as "main 1a2b…", or "" if there is no repository. It reads git's
// files, since starting git would take longer than a scan of most projects.
func Head(top string) string {
	const most = 64 << 20
	read := func(dir, name string) string { return strings.TrimSpace(fsutil.Head(filepath.Join(dir, name), most)) }
	within := func(dir, path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	own := filepath.Join(top, ".git")
	if elsewhere, isWorktree := strings.CutPrefix(read(top, ".git"), "gitdir: "); isWorktree {
		own = within(top, elsewhere)
	}
	ref, isBranch := strings.CutPrefix(read(own, "HEAD"), "ref: ")
	if !isBranch {
		return ref
	}
	shared := within(own, read(own, "commondir"))
	commit := read(shared, ref)
	if commit == "" {
		above, _, isPacked := strings.Cut(read(shared, "packed-refs")+"\n", " "+ref+"\n")
		if isPacked {
			commit = above[strings.LastIndexByte(above, '\n')+1:]
		}
	}
	return strings.TrimPrefix(ref, "refs/heads/") + " " + cmp.Or(commit, "without a commit")
}
