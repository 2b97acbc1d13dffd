package redact

import (
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

var testSalt = []byte("a salt for tests")

// fill returns n letters and digits. Keys in these tests are put together from
// parts, so that no scanner takes this file for a leak.
func fill(n int) string { return strings.Repeat("Q7W3E9R1", n/8+1)[:n] }

func pem(kind string) (begin, end string) {
	return "-----BEGIN " + kind + "PRIVATE KEY-----", "-----END " + kind + "PRIVATE KEY-----"
}

func rulesFor(secrets ...Secret) Rules {
	rules := Rules{Salt: testSalt}
	for _, s := range secrets {
		rules.Known = append(rules.Known, Fingerprints(testSalt, s)...)
	}
	return rules
}

func mustNew(t testing.TB, rules Rules) *Redactor {
	t.Helper()
	r, err := New(rules)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func quote(s string) string { return `"` + jsonEscape(s) + `"` }

// check takes pairs of a text and its result, in which <x> stands for a marker
// and "" for no change.
func check(t *testing.T, redact func(string, Counts) string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		text, want := pairs[i], strings.NewReplacer("<", markerOpen, ">", "]").Replace(pairs[i+1])
		if want == "" {
			want = text
		}
		got := redact(text, nil)
		if got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
		if again := redact(got, nil); again != got {
			t.Errorf("%q changed again to %q", got, again)
		}
	}
}

func TestShapesAtAndBelowTheirLength(t *testing.T) {
	r := mustNew(t, Rules{})
	for text, want := range map[string]string{
		"sk-ant-" + fill(16):                   "<anthropic-key>",
		"xsk-proj-" + fill(20):                 "x<openai-key>",
		"sk-" + fill(20):                       "<openai-key>",
		"AKIA" + fill(16):                      "<aws-access-key-id>",
		"ASIA" + fill(16):                      "<aws-access-key-id>",
		"ghs_" + fill(36):                      "<github-token>",
		"github_pat_" + fill(22):               "<github-token>",
		"xoxb-" + fill(10):                     "<slack-token>",
		slackWebhook + "/T1/B2/c":              "<slack-webhook>",
		"AIza" + fill(35):                      "<google-api-key>",
		"rk_test_" + fill(10):                  "<stripe-key>",
		"npm_" + fill(36):                      "<npm-token>",
		"eyJ" + fill(8) + ".abcdefgh.abcdefgh": "<jwt>",
		"bEARER \t" + fill(20):                 "<bearer>",
		"DB_PASSWORD = '" + fill(16):           "DB_PASSWORD = '<assignment>",
		"connection-string:" + fill(16):        "connection-string:<assignment>",
		"AWS_SECRET_ACCESS_KEY=" + fill(16):    "AWS_SECRET_ACCESS_KEY=<assignment>",
		`env["apiKey"] = "` + fill(16):         `env["apiKey"] = "<assignment>`,
		`token := "` + fill(16):                `token := "<assignment>`,
		`{\\\"api_key\\\":\\n \\\"` + fill(16): `{\\\"api_key\\\":\\n \\\"<assignment>`,
	} {
		check(t, r.Text, text, want, "a "+text+", b", "a "+want+", b")
		for _, m := range r.shapes.find(text[:len(text)-1], nil) {
			if m.rank < len(agitShapes) && !strings.HasPrefix(text, "sk-ant-") {
				t.Errorf("%s is found in %q less its last byte", m.label, text)
			}
		}
	}
}

func TestShapesInContext(t *testing.T) {
	key, jwt := "sk-"+fill(20), "eyJ"+fill(8)+".abcdefgh.abcdefgh"
	check(t, mustNew(t, Rules{}).Text,
		"task-"+fill(30), "",
		"task_test_integration", "",
		"token := lexer.NextTokenOfTheStream()", "",
		"max_tokens: "+fill(20), "",
		`a\n`+key+`\nb\\t`+key+`\u00a0`+key+"%3D"+key, `a\n<openai-key>\nb\\t<openai-key>\u00a0<openai-key>%3D<openai-key>`,
		`Bearer\n`+fill(20), "<bearer>",
		"API_KEY="+key, "API_KEY=<openai-key>",
		"Authorization: Bearer "+jwt, "Authorization: Bearer <jwt>",
		"token=abc."+key, "token=<openai-key>",
		"token="+fill(16)+".password="+fill(16), "token=<assignment>=<assignment>",
		"ghp_"+fill(36)+"ghp_"+fill(36), "<github-token>",
		"AKIA"+fill(16)+key, "<aws-access-key-id><openai-key>",
		"postgres://app:abc@db/x", "postgres://app:<url-credentials>@db/x",
		"redis://:p@ss:word@db", "redis://:<url-credentials>@db",
		"https://ghp_"+fill(36)+":x-oauth-basic@host", "https://<github-token>:<url-credentials>@host",
		"a://b:cd@e http://host:8080/a@b http://[::1]:80?a@b", "",
		`["http://localhost:3000","me@example.org"]`, "",
	)
}

func TestPrivateKeys(t *testing.T) {
	begin, end := pem("RSA ")
	line := fill(64)
	check(
		t,
		mustNew(t, Rules{}).Text,
		"a\n"+begin+"\n"+line+"\n"+end+"\nb",
		"a\n<private-key>\nb",
		quote("1|"+begin+"\n2|"+line+"\n3|"+end+"\n4|"),
		`"1|<private-key>\n4|"`,
		"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nab\n-----END PGP PRIVATE KEY BLOCK-----",
		"<private-key>",
		"it starts with "+begin+" and goes on",
		"",
		"-----BEGIN PUBLIC KEY-----\n"+line+"\n-----END PUBLIC KEY-----",
		"",
		// Cut off before the END line.
		begin+"\r\n"+line+"\r\nabc",
		"<private-key>",
		begin+"\n"+line+"\nThat is all.",
		"<private-key>\nThat is all.",
		begin+"\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n"+line,
		"<private-key>",
		"+"+begin+"\n+"+line+"\n+"+line+"\n+abc... [truncated]",
		"+<private-key>... [truncated]",
		`{"content": `+quote(
			"     1|"+begin+"\n     2|"+line+"\n     3|ab",
		)+`, "total_lines": 9}`,
		`{"content": "     1|<private-key>", "total_lines": 9}`,
		quote(quote(begin+"\n"+line+"\n")),
		`"\"<private-key>\\n\""`,
		begin+"\n"+line+"\nplain words\n"+begin+line+end,
		"<private-key>\nplain words\n<private-key>",
		`{"a": "`+begin+`", "b": ["`+line+`"], "c": "`+end+`!"}`,
		`{"a": "<private-key>", "b": ["<private-key>"], "c": "<private-key>!"}`,
	)
}

func TestKnownValues(t *testing.T) {
	const odd = `pä"ss/w\ord &🙂`
	r := mustNew(t, rulesFor(
		Secret{"FIRST", "tr0ub4dor"}, Secret{"SECOND", "tr0ub4dor"}, Secret{"LONGER", "tr0ub4dor&3"},
		Secret{"odd name]", odd}, Secret{"SHAPED", "sk-" + fill(20)}, Secret{"WIDER", "id 7:sk-" + fill(21)},
		Secret{"PIN", "83920174"}, Secret{"N", "nightjar7"}, Secret{"SHORT", "hunter2"}, Secret{"IN_MARKER", "REDACTED"},
		Secret{"LINES", "first-line-of-a-key\nsecond-line-of-a-key"},
	))
	check(t, r.Text,
		"xtr0ub4dorx tr0ub4dor&3 tr0ub4do hunter2", "x<FIRST>x <LONGER> tr0ub4do <SHORT>",
		odd, "<odd_name_>",
		quote(quote(odd)), `"\"<odd_name_>\""`,
		`p\u00e4\"ss/w\\ord &\ud83d\ude42`, "<odd_name_>",
		`p\\u00e4\\\"ss/w\\\\ord &\\ud83d\\ude42`, "<odd_name_>",
		"?a=p%C3%A4%22ss%2Fw%5Cord+%26%F0%9F%99%82&b=p%C3%A4%22ss/w%5Cord%20%26%F0%9F%99%82", "?a=<odd_name_>&b=<odd_name_>",
		"sk-"+fill(20), "<openai-key>",
		"id 7:sk-"+fill(25), "<WIDER>",
		`{"pin": 83920174, "s": "a\nightjar7"}`, `{"pin": "<PIN>", "s": "a<N>"}`,
		"1|first-line-of-a-key\n2|second-line-of-a-key", "1|<LINES>\n2|<LINES>",
		"[REDACTED:tr0ub4dor]", "",
	)
}

func TestShortValuesHaveNoFingerprint(t *testing.T) {
	for _, value := range []string{"", "a1b2c", "ollama", "1234567", "  ab1   "} {
		if got := Fingerprints(testSalt, Secret{"A", value}); got != nil {
			t.Errorf("%q has fingerprints %v", value, got)
		}
	}
}

// Stores hold fingerprints like this one, of a value that may be nowhere else.
func TestStoredFingerprintStillMatches(t *testing.T) {
	const stored = `[{"label":"OLD_KEY","length":9,"anchor":199499,"tail":51,"sum":"1c0f8d6bd3f026ae2f12a4ad8b9bdf7fe9716826830ae2c7c866725958b195bc"}]`
	var known []Fingerprint
	if err := json.Unmarshal([]byte(stored), &known); err != nil {
		t.Fatal(err)
	}
	check(t, mustNew(t, Rules{Salt: testSalt, Known: known}).Text, "a tr0ub4dor b", "a <OLD_KEY> b")
	check(t, mustNew(t, Rules{Salt: []byte("another"), Known: known}).Text, "a tr0ub4dor b", "")
}

func TestPatternsAndExceptions(t *testing.T) {
	rules := rulesFor(Secret{"KNOWN", "shared-test-value"})
	rules.Patterns = []Pattern{
		{"ticket", `\bACME-\d{4}`}, {"", `pin (\d+)|PUK\d+`}, {"wide", `id=(.{20})`}, {"caps", `RED[A-Z]+`},
		{"half", `cut.{3}`}, {"empty", `z*`},
	}
	rules.Allow = []string{`AKIA|AKIA.*EXAMPLE`, `ACME-0+`, `shared-test-value`, `Bearer x+`, `Q7W3`}
	check(t, mustNew(t, rules).Text,
		"ACME-1234 ACME-0000 pin 12 PUK34", "<ticket> ACME-0000 pin <custom> <custom>",
		"id="+fill(20)+" and more words after it", "id=<wide> and more words after it",
		"REDDISH [REDACTED:x]", "<caps> <x>",
		`"cut\u00e9a cutab\"c"`, `"<half>a <half>c"`,
		"AKIA"+"IOSFODNN7EXAMPLE shared-test-value Bearer "+strings.Repeat("x", 20), "",
		"AKIA"+fill(16), "<aws-access-key-id>",
	)
}

func TestNewRefusesBadRules(t *testing.T) {
	for want, rules := range map[string]Rules{
		"pattern mine": {Patterns: []Pattern{{"mine", "("}}},
		"exception":    {Allow: []string{"["}},
		"damaged":      {Known: []Fingerprint{{Label: "A", Length: 2, Sum: strings.Repeat("0", 64)}}},
	} {
		if _, err := New(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestField(t *testing.T) {
	r := mustNew(t, Rules{})
	field := func(name string) func(string, Counts) string {
		return func(s string, c Counts) string { return r.Field(name, s, c) }
	}
	check(t, field("X-Api-Key"), fill(16), "<assignment>", fill(5), "", "sk-"+fill(20), "<openai-key>", "", "")
	check(t, field("Authorization"), "Bearer "+fill(20), "<bearer>")
	check(t, field("token_count"), fill(16), "", "a sk-"+fill(20), "a <openai-key>")
}

func TestDiff(t *testing.T) {
	begin, end := pem("")
	r := mustNew(t, rulesFor(Secret{"PHRASE", "open sesame\nsaid he"}))
	const head, tail = "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n", "\\ No newline at end of file\n"
	check(t, r.Diff,
		head+" "+begin+"\r\n-"+fill(64)+"\r\n+"+fill(60)+"\r\n "+end+"\n"+tail,
		head+" <private-key>\r\n-<private-key>\r\n+<private-key>\r\n <private-key>\n"+tail,
		head+"+"+begin+"\n+"+fill(64)+"\n", head+"+<private-key>\n+<private-key>\n",
		head+" a open sesame\n-was it\n+said he b\n", head+" a <PHRASE>\n-<PHRASE>\n+<PHRASE> b\n",
		head+" token:\n+"+fill(16)+"\n-sk-"+fill(20)+"\n", head+" token:\n+<assignment>\n-<openai-key>\n",
		head+"-a\n+b\n", "",
	)
	counts := Counts{}
	r.Diff(head+" "+begin+"\n "+fill(64)+"\n "+end+"\n+open sesame\n+said he\n", counts)
	if want := (Counts{"private-key": 1, "PHRASE": 1}); !maps.Equal(counts, want) {
		t.Errorf("counted %v, want %v", counts, want)
	}
}

func TestCountsFromManyGoroutines(t *testing.T) {
	r := mustNew(t, rulesFor(Secret{"A", "tr0ub4dor"}))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			counts := Counts{}
			r.Text("tr0ub4dor tr0ub4dor token=sk-"+fill(20)+" [REDACTED:old]", counts)
			if want := (Counts{"A": 2, "openai-key": 1}); !maps.Equal(counts, want) {
				t.Errorf("counted %v, want %v", counts, want)
			}
		})
	}
	wg.Wait()
}

func TestCleanTextAllocatesNothing(t *testing.T) {
	rules := rulesFor(Secret{"A", "begins" + fill(400) + "and ends"})
	rules.Patterns = []Pattern{{"ticket", `\bACME-\d+`}}
	r := mustNew(t, rules)
	text := "token: a, password=b, Bearer c, sk-d, https://e/f, begins" + strings.Repeat("-", 400) + "and ends"
	if n := testing.AllocsPerRun(10, func() { r.Text(text, nil); r.Field("token", text, nil) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true: "OPENAI_API_KEY apiKey x-api-key FAL_KEY PGPASSWORD DB_PASS MYSQL_PWD clientSecret DB_PASSWORD_OLD " +
			"API_KEY_2 SENTRY_DSN Authorization refresh_token GITHUB_PAT ConnectionString Cookie",
		false: "MAX_TOKENS TOKEN_URL token_type PWD PATH author monkey PUBLIC_KEY api_key_env KEYBOARD " +
			"VERTEX_CREDENTIALS_PATH tokenizer record_key BYPASS secret_fingerprint 123",
	} {
		for name := range strings.FieldsSeq(names) {
			if SecretName(name) != want {
				t.Errorf("SecretName(%q) is %v", name, !want)
			}
		}
	}
}
