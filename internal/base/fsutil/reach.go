package fsutil

import (
	"errors"
	"io/fs"
	"os"
)

// Reachable reports whether a path leads to something. Unlike Exists, it is false for a link that leads nowhere.
func Reachable(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Holds reports whether a path is the folder or lies below it, as Within does.
func Holds(dir, path string) bool {
	_, ok := Within(dir, path)
	return ok
}

// AdoptOpen is Adopt for an open file that the owner of the file like must be able to use.
func AdoptOpen(file *os.File, like string) error { return adopt(file, like) }

// IgnoreMissing returns nil for an error that says that a file does not exist, and any other error as it is.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// WithoutPath returns the cause of an error about a file, for a message that names the file in its own way.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
