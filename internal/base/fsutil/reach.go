package fsutil

import "os"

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
