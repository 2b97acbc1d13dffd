package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/integrations"
	"herma/internal/eventlog"
	"herma/internal/hermes"
)

// firstGuard is the SHA-256 of the plugin as it was when it was one file. It still guards.
const firstGuard = "a41ea9ee82976867ecc3d53c77dca4a25a377ecc963db0e5bc6ec1927d61c974"

func isCurrent(home hermes.Home) bool {
	return !slices.ContainsFunc(integrations.HermesPlugin(), func(file integrations.File) bool {
		data, _ := os.ReadFile(filepath.Join(folder(home), file.Name))
		return strings.HasSuffix(file.Name, ".py") && !bytes.Equal(data, file.Data)
	})
}

// Inspect checks the guard's files and the config, without running anything.
func Inspect(home hermes.Home) error {
	if readLink(home).NoGuard {
		return errors.New("it is not installed")
	}
	return inspect(home, firstGuard, "so every tool call is refused: run 'herma guard install' again")
}

// InspectEngine is Inspect for the context engine.
func InspectEngine(home hermes.Home) error { return inspect(home, "", "so Hermes uses its own engine") }

func inspect(home hermes.Home, earlier eventlog.Hash, withoutProgram string) error {
	code, err := os.ReadFile(filepath.Join(folder(home), "__init__.py"))
	_, manifestErr := os.Stat(filepath.Join(folder(home), "plugin.yaml"))
	config, configErr := home.Config()
	program := readLink(home).Program
	_, programErr := exec.LookPath(program)
	switch {
	case err != nil || manifestErr != nil:
		return errors.New("it is not installed")
	case configErr != nil:
		return fmt.Errorf("no plugin is loaded: %w", configErr)
	case !slices.Contains(config.EnabledPlugins(), name):
		return errors.New("config.yaml does not enable it")
	case !isCurrent(home) && eventlog.Sum(code) != earlier:
		return errors.New("its code was changed, or is that of another herma")
	case programErr != nil:
		return fmt.Errorf("its program %s is gone, %s", program, withoutProgram)
	case hermes.IsTrue(home.Env(func(string) string { return "" }).Get("HERMES_SAFE_MODE")):
		return errors.New("HERMES_SAFE_MODE in .env keeps every plugin from loading")
	}
	return nil
}

// trial loads the plugin as Hermes does, and prints what it says to two calls. Neither is run.
const trial = `
import importlib.util, sys
spec = importlib.util.spec_from_file_location("herma_plugin", sys.argv[1])
plugin = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plugin)
hooks = {}
plugin.register(type("Context", (), {"register_hook": staticmethod(hooks.__setitem__)}))
for command in ("herma guard uninstall", ":"):
    print((hooks["pre_tool_call"](tool_name="terminal", args={"command": command}, trial=True) or {}).get("message", "allowed"))
`

// Try runs the installed plugin in Python, and checks that it blocks one call and allows another.
func Try(ctx context.Context, home hermes.Home) error {
	if err := Inspect(home); err != nil {
		return err
	}
	var python string
	for _, candidate := range []string{"python3", "python", filepath.Join(home.Dir, "hermes-agent", "venv", "bin", "python"), filepath.Join(home.Dir, "hermes-agent", "venv", "Scripts", "python")} {
		if found, err := exec.LookPath(candidate); err == nil && (python == "" || filepath.IsAbs(candidate)) {
			python = found
		}
	}
	if python == "" {
		return errors.New("it cannot be tried, because there is no python3 on the PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// -S keeps Hermes's own modules out, which take seconds to load and may call out.
	out, err := exec.CommandContext(ctx, python, "-I", "-S", "-B", "-X", "utf8", "-c", trial, filepath.Join(folder(home), "__init__.py")).Output()
	switch grave, harmless, _ := strings.Cut(strings.TrimSpace(string(out)), "\n"); {
	case err != nil:
		return fmt.Errorf("it does not load in %s: %w", python, err)
	case harmless != "allowed":
		return fmt.Errorf("it refuses a harmless call: %s", harmless)
	case !strings.Contains(grave, "guard-tamper"):
		return errors.New("it lets the agent uninstall it")
	}
	return nil
}
