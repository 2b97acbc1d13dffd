package hook

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"herma/internal/guard"
	"herma/internal/hermes"
	"herma/internal/store"
)

func hookWith(t *testing.T, config string) Hook {
	h := Hook{Home: hermes.At(t.TempDir()), Store: store.New(t.TempDir()), Getenv: func(string) string { return "" }, Now: time.Now}
	if err := os.WriteFile(h.Home.ConfigPath(), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestPostureDecidesAnAsk(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		call   Call
		action guard.Level
		want   Outcome
	}{
		"a person is there":            {"", Call{Attended: true}, guard.Ask, Asked},
		"nobody is":                    {"", Call{}, guard.Block, Refused},
		"--yolo":                       {"", Call{Yolo: true}, guard.Allow, Passed},
		"approvals are off":            {"\ufeffapprovals:\r\n  mode: off\r\n", Call{}, guard.Allow, Passed},
		"cron may":                     {"approvals: {cron_mode: approve}", Call{Cron: true}, guard.Allow, Passed},
		"the mode beats --yolo":        {"security: {approval: {mode: Deny}}", Call{Yolo: true, Attended: true}, guard.Block, Refused},
		"a mistyped mode":              {"security: {approval: {mode: yollo}}", Call{Yolo: true}, guard.Block, Refused},
		"a delegation tightens":        {"", Call{Yolo: true, Delegated: Ask, Attended: true}, guard.Ask, Asked},
		"but never loosens":            {"", Call{Delegated: Yolo}, guard.Block, Refused},
		"Hermes will ask":              {"approvals: {mode: manual}", Call{Attended: true, HermesAsks: true}, guard.Allow, LeftToHermes},
		"a model is no person":         {"approvals: {mode: smart}", Call{Attended: true, HermesAsks: true}, guard.Ask, Asked},
		"the config is not valid":      {"a: [", Call{Yolo: true}, guard.Block, Blocked},
		"a backspace for a word's end": {`security: {approval: {denylist: ["\btouch"]}}`, Call{Yolo: true}, guard.Block, Blocked},
		"a list in the wrong place":    {"approvals:\n  denylist: [a]", Call{Yolo: true}, guard.Block, Blocked},
		"a list that is hidden":        {"security:\n  approval:\n    denylist: [a]\nsecurity: {}", Call{Yolo: true}, guard.Block, Blocked},
		"a pattern is a map":           {"security: {approval: {denylist: [a: b]}}", Call{Yolo: true}, guard.Block, Blocked},
	} {
		h := hookWith(t, c.config)
		c.call.Tool, c.call.Args = "terminal", []byte(`{"command": "git reset --hard"}`)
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
	if d, _ := h.Judge(Call{Tool: "cronjob", Args: []byte(`{"script": "job.sh"}`)}); d.Action != guard.Block {
		t.Errorf("%+v", d)
	}
}

func TestLogOfVersion1IsRead(t *testing.T) {
	h := hookWith(t, "")
	const sample = `
{"version":1,"id":"A","at":"2026-03-01T00:00:00Z","session":"s","profile":"default","tool":"terminal","subject":"git stash clear","verdict":"ask","rule":"git","reason":"r","outcome":"asked"}
{"version":1,"id":"B","at":"2026-03-01T00:0`
	_ = os.WriteFile(LogPath(h.Store), []byte(sample), 0o600)
	_ = h.Answer("A", false)
	if a, err := ReadLog(h.Store, time.Time{}, ""); err != nil || a.Stopped != 1 || a.Unreadable != 1 || a.Entries[0].Outcome != Denied || a.Entries[0].Rule != "git" {
		t.Errorf("%+v, %v", a, err)
	}
}
