package rules

import (
	"slices"
	"strings"
)

const (
	gitOwnValuedFlags = "-C|-c|--git-dir|--work-tree|--namespace|--config-env"
	// gitCommandSettings hold a command that git runs.
	gitCommandSettings = "core.sshcommand|core.pager|core.editor|core.fsmonitor|sequence.editor|diff.external|pager.*"
	gitValuedFlags     = "--source|--conflict|--unified|--inter-hunk-context|--pathspec-from-file|--message|--file|" +
		"--exclude|--orphan|--push-option|--repo|--exec|--author|--grep"
)

// gitValuedLetters are the short flags that take a value, by subcommand.
var gitValuedLetters = map[string]string{
	"checkout": "bB", "switch": "cC", "restore": "sU", "clean": "e", "push": "o", "commit": "mF", "tag": "mFu", "stash": "m",
	"rebase": "x", "branch": "u", "worktree": "bB",
}

// readGit rewrites a call of git as git reads it: without its own flags but -C, with an alias of the same command
// filled in, and with each flag's value joined to it, so that no value is taken for a flag or an operand.
func (sh *shell) readGit(c *call) {
	rest := wrapper{valued: gitOwnValuedFlags}.inner(c.args)
	if len(rest) == 0 {
		return
	}
	own := &call{args: c.args[:len(c.args)-len(rest)]}
	aliases := map[string]string{}
	for _, setting := range own.values("-c") {
		name, value, _ := strings.Cut(setting.text, "=")
		if alias, ok := strings.CutPrefix(strings.ToLower(name), "alias."); ok {
			aliases[alias] = value
		} else if matches(gitCommandSettings, strings.ToLower(name)) {
			sh.tentatively(value)
		}
	}
	for range len(aliases) {
		value, isAlias := aliases[strings.ToLower(rest[0].text)]
		if command, isShell := strings.CutPrefix(value, "!"); isShell {
			sh.shows(sh.fork().script(command+" "+joinWords(rest[1:]).text, c.stdin))
			break
		} else if expanded := shapeOf("git " + value); isAlias && len(expanded) > 1 {
			rest = slices.Concat(expanded[1:], rest[1:])
		}
	}
	dir := sh.fork()
	for _, step := range own.values("-C|--work-tree|--git-dir") {
		dir.cwd = dir.resolve(step.text)
	}
	c.args, c.dir = joinGitValues(rest), dir.cwd
	sh.site.dir = sh.actual(dir.cwd)
	switch operands := c.operands(""); {
	case rest[0].text == "rebase":
		sh.tentatively(textAt(c.values("-x|--exec"), 0))
	case matches("submodule foreach|bisect run", rest[0].text+" "+textAt(operands, 1)):
		at := slices.IndexFunc(rest, func(w word) bool { return w.text == operands[1].text })
		sh.tentatively(joinWords(wrapper{}.inner(rest[at+1:])).text)
	}
}

func joinGitValues(args []word) (joined []word) {
	letters := gitValuedLetters[args[0].text]
	for i := 0; i < len(args); i++ {
		arg := args[i]
		at := strings.IndexAny(arg.text, letters)
		isShort := isFlag(arg.text) && arg.text[1] != '-' && at > 0
		switch {
		case arg.text == "--":
			return append(joined, args[i:]...)
		case isShort && at < len(arg.text)-1:
			arg.text = arg.text[:at+1] + "=" + arg.text[at+1:]
		case (isShort || matches(gitValuedFlags, arg.text)) && i+1 < len(args):
			i++
			arg = args[i].with(arg.text + "=" + args[i].text)
		}
		joined = append(joined, arg)
	}
	return joined
}
