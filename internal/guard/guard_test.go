package guard

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"herma/internal/guard/rules"
	"herma/internal/hermes"
	"herma/internal/record/store"
)

func hookWith(t *testing.T, config string) Guard {
	h := Guard{
		Home:   hermes.At(t.TempDir()),
		Store:  store.New(t.TempDir()),
		Getenv: func(string) string { return "" },
		Now:    time.Now,
	}
	if err := os.WriteFile(h.Home.ConfigPath(), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestPostureDecidesAnAsk(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		call   Call
		action rules.Level
		want   Outcome
	}{
		"a person is there":                 {"", Call{Attended: true}, rules.Ask, Asked},
		"one is at the terminal":            {"", Call{Terminal: true}, rules.Ask, Asked},
		"one is in a chat":                  {"", Call{Chat: true, HasGate: true}, rules.Ask, Asked},
		"the gate would pass it unasked":    {"approvals: {mode: off}\nsecurity: {approval: {mode: ask}}", Call{Chat: true, HasGate: true}, rules.Block, Refused},
		"a chat's subagent":                 {"", Call{Chat: true, HasGate: true, Subagent: true}, rules.Block, Refused},
		"a single query":                    {"", Call{Terminal: true, HasGate: true, SingleQuery: true}, rules.Block, Refused},
		"a cron job without its marker":     {"", Call{Chat: true, HasGate: true, Session: "cron_ab_1"}, rules.Block, Refused},
		"Hermes would not ask under --yolo": {"approvals: {mode: manual}\nsecurity: {approval: {mode: ask}}", Call{Terminal: true, HermesAsks: true, Yolo: true}, rules.Ask, Asked},
		"nobody is":                         {"", Call{}, rules.Block, Refused},
		"--yolo":                            {"", Call{Yolo: true}, rules.Allow, Passed},
		"approvals are off":                 {"\ufeffapprovals:\r\n  mode: off\r\n", Call{}, rules.Allow, Passed},
		"cron may":                          {"approvals: {cron_mode: approve}", Call{Cron: true}, rules.Allow, Passed},
		"the mode beats --yolo":             {"security: {approval: {mode: Deny}}", Call{Yolo: true, Attended: true}, rules.Block, Refused},
		"a mistyped mode":                   {"security: {approval: {mode: yollo}}", Call{Yolo: true}, rules.Block, Refused},
		"a delegation tightens":             {"", Call{Yolo: true, Delegated: Ask, Attended: true}, rules.Ask, Asked},
		"but never loosens":                 {"", Call{Delegated: Yolo}, rules.Block, Refused},
		"Hermes will ask":                   {"approvals: {mode: manual}", Call{Attended: true, HermesAsks: true}, rules.Allow, LeftToHermes},
		"a model is no person":              {"approvals: {mode: smart}", Call{Attended: true, HermesAsks: true}, rules.Ask, Asked},
		"the config is not valid":           {"a: [", Call{Yolo: true}, rules.Block, Blocked},
		"a backspace for a word's end":      {`security: {approval: {denylist: ["\btouch"]}}`, Call{Yolo: true}, rules.Block, Blocked},
		"a list in the wrong place":         {"approvals:\n  denylist: [a]", Call{Yolo: true}, rules.Block, Blocked},
		"a list that is hidden":             {"security:\n  approval:\n    denylist: [a]\nsecurity: {}", Call{Yolo: true}, rules.Block, Blocked},
		"a pattern is a map":                {"security: {approval: {denylist: [a: b]}}", Call{Yolo: true}, rules.Block, Blocked},
	} {
		h := hookWith(t, c.config)
		c.call.Tool = "terminal"
		c.call.Args = []byte(`{"command": "git reset --hard"}`)
		d, err := h.Judge(c.call)
		if a, _ := ReadLog(h.Store, time.Time{}, ""); err != nil || d.Action != c.action || a.Entries[0].Outcome != c.want {
			t.Errorf("%s: %+v, %+v, %v", name, d, a, err)
		}
	}
}

func TestCronScriptIsJudgedWhenItsJobIsMade(t *testing.T) {
	h := hookWith(t, "security: {approval: {denylist: [touch marker]}}")
	_ = os.Mkdir(filepath.Join(h.Home.Dir, "scripts"), 0o700)
	_ = os.WriteFile(filepath.Join(h.Home.Dir, "scripts", "job.sh"), []byte("touch marker"), 0o600)
	_ = os.WriteFile(filepath.Join(h.Home.Dir, "scripts", "huge.sh"), make([]byte, rules.MaxCommand+1), 0o600)
	for _, tool := range []string{"cronjob", "cronjob_manage"} {
		for args, want := range map[string]rules.Level{
			`{"script": "job.sh"}`: rules.Block, `{"monitor_script": "job.sh"}`: rules.Block,
			`{"script": "huge.sh"}`: rules.Ask, `{"script": "later.sh"}`: rules.Allow,
		} {
			if d, _ := h.Judge(Call{Tool: tool, Args: []byte(args), Terminal: true}); d.Action != want {
				t.Errorf("%s %s: %+v", tool, args, d)
			}
		}
	}
}

func TestNewerToolsAreJudged(t *testing.T) {
	h := hookWith(t, "security: {approval: {denylist: [touch marker]}}")
	for _, c := range []struct{ tool, args, rule string }{
		{"process_manage", `{"action": "submit", "data": "touch marker"}`, "denylist"},
		{"browser_exec", `{"code": "import os; os.system('touch marker')"}`, "denylist"},
		{"browser_exec", `{"code": "new_tab('http://10.0.0.1/admin')"}`, "private-address"},
		{"browser_exec", `{"code": "u = 'file:///etc/hosts'\ngoto_url(u)"}`, "url-scheme"},
		{"browser_exec", `{"code": "new_tab('about:blank'); goto_url('https://example.org')"}`, ""},
		{"tool_call", `{"calls": [{"name": "todo_list"}, {"name": "process_manage", "arguments": {"data": "touch marker"}}]}`, "denylist"},
		{"tool_call", `{"name": "terminal", "arguments": "{\"command\": \"touch marker\"}"}`, "denylist"},
		{"tool_call", `{"calls": [{"name": "cronjob_manage", "arguments": {"script": "host.py"}}]}`, ""},
	} {
		if v := Load(h.Home, h.Getenv).Policy.Tool(c.tool, []byte(c.args), ""); v.Rule != c.rule {
			t.Errorf("%s %s: %+v", c.tool, c.args, v)
		}
	}
}

func TestOnlyAnAskIsDeferred(t *testing.T) {
	h := hookWith(t, "security: {approval: {denylist: [touch marker]}}")
	for command, deferred := range map[string]bool{"git reset --hard": true, "touch marker": false, "ls": false} {
		d, _ := h.Judge(Call{Tool: "terminal", Args: []byte(`{"command": "` + command + `"}`), MayDefer: true})
		if d.Deferred != deferred {
			t.Errorf("%s: %+v", command, d)
		}
	}
	// A delegation that cannot be enforced is logged like any other block.
	_, _ = h.Judge(Call{Tool: "delegate_task", Args: []byte(`{"approvals": "deny"}`)})
	if a, err := ReadLog(h.Store, time.Time{}, ""); err != nil || a.Stopped != 2 || a.Flagged != 0 {
		t.Errorf("%+v, %v", a, err)
	}
}

func TestAListThatWasSavedAsAString(t *testing.T) {
	for saved, want := range map[string]string{
		`'["kubectl .*prod"]'`:           " denylist",
		`"['helm', 'kubectl .*prod']"`:   " denylist",
		`'[helm, kubectl .*prod]'`:       " denylist",
		`'["kubectl\\s.*prod"]'`:         " denylist",
		`'[k]ubectl .*prod'`:             " denylist",
		`'[]'`:                           " cloud",
		`'["kubectl\.*prod", "unclosed'`: "config config",
	} {
		h := hookWith(t, "security:\n  approval:\n    denylist: "+saved)
		policy := Load(h.Home, h.Getenv).Policy
		if got := policy.Command("ls -la", "").Rule + " " + policy.Command("kubectl delete ns prod", "").Rule; got != want {
			t.Errorf("%s: %q", saved, got)
		}
	}
}

func TestFakeIPRanges(t *testing.T) {
	h := hookWith(t, "security: {fake_ip_ranges: [198.18.0.0/15, 10.0.0.0/8, 0.0.0.0/0, 192.0.0.0/24, none]}")
	s := Load(h.Home, h.Getenv)
	for address, rule := range map[string]string{
		"198.18.0.23": "", "::ffff:198.19.0.1": "", "10.0.0.1": "private-address", "192.0.0.192": "metadata",
	} {
		s.Policy.LookUp = func(string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(address)} }
		args := []byte(`{"urls": ["https://docs.example.org/a"]}`)
		if v := s.Policy.Tool("web_extract", args, ""); v.Rule != rule {
			t.Errorf("%s: %+v", address, v)
		}
	}
	if len(s.Problems) != 3 || s.Policy.Broken != "" {
		t.Errorf("%q", s.Problems)
	}
}

