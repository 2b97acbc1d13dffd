// Package atomicfile changes files and folders so that a crash leaves the old or the new, whole.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file with the data, readable by its owner alone.
// The caller must be the only writer of the path.
func Write(path string, data []byte) error {
	beside := path + ".new"
	err := os.WriteFile(beside, data, 0o600)
	if err == nil {
		err = flush(beside, os.O_WRONLY)
	}
	if err == nil {
		err = os.Rename(beside, path)
	}
	if err != nil {
		_ = os.Remove(beside)
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// flush returns once a file or folder is on the disk.
func flush(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// SyncDir makes a folder's entries durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	return flush(dir, os.O_RDONLY)
}

// ReplaceDir puts fresh, a folder of files, in the place of target, and removes the old one.
// Where the system cannot swap two names in one step, the old folder waits at parked while
// target is missing: after a crash, the caller moves it back.
func ReplaceDir(fresh, target, parked string) error {
	if err := flushDir(fresh); err != nil {
		return err
	}
	old := fresh
	if exchange(fresh, target) != nil {
		old = parked
		if err := os.Rename(target, parked); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := os.Rename(fresh, target); err != nil {
			_ = os.Rename(parked, target)
			return err
		}
	}
	if err := SyncDir(filepath.Dir(target)); err != nil {
		return err
	}
	_ = os.RemoveAll(old) // Windows refuses while a reader has it open
	return nil
}

// flushDir returns once a folder of files is on the disk.
func flushDir(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, flush(filepath.Join(dir, entry.Name()), os.O_WRONLY))
	}
	return errors.Join(err, SyncDir(dir))
}

// AddDirs moves folders of files into parent, under the names that they map to, which must be free.
// For many folders it waits for the disk once, where the system allows, rather than for each file.
func AddDirs(parent string, names map[string]string) error {
	// Flushing a whole file system also waits for what others wrote.
	const many = 8
	flushed := len(names) >= many && flushFileSystem(parent) == nil
	var errs []error
	for fresh, name := range names {
		var err error
		if !flushed {
			err = flushDir(fresh)
		}
		if err == nil {
			err = os.Rename(fresh, filepath.Join(parent, name))
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, SyncDir(parent))...)
}

// Edit replaces a file of the user's. It keeps the file's mode, and a link to it stays a link.
func Edit(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, missing := os.Stat(path)
	if err := Write(path, data); err != nil || missing != nil {
		return err
	}
	return os.Chmod(path, info.Mode().Perm())
}
