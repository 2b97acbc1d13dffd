// Package fsutil is how herma touches files: atomic writes, locks, ownership and paths.
//
// A write leaves the old or the new, whole, after a crash. What herma writes into another account's folder stays
// usable by that account.
package fsutil

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file with the data, readable by its owner alone.
// It is for herma's own folders: the caller must be the only writer of the path, and of PATH.new.
func Write(path string, data []byte) error {
	_ = os.Remove(path + ".new") // a killed run may have left it
	beside, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return swapIn(beside, path, bytesOf(data))
}

// Touch makes an empty file and its folders, unless the file exists. An empty file needs no block, so a full disk
// takes one.
func Touch(path string) error {
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return cmp.Or(f.Close(), Adopt(path))
}

// Append adds data to the end of a file in one write, and returns once it is on the disk. It makes the file if need be.
func Append(path string, data []byte) error {
	if !Exists(path) {
		if err := cmp.Or(Touch(path), SyncDir(filepath.Dir(path))); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Sync(), f.Close())
}

func bytesOf(data []byte) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	}
}

// swapIn fills a new file and renames it to path. After an error the new file is gone.
func swapIn(beside *os.File, path string, write func(io.Writer) error) error {
	err := cmp.Or(write(beside), adoptAs(beside, path), beside.Sync(), beside.Close())
	if err == nil {
		err = os.Rename(beside.Name(), path)
	}
	if err != nil {
		_ = os.Remove(beside.Name())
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

// SyncFile makes a file's content durable.
func SyncFile(path string) error { return flush(path, os.O_WRONLY) }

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
		err = errors.Join(err, SyncFile(filepath.Join(dir, entry.Name())))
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

// AddFiles moves new files to the paths that they map to, all on the disk of dir, and makes the folders of those.
// No path shows a file before that is on the disk. Like AddDirs, it waits for the disk only twice for many files.
func AddFiles(dir string, places map[string]string) error {
	const many = 32
	flushAll := len(places) >= many && flushFileSystem(dir) == nil
	folders := map[string]bool{}
	for fresh, place := range places {
		if folder := filepath.Dir(place); !folders[folder] {
			folders[folder] = true
			if !IsDir(folder) {
				folders[filepath.Dir(folder)] = true
				if err := MkdirAll(folder); err != nil {
					return err
				}
			}
		}
		if !flushAll {
			if err := SyncFile(fresh); err != nil {
				return err
			}
		}
		if err := os.Rename(fresh, place); err != nil {
			return err
		}
	}
	if flushAll {
		return flushFileSystem(dir)
	}
	var errs []error
	for folder := range folders {
		errs = append(errs, SyncDir(folder))
	}
	return errors.Join(errs...)
}

// Edit replaces a file of the user's. It keeps the file's mode and owner, and a link to it stays a link.
func Edit(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return replace(path, mode, bytesOf(data))
}

// Stream replaces a file in a folder of the user's with what a function writes, readable by its owner alone.
// If that fails, the file stays as it was. A link to it stays a link.
func Stream(path string, write func(io.Writer) error) error { return replace(path, 0o600, write) }

func replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// Any fixed name beside it could be another file of the user's.
	beside, err := os.CreateTemp(filepath.Dir(path), ".herma-*")
	if err != nil {
		return err
	}
	return swapIn(beside, path, func(out io.Writer) error {
		if mode != 0o600 { // some file systems have no modes, and refuse to set one
			if err := beside.Chmod(mode); err != nil {
				return err
			}
		}
		return write(out)
	})
}
