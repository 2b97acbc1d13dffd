package fsutil

import "golang.org/x/sys/windows"

// Space returns how many bytes this account may still write to a folder's disk, and the size of that disk.
func Space(dir string) (free, total int64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var available, size uint64
	err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	return int64(available), int64(size), err
}
