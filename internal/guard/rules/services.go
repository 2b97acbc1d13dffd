package rules

import (
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

const (
	destructiveVerbs = "delete|destroy|purge|drop|wipe|erase|truncate|terminate|nuke|obliterate|expunge|teardown|" +
		"decommission|deprovision|flushall|unpublish|deleteall|dropall"
	// These destroy something only where a noun says what: "stream rm", but not "remove left-pad".
	weakVerbs = "rm|remove|del|revoke|prune|reset|clear|flush|unregister|deregister|uninstall"
	// After one of these, a destructive verb is only a name.
	harmlessVerbs = "help|list|ls|get|show|describe|search|find|grep|status|info|view|read|log|logs|test|install|add|" +
		"create|new|generate|init|build|plan|preview|explain|docs|wait|check|lint|commit|merge|edit|set|send|post|say|can"
	// localNouns are things of this machine that a tool makes again.
	localNouns = "cache|caches|completion|alias|config|plugin|plugins|extension|extensions|hook|hooks|env|venv|tool|toolchain"
	// A last word after any other flag is taken for that flag's value.
	flagsBeforeVerb = "-?|--force|--yes|--verbose|--quiet|--debug|--no-*|--all|--action|--op*|--command|--mode"

	subcommandDepth = 4
)

var (
	subcommandWord = lazy.Regexp(`^[A-Za-z][\w:-]*$`)
	wordPart       = lazy.Regexp(`[A-Z]?[a-z0-9]+|[A-Z]+`)
	deleteMutation = lazy.Regexp(`(?s)\bmutation\b[^{]*\{\s*\w*(?:[dD]elete|[dD]estroy)`)
)

// partsOf splits delete-job, db:drop and deleteJob into words.
func partsOf(name string) []string {
	return lists.Map(wordPart().FindAllString(name, maxWords), strings.ToLower)
}

// destroysInService reports whether a call that no table flags deletes something, by its subcommand or its HTTP request.
func (c *call) destroysInService() bool {
	isDelete := func(w word) bool { return strings.EqualFold(w.text, "delete") }
	switch {
	case matches(httpClients, c.program):
		return slices.ContainsFunc(c.values("-X|--request|--method"), isDelete) ||
			anyMatches("-*XDELETE|*-[Oo]verride:*DELETE", c.args) ||
			c.program != "curl" && slices.ContainsFunc(c.operands(httpValuedFlags), isDelete) || c.postsDeletion()
	case slices.ContainsFunc(c.kinds, func(kind string) bool { return matches("local|reader|filter|editor|sql", kind) }),
		matches(interpreters, c.language()):
		return false
	}
	return slices.ContainsFunc(c.values("-X|--request|--method"), isDelete) || hasDestructiveVerb(c.args)
}

// postsDeletion reports whether a request that is no mere GET names a deletion in its address or its GraphQL.
func (c *call) postsDeletion() bool {
	if !c.flag(httpBodyFlags) && !anyMatches("POST|PUT|post|put|-XPOST|-XPUT|--*=POST", c.args) {
		return false
	}
	for _, address := range c.addresses() {
		_, rest, _ := strings.Cut(strings.Replace(address, "://", "", 1), "/")
		route, query, _ := strings.Cut(rest, "?")
		steps := strings.Split(strings.Trim(route, "/"), "/")
		action, _ := strings.CutPrefix(strings.Split(query, "&")[0], "Action=")
		last := partsOf(steps[len(steps)-1] + " " + strings.Split(action, "=")[0])
		if slices.ContainsFunc(last, func(part string) bool { return matches(destructiveVerbs, part) }) {
			return true
		}
	}
	return slices.ContainsFunc(c.values(httpBodyFlags), func(w word) bool { return deleteMutation().MatchString(w.text) })
}

// addresses are those that an HTTP client or git connects to.
func (c *call) addresses() (all []string) {
	isHTTP := matches(httpClients, c.program)
	if !isHTTP && c.program != "git" {
		return nil
	}
	for _, operand := range c.operands(httpValuedFlags) {
		first, _, _ := strings.Cut(operand.text, "/")
		isBare := isHTTP && strings.ContainsAny(first, ".:"+unknown) && !strings.ContainsAny(first, " =") ||
			isHTTP && first == "localhost"
		if strings.Contains(operand.text, "://") || isBare {
			all = append(all, operand.text)
		}
	}
	for _, arg := range c.args {
		if address, ok := strings.CutPrefix(arg.text, "--url="); ok {
			all = append(all, address)
		}
	}
	return all
}

func (c *call) hosts() []string { return lists.Map(c.addresses(), hostOf) }

// hasDestructiveVerb looks at the words that may be a subcommand, and at the flags.
func hasDestructiveVerb(args []word) bool {
	var nouns []string
	for i, arg := range args {
		followsFlag := i > 0 && isFlag(args[i-1].text) && !strings.Contains(args[i-1].text, "=")
		switch {
		case arg.text == "--":
			return false
		case isFlag(arg.text):
			if matches("--delete|--delete-all|--destroy|--purge|--drop|--wipe|--delete-destination*", arg.text) {
				return true
			}
			continue
		case len(nouns) >= subcommandDepth, !subcommandWord().MatchString(arg.text):
			if !followsFlag {
				nouns = append(nouns, make([]string, subcommandDepth)...) // only flags count from here
			}
			continue
		}
		parts := partsOf(arg.text)
		isLast := i+1 == len(args) || isFlag(args[i+1].text)
		if isValue := followsFlag && isLast && len(parts) == 1 && !matches(flagsBeforeVerb, args[i-1].text); isValue {
			continue
		}
		if !followsFlag && (matches(harmlessVerbs, parts[0]) || len(nouns) == 0 && matches("cache|caches", parts[0])) {
			return false
		}
		hasNoun := len(nouns) > 0 && !matches(localNouns, nouns[len(nouns)-1]) && !followsFlag ||
			len(parts) > 1 && !followsFlag &&
				!slices.ContainsFunc(parts, func(part string) bool { return matches(localNouns, part) })
		for _, part := range []string{parts[0], parts[len(parts)-1]} {
			if matches(destructiveVerbs, part) || hasNoun && matches(weakVerbs, part) {
				return true
			}
		}
		if !followsFlag {
			nouns = append(nouns, parts[len(parts)-1])
		}
	}
	return false
}

// namesHermes reports whether the name of a service or a pattern for processes is that of Hermes or its gateway.
func namesHermes(w word) bool {
	text := strings.NewReplacer("[", "", "]", "").Replace(strings.ToLower(w.text))
	isOtherFile := matches("*hermes/*", text) && !matches("*hermes-agent*|*gateway*", text) // as in ~/.hermes/scripts/x.py
	return !isFlag(text) && !isOtherFile && matches("*hermes*|gateway|*gateway run*|*gateway.run*", text)
}

// findsHermes reports whether the call may print the id of Hermes's process.
func (c *call) findsHermes() bool {
	names := func(w word) bool {
		return namesHermes(w) || matches("*gateway.pid|*gateway_state.json|/*hermes*/*print*", w.text)
	}
	return matches("pgrep|pidof|ps|*grep|awk|cat|jq|systemctl|launchctl", c.program) && slices.ContainsFunc(c.args, names)
}

// stopsHermes reports whether the call stops or restarts the Hermes that makes it, by a service manager or by a signal.
func (sh *shell) stopsHermes(c *call) bool {
	const stopping = "stop|*restart|kill*|reload*|kickstart|down|delete|rm|pause|quit|term|force-*|-[dktr]"
	switch {
	case matches(serviceManagers, c.program):
		namesAll := matches("pm2|supervisorctl", c.program) && anyMatches("all", c.args)
		isStop := anyMatches(stopping, c.operands("")) || c.program == "s6-svc" && anyMatches(stopping, c.args)
		return isStop && !anyMatches("exec|run|logs|send*|new*", c.args) && (namesAll || slices.ContainsFunc(c.args, namesHermes))
	case !matches("kill|pkill|killall", c.program), anyMatches("-0|-l", c.args), textAt(c.values("-s|--signal"), 0) == "0":
		return false
	}
	return slices.ContainsFunc(c.args, func(w word) bool {
		pid, err := strconv.Atoi(w.text)
		isOwn := err == nil && sh.IsHermes != nil && !sh.site.isAway && sh.IsHermes(max(pid, -pid))
		return w.from.hermesPID || isOwn || c.program != "kill" && namesHermes(w)
	})
}
