package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"herma/internal/redact"
)

func write(t *testing.T, text string) (dir, path string) {
	t.Helper()
	dir = t.TempDir()
	path = filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, path
}

// savedForms returns a text as editors save it.
func savedForms(text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	return []string{text, "\ufeff" + crlf, utf16, "\n\n" + text + "\n\n"}
}

const version1 = `version: 1
redact:
  patterns:
    - label: ticket
      regexp: 'ACME-\d+'
    - 'pin (\d+)'
  Allow:
    - '.*EXAMPLE'
prices:
  qwen3:32b: {input: 0, Output: 1.5, cache_read: 1e-1, cacheWrite: null}
backup:
  daily: off
  keep: {weeks: 1}
  exclude: [images]
  upload: s3://b/f
`

func TestLoad(t *testing.T) {
	want := Settings{Version: 1, Prices: Prices{"qwen3:32b": {Input: new(0.0), Output: new(1.5), CacheRead: new(0.1)}}}
	want.Redact.Patterns = []redact.Pattern{{Label: "ticket", Regexp: `ACME-\d+`}, {Regexp: `pin (\d+)`}}
	want.Redact.Allow = []string{".*EXAMPLE"}
	want.Backup = Backup{Exclude: []string{"images"}, Keep: Keep{7, 1, 6}, Upload: "s3://b/f", Encrypt: true}
	for _, text := range savedForms(version1) {
		dir, _ := write(t, text)
		if got, err := Load(dir); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestLoadDefaults(t *testing.T) {
	dirs := []string{filepath.Join(t.TempDir(), "missing")}
	for _, text := range []string{"", "# nothing yet\n", "---\nredact:\n  allow:\n---\n"} {
		dir, _ := write(t, text)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		if got, err := Load(dir); err != nil || !reflect.DeepEqual(got, Settings{Version: 1, Backup: Backup{Daily: true, Encrypt: true, Keep: Keep{7, 4, 6}}}) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestLoadNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"later: 1\nversion: 2":                     ":2: version 2 is newer",
		"version: one":                             ":1: version must be",
		"redact:\n  pattern: []":                   `:2: unknown key "pattern"; the keys here are: patterns, allow`,
		"redact:\n  allow: abc":                    ":2: expected a list",
		"redact:\n  allow:\n    - [a-z]":           ":3: expected text",
		"redact:\n  allow:\n    - ok\n    - 'a(b'": ":4: bad regular expression: missing closing )",
		"redact:\n  patterns:\n    - label: a":     ":3: the pattern has no regexp",
		"redact: {}\nredact: {}":                   ":2: redact is given twice",
		"redact: {}\n---\nprices: {}":              ":2: a second document",
		"backup:\n  keep: {days: -1}":              ":2: expected a whole number",
		"backup:\n  upload: /mnt":                  ":2: expected s3://",
		"backup:\n  recipients: [me]":              ":2: expected a public key",
		"- a":                                      ":1: expected keys",
		"a: 1\nb: c: d":                            ": line 2: ",
		"prices:\n  m: {input: -1}":                `:2: the input rate of "m" is "-1"`,
		"prices:\n  m:\n    output: $3":            `:3: the output rate of "m" is "$3"`,
		"prices:\n  m: {cache_read: NaN}":          `:2: the cacheRead rate of "m"`,
		"prices:\n  m: 3":                          `:2: the price of "m" must look like`,
		"prices:\n  m: {}\n  m: {}":                `:3: the model "m" is given twice`,
	} {
		dir, path := write(t, text)
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), path+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLoadPrices(t *testing.T) {
	want := Prices{"a/b": {Input: new(3.0), CacheWrite: new(3.75)}}
	for _, text := range append(savedForms("{\n\t\"a/b\":{\"input\":3,\n\t\t\"CACHE_WRITE\": 3.75}\n}\n"),
		"a/b:\n  input: 3\n  cacheWrite: '3.75'", `{"a\/b": {"input": 3, "cacheWrite": 3.75}}`) {
		_, path := write(t, text)
		if got, err := LoadPrices(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if _, err := LoadPrices(filepath.Join(t.TempDir(), "missing")); err == nil {
		t.Error("a missing price file is accepted")
	}
}

func TestDir(t *testing.T) {
	base := t.TempDir()
	for _, c := range []struct{ goos, set, want string }{
		{"linux", "HERMA_HOME XDG_DATA_HOME HOME", "HERMA_HOME"},
		{"linux", "XDG_DATA_HOME HOME", "XDG_DATA_HOME/herma"},
		{"linux", "HOME", "HOME/.local/share/herma"},
		{"darwin", "HOME", "HOME/Library/Application Support/herma"},
		{"windows", "HOME LOCALAPPDATA USERPROFILE", "LOCALAPPDATA/herma"},
		{"windows", "USERPROFILE", "USERPROFILE/AppData/Local/herma"},
	} {
		env := map[string]string{}
		for name := range strings.FieldsSeq(c.set) {
			env[name] = filepath.Join(base, name)
		}
		if got, err := dirOn(c.goos, func(name string) string { return env[name] }); got != filepath.Join(base, c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	if _, err := Dir(func(string) string { return "" }); err == nil {
		t.Error("found a folder in an empty environment")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(version1)
	f.Fuzz(func(t *testing.T, text string) {
		dir, path := write(t, text)
		s, err := Load(dir)
		if err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Fatalf("the error does not name the file: %v", err)
		}
		if _, err := redact.New(redact.Rules{Patterns: s.Redact.Patterns, Allow: s.Redact.Allow}); err != nil {
			t.Fatalf("accepted rules that do not compile: %v", err)
		}
	})
}
