package fsutil

import (
	"fmt"
	"os"
	"path/filepath"
)

// Exists reports whether anything is at the path. A link counts, even if it leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Within reports whether a path is the folder or lies below it, and returns the rest of it with forward slashes.
// It compares the names as they are written, and follows no link.
func Within(dir, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(rest) {
		return "", false
	}
	return filepath.ToSlash(rest), true
}

// RealPath follows the links in as much of a path as exists.
func RealPath(path string) string {
	const longestPath = 4096 // nothing longer can exist, and each step of the search costs a system call
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path || len(path) >= longestPath {
		return path
	}
	return filepath.Join(RealPath(parent), filepath.Base(path))
}

// RealParent follows the links among a path's folders, and not one at its end.
func RealParent(path string) string {
	return filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))
}

// FreeSuffix returns "" if nothing is at a path, and otherwise the first of "-2", "-3" and so on that gives a free one.
func FreeSuffix(path string) (suffix string) {
	for n := 2; Exists(path + suffix); n++ {
		suffix = fmt.Sprint("-", n)
	}
	return suffix
}
