package backup

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
)

// Verify reads all of an archive and checks its databases, in a folder under the store that it removes again.
func Verify(ctx context.Context, r io.Reader, keys archive.Keys, store string) (*Info, error) {
	return verify(ctx, store, func(dir string) (*archive.Manifest, error) { return archive.Unpack(ctx, r, keys, dir) })
}

func verify(ctx context.Context, store string, unpack func(dir string) (*archive.Manifest, error)) (*Info, error) {
	dir, err := TempDir(store)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	m, err := unpack(dir)
	if err != nil {
		return nil, err
	}
	info := &Info{}
	info.describe(m)
	for _, e := range m.Entries {
		if e.Type == archive.File && (e.Database != nil || homefiles.IsSessionDatabase(e.Path)) {
			staged, err := archive.Staged(dir, &e)
			if err != nil {
				return nil, err
			}
			checked, err := dbcopy.CheckSnapshot(ctx, staged)
			if err != nil {
				return nil, fmt.Errorf("its database %s is damaged: %w", e.Path, err)
			}
			if !checked {
				info.Contents.Unchecked = append(info.Contents.Unchecked, e.Path)
			}
		}
	}
	return info, nil
}

const verifyPrefix = "verify-"

// TempDir makes a private folder in herma's own. If its caller is killed, a later call removes it.
func TempDir(store string) (string, error) {
	if err := os.MkdirAll(store, 0o700); err != nil {
		return "", err
	}
	removeStaleFolders(store)
	return os.MkdirTemp(store, verifyPrefix)
}

// removeStaleFolders removes what a killed herma left a day ago or more.
func removeStaleFolders(store string) {
	entries, _ := os.ReadDir(store)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), verifyPrefix) && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(store, entry.Name()))
		}
	}
}
