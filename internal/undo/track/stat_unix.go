//go:build unix

package track

import (
	"io/fs"
	"syscall"
)

func statOf(info fs.FileInfo) *syscall.Stat_t {
	return info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // the only type on these systems
}

func inodeOf(info fs.FileInfo) uint64 { return statOf(info).Ino }

func ownerOf(info fs.FileInfo) (uid, gid int) { return int(statOf(info).Uid), int(statOf(info).Gid) }

// LinksOf counts the names of a file.
func LinksOf(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Nlink) //nolint:unconvert // its type differs by system
}
