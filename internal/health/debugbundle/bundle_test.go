package debugbundle

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
)

func write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// made returns a bundle of the home as it is read back, and all its text.
func made(t testing.TB, home string, o Options) (packed []byte, all string) {
	t.Helper()
	o.Home = hermes.At(home)
	o.Store = store.New(t.TempDir())
	o.Getenv = func(string) string { return "" }
	o.Now = time.Unix(1772323200, 0)
	o.Lines = 200
	b, err := Make(t.Context(), o)
	if err == nil {
		packed, err = b.pack()
	}
	if err == nil {
		b, err = Read(bytes.NewReader(packed))
	}
	if err != nil || b.Full != o.Full {
		t.Fatal(b, err)
	}
	for _, m := range b.Members {
		all += m.Name + " " + m.Problem + "\n" + m.Text
	}
	return packed, all
}

func expect(t *testing.T, text string, wanted, unwanted []string) {
	t.Helper()
	for _, part := range slices.Concat(wanted, unwanted) {
		if got := strings.Contains(text, part); got != slices.Contains(wanted, part) {
			t.Errorf("has %q: %v, in:\n%s", part, got, text)
		}
	}
}

const (
	key   = "Zq8vT3kLw9Xb2NcR7yHd"
	stamp = "2026-06-28 10:38:13,165 "
	code  = `logger.info(
    "arrived: platform=%s user=%s "
    "chat=%d msg=%r", a, b, c, d)
logger.warning("Upstream refused (try %d) error_type=%s: %s", a, b, c)
log.error(f"[{name}] Sending to {chat} broke: {e}")
raise ValueError(f"no route for {who}")
logger.error("%s failed: %s", a, b)
`
)

// Hermes's own "debug share" prints an unprefixed key, a prompt and a sender's name.
func TestAPromptAKeyAndANameStayOut(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("my divorce, and "+key, "noted: "+key[:14]+" or "+key[:6]+"..."+key[16:]+" or ShellOnly7Key4Value9x")
	db.Tool("", "terminal",
		hermestest.Fields{"command": "curl -H 'Authorization: Token abc'", "headers": hermestest.Fields{"X-Door": "sesame"}},
		nil)
	db.Set("title = 'divorce', display_name = 'Marguerite', chat_id = '551234987'")
	db.Close()
	home := filepath.Dir(db.Path)
	write(t, home, map[string]string{
		".env":                           "HOUSE_KEY=" + key,
		"logs/agent.log":                 stamp + "INFO [agent:main:telegram:dm:551234987] gateway.run: inbound message: platform=telegram user=Marguerite chat=551234987 msg='my divorce " + key + "'\n",
		"sessions/request_dump_s_1.json": `{"request": {"headers": {"X-Door": "sesame"}, "body": {"input": "divorce ` + key + `"}}, "error": {"status_code": 401}}`,
		"gateway_state.json": `{"pid": 7, "gateway_state": "running", "argv": ["/home/Marguerite"],
			"platforms": {"telegram": {"state": "fatal", "error_message": "chat 551234987 of Marguerite: Forbidden"}}}`,
	})
	_, text := made(t, home, Options{})
	expect(
		t,
		text,
		[]string{
			"INFO [session-2] gateway.run: inbound message: …(platform=telegram)",
			`"running": false`,
			"Forbidden",
			`"messages": 4`,
		},
		[]string{key[:6], "divorce", "Marguerite", "551234987", "curl", home},
	)
	_, text = made(t, home, Options{Full: true, Environ: []string{"OTHER_API_KEY=ShellOnly7Key4Value9x"}})
	expect(t, text, []string{"my divorce, and [REDACTED:HOUSE_KEY]", "curl -H", `"status_code": 401`},
		[]string{key[:6], key[16:], "sesame", "abc", "ShellOnly", "Marguerite"})
}

