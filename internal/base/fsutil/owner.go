package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Rights are what an account may do with a file, as in one digit of its mode.
type Rights uint32

// The rights. To run a folder is to enter it.
const (
	MayRun   Rights = 1
	MayWrite Rights = 2
)

// changeable is a file whose owner and mode can be set, by its descriptor or by its path.
type changeable interface {
	Stat() (fs.FileInfo, error)
	Chown(uid, gid int) error
	Chmod(fs.FileMode) error
}

type byPath string

func (p byPath) Stat() (fs.FileInfo, error)   { return os.Lstat(string(p)) }
func (p byPath) Chown(uid, gid int) error     { return os.Lchown(string(p), uid, gid) }
func (p byPath) Chmod(mode fs.FileMode) error { return os.Chmod(string(p), mode) }

// Adopt makes a file, folder or link that herma has just made usable by the owner of the folder that it is in.
// That matters when herma runs as root, or as a member of the owner's group. It fails if that cannot be done.
func Adopt(path string) error { return adopt(byPath(path), filepath.Dir(path)) }

// AdoptAs is Adopt for a file that is about to be renamed to target. It keeps the owner of a file that it replaces.
func AdoptAs(path, target string) error { return adoptAs(byPath(path), target) }

func adoptAs(file changeable, target string) error {
	if info, err := os.Lstat(target); err == nil && info.Mode().IsRegular() {
		if err := adopt(file, target); err != nil || !isRootsOwn(file) {
			return err
		}
	}
	return adopt(file, filepath.Dir(target))
}

// MkdirAll makes a folder and its missing parents, with mode 0700, and adopts each.
func MkdirAll(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return os.MkdirAll(dir, 0o700)
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := Adopt(dir); err != nil {
		_ = os.Remove(dir)
		return err
	}
	return nil
}
