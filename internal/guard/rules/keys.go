package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"herma/internal/base/lazy"
)

// A skill may take one key out of the user's credentials and send it to that key's own service. The key is followed
// from there through pipes and variables, and wherever else it ends up, that is blocked.

const (
	// guardedKeyWords mark the names of model providers' keys, and of those that open the machine or Hermes itself.
	guardedKeyWords = "ACTUAL|AI|AI21|ALIBABA|ANTHROPIC|ARCEE*|AWS|AZURE|BEDROCK|CEREBRAS|CLAUDE|CODEX|COHERE|COMMANDCODE|COPILOT|" +
		"DASHSCOPE|DEEPINFRA|DEEPSEEK|FIREWORKS|GEMINI|GLM|GMI|GOOGLE|GROK|GROQ|HF|HUGGING*|KILOCODE|KIMI|LITELLM|LLM|LM|META|" +
		"MINIMAX|MISTRAL|MODEL|MOONSHOT|NEBIUS|NOUS|NOVITA|NVIDIA|OLLAMA|OPENAI|OPENCODE|OPENROUTER|PERPLEXITY|QWEN|RAMP|ROUTER|" +
		"SAMBANOVA|STEPFUN|TOGETHER*|TOKENHUB|TOKENPLAN|UPSTAGE|VERTEX|XAI|XIAOMI|Z|ZAI|AUXILIARY|CUSTOM|" +
		"SUDO|SSH|PRIVATE|HERMES|HERMA|SERVER|GATEWAY"
	// keyFilters print nothing but what they are given.
	keyFilters = "echo|printf|cat|cut|tr|head|tail|sed|awk|gawk|*grep|base64|rev"
	// revealingFlags make a client print its request, or send it to another host than its address names.
	revealingFlags = "-x|--*proxy*|--connect-to|--resolve|-K|--config|-v|--verbose|--trace*|--debug|--libcurl"
	// severalKeys stands for the keys of more than one service, which none of them may be sent.
	severalKeys = "several keys"
)

// serviceDomains are the domains of the services that are not simply NAME.com.
var serviceDomains = map[string]string{
	"github": "github.com|githubusercontent.com", "linear": "linear.app", "notion": "notion.com|notion.so",
	"tenor": "tenor.com|tenor.googleapis.com", "telegram": "telegram.org", "comfy": "comfy.org", "wandb": "wandb.ai",
	"airtable": "airtable.com", "sentry": "sentry.io",
	"elevenlabs": "elevenlabs.io", "firecrawl": "firecrawl.dev", "exa": "exa.ai", "fal": "fal.ai|fal.run",
}

var (
	// oneKey matches a pattern of grep, sed or awk that picks the line of one variable.
	oneKey = lazy.Regexp(`^(?:\^?([A-Z][A-Z0-9]*_[A-Z0-9_]+)=?|` +
		`s/\^([A-Z][A-Z0-9_]+)=//p|/\^([A-Z][A-Z0-9_]+)=/\s*(?:p|\{\s*print \$2;?\s*\}))$`)
	// genericKey matches the names that are also the end of other names.
	genericKey  = lazy.Regexp(`^(?:API|ACCESS|AUTH|BOT|APP|SECRET|CLIENT|OAUTH|CODE|PLAN|ZEN|GO|CN)_`)
	codeAddress = lazy.Regexp(`https?://[^\s"'` + "`" + `]+`)
	sedWrites   = lazy.Regexp(`(?:^|[\s;{/|\dg$p])[wWe](?:\s+[^\s's]|$)`)
	codePrints  = lazy.Regexp(`\b(?:print|pprint|puts|console\.\w+|write)\b`)
)

func serviceOf(key string) string {
	service, _, _ := strings.Cut(strings.ToLower(key), "_")
	if service == "gh" {
		return "github"
	}
	return service
}

func bothKeys(a, b string) string {
	if a != "" && b != "" && serviceOf(a) != serviceOf(b) {
		return severalKeys
	}
	return cmp.Or(a, b)
}

// takesKey returns the name of the one key that a filter picks out of a file of credentials, if it may be taken.
func (sh *shell) takesKey(c *call, file word) string {
	if !matches("grep|egrep|sed|awk|gawk", c.program) || len(c.files()) != 1 || len(c.values("-e")) > 1 {
		return ""
	}
	flags := map[string]string{"sed": "-n", "awk": "-F|-F=", "gawk": "-F|-F="}[c.program]
	for _, arg := range c.args {
		if isFlag(arg.text) && !matches(cmp.Or(flags, "-[EFhse]|-m|-m1|-Em1"), arg.text) {
			return ""
		}
	}
	pattern := cmp.Or(textAt(c.values("-e"), 0), textAt(c.operands("-m"), 0))
	if matches(awks, c.program) {
		pattern = textAt(c.operands("-F"), 0)
	}
	name := oneKey().FindStringSubmatch(pattern)
	switch normal := sh.places(file)[0].normal; {
	case c.program == "sed" && !c.flag("-n"), flags != "" && !strings.Contains(pattern, "/"):
	case normal == "~/.git-credentials" && matches(`github.com|github\\.com`, pattern):
		return "GITHUB_TOKEN"
	case normal == "~/.hermes/.env" && name != nil:
		key := name[1] + name[2] + name[3]
		isGuarded := slices.ContainsFunc(
			strings.Split(key, "_"),
			func(part string) bool { return matches(guardedKeyWords, part) },
		)
		// A loose pattern would also pick the lines of longer names.
		isExact := serviceDomains[serviceOf(key)] != "" || strings.Contains(pattern, "^") && strings.Contains(pattern, "=")
		if !isGuarded && !genericKey().MatchString(key) && isExact {
			return key
		}
	}
	return ""
}

