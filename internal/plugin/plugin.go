// Package plugin puts herma's plugin into a Hermes home, takes it out again, and tries it.
//
// It changes one item of config.yaml and no other byte, and checks that before it writes anything.
package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"herma/integrations"
	"herma/internal/atomicfile"
	"herma/internal/hermes"
)

const name, linkFile = "herma", "herma.json"

// link is how the plugin finds herma, and how its installation is undone.
type link struct {
	Version int    `json:"version"`
	Program string `json:"program"`
	Store   string `json:"store"`
	// Added is the change to config.yaml. MadeConfig says that there was no such file.
	Added      hermes.Splice `json:"added"`
	MadeConfig bool          `json:"madeConfig"`
}

func folder(home hermes.Home) string { return filepath.Join(home.Dir, "plugins", name) }

func readLink(home hermes.Home) (l link) {
	data, _ := os.ReadFile(filepath.Join(folder(home), linkFile))
	_ = json.Unmarshal(data, &l) // without it, the item is taken out of config.yaml by its name
	return l
}

// Install installs or updates the plugin, which will run the program on the store.
func Install(home hermes.Home, program, store string) error {
	if _, err := os.Stat(home.Dir); err != nil {
		return fmt.Errorf("there is no Hermes home at %s: run Hermes once, or name the home with --home", home.Dir)
	}
	text, readErr := os.ReadFile(home.ConfigPath())
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return readErr
	}
	edited, added, err := hermes.EnablePlugin(string(text), name)
	if config, _ := hermes.ParseConfig(edited); err == nil && !slices.Contains(config.EnabledPlugins(), name) {
		err = errors.New("plugins.disabled names herma, which overrides plugins.enabled: take it out")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", home.ConfigPath(), err)
	}
	l := readLink(home)
	if l.Version, l.Program, l.Store = 1, program, store; edited != string(text) {
		l.Added, l.MadeConfig = added, readErr != nil
	}
	encoded, err := json.Marshal(l)
	if err := errors.Join(err, os.MkdirAll(folder(home), 0o700)); err != nil {
		return err
	}
	// The config comes last, so that Hermes never loads half a plugin.
	if err := errors.Join(atomicfile.Write(filepath.Join(folder(home), linkFile), encoded),
		atomicfile.Write(filepath.Join(folder(home), "__init__.py"), integrations.PluginCode),
		atomicfile.Write(filepath.Join(folder(home), "plugin.yaml"), integrations.PluginManifest)); err != nil || edited == string(text) {
		return err
	}
	return atomicfile.Edit(home.ConfigPath(), []byte(edited))
}

// Uninstall removes the plugin, and reports whether there was any trace of it.
func Uninstall(home hermes.Home) (bool, error) {
	text, err := os.ReadFile(home.ConfigPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	l := readLink(home)
	edited, err := hermes.DisablePlugin(string(text), name, l.Added)
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", home.ConfigPath(), err)
	case edited == "" && l.MadeConfig && len(text) > 0:
		err = os.Remove(home.ConfigPath())
	case edited != string(text):
		err = atomicfile.Edit(home.ConfigPath(), []byte(edited))
	}
	if _, missing := os.Stat(folder(home)); err != nil || missing != nil {
		return edited != string(text), err
	}
	err = os.RemoveAll(folder(home))
	_ = os.Remove(filepath.Dir(folder(home))) // only if it is empty
	return true, err
}