// Hermes's own "debug share" prints a fallback provider's key.
func TestConfig(t *testing.T) {
	t.Parallel()
	config := `# Marguerite's
model: {default: acme/large-2, base_url: "https://openrouter.ai/api/v1"}
fallback_providers:
  - provider: custom
    base_url: https://bob:hunter2@marguerite.example:8443/v1?k=hunter2
    api_key: hunter2
agent:
  max_turns: 90
  system_prompt: |
    divorce: pending
    call Marguerite
telegram:
  home_channel: 551234987
  allow_from: [4242]
  channel_prompts: {551234987: divorce, marguerite: divorce}
mcp_servers:
  db: {args: [--pin, 4242], env: {TEAM: "${TEAM}"}, command: /home/marguerite/db}
`
	private := []string{"arguerite", "hunter2", "divorce", "551234987", "4242"}
	for _, text := range []string{config, "\ufeff" + strings.ReplaceAll(config, "\n", "\r\n")} {
		home := t.TempDir()
		write(t, home, map[string]string{"config.yaml": text})
		_, all := made(t, home, Options{})
		expect(
			t,
			all,
			[]string{
				"acme/large-2",
				"https://openrouter.ai/api/v1",
				"api_key: '[REDACTED:secret]'",
				"https://…:8443/v1…",
				"max_turns: 90",
				"${TEAM}",
			},
			private,
		)
		write(
			t,
			home,
			map[string]string{
				"config.yaml": text + "\tmodel: [oops\n",
				"state.db":    "not a database, but long enough to be taken for one",
			},
		)
		_, all = made(t, home, Options{Full: true})
		expect(t, all, []string{"it does not parse: line 1", "\tmodel: [", "max_turns: 90", "state.db is damaged"}, private)
	}
}

func TestLogLines(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, map[string]string{"gateway/run.py": code})
	s := newAllowlist(readSource(dir))
	lines := [][2]string{
		{"the end of Marguerite's prompt", "…"},
		{
			stamp + "INFO gateway.run: arrived: platform=telegram user=error chat=42 msg='HTTP 404 model=local'",
			stamp + "INFO gateway.run: arrived: platform=telegram user=… chat=… msg=…",
		},
		{
			stamp + "WARNING [20260628_103813_0a1b2c] agent.loop: Upstream refused (try 2) error_type=QuotaError: HTTP 429: rate limit for Marguerite",
			stamp + "WARNING [20260628_103813_0a1b2c] agent.loop: Upstream refused (try 2) error_type=QuotaError: …(HTTP 429; rate limit)",
		},
		{
			stamp + "ERROR a.b: [Telegram] Sending to 551234987 broke: TimeoutError in AcmeDealError",
			stamp + "ERROR a.b: [Telegram] Sending to … broke: …(TimeoutError)",
		},
		{"Traceback (most recent call last):", "Traceback (most recent call last):"},
		{`  File "/home/marguerite/plan.py", line 3, in divorce`, `  File "…", line 3`},
		{`    tell("Marguerite")`, "    …"},
		{
			`  File "` + filepath.Join(dir, "gateway", "run.py") + `", line 6, in route`,
			`  File "gateway/run.py", line 6, in route`,
		},
		{`    raise ValueError(f"no route for {who}")`, `    raise ValueError(f"no route for {who}")`},
		{"ValueError: no route for Marguerite", "ValueError: no route for …"},
		{"Marguerite: hello", "…"},
		{`  File "C:\Users\marguerite\Lib\site-packages\a\b.py", line 1, in <module>`, `  File "a/b.py", line 1, in <module>`},
		{"ImportError: cannot import name 'c' from 'd' (/home/marguerite/d.py)", "ImportError: cannot import name 'c' from 'd'"},
		{stamp + "ERROR a: API call failed: HTTP 401: bad key", stamp + "ERROR a: API call failed: …(HTTP 401)"},
		{stamp + "ERROR a: turn msg='my marriage failed: 12", stamp + "ERROR a: turn …"},
		{stamp + "INFO a.plugin: Connected to server Marguerite in 3s", stamp + "INFO a.plugin: Connected to server …"},
		{stamp + "INFO a.plugin: message from user 4242", stamp + "INFO a.plugin: message from user …"},
	}
	var in, want []string
	for _, pair := range lines {
		in = append(in, pair[0])
		want = append(want, pair[1])
	}
	for i, got := range strings.Split(strings.TrimSuffix(s.log(in), "\n"), "\n") {
		if got != want[i] {
			t.Errorf("got  %s\nwant %s", got, want[i])
		}
	}
}

