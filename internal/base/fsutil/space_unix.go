//go:build unix

package fsutil

import "golang.org/x/sys/unix"

// Space returns how many bytes this account may still write to a folder's disk, and the size of that disk.
func Space(dir string) (free, total int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(dir, &stat)
	if stat.Files > 0 && stat.Ffree == 0 { // a disk without a free inode takes no new file
		stat.Bavail = 0
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Blocks * uint64(stat.Bsize)), err
}
