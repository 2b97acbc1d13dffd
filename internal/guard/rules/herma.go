package rules

import (
	"slices"
	"strconv"
	"strings"
)

// A hermaCommand is one that the agent may run. Any other is blocked, so that it cannot release its own brakes.
type hermaCommand struct {
	name string
	// bare says that nothing may follow but the flags that every command has. A word could name a subcommand.
	bare bool
}

// hermaCommands change nothing that is there. A plain backup only adds an archive, without secrets.
var hermaCommands = []hermaCommand{
	{name: "help|completion|status|ls|show|replay|search|grep|stats|verify|blame|why|diff|audit|jobs|history|approvals"},
	{name: "|--version|-v|health|limits|guard|engine|backup", bare: true},
	{name: "limits suggest|limits replay|notify log|backup ls|backup verify|debug show|track status|guard exceptions"},
	{name: "guard check|guard rules|guard replay|guard status|guard log|paperclip runs|paperclip verify"},
}

const (
	hermaFlags       = "--json|--help|-h"
	hermaValuedFlags = "--home|--profile"
	// leastKept is the number of backups that the cron job in docs/backup.md keeps.
	leastKept = 14
)

// isHerma reports whether a path leads to herma's program, whatever that is called.
func (sh *shell) isHerma(program word) bool {
	return strings.Contains(program.text, "/") &&
		slices.ContainsFunc(sh.places(program), func(p place) bool { return p.normal == "~/.herma" })
}

// herma judges a call of herma itself.
func (sh *shell) herma(c *call) {
	args := withoutCommonFlags(c.args)
	switch spelt := joinWords(args).text; {
	case asksForHelp(c.args), sh.scheduled && isBackupJob(spelt):
	case strings.HasPrefix(spelt, "guard hook"), strings.HasPrefix(spelt, "backup") && c.flag("--include-secrets"):
		sh.report("credential-read", "herma "+spelt)
	case !slices.ContainsFunc(hermaCommands, func(command hermaCommand) bool { return command.allows(args) }):
		sh.report("guard-tamper", "herma "+spelt+" is not one of herma's read-only commands")
	case matches("blame *|why *|history *", spelt): // they print a file's lines
		for _, file := range args[1:] {
			name, _, _ := strings.Cut(file.text, ":")
			sh.read(file.with(name))
		}
	}
}

// withoutCommonFlags drops the flags that every command has, with their values.
func withoutCommonFlags(args []word) (rest []word) {
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i].text, "=")
		switch {
		case matches(hermaValuedFlags, name) && !joined:
			i++
		case !matches(hermaValuedFlags, name) && !matches(hermaFlags, name):
			rest = append(rest, args[i])
		}
	}
	return rest
}

// asksForHelp reports whether --help is the only flag and comes last. Anywhere else it could be another flag's value.
func asksForHelp(args []word) bool {
	first := slices.IndexFunc(args, func(w word) bool { return isFlag(w.text) || strings.Contains(w.text, unknown) })
	return first >= 0 && first == len(args)-1 && matches("--help|-h", args[first].text)
}

func (h hermaCommand) allows(args []word) bool {
	for name := range strings.SplitSeq(h.name, "|") {
		length := len(strings.Fields(name))
		fits := len(args) == length || len(args) > length && !h.bare
		if fits && joinWords(args[:length]).text == name {
			return true
		}
	}
	return false
}

// isBackupJob reports whether the arguments are those of the cron job in docs/backup.md.
func isBackupJob(arguments string) bool {
	count, ok := strings.CutPrefix(arguments, "backup --include-secrets --keep ")
	kept, err := strconv.Atoi(count)
	return ok && err == nil && kept >= leastKept
}

// isHermaSecret reports whether a path, in the spelling of places.txt, holds herma's settings, tokens or unredacted
// copies. That is all of its folder but the record, which is redacted, and the backups in a Hermes home.
func isHermaSecret(normal string) bool {
	if _, ok := below(normal, "~/.hermes/backups"); ok {
		return true
	}
	rest, ok := below(normal, "~/.herma")
	return ok && !matches("/sessions|/sessions/*|/revisions|/revisions/*", rest)
}
