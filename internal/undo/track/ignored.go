package track

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
)

// An agent can make git stop ignoring a file: by changing the rules, or by moving the file. So tracking has a file of
// patterns for each repository, with the rules that calls have dropped and the paths to which they took private files.

func (t *Tracker) patternsPath(top string) string { return t.path("ignored", keyOf(top)) }

func isRules(path fsutil.Name) bool { return filepath.Base(string(path)) == ".gitignore" }

func (t *Tracker) keepIgnoring(top string, patterns []string) {
	if len(patterns) > 0 {
		_ = t.noteFailure(fsutil.Append(t.patternsPath(top), []byte("\n"+strings.Join(patterns, "\n"))))
	}
}

// patternOf is the pattern that fits just one path of a repository.
func patternOf(top, path string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	return escape.Replace(filepath.ToSlash(path[len(top):]))
}

// droppedRules returns the patterns that a change took out of a .gitignore, as they would read at the repository's top.
func (t *Tracker) droppedRules(top string, c witness.Change) (patterns []string) {
	old, _ := t.blobs.Get(c.Before.Sum) // a file that was not kept is a gap of the call
	now, _ := fsutil.ReadText(string(c.Path))
	folder, kept := patternOf(top, filepath.Dir(string(c.Path))), strings.Split(now, "\n")
	for line := range strings.SplitSeq(string(old), "\n") {
		switch {
		case strings.TrimSpace(line) == "" || line[0] == '#' || line[0] == '!' || slices.Contains(kept, line):
		case strings.Contains(strings.TrimRight(line, "/ \r"), "/"):
			patterns = append(patterns, folder+"/"+strings.TrimPrefix(line, "/"))
		default:
			patterns = append(patterns, folder+"/**/"+line)
		}
	}
	return patterns
}

// ignoredAmong returns the files that git ignores, or would but for the agent.
func (t *Tracker) ignoredAmong(top string, files []fsutil.Name) []fsutil.Name {
	ignored := checkIgnore(top, files)
	if patterns := t.patternsPath(top); fsutil.Exists(patterns) {
		ignored = append(ignored, checkIgnore(top, files, "-c", "core.excludesFile="+patterns)...)
	}
	return ignored
}

// checkIgnore asks git. Where git cannot say, every file counts as ignored.
func checkIgnore(top string, files []fsutil.Name, options ...string) (ignored []fsutil.Name) {
	const gitTime = 10 * time.Second
	var paths strings.Builder
	for _, file := range files {
		// "./" keeps a name that starts with a colon from being read as an option.
		paths.WriteString("./" + filepath.ToSlash(string(file)[len(top):]) + "\x00")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTime)
	defer cancel()
	// The agent can write the repository's settings, and core.fsmonitor there names a program to run.
	options = append(options, "-c", "core.fsmonitor=false", "-C", top, "check-ignore", "--no-index", "--stdin", "-z")
	git := exec.CommandContext(ctx, "git", options...)
	git.Stdin = strings.NewReader(paths.String())
	out, err := git.Output()
	var exit *exec.ExitError
	if hasAnswered := err == nil || errors.As(err, &exit) && exit.ExitCode() == 1; !hasAnswered { // 1 says that none is ignored
		return files
	}
	for name := range strings.SplitSeq(string(out), "\x00") {
		if name != "" {
			ignored = append(ignored, fsutil.Name(filepath.Join(top, name)))
		}
	}
	return ignored
}