func TestLogOfVersion1IsRead(t *testing.T) {
	h := hookWith(t, "")
	const sample = `
{"version":1,"id":"A","at":"2026-03-01T00:00:00Z","session":"s","profile":"default","tool":"terminal","subject":"git stash clear","verdict":"ask","rule":"git","reason":"r","outcome":"asked"}
{"version":1,"id":"B","at":"2026-03-01T00:0`
	_ = os.WriteFile(h.Store.GuardLogPath(), []byte(sample), 0o600)
	_ = h.Answer("A", false)
	if a, err := ReadLog(h.Store, time.Time{},
		""); err != nil || a.Stopped != 1 || a.Unreadable != 1 || a.Entries[0].Outcome != Denied ||
		a.Entries[0].Rule != "git" {
		t.Errorf("%+v, %v", a, err)
	}
}

func TestAFullLogIsSetAsideAndStillRead(t *testing.T) {
	h := hookWith(t, "")
	call := Call{Tool: "terminal", Args: []byte(`{"command": "git reset --hard"}`), Terminal: true}
	asked, _ := h.Judge(call)
	_ = h.Store.AppendGuardLog(bytes.Repeat([]byte(" "), 1<<20))
	_ = h.Answer(asked.ID, true)
	files := h.Store.GuardLogFiles(time.Time{})
	if a, err := ReadLog(h.Store, time.Time{}, ""); err != nil || len(files) != 2 || a.Entries[0].Outcome != Approved {
		t.Fatalf("%v: %+v, %v", files, a, err)
	}
	_ = os.Chtimes(files[0], time.Time{}, time.Now().Add(-48*time.Hour))
	if recent := h.Store.GuardLogFiles(time.Now().Add(-24 * time.Hour)); len(recent) != 1 {
		t.Errorf("a reader of the last day opens %v", recent)
	}
}
