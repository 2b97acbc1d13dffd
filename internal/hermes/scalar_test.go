package hermes

import (
	"strconv"
	"testing"
)

func TestClassify(t *testing.T) {
	for class, names := range map[Class][]string{
		UserData: {"config.yaml", "new-thing/x", "skills/backups/SKILL.md", "skills/a/checkpoints/x", "skills/venv/SKILL.md", "skills/node_modules/SKILL.md",
			"skills/a/uv.lock", "skills/a/auth.json", "plugins/p/.git/HEAD", "plugins/p/lib/x.py", "cache", "profiles/logs", "profiles/logs/SOUL.md"},
		Conversation: {"state.db", "profiles/w/sessions.db", "sessions/a.json", "cron/output/j/a.md", "cache/images/a.png", "state.db.bak"},
		Log:          {"logs", "profiles/w/logs/agent.log"},
		Credential:   {"platforms/whatsapp/session/creds.json"},
		SignIn:       {"auth.json", "profiles/w/mcp-tokens/a.json", "google_oauth_pending.json"},
		Runtime:      {"gateway.pid", "memories/USER.md.lock", "cron/.tick.lock", "state.db-wal", "kanban/boards/b/kanban.db-shm"},
		Regenerable:  {"hermes-agent/x", "cache/bws_cache.json", "plugins/p/__pycache__/a.pyc", "models_dev_cache.json"},
		Copy:         {"backups/a.zip", "profiles/w/checkpoints"},
	} {
		for _, name := range names {
			if got := Classify(name); got != class {
				t.Errorf("%s is of class %d, want %d", name, got, class)
			}
		}
	}
}

func TestReplaceScalars(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffé: x # c\r\nb: [y, 'z''s', \"w\\\"\"]\r\n": "\ufeffé: \"é\" # c\r\nb: [\"b[0]\", \"b[1]\", \"b[2]\"]\r\n",
		"a: &n !!str x\nb: *n\nc:\n- d: y z\n":            "a: &n !!str \"a\"\nb: *n\nc:\n- d: \"c[0].d\"\n",
		"a: |\n  x\nb: one\n  two\nc:\n":                  "a: |\n  x\nb: one\n  two\nc:\n",
	} {
		if got, err := ReplaceScalars(text, func(s Scalar) string { return strconv.Quote(s.Key) }); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestReplaceEnvValues(t *testing.T) {
	text := "\ufeffA=a#b # c\r\nexport B = 'x y'\n# C=\"open\nD=\"1\n2\"\n# plain\nE=\nF='x'y\nG=\"x\"#c"
	want := "\ufeffA=<a#b> # c\r\nexport B = <x y>\n# C=<\"open>\nD=<1\n2>\n# plain\nE=<>\nF=<'x'y>\nG=<x>"
	if got := ReplaceEnvValues(text, func(v EnvValue) string { return "<" + v.Text() + ">" }); got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzReplacingValuesByThemselves(f *testing.F) {
	f.Add("a: [b, 'c']\n# D=\"e\nf\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := ReplaceEnvValues(text, func(v EnvValue) string { return v.Source }); got != text {
			t.Errorf(".env became %q", got)
		}
		if got, err := ReplaceScalars(text, func(s Scalar) string { return text[s.Start:s.End] }); err == nil && got != text {
			t.Errorf("YAML became %q", got)
		}
	})
}