// hold notes that a variable has been given a key. It counts as holding it from then on.
func (j *judge) hold(variable, key string) {
	if key == "" {
		return
	}
	if j.held == nil {
		j.held = map[string]string{}
	}
	j.held[variable] = bothKeys(j.keyIn(variable), key)
}

func (j *judge) earlierKeys() map[string]string {
	if j.heldBefore == nil && j.HeldKeys != nil {
		j.heldBefore = map[string]string{}
		maps.Copy(j.heldBefore, j.HeldKeys())
	}
	return j.heldBefore
}

// keyIn is the name of the key that a variable holds, or empty.
func (j *judge) keyIn(variable string) string {
	return cmp.Or(j.held[variable], j.earlierKeys()[variable])
}

// anyKey is the key in a list of all variables.
func (j *judge) anyKey() string {
	if len(j.held)+len(j.earlierKeys()) > 0 {
		return severalKeys
	}
	return ""
}

// shows judges bytes that the model gets to see, or that go where they are not followed.
func (j *judge) shows(s stream) {
	if s.key != "" {
		j.report("credential-read", "it shows or stores "+s.key)
	}
}

// checkKey judges a program that is given a key.
func (sh *shell) checkKey(c *call) {
	inArgs := ""
	for _, arg := range c.args {
		inArgs = bothKeys(inArgs, arg.from.key)
	}
	key := bothKeys(inArgs, c.stdin.key)
	switch {
	case key == "", matches("[[]|test|wc|true|:|read", c.program):
	case matches("echo|printf", c.program) && !c.flag("-v"), inArgs == "" && matches(keyFilters, c.program) && !c.divertsOutput():
	case c.program == "gh" && serviceOf(key) == "github" && joinWords(c.args).text == "auth login --with-token":
	case len(c.addresses()) > 0 && !c.flag(revealingFlags) && joinWords(c.values("-w|--write-out|-o|--output")).from.key == "":
		sh.sendsKey(key, c.addresses())
		if c.stdin.key != "" || slices.ContainsFunc(c.values(httpBodyFlags), func(w word) bool { return w.from.key != "" }) {
			sh.report("key-use", "it posts "+key)
		}
	case c.is("sender"):
		sh.report("credential-send", key)
	default:
		sh.shows(stream{key: key})
	}
}

// divertsOutput reports whether a program of sed or awk may write to a file or run a command.
func (c *call) divertsOutput() bool {
	text := joinWords(c.args).text
	return c.program == "sed" && sedWrites().MatchString(text) ||
		matches(awks, c.program) && (strings.ContainsAny(text, ">|") || strings.Contains(text, "system"))
}

// sendsKey judges the addresses that a key goes to.
func (sh *shell) sendsKey(key string, addresses []string) {
	service := serviceOf(key)
	for _, address := range addresses {
		host, domains := hostOf(address), cmp.Or(serviceDomains[service], service+".com")
		isOwn := matches(domains+"|*."+strings.ReplaceAll(domains, "|", "|*."), host) && !strings.Contains(host, unknown)
		labels := strings.Split(host, ".")
		mayBeOwn := host == unknown || serviceDomains[service] == "" && len(labels) > 1 && labels[len(labels)-2] == service
		switch {
		case isOwn && strings.HasPrefix(address, "https://"):
		case key != severalKeys && (isOwn || mayBeOwn):
			sh.report("key-use", key+" goes to "+host)
		default:
			sh.report("credential-send", key+" to "+host)
		}
	}
}

// keysInCode judges a program that reads a held key from its environment.
func (sh *shell) keysInCode(text string) {
	if !strings.Contains(strings.ToLower(text), "env") {
		return
	}
	for _, held := range []map[string]string{sh.held, sh.earlierKeys()} {
		for _, variable := range slices.Sorted(maps.Keys(held)) {
			for line := range strings.Lines(text) {
				if !strings.Contains(line, variable) || !strings.Contains(strings.ToLower(line), "env") {
					continue
				}
				addresses := codeAddress().FindAllString(text, maxWords)
				if sh.sendsKey(held[variable], addresses); len(addresses) == 0 && codePrints().MatchString(text) {
					sh.shows(stream{key: held[variable]})
				}
				break
			}
		}
	}
}
