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
	err := Create(beside, data)
	if err == nil {
		err = os.Rename(beside, path)
	}
	if err != nil {
		_ = os.Remove(beside)
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Create writes a file that nobody reads yet, and returns once it is on the disk.
func Create(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// SyncDir makes a folder's entries durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// ReplaceDir puts the folder fresh in the place of target, and removes the old one.
// Where the system cannot swap two names in one step, the old folder waits at parked while
// target is missing: after a crash, the caller moves it back.
func ReplaceDir(fresh, target, parked string) error {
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
