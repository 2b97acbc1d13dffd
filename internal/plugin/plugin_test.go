package plugin

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"testing"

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
