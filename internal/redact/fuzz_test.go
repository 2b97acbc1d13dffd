package redact

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// plainShapes spells the shapes as regular expressions, in their order. Group 1
// is the secret, and before must match the text that precedes the whole.
var plainShapes = sync.OnceValue(func() (rules []struct{ before, re *regexp.Regexp }) {
	const (
		wordStart = `(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2})$`
		white     = `(?:\s|\\+[nrt]|\\+u[[:xdigit:]]{4})`
		quote     = "(?:\\\\*[\"'`])"
		armour    = ` [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
		notInURL  = "\\s/\\\\\"'`<>"
		name      = `(?i:api[_-]?key|secret(?:(?:[_-]?access)?[_-]?key)?|token|passw(?:or)?d|dsn|connection[_-]?string|authorization)`
	)
	for _, rule := range [][2]string{
		{``, `(-----BEGIN` + armour + `(?s:.*?)-----END` + armour + `)`},
		{``, `(sk-ant-[\w-]{16,})`},
		{``, `(sk-proj-[\w-]{20,})`},
		{wordStart, `(sk-[\w-]{20,})`},
		{``, `(A[KS]IA[A-Z0-9]{16})`},
		{``, `(gh[pousr]_[[:alnum:]]{36,})`},
		{``, `(github_pat_\w{22,})`},
		{``, `(xox[baprs]-[[:alnum:]-]{10,})`},
		{``, `(https://hooks\.slack\.com/services(?:/[[:alnum:]]+){3})`},
		{``, `(AIza[\w-]{35})`},
		{wordStart, `([sr]k_(?:live|test)_[[:alnum:]]{10,})`},
		{``, `(npm_[[:alnum:]]{36})`},
		{``, `(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})`},
		{``, `(?i:bearer)` + white + `+([\w.~+/=-]{20,})`},
		{`[[:alnum:]]$`, `://[^:\[` + notInURL + `]*:([^` + notInURL + `]{3,})@`},
		{``, name + `(?:` + quote + `\]?)?` + white + `*(?:(?::=|=>)` + white + `*` + quote + `|[=:]` + white + `*` + quote + `?)([\w./+-]{16,})`},
	} {
		rules = append(rules, struct{ before, re *regexp.Regexp }{regexp.MustCompile(rule[0]), regexp.MustCompile(`^` + rule[1])})
	}
	return rules
})

