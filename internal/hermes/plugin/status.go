package plugin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/integrations"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/install"
)

// The plugins of earlier releases, by the SHA-256 of their Python files in the order of their names. They still work.
const (
	guardAlone     = "a41ea9ee82976867ecc3d53c77dca4a25a377ecc963db0e5bc6ec1927d61c974"
	beforeBrakes   = "d85dfd5e29ebb453e0ba2dba8606e116ffad5d7c5710f2b8f9fcdd6a9506cd71"
	guardAndEngine = "ea9a20c96d8cfcd0f64856f928d3fd2a1ae3624545ea75251e598f11d89f85f8"
)

func installedSum(home hermes.Home) string {
	var code []byte
	entries, _ := os.ReadDir(folder(home)) // what cannot be read changes the sum
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".py") {
			data, _ := os.ReadFile(filepath.Join(folder(home), entry.Name()))
			code = append(code, data...)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(code))
}

// IsOlder reports whether the installed plugin is that of an earlier release of herma.
func IsOlder(home hermes.Home) bool {
	return slices.Contains([]string{guardAlone, guardAndEngine, beforeBrakes}, installedSum(home))
}

// servesEngine reports whether the installed code is a herma's, and has the context engine.
func servesEngine(home hermes.Home) bool {
	return isCurrent(home) || slices.Contains([]string{guardAndEngine, beforeBrakes}, installedSum(home))
}

// StoreOf is the store that the home's plugin writes to, or empty if there is no plugin.
func StoreOf(home hermes.Home) string { return readLink(home).Store }

func isCurrent(home hermes.Home) bool {
	return !slices.ContainsFunc(integrations.HermesPlugin(), func(file integrations.File) bool {
		data, _ := os.ReadFile(filepath.Join(folder(home), file.Name))
		return strings.HasSuffix(file.Name, ".py") && !bytes.Equal(data, file.Data)
	})
}

// ErrNotInstalled says that a home has no guard.
var ErrNotInstalled = errors.New("it is not installed")

// Inspect checks the guard's files and the config, without running anything.
func Inspect(home hermes.Home) error {
	l := readLink(home)
	if l.NoGuard {
		return ErrNotInstalled
	}
	err := inspect(home, isCurrent(home) || IsOlder(home), "so every tool call is refused: run 'herma guard install' again")
	return cmp.Or(err, checkOwner(home, l.Program, l.Store))
}

// HasTrace reports whether a home has the plugin's folder, or its name in config.yaml.
func HasTrace(home hermes.Home) bool {
	config, _ := home.Config() // a broken one enables nothing
	return fsutil.Reachable(folder(home)) || slices.Contains(config.EnabledPlugins(), name)
}

// InspectEngine is Inspect for the context engine.
func InspectEngine(home hermes.Home) error {
	return inspect(home, servesEngine(home), "so Hermes uses its own engine")
}

// InspectBrakes is Inspect for limits and pauses, which any current plugin has.
func InspectBrakes(home hermes.Home) error {
	if IsOlder(home) {
		return errors.New("it is an older herma's")
	}
	l := readLink(home)
	return cmp.Or(inspect(home, isCurrent(home), "so every model call is stopped"), checkOwner(home, l.Program, l.Store))
}

func inspect(home hermes.Home, isKnownCode bool, withoutProgram string) error {
	has := func(file string) bool { return fsutil.Reachable(filepath.Join(folder(home), file)) }
	config, configErr := home.Config()
	repeated, repeatedLine := config.RepeatedKey()
	program := readLink(home).Program
	_, programErr := exec.LookPath(program)
	switch {
	case !has("__init__.py") || !has("plugin.yaml"):
		return ErrNotInstalled
	case configErr != nil:
		return fmt.Errorf("no plugin is loaded: %w", configErr)
	case repeatedLine > 0 && refusesRepeatedKeys(home):
		return fmt.Errorf("no plugin is loaded: line %d of %s repeats the key %s, so this Hermes ignores the whole file",
			repeatedLine, home.ConfigPath(), repeated)
	case !slices.Contains(config.EnabledPlugins(), name):
		return errors.New("config.yaml does not enable it")
	case !isKnownCode:
		return errors.New("its code was changed, or is that of another herma")
	case programErr != nil:
		return fmt.Errorf("its program %s is gone, %s", program, withoutProgram)
	case conf.IsTrue(home.Env(func(string) string { return "" }).Get("HERMES_SAFE_MODE")):
		return errors.New("HERMES_SAFE_MODE in .env keeps every plugin from loading")
	}
	return nil
}

func refusesRepeatedKeys(home hermes.Home) bool {
	installed, _ := install.Find(home, os.Getenv) // where Hermes is not found, the guard's settings warn of the key
	return installed.RefusesRepeatedKeys()
}

// TrialVariable is set where herma itself loads the plugin to try it. Such a load leaves no proof.
const TrialVariable = "HERMA_GUARD_TRIAL"

// trial loads the plugin as Hermes does, and prints what it says to two calls. Neither is run.
const trial = `
import importlib.util, sys
spec = importlib.util.spec_from_file_location("herma_plugin", sys.argv[1])
plugin = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plugin)
hooks = {}
plugin.register(type("Context", (), {"register_hook": staticmethod(hooks.__setitem__)}))
for command in ("herma guard uninstall", ":"):
    answer = hooks["pre_tool_call"](tool_name="terminal", args={"command": command}, trial=True) or {}
    print(answer.get("message", "allowed"))
`

// Try runs the installed plugin in Python, and checks that it blocks one call and allows another.
func Try(ctx context.Context, home hermes.Home) error {
	if err := Inspect(home); err != nil {
		return err
	}
	python := findPython(home)
	if python == "" {
		return errors.New("it cannot be tried, because there is no python3 on the PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// -S keeps Hermes's own modules out, which take seconds to load and may call out.
	entryPoint := filepath.Join(folder(home), "__init__.py")
	cmd := exec.CommandContext(ctx, python, "-I", "-S", "-B", "-X", "utf8", "-c", trial, entryPoint)
	cmd.Env = append(os.Environ(), TrialVariable+"=1")
	out, err := cmd.Output()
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

// findPython prefers the Python of Hermes's own environment. It returns "" if there is none at all.
func findPython(home hermes.Home) string {
	venv := filepath.Join(home.Dir, "hermes-agent", "venv")
	own := []string{filepath.Join(venv, "Scripts", "python"), filepath.Join(venv, "bin", "python")}
	for _, candidate := range append(own, "python3", "python") {
		if found, err := exec.LookPath(candidate); err == nil {
			return found
		}
	}
	return ""
}
