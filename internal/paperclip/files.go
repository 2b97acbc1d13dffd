package paperclip

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

// formatVersion is the version of every file in the store's paperclip folder.
const formatVersion = 1

func (a *Adapter) path(parts ...string) string {
	return filepath.Join(a.Store.Dir(), "paperclip", filepath.Join(parts...))
}

// keyOf makes a file's name of any texts.
func keyOf(texts ...string) string {
	return string(eventlog.Sum([]byte(strings.Join(texts, "\x00"))))[:32]
}

func load(path string, v any, version *int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, v, jsonobj.Loose)
	if *version > formatVersion {
		err = errors.New("a newer herma wrote it: upgrade herma")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// save may be called by several runs at once.
func save(path string, v any) error {
	data, err := json.Marshal(v, json.Deterministic(true), jsonobj.Loose)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return fsutil.Write(path, append(data, '\n'))
}
