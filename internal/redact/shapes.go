package redact

import (
	"slices"
	"strings"
	"sync"

	"herma/internal/base/lists"
)

const labelAssignment = "assignment"

// A shape is one form that a secret takes.
type shape struct {
	label string
	// triggers are the texts that a match starts with. Only their first four
	// bytes are looked at, in any case, before match is asked. A ? is any byte.
	triggers []string
	match    func(s string, at int) hit
}

// A hit is a shape's answer for one position. Its zero value is a miss.
type hit struct {
	lead, start, end int
	// resume is the first position at which the shape could find more than it
	// just did. It keeps the scan linear on text like "sk-sk-sk-…".
	resume int
}

// allShapes lists the shapes in their order of precedence.
var allShapes = sync.OnceValue(func() []shape {
	all := slices.Concat(agitShapes[:], lists.Map(vendors, vendor.shape))
	return append(all,
		token{label: "webhook-secret", prefixes: []string{"whsec_"}, body: base64Char, min: 16, wordStart: true}.shape(),
		token{label: "atlassian-token", prefixes: []string{"ATATT3"}, body: base64Char, min: 16, wordStart: true}.shape(),
		botHook("feishu-webhook", "/open-apis/bot/v2/hook/"),
		botHook("feishu-webhook", "/open-apis/bot/hook/"),
		botHook("dingtalk-webhook", "/robot/send?access_token="),
		botHook("wecom-webhook", "/cgi-bin/webhook/send?key="),
		botHook("wecom-webhook", "/cgi-bin/webhook/upload_media?key="),
		shape{"discord-webhook", discordWebhooks, matchChatWebhook},
		shape{"jwt", []string{"eyJ"}, matchShortJWT},
		shape{"authorization", []string{"authorization"}, matchAuthorization},
		shape{"url-credentials", []string{"?://"}, matchURLToken})
})

// maxShapes lets a scan keep its state on the stack. Infixes rank after it, and the user's patterns after those.
const maxShapes = 64

// agitShapes have agit's labels, and its order.
var agitShapes = [...]shape{
	{"private-key", []string{"BEGIN"}, matchPEM},
	token{label: "anthropic-key", prefixes: []string{"sk-ant-"}, body: word, min: 16}.shape(),
	token{label: "openai-key", prefixes: []string{"sk-proj-"}, body: word, min: 20}.shape(),
	token{label: "openai-key", prefixes: []string{"sk-"}, body: word, min: 20, wordStart: true}.shape(),
	token{label: "aws-access-key-id", prefixes: []string{"AKIA", "ASIA"}, body: upperDigit, min: 16, exact: true}.shape(),
	token{label: "github-token", prefixes: []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, body: alnum, min: 36}.shape(),
	token{label: "github-token", prefixes: []string{"github_pat_"}, body: alnumUnder, min: 22}.shape(),
	token{
		label:    "slack-token",
		prefixes: []string{"xoxb-", "xoxa-", "xoxp-", "xoxr-", "xoxs-"},
		body:     alnumDash,
		min:      10,
	}.shape(),
	{"slack-webhook", []string{slackWebhook}, matchSlackWebhook},
	token{label: "google-api-key", prefixes: []string{"AIza"}, body: word, min: 35, exact: true}.shape(),
	// Without the word start this would take names like task_test_integration.
	token{
		label:     "stripe-key",
		prefixes:  []string{"sk_live_", "sk_test_", "rk_live_", "rk_test_"},
		body:      alnum,
		min:       10,
		wordStart: true,
	}.shape(),
	token{label: "npm-token", prefixes: []string{"npm_"}, body: alnum, min: 36, exact: true}.shape(),
	{"jwt", []string{"eyJ"}, matchJWT},
	{"bearer", []string{"bearer"}, matchBearer},
	{"url-credentials", []string{"?://"}, matchURLPassword},
	{
		labelAssignment,
		[]string{"apik", "api_", "api-", "secret", "token", "passw", "dsn", "connection", "authorization"},
		matchAssignment,
	},
}

// isIssued reports whether a match is a vendor's key: not a guess from its surroundings, not a
// stretch of base64, and not an example from a manual.
func isIssued(s string, m span) bool {
	text := strings.ToLower(s[m.start:m.end])
	switch m.label {
	case "private-key":
		return true
	case "bearer", "url-credentials", "authorization", labelAssignment, labelFernet:
		return false
	}
	const shortestIssued = 30
	if m.rank >= len(agitShapes) && (m.label == "jwt" || len(text) < shortestIssued || !mixesLettersAndDigits(text)) {
		return false
	}
	afterEscape := m.start > 1 && s[m.start-2] == '\\'
	standsAlone := (m.start == 0 || afterEscape || !is(s[m.start-1], alnum)) && (m.end == len(s) || !is(s[m.end], alnum))
	isExample := strings.Contains(text, "xxxxxx") || strings.Contains(text, "example") || strings.Contains(text, "your-")
	return standsAlone && !isExample
}

// A token is a shape made of a prefix and a run of min or more bytes.
type token struct {
	label     string
	prefixes  []string
	body      class
	min       int
	exact     bool // no more than min bytes
	wordStart bool
}

func (t token) shape() shape { return shape{t.label, t.prefixes, t.match} }

func (t *token) match(s string, at int) hit {
	for _, prefix := range t.prefixes {
		body := at + len(prefix)
		if !hasAt(s, at, prefix) || !hasRun(s, body, t.min, t.body) || t.wordStart && !atWordStart(s, at) {
			continue
		}
		if t.exact {
			return hit{lead: at, start: at, end: body + t.min}
		}
		end := run(s, body, t.body)
		return hit{lead: at, start: at, end: end, resume: end - len(prefix)}
	}
	return hit{}
}

const slackWebhook = "https://hooks.slack.com/services"

func matchSlackWebhook(s string, at int) hit {
	if !hasAt(s, at, slackWebhook) {
		return hit{}
	}
	end := at + len(slackWebhook)
	for range 3 {
		if !hasAt(s, end, "/") || !hasRun(s, end+1, 1, alnum) {
			return hit{}
		}
		end = run(s, end+1, alnum)
	}
	return hit{lead: at, start: at, end: end}
}

func matchJWT(s string, at int) hit {
	if !hasAt(s, at, "eyJ") || !hasRun(s, at+3, 8, word) {
		return hit{}
	}
	header := run(s, at, word)
	end := header
	for range 2 {
		if !hasAt(s, end, ".") || !hasRun(s, end+1, 8, word) {
			return hit{resume: header}
		}
		end = run(s, end+1, word)
	}
	return hit{lead: at, start: at, end: end, resume: header}
}

func matchBearer(s string, at int) hit {
	if !foldedAt(s, at, "bearer") {
		return hit{}
	}
	gap := at + len("bearer")
	start := skipSpace(s, gap)
	if start == gap || !hasRun(s, start, 20, bearerChar) {
		return hit{}
	}
	return hit{lead: at, start: start, end: run(s, start, bearerChar)}
}

// matchURLPassword takes the password up to the last @, since people leave an @
// in a password unescaped.
func matchURLPassword(s string, at int) hit {
	if !is(s[at], alnum) || !hasAt(s, at+1, "://") {
		return hit{}
	}
	from := at + 1 + len("://")
	to := runUntil(s, from, authorityEnd)
	colon, end := strings.IndexAny(s[from:to], ":["), strings.LastIndexByte(s[from:to], '@')
	if colon < 0 || s[from+colon] != ':' || end-colon-1 < 3 {
		return hit{}
	}
	return hit{lead: from + colon + 1, start: from + colon + 1, end: from + end}
}
