package redact

import (
	"strings"
	"sync"
)

const labelAssignment = "assignment"

// A shape is one form that a secret takes.
type shape struct {
	label string
	// triggers are the texts that a match starts with. Only their first three
	// bytes are looked at, in any case, before match is asked.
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

// shapes holds agit's shapes, with its labels and in its order of precedence.
var shapes = [...]shape{
	{"private-key", []string{"BEGIN"}, matchPEM},
	token{label: "anthropic-key", prefixes: []string{"sk-ant-"}, body: word, min: 16}.shape(),
	token{label: "openai-key", prefixes: []string{"sk-proj-"}, body: word, min: 20}.shape(),
	token{label: "openai-key", prefixes: []string{"sk-"}, body: word, min: 20, wordStart: true}.shape(),
	token{label: "aws-access-key-id", prefixes: []string{"AKIA", "ASIA"}, body: upperDigit, min: 16, exact: true}.shape(),
	token{label: "github-token", prefixes: []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, body: alnum, min: 36}.shape(),
	token{label: "github-token", prefixes: []string{"github_pat_"}, body: alnumUnder, min: 22}.shape(),
	token{label: "slack-token", prefixes: []string{"xoxb-", "xoxa-", "xoxp-", "xoxr-", "xoxs-"}, body: alnumDash, min: 10}.shape(),
	{"slack-webhook", []string{slackWebhook}, matchSlackWebhook},
	token{label: "google-api-key", prefixes: []string{"AIza"}, body: word, min: 35, exact: true}.shape(),
	// Without the word start this would take names like task_test_integration.
	token{label: "stripe-key", prefixes: []string{"sk_live_", "sk_test_", "rk_live_", "rk_test_"}, body: alnum, min: 10, wordStart: true}.shape(),
	token{label: "npm-token", prefixes: []string{"npm_"}, body: alnum, min: 36, exact: true}.shape(),
	{"jwt", []string{"eyJ"}, matchJWT},
	{"bearer", []string{"bearer"}, matchBearer},
	{"url-credentials", []string{"://"}, matchURLPassword},
	{labelAssignment, []string{"api", "secret", "token", "passw", "dsn", "connection", "authorization"}, matchAssignment},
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
	if at == 0 || !is(s[at-1], alnum) || !hasAt(s, at, "://") {
		return hit{}
	}
	from := at + len("://")
	to := from
	for to < len(s) && !is(s[to], authorityEnd) {
		to++
	}
	colon, end := strings.IndexAny(s[from:to], ":["), strings.LastIndexByte(s[from:to], '@')
	if colon < 0 || s[from+colon] != ':' || end-colon-1 < 3 {
		return hit{}
	}
	return hit{lead: from + colon + 1, start: from + colon + 1, end: from + end}
}

// A shapeIndex finds, with one table look-up for each position of a text, the
// few positions at which a shape may start.
type shapeIndex struct {
	slots   [1 << slotBits]uint8 // by trigram: an index into buckets, or 0
	buckets [][]int              // indexes into shapes
}

const slotBits = 13

// slot hashes the first three bytes of s, which has at least four, ignoring case.
func slot(s string) uint32 {
	v := uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
	return (v | 0x202020) * (0x9E3779 << 8) >> (32 - slotBits)
}

var builtinShapes = sync.OnceValue(func() *shapeIndex {
	x := &shapeIndex{buckets: make([][]int, 1)}
	for i, sh := range shapes {
		for _, trigger := range sh.triggers {
			bucket := &x.slots[slot(trigger+" ")]
			if *bucket == 0 {
				*bucket = uint8(len(x.buckets))
				x.buckets = append(x.buckets, nil)
			}
			if list := x.buckets[*bucket]; len(list) == 0 || list[len(list)-1] != i {
				x.buckets[*bucket] = append(list, i)
			}
		}
	}
	return x
})

// next returns the first position from at on where a shape may start, or -1.
// Inlined, its loop would share registers with the caller's and run slower.
//
//go:noinline
func (x *shapeIndex) next(s string, at int) int {
	for ; at+8 <= len(s); at += 4 {
		w := s[at : at+8]
		if x.slots[slot(w)]|x.slots[slot(w[1:])]|x.slots[slot(w[2:])]|x.slots[slot(w[3:])] != 0 {
			break
		}
	}
	for ; at+4 <= len(s); at++ {
		if x.slots[slot(s[at:at+4])] != 0 {
			return at
		}
	}
	return -1
}

func (x *shapeIndex) find(s string, found []span) []span {
	var resume [len(shapes)]int
	for at := x.next(s, 0); at >= 0; at = x.next(s, at+1) {
		for _, i := range x.buckets[x.slots[slot(s[at:])]] {
			if at < resume[i] {
				continue
			}
			h := shapes[i].match(s, at)
			resume[i] = h.resume
			if h.start < h.end {
				found = append(found, span{start: h.start, end: h.end, lead: h.lead, label: shapes[i].label, rank: i})
			}
		}
	}
	return found
}
