// Package plugin puts herma's plugin into a Hermes home, takes it out again, and tries it.
//
// The plugin holds the guard, tracking and the context engine, and each can be on alone. In config.yaml it
// changes their settings and no other byte, and checks that before it writes anything.
package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"herma/integrations"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

const (
	name        = "herma"
	linkFile    = "herma.json"
	linkVersion = 1
)

// link is how the plugin finds herma, and how its installation is undone.
type link struct {
	Version int    `json:"version"`
	Program string `json:"program"`
	Store   string `json:"store"`
	// Added is the change to config.yaml. MadeConfig says that there was no such file.
	Added      conf.Splice `json:"added"`
	MadeConfig bool        `json:"madeConfig"`
	// NoGuard says that the plugin is there for the context engine or for tracking alone.
	NoGuard bool `json:"noGuard,omitzero"`
	// Tracks says that tracking needs the plugin. Its switch is in the store.
	Tracks bool `json:"tracks,omitzero"`
	// Engine is the context engine that was chosen, with its program and its change to config.yaml.
	Engine        string      `json:"engine,omitzero"`
	EngineProgram string      `json:"engineProgram,omitzero"`
	EngineSet     conf.Splice `json:"engineSet,omitzero"`
}

func folder(home hermes.Home) string { return filepath.Join(home.Dir, "plugins", name) }

// readLink returns what can be read. Without a link, the plugin is taken out of config.yaml by its name.
func readLink(home hermes.Home) (l link) {
	_ = statefile.Load(filepath.Join(folder(home), linkFile), &l, &l.Version, linkVersion)
	return l
}

func writeLink(home hermes.Home, l link) error {
	return statefile.Save(filepath.Join(folder(home), linkFile), l)
}

// Install installs or updates the plugin with the guard on. It will run the program on the store.
func Install(home hermes.Home, program, store string) error {
	return put(home, program, store, func(l *link, text string) (string, error) {
		l.NoGuard = false
		return text, nil
	})
}

// UseForTracking installs or updates the plugin without switching the guard on.
func UseForTracking(home hermes.Home, program, store string) error {
	return put(home, program, store, func(l *link, text string) (string, error) {
		l.Tracks = true
		return text, nil
	})
}

// EndTracking notes that tracking no longer needs the plugin, which stays.
func EndTracking(home hermes.Home) error {
	l := readLink(home)
	if !l.Tracks {
		return nil
	}
	l.Tracks = false
	return writeLink(home, l)
}

// Keep notes how the plugin stands in a home that is about to be rewritten. The function that it returns installs the
// plugin again if it had the brakes and has lost them, and reports whether it did.
func Keep(home hermes.Home) (putBack func() (bool, error)) {
	before, hadBrakes := readLink(home), InspectBrakes(home) == nil
	return func() (bool, error) {
		if !hadBrakes || InspectBrakes(home) == nil && StoreOf(home) == before.Store {
			return false, nil
		}
		return true, put(home, before.Program, before.Store, func(l *link, text string) (string, error) {
			l.NoGuard, l.Tracks = before.NoGuard, before.Tracks
			return text, nil
		})
	}
}

// put lets set change the link and the text of config.yaml, and then writes everything.
func put(home hermes.Home, program, store string, set func(*link, string) (string, error)) error {
	if !fsutil.Reachable(home.Dir) {
		return fmt.Errorf("there is no Hermes home at %s: run Hermes once, or name the home with --home", home.Dir)
	}
	if err := checkOwner(home, program, store); err != nil {
		return err
	}
	text, readErr := os.ReadFile(home.ConfigPath())
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return readErr
	}
	edited, added, err := conf.EnablePlugin(string(text), name)
	if config, _ := conf.ParseConfig(edited); err == nil && !slices.Contains(config.EnabledPlugins(), name) {
		err = errors.New("plugins.disabled names herma, which overrides plugins.enabled: take it out")
	}
	l := readLink(home)
	l.NoGuard = l.NoGuard || l.Version == 0 || edited != string(text) // it was not loaded, so nothing was guarded
	l.Version, l.Program, l.Store = linkVersion, program, store
	if edited != string(text) {
		l.Added, l.MadeConfig = added, readErr != nil
	}
	if err == nil {
		edited, err = set(&l, edited)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", home.ConfigPath(), err)
	}
	if err := fsutil.MkdirAll(folder(home)); err != nil {
		return err
	}
	err = writeLink(home, l)
	// The entry point and then the config come last, so that Hermes never loads half a plugin.
	for _, file := range integrations.HermesPlugin() {
		if err == nil {
			err = fsutil.Write(filepath.Join(folder(home), file.Name), file.Data)
		}
	}
	if err != nil || edited == string(text) {
		return err
	}
	return fsutil.Edit(home.ConfigPath(), []byte(edited))
}

// checkOwner returns an error if Hermes, which runs as the home's owner, could not run the program, or could not
// write the guard's log and proofs into the store.
func checkOwner(home hermes.Home, program, store string) error {
	if !fsutil.OwnerMay(home.Dir, program, fsutil.MayRun) {
		return fmt.Errorf("the owner of %s cannot run %s: put herma where that account can, and install from there",
			home.Dir, program)
	}
	for _, path := range []string{store, filepath.Join(store, "guard.jsonl"), filepath.Join(store, "guard-loaded")} {
		if store != "" && !fsutil.OwnerMay(home.Dir, path, fsutil.MayWrite) {
			return fmt.Errorf("the owner of %s cannot write to %s: run herma as that account, "+
				"or set HERMA_HOME to a folder that it can write", home.Dir, path)
		}
	}
	return nil
}

// Uninstall switches the guard off, and reports whether there was any trace of it. The plugin goes
// too, unless it serves tracking or the context engine.
func Uninstall(home hermes.Home) (bool, error) {
	l := readLink(home)
	if engine, _ := EngineOf(home); !engine.Served && !l.Tracks || l.Version == 0 || !servesEngine(home) {
		return remove(home, func(text string) (string, error) { return text, nil })
	}
	was := !l.NoGuard
	l.NoGuard = true
	return was, writeLink(home, l)
}

// remove takes the plugin out, in one write with another edit of config.yaml.
func remove(home hermes.Home, edit func(string) (string, error)) (bool, error) {
	text, err := os.ReadFile(home.ConfigPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	l := readLink(home)
	edited, err := edit(string(text))
	if err == nil {
		edited, err = conf.DisablePlugin(edited, name, l.Added)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", home.ConfigPath(), err)
	case edited == "" && l.MadeConfig && len(text) > 0:
		err = os.Remove(home.ConfigPath())
	case edited != string(text):
		err = fsutil.Edit(home.ConfigPath(), []byte(edited))
	}
	if err != nil || !fsutil.Reachable(folder(home)) {
		return edited != string(text), err
	}
	err = os.RemoveAll(folder(home))
	_ = os.Remove(filepath.Dir(folder(home))) // only if it is empty
	return true, err
}
