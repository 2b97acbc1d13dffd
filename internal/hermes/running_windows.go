package hermes

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func rangeLocked(f *os.File, start, length uint32) bool {
	handle, at := windows.Handle(f.Fd()), &windows.Overlapped{Offset: start}
	err := windows.LockFileEx(handle, windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, length, 0, at)
	if err == nil {
		_ = windows.UnlockFileEx(handle, 0, length, 0, at)
	}
	return errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}

func gatewayLocked(f *os.File) bool { return rangeLocked(f, 1<<20, 1) }
