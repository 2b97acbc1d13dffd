package settings

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

const commented = `# mine
backup:   # kept short
    keep: {days: 3}  # a small disk

    # not the cache
    exclude:
        - cache  # large
        - tmp
    # more to come

# alerts
notify:
    to: ntfy://example.org/t # phone
limits:
# the end
`

func TestAnEditChangesOnlyItsOwnLines(t *testing.T) {
	for _, c := range []struct{ key, value, old, fresh string }{
		{"backup.every", "1m", "        - tmp\n", "        - tmp\n    every: 1m\n"},
		{"Backup.Keep.weeks", "2", "{days: 3}  # a small", "{days: 3, weeks: 2} # a small"},
		{"backup.exclude", "[cache, '*.log']", "        - cache  # large\n        - tmp\n", "      - cache # large\n      - '*.log'\n"},
		{"notify.to", "https://example.org/a #b", "ntfy://example.org/t # phone", "'https://example.org/a #b' # phone"},
		{"limits.day.usd", "10", "limits:\n", "limits:\n  day:\n    usd: 10\n"},
		{`limits.jobs."a.b".run`, "{usd: 1}", "limits:\n", "limits:\n  jobs:\n    a.b:\n      run: {usd: 1}\n"},
		{"page.url", "https://box.example.org", "# the end\n", "# the end\npage:\n  url: https://box.example.org\n"},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			dir := t.TempDir()
			if err := os.WriteFile(Path(dir), []byte(saved(commented)), 0o600); err != nil {
				t.Fatal(err)
			}
			d, _ := Edit(dir)
			if err := d.Set(c.key, c.value); err != nil {
				t.Fatal(c.key, err)
			}
			if err := d.Save(); err != nil {
				t.Fatal(err)
			}
			got, _ := os.ReadFile(Path(dir))
			if want := saved(strings.Replace(commented, c.old, c.fresh, 1)); string(got) != want {
				t.Errorf("%s:\n%s\nwant:\n%s", c.key, got, want)
			}
		}
	}
}

func TestAnEditKeepsEachCommentOnce(t *testing.T) {
	for _, text := range []string{
		"backup:\n  exclude:\n    - a # c1\n    # c2\n  # c3\n",
		"backup:\n  exclude:\n    # c1\n    - 'gone #value' # c2\n    # c3\n    - a\n",
		"backup:\n  exclude: [ # c1\n    a, # c2\n    # c3\n  ]\n",
		"backup: { # c1\n  daily: true, # c2\n  # c3\n}\n",
		"# c1\n\n# c2\n{backup: {exclude: [a]}}\n# c3\n",
	} {
		d, _ := draftOf("config.yaml", text)
		check := func(err error) {
			t.Helper()
			for _, comment := range []string{"# c1", "# c2", "# c3"} {
				if err != nil || strings.Count(d.Text(), comment) != 1 || strings.Contains(d.Text(), "#value") {
					t.Fatalf("%v:\n%s\nbecame:\n%s", err, text, d.Text())
				}
			}
		}
		check(d.Set("backup.exclude", "[a, b]"))
		check(d.Unset("backup"))
	}
}

func TestAnEditThatBringsAMistakeIsRefused(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"backup.evry", "1m"}:        `unknown key "evry"`,
		{"backup.every", "soon"}:     "expected a time",
		{"limits.day.usd", "-1"}:     "limits.day.usd: ",
		{"backup..every", "1m"}:      "is no key",
		{"backup.exclude", "[a, b"}:  "the value",
		{"page.url", "http://a/b"}:   "without a path",
		{"backup.daily.deeper", "1"}: "expected true or false",
	} {
		d, _ := draftOf("config.yaml", commented)
		if err := d.Set(edit[0], edit[1]); err == nil || !strings.Contains(err.Error(), want) || d.IsChanged() {
			t.Errorf("%v: %v, want %q", edit, err, want)
		}
	}
}

func TestAMistakeCanBeTakenOutBesideAnother(t *testing.T) {
	d, _ := draftOf("config.yaml", "backup:\n  evry: 1m\ntrack: {max_mb: 0, keep_days: 2}\n")
	if err := d.Unset("backup.evry"); err != nil || d.Text() != "backup:\ntrack: {max_mb: 0, keep_days: 2}\n" {
		t.Errorf("%v:\n%s", err, d.Text())
	}
	if err := d.Unset("track.max_mb"); err != nil || len(d.Settings().Faults) > 0 || d.Settings().Track.KeepDays != 2 {
		t.Errorf("%v:\n%s", err, d.Text())
	}
}

func TestAnEditThroughAnAliasLeavesItsOrigin(t *testing.T) {
	d, _ := draftOf("config.yaml", "limits:\n  day: &cap {usd: 1}\n  month: *cap\n")
	if err := d.Set("limits.month.usd", "9"); err != nil || d.Text() != "limits:\n  day: &cap {usd: 1}\n  month: {usd: 9}\n" {
		t.Errorf("%v:\n%s", err, d.Text())
	}
}

func TestGetGivesTheDefault(t *testing.T) {
	d, _ := draftOf("config.yaml", commented)
	for key, want := range map[string]any{"backup.keep.days": 3, "backup.keep.weeks": 4, "backup.every": "off", "notify.digest": nil} {
		if got, _, err := d.Get(key); got != want || err != nil {
			t.Errorf("%s: %v, %v", key, got, err)
		}
	}
	if _, _, err := d.Get("backup.kep.days"); err == nil || !strings.Contains(err.Error(), `"kep"`) {
		t.Errorf("a misspelt key: %v", err)
	}
	blank := fromText("", nil, nil)
	blank.IsBlank = false
	if spelt := fromText("", []byte(defaultsText()), nil); !reflect.DeepEqual(spelt, blank) {
		t.Errorf("the defaults as text give %+v, want %+v", spelt, blank)
	}
}

func TestSaveKeepsAnotherWritersEdit(t *testing.T) {
	dir := t.TempDir()
	d, _ := Edit(dir)
	if err := os.WriteFile(Path(dir), []byte(commented), 0o600); err != nil || d.Set("backup.every", "1m") != nil {
		t.Fatal(err)
	}
	if err := d.Save(); err == nil || Load(dir).Backup.Keep.Days != 3 {
		t.Errorf("the other edit is lost: %v", err)
	}
}

func FuzzEdit(f *testing.F) {
	f.Add(commented, "backup.keep.days", "2")
	f.Add(`{"limits": {"day": {"usd": 1}}}`, "limits.day", "{tokens: 5}")
	f.Add("a: &x {b: *x}\nnotify: {to: [a]}", "notify.to", "[b]")
	f.Fuzz(func(t *testing.T, text, key, value string) {
		d, err := draftOf("config.yaml", text)
		if err != nil {
			return
		}
		before := len(d.Settings().Faults)
		if err := d.Set(key, value); err != nil && d.IsChanged() {
			t.Fatalf("a refused edit changed the text: %v", err)
		}
		if after := d.Settings().Faults; len(after) > before {
			t.Fatalf("the edit brought a mistake: %v", after)
		}
		_ = d.Unset(key)
	})
}
