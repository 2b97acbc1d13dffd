//go:build unix

package fsutil

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

const groupWrite = 0o020

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // the only type on these systems
	return int(stat.Uid), int(stat.Gid)
}

// adopt makes a new file usable by the account that owns the path like. Root gives the file away. Any other account
// cannot, and shares the file through the group.
func adopt(file changeable, like string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	model, err := modelAt(like)
	if err != nil {
		return err
	}
	has, hasGroup := ownerOf(info)
	owner, group := ownerOf(model)
	isPublic := model.Mode()&fs.ModeSticky != 0 // such as /tmp, whose owner has no claim to what is in it
	switch {
	case isPublic:
		return nil
	case owner == has, owner == 0:
		if !model.IsDir() && group != hasGroup {
			_ = file.Chown(-1, group) // the owner can use the file whatever its group
		}
		return nil
	case os.Geteuid() == 0:
		return file.Chown(owner, group)
	case info.Mode().Type() == fs.ModeSymlink:
		return nil
	case !IsMember(owner, group, true) || file.Chown(-1, group) != nil:
		return fmt.Errorf("%s belongs to user %d, who could not use what this account writes there: run herma as that user",
			like, owner)
	}
	mode := info.Mode().Perm()
	mode |= (mode & 0o700) >> 3
	if info.IsDir() {
		mode |= fs.ModeSetgid
	}
	return file.Chmod(mode)
}

// modelAt describes the file or folder whose owner has the claim to a path. What a member of the group wrote earlier
// belongs to that member, so the search goes on upwards from it.
func modelAt(path string) (fs.FileInfo, error) {
	model, err := os.Stat(path)
	if err != nil || os.Geteuid() == 0 {
		return model, err
	}
	for info := model; ; {
		owner, _ := ownerOf(info)
		if owner != os.Geteuid() {
			return info, nil
		}
		isShared := info.Mode()&groupWrite != 0 && (!info.IsDir() || info.Mode()&fs.ModeSetgid != 0)
		parent := filepath.Dir(path)
		if !isShared || parent == path {
			return model, nil
		}
		path = parent
		info, err = os.Stat(path)
		if err != nil || info.Mode()&groupWrite == 0 {
			return model, nil //nolint:nilerr // a folder that cannot be seen has no claim
		}
	}
}

// IsMember reports whether a user is in a group. A container's user has no entry on the host, and gets the guess.
func IsMember(uid, gid int, guess bool) bool {
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return guess
	}
	groups, err := account.GroupIds()
	return err != nil && guess || slices.Contains(groups, strconv.Itoa(gid))
}

// isRootsOwn reports whether a file belongs to root and is closed to its group and to others. In another account's
// folder, an earlier run as root has left such a file, and its owner is not worth keeping.
func isRootsOwn(file changeable) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	owner, _ := ownerOf(info)
	return owner == 0 && info.Mode()&0o044 == 0
}

// SameOwner reports whether two files belong to one account.
func SameOwner(a, b fs.FileInfo) bool {
	first, _ := ownerOf(a)
	second, _ := ownerOf(b)
	return first == second
}

// BelongsToAnother reports whether a path exists, and another account than this process's owns it.
func BelongsToAnother(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && int(stat.Uid) != os.Geteuid()
}

// OwnerMay reports whether the account that owns the folder like has the rights to a path, and can reach it.
// For a path that does not exist, it needs them on the nearest folder that does.
func OwnerMay(like, path string, rights Rights) bool {
	model, err := os.Stat(like)
	if err != nil {
		return true
	}
	return mayReach(model, path, rights) && mayReach(model, RealPath(path), rights)
}

func mayReach(model fs.FileInfo, path string, rights Rights) bool {
	if info, err := os.Stat(path); err == nil {
		if !may(model, path, info, rights) {
			return false
		}
		rights = MayRun
	}
	parent := filepath.Dir(path)
	return parent == path || mayReach(model, parent, rights|MayRun)
}

// may goes by the file's mode, unless it can ask the system. A user that this machine does not list, such as a
// container's, is taken to be only in the group of the model.
func may(model fs.FileInfo, path string, info fs.FileInfo, rights Rights) bool {
	account, ownGroup := ownerOf(model)
	owner, group := ownerOf(info)
	granted := Rights(info.Mode().Perm())
	switch {
	case account == 0:
		return true
	case account == os.Getuid():
		return syscall.Access(path, uint32(rights)) == nil
	case account == owner:
		granted >>= 6
	case IsMember(account, group, group == ownGroup):
		granted >>= 3
	}
	return granted&rights == rights
}
