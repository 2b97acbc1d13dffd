//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

// Each pair of files is read by Hermes's own loaders and by herma's.
func TestSettingsAreReadAsHermesReadsThem(t *testing.T) {
	t.Parallel()
	const config = "model:\n  default: /my models/café\napprovals:\n  mode: off\n"
	const env = "SAMPLE_PATH=/my files/café\nSAMPLE_KEY='a b#c'\n"
	saved := map[string]func(string) string{
		"plain":       func(s string) string { return s },
		"BOM":         func(s string) string { return "\ufeff" + s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM, CRLF":   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"no last EOL": strings.TrimSpace,
		"blank lines": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n  \n\n") },
		"comments":    func(s string) string { return "# a: b\n" + strings.ReplaceAll(s, "\n", " # note\n") },
		"tab indents": func(s string) string { return strings.ReplaceAll(s, "\n  ", "\n\t") },
		"tabs around": strings.NewReplacer(": ", ":\t", "=", "\t=\t", "é\n", "é\t\n").Replace,
		"spaces":      strings.NewReplacer(": ", ":   ", "=", " = ", "\n", "  \n").Replace,
		"repeated":    func(s string) string { return strings.NewReplacer("café", "first", "off", "smart").Replace(s) + s },
		"other case":  strings.NewReplacer("off", "OFF").Replace,
		"quoted":      strings.NewReplacer("off", `"off"`, "/my", `"/my`, "café", `café"`).Replace,
		"exported":    strings.NewReplacer("SAMPLE", "export SAMPLE").Replace,
		"decomposed":  strings.NewReplacer("é", "e\u0301").Replace,
	}
	r := newRig(t, nil)
	for name, save := range saved {
		r.WriteFile(filepath.Join("homes", name, "config.yaml"), save(config))
		r.WriteFile(filepath.Join("homes", name, ".env"), save(env))
	}
	printed, _ := r.run(r.command(filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python"), "-c", `
import json, os
from hermes_cli.config import load_config
from hermes_cli.env_loader import load_hermes_dotenv
try:
    from tools.approval import _get_approval_mode
except ImportError:  # Hermes 0.22
    from tools.approval_context import _get_approval_mode
read = {}
for name in os.listdir("homes"):
    os.environ["HERMES_HOME"] = home = os.path.abspath("homes/" + name)
    load_hermes_dotenv(hermes_home=home)
    model = load_config()["model"]
    read[name] = [model and model["default"], str(_get_approval_mode() == "off").lower(), os.environ.pop("SAMPLE_PATH", ""), os.environ.pop("SAMPLE_KEY", "")]
print(json.dumps(read))`))
	var read map[string][]string
	r.must(json.Unmarshal([]byte(printed), &read))
	expect(t, "Hermes's reading of the plain files", fmt.Sprint(read["plain"]), "[/my models/café true /my files/café a b#c]")
	for name, save := range saved {
		if strings.HasPrefix(name, "BOM") {
			// Hermes 0.19 loses the first variable to it. herma must still know it for a secret, and its audit warns.
			read[name][2] = read["plain"][2]
		}
		// Hermes tidies .env as it reads it.
		r.WriteFile(filepath.Join("homes", name, ".env"), save(env))
		home := hermes.At(r.Path(filepath.Join("homes", name)))
		settings, _ := home.Config()
		values := home.Env(func(string) string { return "" })
		model, approvalsOff := settings.Get("model.default").String(), conf.IsFalse(settings.Get("approvals.mode").String())
		if _, line := settings.RepeatedKey(); line > 0 && hermesMinor >= 22 {
			// Newer releases ignore the whole file, which 'guard status' reports.
			model, approvalsOff = "", false
		}
		got := []string{model, fmt.Sprint(approvalsOff), values.Get("SAMPLE_PATH"), values.Get("SAMPLE_KEY")}
		expect(t, name, fmt.Sprintf("%q", got), fmt.Sprintf("%q", read[name]))
	}
}
