package redact

import "strings"

// ShapesVersion goes up whenever the built-in shapes find more, which has the stored logs swept again.
const ShapesVersion = 1

// vendors are the prefixes beyond agit's. They are short and so are their least lengths, so a match that reads like
// a name in a program is spared.
var vendors = []vendor{
	{"openai-key", "sk-", 10},
	{"github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 10},
	{"gitlab-token", "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glsoat- glffct- glwt- " +
		"GR1348941", 10},
	{"slack-token", "xapp- xoxe- xoxe.xoxb- xoxe.xoxp-", 10},
	{"google-api-key", "AIza", 30},
	{"google-oauth-token", "GOCSPX- ya29.", 20},
	{"npm-token", "npm_", 10},
	{"pypi-token", "pypi-", 10},
	{"huggingface-token", "hf_", 10},
	{"perplexity-key", "pplx-", 10},
	{"groq-key", "gsk_", 10},
	{"xai-key", "xai-", 30},
	{"fireworks-key", "fw- fw_ fpk_", 30},
	{"replicate-token", "r8_", 10},
	{"nvidia-key", "nvapi-", 30},
	{"cerebras-key", "csk-", 30},
	{"fal-key", "fal_", 10},
	{"elevenlabs-key", "sk_", 10},
	{"firecrawl-key", "fc-", 10},
	{"browserbase-key", "bb_live_", 10},
	{"tavily-key", "tvly-", 10},
	{"exa-key", "exa_", 10},
	{"sendgrid-key", "SG.", 10},
	{"agentmail-key", "am_", 10},
	{"digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", 10},
	{"matrix-token", "syt_", 10},
	{"notion-token", "ntn_", 10},
	{"langfuse-key", "pk-lf-", 8},
	{"retaindb-key", "retaindb_", 10},
	{"hindsight-key", "hsk-", 10},
	{"mem0-key", "mem0_", 10},
	{"byterover-key", "brv_", 10},
	{"linear-key", "lin_api_", 10},
	{labelFernet, "gAAAA", 20},
}

const labelFernet = "fernet-token"

// A vendor's tokens are one of its prefixes, which spaces separate, and at least min more bytes.
type vendor struct {
	label, prefixes string
	min             int
}

func (v vendor) shape() shape {
	prefixes := strings.Fields(v.prefixes)
	return shape{v.label, prefixes, func(s string, at int) hit {
		for _, prefix := range prefixes {
			body := at + len(prefix)
			if !hasAt(s, at, prefix) || !atWordStart(s, at) || !hasRun(s, body, v.min, word) {
				continue
			}
			end := run(s, body, word)
			if readsLikeAName(s[body:end]) {
				return hit{resume: end}
			}
			// Some tokens have more parts after dots.
			hasParts := v.label == "sendgrid-key" || v.label == "gitlab-token"
			for hasParts && hasAt(s, end, ".") && hasRun(s, end+1, 2, word) {
				end = run(s, end+1, word)
			}
			if v.label == labelFernet {
				end += len(s[end:]) - len(strings.TrimLeft(s[end:], "="))
			}
			return hit{lead: at, start: at, end: end, resume: end}
		}
		return hit{}
	}}
}

// readsLikeAName reports whether a text is several short words in small letters, as in buff_head_init or search-v2.
func readsLikeAName(text string) bool {
	const longestWord, longestNumber = 14, 4
	words := 0
	for w := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '_' || r == '-' }) {
		digits := strings.TrimLeft(w, "abcdefghijklmnopqrstuvwxyz")
		if len(w) > longestWord || len(digits) > longestNumber || strings.Trim(digits, "0123456789") != "" {
			return false
		}
		words++
	}
	return words != 1
}

// botHook is the shape of a chat bot's address in which the key follows a fixed path. Only the key is taken.
func botHook(label, path string) shape {
	return shape{label, []string{path}, func(s string, at int) hit {
		key := at + len(path)
		if !hasAt(s, at, path) || !hasRun(s, key, 20, word) {
			return hit{}
		}
		return hit{lead: key, start: key, end: run(s, key, word)}
	}}
}

// matchChatWebhook takes the secret part of the address of a Discord webhook.
func matchChatWebhook(s string, at int) hit {
	for _, prefix := range discordWebhooks {
		id := at + len(prefix)
		if !hasAt(s, at, prefix) {
			continue
		}
		if slash := run(s, id, digit); slash > id && hasAt(s, slash, "/") && hasRun(s, slash+1, 20, word) {
			return hit{lead: slash + 1, start: slash + 1, end: run(s, slash+1, word)}
		}
	}
	return hit{}
}

var discordWebhooks = []string{"discord.com/api/webhooks/", "discordapp.com/api/webhooks/"}

// matchShortJWT takes encoded JSON that lacks the three full parts of a JWT, as tunnels and sessions use.
func matchShortJWT(s string, at int) hit {
	if !hasAt(s, at, "eyJ") || !atWordStart(s, at) || !hasRun(s, at+3, 10, word) {
		return hit{}
	}
	end := run(s, at, word)
	if hasAt(s, at-len("base64,"), "base64,") { // a data URL
		return hit{resume: end}
	}
	for parts := 1; parts < 3 && hasAt(s, end, ".") && hasRun(s, end+1, 4, word); parts++ {
		end = run(s, end+1, word)
	}
	return hit{lead: at, start: at, end: end, resume: end}
}

// matchAuthorization takes the credentials of a header whose scheme is not Bearer, or whose token is short.
func matchAuthorization(s string, at int) hit {
	if !foldedAt(s, at, "authorization") {
		return hit{}
	}
	colon := skipQuote(s, at+len("authorization"))
	if !hasAt(s, colon, ":") {
		return hit{}
	}
	scheme := skipQuote(s, skipBlanks(s, colon+1))
	gap := run(s, scheme, alnum)
	start := gap + 1
	if gap == scheme || !hasAt(s, gap, " ") || !hasRun(s, start, 8, bearerChar) {
		return hit{}
	}
	end := run(s, start, bearerChar)
	if value := s[start:end]; isOneWord(value) || isPlaceholder(value) {
		return hit{}
	}
	return hit{lead: start, start: start, end: end}
}

// matchURLToken takes a token that stands alone before the host, as code hosts accept it.
func matchURLToken(s string, at int) hit {
	const shortest = 8
	start := at + 1 + len("://")
	if !is(s[at], alnum) || !hasAt(s, at+1, "://") || !hasRun(s, start, shortest, word) {
		return hit{}
	}
	end := run(s, start, word)
	if user := s[start:end]; !hasAt(s, end, "@") || len(user) < 20 && !mixesLettersAndDigits(user) || readsLikeAName(user) {
		return hit{}
	}
	return hit{lead: start, start: start, end: end}
}