var fuzzSecrets = []Secret{{"A", "tr0ub4dor"}, {"B", "dor&tr0ub"}, {"C", `n"é\ 1/2\`}, {"D", "12341234"}, {"E", "one two\nthree"}}

// pieces are what the texts of the property test are made of.
var pieces = func() []string {
	begin, end := pem("EC ")
	list := strings.Fields(`sk- sk-ant- sk-proj- AKIA ghp_ github_pat_ xoxb- AIza sk_live_ rk_test_ npm_ eyJ Bearer
		token API_KEY secret _key passwd dsn a:// u: @ . . / - _ = = : := => " " ' \" \\\" \ \n \\n \u00e9 %20 ] [ , é 1234 x n +
		[REDACTED:x] ACME-1 ` + slackWebhook + `/a/b`)
	list = append(list, " ", " ", "\n", "\n+", "\n-", begin, end, fill(8), fill(8), fill(15), fill(16), fill(20), fill(36))
	for _, s := range fuzzSecrets {
		list = append(list, s.Value, jsonEscape(s.Value))
	}
	return list
}()

var fuzzRedactors = sync.OnceValue(func() (pair [2]*Redactor) {
	for i, salt := range []string{"one", "two"} {
		rules := Rules{Salt: []byte(salt), Patterns: []Pattern{{"mine", `ACME-\S{1,9}`}}}
		for _, s := range fuzzSecrets {
			rules.Known = append(rules.Known, Fingerprints(rules.Salt, s)...)
		}
		if i == 1 {
			slices.Reverse(rules.Known)
		}
		pair[i], _ = New(rules)
	}
	return pair
})

func checkAgainstPlainShapes(t *testing.T, s string) {
	found := builtinShapes().find(s, nil)
	for rank, rule := range plainShapes() {
		got, want := make([]bool, len(s)), make([]bool, len(s))
		mark := func(bytes []bool, start, end int) {
			for i := start; i < end; i++ {
				bytes[i] = true
			}
		}
		for _, m := range found {
			if m.rank == rank {
				mark(got, m.start, m.end)
			}
		}
		for at := range len(s) {
			if m := rule.re.FindStringSubmatchIndex(s[at:]); m != nil && rule.before.MatchString(s[:at]) {
				mark(want, at+m[2], at+m[3])
			}
		}
		// A key without its own END line is the one thing that the expression does not describe.
		if rank == 0 && (strings.Count(s, pemBegin) > 1 || !slices.Contains(want, true)) {
			continue
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s differs from %s on %q: %+v", agitShapes[rank].label, rule.re, s, found)
		}
	}
}

func checkProperties(t *testing.T, s string) {
	// Go's expressions count characters and fold K and S beyond ASCII.
	checkAgainstPlainShapes(t, strings.Map(func(r rune) rune { return min(r, unicode.MaxASCII) }, s))

	r, resalted := fuzzRedactors()[0], fuzzRedactors()[1]
	half := strings.ToValidUTF8(s[:len(s)/2], "")
	for _, text := range []string{s, quote(s), `{"a": ` + quote(quote(s)) + `, "b": [12341234, ` + quote(half) + `]}`} {
		got := r.Text(text, nil)
		if again := r.Text(got, nil); again != got {
			t.Fatalf("%q gives %q, and then %q", text, got, again)
		}
		if other := resalted.Text(text, nil); other != got {
			t.Fatalf("%q gives %q, and with another salt and order %q", text, got, other)
		}
		if text != s && !jsontext.Value(got).IsValid() {
			t.Fatalf("%q gives invalid JSON: %q", text, got)
		}
		if utf8.ValidString(text) && !utf8.ValidString(got) {
			t.Fatalf("%q gives invalid UTF-8: %q", text, got)
		}
		bare := anyMarker.ReplaceAllString(got, "\x00")
		for _, secret := range fuzzSecrets {
			if strings.Contains(bare, secret.Value) || strings.Contains(bare, jsonEscape(secret.Value)) {
				t.Fatalf("%q leaks %s: %q", text, secret.Name, got)
			}
		}
	}

	got := r.Diff(s, nil)
	if again := r.Diff(got, nil); again != got {
		t.Fatalf("the diff %q gives %q, and then %q", s, got, again)
	}
	if !slices.EqualFunc(strings.Split(s, "\n"), strings.Split(got, "\n"), func(a, b string) bool {
		return a == b || a != "" && strings.HasPrefix(b, a[:framePrefix(a)])
	}) {
		t.Fatalf("the diff %q lost its lines: %q", s, got)
	}
}

var anyMarker = regexp.MustCompile(`\[REDACTED:[\w.\x{80}-\x{10ffff}-]+\]`)

func fromPieces(choices []byte) string {
	var s strings.Builder
	for _, c := range choices {
		s.WriteString(pieces[int(c)%len(pieces)])
	}
	return s.String()
}

func TestProperties(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 3000 {
		choices := make([]byte, 2+i%12)
		_, _ = random.Read(choices) // never fails
		checkProperties(t, fromPieces(choices))
	}
}

func FuzzRedact(f *testing.F) {
	for i, piece := range pieces {
		f.Add(piece+fill(36), []byte{byte(i), byte(i * 7), byte(i * 13)})
	}
	f.Fuzz(func(t *testing.T, raw string, choices []byte) {
		if s := raw + fromPieces(choices); len(s) < 600 {
			checkProperties(t, s)
		}
	})
}
