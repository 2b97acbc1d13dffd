package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/record/store"
)

// Target is what a path offers for import: databases, or else agit logs.
type Target struct {
	Databases []Database
	Logs      []string
}

// Inspect finds out what a path is: a state.db, a Hermes home with its profiles, an agit log,
// a session's folder or a whole agit store.
func Inspect(path string) (Target, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Target{}, err
	}
	if !info.IsDir() {
		return inspectFile(path)
	}
	homes, err := hermes.Under(path)
	if target := (Target{Databases: DatabasesOf(homes)}); err != nil || len(target.Databases) > 0 {
		return target, err
	}
	if fsutil.Reachable(filepath.Join(path, store.LogFile)) {
		return Target{Logs: []string{path}}, nil
	}
	var target Target
	for _, root := range []string{path, filepath.Join(path, ".agit")} {
		ids, _ := store.New(root).IDs()
		for _, id := range ids {
			target.Logs = append(target.Logs, filepath.Join(root, "sessions", id))
		}
	}
	if len(target.Logs) == 0 {
		return target, fmt.Errorf("%s holds neither a state.db nor an %s", path, store.LogFile)
	}
	return target, nil
}

func inspectFile(path string) (Target, error) {
	// The file is closed again before SQLite opens it: closing it later would drop SQLite's locks.
	file, err := os.Open(path)
	if err != nil {
		return Target{}, err
	}
	head, err := io.ReadAll(io.LimitReader(file, 16))
	if err := errors.Join(err, file.Close()); err != nil {
		return Target{}, err
	}
	switch {
	case bytes.HasPrefix(head, []byte("SQLite format 3")), filepath.Ext(path) == ".db":
		return Target{Databases: []Database{DatabaseAt(path)}}, nil
	case bytes.Contains(head, []byte("{")), filepath.Ext(path) == ".jsonl":
		return Target{Logs: []string{path}}, nil
	}
	return Target{}, fmt.Errorf("%s is neither Hermes's state.db nor an agit log", path)
}
