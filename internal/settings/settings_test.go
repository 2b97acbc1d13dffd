package settings

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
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
track:
  include: [~/notes]
  exclude: [./build/, "*.log"]
  Keep-Days: 7
`

func TestLoad(t *testing.T) {
	want := Settings{Prices: Prices{"qwen3:32b": {Input: new(0.0), Output: new(1.5), CacheRead: new(0.1)}}}
	want.Redact.Patterns = []redact.Pattern{{Label: "ticket", Regexp: `ACME-\d+`}, {Regexp: `pin (\d+)`}}
	want.Redact.Allow = []string{".*EXAMPLE"}
	want.Backup = Backup{Exclude: []string{"images"}, Keep: Keep{7, 1, 6}, Upload: "s3://b/f", Encrypt: true}
	want.Track = Track{
		Include:   []string{"~/notes"},
		Exclude:   []string{"build", "*.log"},
		KeepDays:  7,
		MaxMB:     5000,
		MaxFileMB: 100,
	}
	for _, text := range savedForms(version1) {
		dir, _ := write(t, text)
		if got := Load(dir); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestLoadDefaults(t *testing.T) {
	dirs := []string{filepath.Join(t.TempDir(), "missing")}
	for _, text := range []string{"", "# nothing yet\n", "---\nredact:\n  allow:\n---\n"} {
		dir, _ := write(t, text)
		dirs = append(dirs, dir)
	}
	for i, dir := range dirs {
		want := Settings{Backup: Backup{Daily: true, Encrypt: true, Keep: Keep{7, 4, 6}}, Track: defaultTrack, IsBlank: i < 2}
		if got := Load(dir); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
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
		if err := errors.Join(Load(dir).Faults...); err == nil || !strings.Contains(err.Error(), path+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// lostFeatures names what does not work as version1 sets it up.
func lostFeatures(s Settings) string {
	var lost []string
	for feature, isLost := range map[string]bool{
		"redact": s.Redact.Err != nil, "prices": s.Prices["qwen3:32b"].Output == nil,
		"keep": s.Backup.KeepErr != nil, "upload": s.Backup.UploadErr != nil,
	} {
		if isLost {
			lost = append(lost, feature)
		}
	}
	slices.Sort(lost)
	return strings.Join(lost, " ")
}

func TestAMistakeCostsOnlyItsFeature(t *testing.T) {
	for _, c := range []struct{ from, to, lost string }{
		{"Output: 1.5", "Output: $1.5", "prices"},
		{"null}", "null", "prices"},
		{"prices:", "price:", "prices"},
		{"prices:", "prices:\n  other: {input: $3}", ""},
		{"version: 1", "colour: blue", ""},
		{"version: 1", "version: '1'\ncolour: blue", ""},
		{"daily: off", "daily: never", ""},
		{"weeks: 1", "weeks: one", "keep"},
		{"s3://b/f", "b/f", "upload"},
		{"[images]", "images", "upload"},
		{"keep:", "kep:", "keep upload"},
		{"backup:", "bakup:", "keep upload"},
		{"[images]", "[images", "keep upload"},
		{"pin (", "pin ((", "redact"},
		{"EXAMPLE'", "EXAMPLE", "redact"},
		{"redact:", "redaction:", "redact"},
		{"redact:", "hide:", "redact"},
		{"version: 1", "version: 2", "keep prices redact upload"},
	} {
		for _, text := range savedForms(strings.Replace(version1, c.from, c.to, 1)) {
			dir, _ := write(t, text)
			if s := Load(dir); len(s.Faults) == 0 || lostFeatures(s) != c.lost {
				t.Errorf("%q costs %q, not %q: %v", c.to, lostFeatures(s), c.lost, s.Faults)
			}
		}
	}
}

func TestTheLastGoodPatternsStandIn(t *testing.T) {
	dir, _ := write(t, "redact:\n  patterns: ['new', 'a(b']\n  allow: ['.*']\n")
	const sample = `{"version":1,"patterns":[{"label":"ticket","regexp":"ACME"}],"allow":["ok"]}`
	if err := os.WriteFile(filepath.Join(dir, "patterns.json"), []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	patterns := []redact.Pattern{{Label: "ticket", Regexp: "ACME"}, {Regexp: "new"}}
	want := Redaction{Patterns: patterns, Allow: []string{"ok"}, Stale: true}
	for range 2 { // patterns with a mistake are never remembered
		got := Load(dir).Redact
		if err := got.Remember(dir); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if err := (Redaction{}).Remember(dir); err != nil || Load(dir).Redact.Err == nil {
		t.Errorf("an empty list stands in for patterns with a mistake: %v", err)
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
		s := Load(dir)
		for _, fault := range s.Faults {
			if !strings.HasPrefix(fault.Error(), path) {
				t.Fatalf("the fault does not name the file: %v", fault)
			}
		}
		if _, err := redact.New(redact.Rules{Patterns: s.Redact.Patterns, Allow: s.Redact.Allow}); err != nil {
			t.Fatalf("accepted rules that do not compile: %v", err)
		}
	})
}
