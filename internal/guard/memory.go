package guard

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"herma/internal/base/statefile"
)

// Written remembers which files the agent has written, for as long as one Hermes process lives. A nil one knows of none.
type Written struct {
	mu sync.Mutex
	// When recent is full it becomes older, and what was there is forgotten.
	recent, older map[string]bool
}

func (w *Written) add(paths []string) {
	const most = 10_000
	if w == nil || len(paths) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recent == nil || len(w.recent) >= most {
		w.older, w.recent = w.recent, map[string]bool{}
	}
	for _, path := range paths {
		w.recent[path] = true
	}
}

func (w *Written) has(path string) bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.recent[path] || w.older[path]
}

const (
	heldKeysVersion = 1
	heldKeysLast    = 30 * 24 * time.Hour
)

// heldKeys is the content of guard-keys.json. It holds names, and no key.
type heldKeys struct {
	Version  int                    `json:"version"`
	Sessions map[string]sessionKeys `json:"sessions"`
}

type sessionKeys struct {
	At time.Time `json:"at"`
	// Variables name the key that each holds.
	Variables map[string]string `json:"variables"`
}

func (g Guard) heldKeysPath() string { return filepath.Join(g.Store.Dir(), "guard-keys.json") }

// heldIn returns the variables that hold a key in any of the sessions.
func (g Guard) heldIn(sessions []string) (map[string]string, error) {
	var file heldKeys
	err := statefile.Load(g.heldKeysPath(), &file, &file.Version, heldKeysVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	variables := map[string]string{}
	for _, session := range sessions {
		maps.Copy(variables, file.Sessions[session].Variables)
	}
	return variables, err
}

// hold remembers variables for the sessions.
func (g Guard) hold(sessions []string, variables map[string]string) error {
	if len(variables) == 0 {
		return nil
	}
	file := statefile.Shared[heldKeys]{
		Path: g.heldKeysPath(), Version: func(h *heldKeys) *int { return &h.Version }, Newest: heldKeysVersion,
	}
	return file.Update(func(h *heldKeys) {
		maps.DeleteFunc(h.Sessions, func(_ string, s sessionKeys) bool { return g.Now().Sub(s.At) > heldKeysLast })
		if h.Sessions == nil {
			h.Sessions = map[string]sessionKeys{}
		}
		for _, session := range sessions {
			all := map[string]string{}
			maps.Copy(all, h.Sessions[session].Variables)
			maps.Copy(all, variables)
			h.Sessions[session] = sessionKeys{At: g.Now().UTC(), Variables: all}
		}
	})
}
