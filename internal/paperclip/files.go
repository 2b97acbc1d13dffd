package paperclip

import (
	"context"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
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
	return statefile.Load(path, v, version, formatVersion)
}

// save may be called by several runs at once.
func save(path string, v any) error {
	unlock, err := fsutil.Lock(context.Background(), filepath.Join(filepath.Dir(path), ".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	return statefile.Save(path, v)
}
