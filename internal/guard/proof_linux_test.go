package guard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes/running"
)

func TestARunningGatewayNeedsItsOwnProof(t *testing.T) {
	h := hookWith(t, "")
	gateway := exec.CommandContext(t.Context(), "sleep", "600")
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gateway.Wait() })
	process, _ := running.ProcessOf(gateway.Process.Pid)
	write := func(path, format string, args ...any) {
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600)
	}
	write(filepath.Join(h.Home.Dir, "gateway.pid"), `{"pid": %d, "start_time": %d}`, process.PID, process.Start)
	send := func(event, fields string) {
		body := strings.NewReader(fmt.Sprintf(`{"pid": %d%s}`, process.PID, fields))
		if _, err := h.Serve(event, body, nil); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, guarded bool) {
		t.Helper()
		if c := h.Coverage(); (c.Problem() == "") != guarded || len(c.Guarded)+len(c.Unguarded) != 1 {
			t.Errorf("%s: %+v", when, c)
		}
	}
	const sample = `{"version":1,"process":{"pid":%d,"start":%d},"at":"2026-03-01T00:00:00Z"}`
	write(filepath.Join(h.proofDir(), "earlier.json"), sample, process.PID, process.Start-1)
	expect("with the proof of an earlier process that had its id", false)
	write(h.proofPath(process), sample, process.PID, process.Start)
	expect("with a proof of version 1", true)
	send("unloaded", "")
	expect("after Hermes dropped the plugin", false)
	send("loaded", `, "checked": true, "unresolved": ["tools.gone"]`)
	send("loaded", "")
	expect("after it loaded", true)
	if warnings := fmt.Sprint(h.Coverage().Warnings()); !strings.Contains(warnings, "tools.gone") {
		t.Error(warnings)
	}
}

func TestSettingsThatWeakenTheGuard(t *testing.T) {
	for config, want := range map[string]string{
		"plugins: {load_timeout_seconds: 0, hook_callback_timeout: 30}": "[]",
		"plugins: {isolation: host}":                                    "plugins.isolation",
		"plugins: {load_timeout_seconds: 0.5}":                          "load_timeout_seconds",
		"plugins: {hook_callback_timeout: 1}":                           "hook_callback_timeout",
		"command_allowlist: ['plugin_rule:herma:git']":                  "the rule git",
		"a: {b: [{c: 1, c: 2}]}":                                        "repeats the key c",
		"approvals: {cron_mode: approve}":                               "cron_mode",
	} {
		h := hookWith(t, config)
		if got := fmt.Sprint(Load(h.Home, h.Getenv).Weaknesses()); !strings.Contains(got, want) {
			t.Errorf("%s: %s", config, got)
		}
	}
}

func TestProcessesThatCannotBeSeenAreNamed(t *testing.T) {
	for s, want := range map[sight]string{
		{isRunning: true, listed: 1, seesOpenFiles: true}: "",
		{}:                                     "",
		{isRunning: true, seesOpenFiles: true}: "has the sessions open",
		{isRunning: true, listed: 1}:           "does not show open files",
		{isRunning: true, listed: 1, seesOpenFiles: true, isHidden: true}: "another account",
	} {
		if got := s.blindSpot(); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%+v: %q", s, got)
		}
	}
}
