//go:build unix

package update

import "golang.org/x/sys/unix"

func freeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err
}
