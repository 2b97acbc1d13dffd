package plugin

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"herma/integrations"
	"herma/internal/hermes"
)

func TestTheFirstReleasesInstallStillCounts(t *testing.T) {
	home := hermes.At(t.TempDir())
	self, _ := os.Executable()
	code, _ := os.ReadFile("testdata/first-guard.txt")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.MkdirAll(folder(home), 0o700))
	for name, text := range map[string]string{"__init__.py": string(code), "plugin.yaml": "name: herma\n", "../../config.yaml": "plugins: {enabled: [herma]}\n",
		linkFile: `{"version":1,"program":` + strconv.Quote(self) + `,"store":"","added":{"removed":"","inserted":""},"madeConfig":false}`} {
		must(os.WriteFile(filepath.Join(folder(home), name), []byte(text), 0o600))
	}
	must(Inspect(home))
	if InspectEngine(home) == nil {
		t.Error("it has no engine")
	}
	// Choosing the engine updates the code, and keeps the guard on.
	must(UseEngine(home, Engine{Name: OwnEngine, Served: true}, self, ""))
	must(cmp.Or(Inspect(home), InspectEngine(home)))
	must(os.WriteFile(filepath.Join(folder(home), "guard.py"), nil, 0o600))
	if Inspect(home) == nil {
		t.Error("an emptied guard passes")
	}
}

func TestThePluginOfRelease1StillCounts(t *testing.T) {
	home := hermes.At(t.TempDir())
	self, _ := os.Executable()
	err := Install(home, self, "")
	for _, file := range integrations.HermesPlugin() {
		path := filepath.Join(folder(home), file.Name)
		if code, missing := os.ReadFile("testdata/release-1/" + file.Name + ".txt"); missing == nil {
			err = cmp.Or(err, os.WriteFile(path, code, 0o600))
		} else if file.Name != "plugin.yaml" {
			err = cmp.Or(err, os.Remove(path))
		}
	}
	err = cmp.Or(err, Inspect(home), InspectEngine(home))
	if err != nil || !IsOlder(home) {
		t.Errorf("older: %v, %v", IsOlder(home), err)
	}
	err = Install(home, self, "")
	if err != nil || IsOlder(home) {
		t.Errorf("still older after an install: %v", err)
	}
}

func TestARepeatedKeyKeepsANewerHermesFromLoadingThePlugin(t *testing.T) {
	t.Setenv("PATH", "")
	home := hermes.At(t.TempDir())
	self, _ := os.Executable()
	code := filepath.Join(home.Dir, "hermes-agent")
	err := cmp.Or(os.MkdirAll(filepath.Join(code, "hermes_cli"), 0o700),
		os.WriteFile(filepath.Join(code, "hermes_cli", "__init__.py"), []byte(`__version__ = "0.19.0"`), 0o600),
		os.WriteFile(home.ConfigPath(), []byte("model: a\nmodel: b\n"), 0o600), Install(home, self, ""), Inspect(home),
		os.WriteFile(filepath.Join(code, "hermes_yaml.py"), nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if err := Inspect(home); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
