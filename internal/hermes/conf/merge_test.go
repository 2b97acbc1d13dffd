package conf

import (
	"slices"
	"strings"
	"testing"
)

func TestMergeConfig(t *testing.T) {
	for name, c := range map[string][3]string{
		"comments and indents": {"# mine\na:\n    x: 1 # one\n\n# b\nb: off\n", "a:\n  x: 2\n  # why\n  y: |\n    text\n    # more\nb: on\nc: [1]",
			"# mine\na:\n    x: 1 # one\n    # why\n    y: |\n      text\n      # more\n\n# b\nb: off\nc: [1]\n"},
		"BOM and CRLF":        {"\ufeffa:\r\n  x: 1", "a:\n  y: 2\nb: 3\n", "\ufeffa:\r\n  x: 1\r\n  y: 2\r\nb: 3\r\n"},
		"UTF-16":              {"\xff\xfea\x00:\x00 \x001\x00", "b: 2", "a: 1\nb: 2\n"},
		"only comments":       {"# mine\n", "a: 1\n", "# mine\na: 1\n"},
		"empty mappings":      {"a: {} # none\nb:\nc: []\n", "a:\n  x: 1\nb:\n  y: 2\nc: [1]\n", "# none\na:\n  x: 1\nb:\n  y: 2\nc: []\n"},
		"flow":                {"a: {x: 1}\n", "a:\n  y: off\n  z: 'off'\n", "a: {y: off, z: \"off\", x: 1}\n"},
		"list at key's level": {"a:\n  l:\n  - 1\nb: 1\n", "a:\n  m:\n  - 2\n", "a:\n  l:\n  - 1\n  m:\n  - 2\nb: 1\n"},
		"alias":               {"a: 1\n", "a: &v 2\nb: *v\n", "a: 1\nb: 2\n"},
		"repeated key":        {"a:\n  x: 1\na:\n  y: 1\n", "a:\n  x: 2\n", "a:\n  x: 1\na:\n  y: 1\n  x: 2\n"},
		"empty secret":        {"m:\n  api_key: ''\n  name: ''\n", "m:\n  api_key: k\n  name: n\n", "m:\n  api_key: k\n  name: ''\n"},
		"blanked here":        {"h: Bearer [REDACTED:K]\n", "h: Bearer abc\n", "h: Bearer abc\n"},
		"blanked there":       {"h: Bearer abc\n", "h: Bearer [REDACTED:K]\n", "h: Bearer abc\n"},
		"another provider":    {"m:\n  provider: a\n", "m:\n  provider: b\n  base_url: u\n  api_key: k\n", "m:\n  provider: a\n"},
		"version":             {"a: 1\n", "_config_version: 33\n", "a: 1\n"},
	} {
		if u, err := MergeConfig(c[0], c[1]); err != nil || u.Text != c[2] {
			t.Errorf("%s: got %q, %v", name, u.Text, err)
		}
	}
	if _, err := MergeConfig("a: 1\nb: [sk-secret\n", "c: 1"); err == nil || strings.Contains(err.Error(), "sk-") {
		t.Errorf("got %v", err)
	}
}

func TestUnblankConfigKnowsListItemsByName(t *testing.T) {
	const blanked = "p:\n- name: a\n  api_key: '[REDACTED:x]'\n- name: b\n  api_key: '[REDACTED:y]'\n"
	text, _, err := UnblankConfig(blanked, "p:\n- name: b\n  api_key: real\n")
	if missing := BlankSettings(text,
		blanked); err != nil || text != "p:\n- name: a\n  api_key: ''\n- name: b\n  api_key: \"real\"\n" ||
		!slices.Equal(missing, []string{"p[0].api_key"}) {
		t.Errorf("got %q, %v, %v", text, missing, err)
	}
}

