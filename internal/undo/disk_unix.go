//go:build unix

package undo

import (
	"io/fs"
	"os"
	"syscall"

	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

func linksOf(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Nlink) //nolint:unconvert // its type differs by system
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
