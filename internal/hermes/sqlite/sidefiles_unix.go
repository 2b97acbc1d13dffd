//go:build unix

package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"herma/internal/base/fsutil"
)

var errLocksOwnerOut = errors.New("the database's owner could not write to it: run herma as that user, or as root")

// access says who may use a file.
type access struct {
	uid, gid int
	mode     fs.FileMode
	// database is the file whose access it is.
	database string
}

func accessOf(info fs.FileInfo) access {
	stat := info.Sys().(*syscall.Stat_t)
	return access{uid: int(stat.Uid), gid: int(stat.Gid), mode: info.Mode().Perm()}
}

// prepareSideFile sees to it that the side file exists, and that the database's owner can write to it.
func prepareSideFile(database, path string) error {
	info, err := os.Stat(database)
	if err != nil {
		return err
	}
	want := accessOf(info)
	want.database = database
	want.mode |= 0o600
	if side, err := os.Lstat(path); err == nil {
		if os.Geteuid() == 0 && accessOf(side).uid == 0 && want.uid != 0 {
			want.handBack(path)
		}
		return nil
	}
	if os.Geteuid() == want.uid {
		return want.createInPlace(path)
	}
	// The file gets its name last, so that a kill never leaves one that the owner cannot use.
	draft, err := os.CreateTemp(filepath.Dir(path), ".herma-side-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(want.grant(draft), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return want.createInPlace(path) // some file systems have no hard links
	}
	return nil
}

func (a access) createInPlace(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, a.mode)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(a.grant(file), file.Close())
}

// grant hands a file to the database's owner as any file of herma's is handed over, with the database's mode. It then
// checks that the owner can write to it, since a side file that locks Hermes out is worse than a refusal.
func (a access) grant(file *os.File) error {
	_ = fsutil.AdoptOpen(file, a.database)
	_ = file.Chmod(a.mode)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	got := accessOf(info)
	// A user that this machine does not list is taken to be only in the group of the same number.
	byGroup := got.mode&0o060 == 0o060 && fsutil.IsMember(a.uid, got.gid, a.uid == got.gid)
	if got.uid == a.uid || byGroup || got.mode&0o066 == 0o066 {
		return nil
	}
	return errLocksOwnerOut
}

// handBack gives the owner a side file that root left behind. It follows no link, since the folder is not root's.
func (a access) handBack(path string) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1 {
		_ = a.grant(file)
	}
}