func TestMergeEnv(t *testing.T) {
	for name, c := range map[string][3]string{
		"whole lines":             {"# mine\nA=1", "A=2\n# why\nexport B = 'x y' # z\nC=\"1\nD=2\"\n", "# mine\nA=1\n# why\nexport B = 'x y' # z\nC=\"1\nD=2\"\n"},
		"BOM and CRLF":            {"\ufeffA=1\r\n", "\ufeffB=caf\xe9\nA=2\n", "\ufeffA=1\r\nB=caf\xe9\r\n"},
		"empty secrets":           {"A_KEY=\nMODE=\n", "A_KEY=k\nMODE=m\nB_KEY=\n", "A_KEY=k\nMODE=\n"},
		"last wins":               {"A=1\n", "B=1\nB=2\n", "A=1\nB=2\n"},
		"commented out":           {"A=1\n# B=1\n", "# A=\n# B=1\n# C=3\n", "A=1\n# B=1\n# C=3\n"},
		"open quote":              {"A=\"1\n", "B=2\"\n", "B=2\"\nA=\"1\n"},
		"open quote and comments": {"A=\"1\n", "# C=3\n# why\nB=2\"\n", "# C=3\n# why\nB=2\"\nA=\"1\n"},
	} {
		if u := MergeEnv(c[0], c[1]); u.Text != c[2] {
			t.Errorf("%s: got %q", name, u.Text)
		}
	}
}

func TestMergeMemoryMakesNoByteOrderMark(t *testing.T) {
	for _, first := range []string{"\xff\xfea", "\xfe\xffa", "\ufeffa"} {
		if text, _ := MergeMemory(" "+first, "b"); !slices.Equal(MemoryEntries(text), []string{first, "b"}) {
			t.Errorf("got %q", text)
		}
	}
}

func TestMergeJobsComparesDefinitionsOnly(t *testing.T) {
	u, err := MergeJobs(`{"x": [1], "jobs": [{"id": "a", "last_run_at": 1}, {"id": "b", "prompt": "p"}]}`,
		`[{"id": "a", "last_run_at": 2}, {"id": "b", "prompt": "q"}, {"id": "c", "name": "new", "later": 1.50}]`)
	if err != nil || !slices.Equal(u.Kept, []string{"b"}) ||
		!strings.HasSuffix(u.Text, "\"p\"},\n    {\"id\": \"c\", \"name\": \"new\", \"later\": 1.50}]}") {
		t.Errorf("got %+v, %v", u, err)
	}
}

// fuzzMerge checks that a merge keeps what local has, and that a second one changes nothing.
func fuzzMerge(f *testing.F, merge func(local, incoming string) (Union, error), values func(string) map[string]string) {
	f.Fuzz(func(t *testing.T, local, incoming string) {
		u, err := merge(local, incoming)
		if err != nil {
			return
		}
		after := values(u.Text)
		for key, value := range values(local) {
			if got, ok := after[key]; value != "" && !strings.Contains(value, markerStart) && (!ok || got != value) {
				t.Errorf("%q became %q in %q", key, got, u.Text)
			}
		}
		if again, err := merge(u.Text, incoming); err != nil || again.Text != u.Text {
			t.Errorf("%q became %q: %v", u.Text, again.Text, err)
		}
	})
}

func FuzzMergeConfig(f *testing.F) {
	f.Add("a: &x\n  b: 1 # c\nd: {e: {}}\nf:\n  <<: *x\n", "a:\n  z: |\n    t\nd:\n  g: [1, 2]\nf: {h: 1}\n")
	fuzzMerge(f, MergeConfig, func(text string) map[string]string {
		root, _ := parseConfig(Decode(text))
		return leaves("", root)
	})
}

func FuzzMergeEnv(f *testing.F) {
	f.Add("A=1\r\n# B=2\nC_KEY=\nD='x\ny'", "# c\nexport C_KEY=\"a\\\"b\"\nE\n")
	fuzzMerge(f, func(local, incoming string) (Union, error) { return MergeEnv(local, incoming), nil }, EnvValues)
}

func FuzzMergeJobs(f *testing.F) {
	f.Add(`{"jobs": [{"id": "a"}], "updated_at": ""}`, `[{"id": "b", "repeat": {"completed": 1}}, 3]`)
	fuzzMerge(f, MergeJobs, func(text string) map[string]string {
		file, _ := parseJobs(text)
		jobs := map[string]string{}
		for _, job := range file.jobs {
			jobs[string(job)] = "kept"
		}
		return jobs
	})
}

func FuzzMergeMemory(f *testing.F) {
	f.Add("a\r\n§\r\nb\n", "b\n§\nc\nd")
	f.Add("0", "1\n§\n§\n00\n§")
	fuzzMerge(f, func(local, incoming string) (Union, error) {
		text, _ := MergeMemory(local, incoming)
		return Union{Text: text}, nil
	}, func(text string) map[string]string {
		entries := map[string]string{}
		for _, entry := range MemoryEntries(text) {
			entries[entry] = entry
		}
		return entries
	})
}