func TestTailCrossesRotations(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, map[string]string{"a.log": "5\r\n6", "a.log.1": "3\n4\n", "a.log.2": "1\n2\n", "b.log.1": "1\n"})
	for _, c := range []struct {
		name string
		n    int
		want string
	}{{"a.log", 0, ""}, {"a.log", 1, "6"}, {"a.log", 5, "23456"}, {"a.log", 99, "123456"}, {"b.log", 9, "1"}, {"c.log", 9, ""}} {
		if got, err := tail(filepath.Join(dir, c.name), c.n); err != nil || strings.Join(got, "") != c.want {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

func TestExtras(t *testing.T) {
	t.Parallel()
	got := extras(`Requires-Dist: Foo_Bar==1; extra == "one"
Requires-Dist: foo-bar[x]==1; extra == "two"
Requires-Dist: gone==1; extra == "two"
`, map[string]string{"foo-bar": "1"})
	if !slices.Equal(got, []string{"one"}) {
		t.Error(got)
	}
}

func TestTheLastScanCatchesWhatSlipsThrough(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	write(
		t,
		home,
		map[string]string{
			".env":           "HOUSE_KEY=" + key,
			"config.yaml":    "a: 1",
			"logs/agent.log": stamp + "INFO " + key + ": started\n",
		},
	)
	_, text := made(t, home, Options{})
	expect(t, text, []string{"INFO [REDACTED:HOUSE_KEY]: started"}, []string{key})
}

func TestReadRefusesWhatTheManifestDoesNotVouchFor(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/v1.tar.gz")
	if err != nil {
		t.Fatal(err)
	}
	edited := func(edit func(*Bundle)) []byte {
		b, err := Read(bytes.NewReader(sample))
		if err != nil || b.Full || len(b.Members) != 9 {
			t.Fatal(b, err)
		}
		edit(b)
		data, _ := b.pack()
		return data
	}
	for name, data := range map[string][]byte{
		"changed": edited(func(b *Bundle) { b.Members[1].Text += "x" }),
		"newer":   edited(func(b *Bundle) { b.Version++ }),
		"outside": edited(func(b *Bundle) { b.Members[0].Name = "../x" }),
		"cut":     sample[:len(sample)-3],
		"twice":   slices.Concat(sample, sample),
		"empty":   nil,
	} {
		if _, err := Read(bytes.NewReader(data)); err == nil {
			t.Errorf("%s: it was read", name)
		}
	}
	if b, err := Read(bytes.NewReader(edited(func(b *Bundle) { b.Members[0].Name = "full/x" }))); err != nil || !b.Full {
		t.Errorf("a member under full/ does not make it a full one: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	packed, _ := made(f, f.TempDir(), Options{})
	f.Add(packed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := Read(
			bytes.NewReader(data),
		); err == nil &&
			slices.ContainsFunc(b.Members, func(m Member) bool { return sum(m.Text) != m.SHA256 }) {
			t.Error("a changed member was read")
		}
	})
}

// Whatever stands around it, a private remark does not pass.
func FuzzSieve(f *testing.F) {
	dir := f.TempDir()
	write(f, dir, map[string]string{"cli.py": code})
	source := readSource(dir)
	f.Add(stamp+"ERROR a: arrived: platform=", " user=a chat=1 msg=b")
	f.Add("a: &x\n  - ", "\nb: *x")
	f.Add("  File \"a\", line 1\n", ": b")
	f.Fuzz(func(t *testing.T, before, after string) {
		s, text := newAllowlist(source), before+" my wife Marguerite left "+after
		config, _ := s.config(text)
		if kept := config + s.log(strings.Split(text, "\n")); strings.Contains(kept, "wife Marguerite") {
			t.Error(kept)
		}
		readSource("").addTemplate(before)
	})
}
