//go:build unix

package undo

import (
	"os"
	"syscall"

	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// isClosed reports whether this account can neither write into a folder nor change its mode.
func isClosed(dir string) bool {
	const write = 2
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && track.StateOf(dir, info).UID != os.Geteuid() && syscall.Access(dir, write) != nil
}

// setOwner gives a path the owner and group of a state.
func setOwner(path string, want witness.State) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if has := track.StateOf(path, info); has.UID == want.UID && has.GID == want.GID {
		return nil
	}
	return os.Lchown(path, want.UID, want.GID)
}
