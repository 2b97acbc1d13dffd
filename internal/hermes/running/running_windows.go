package running

import (
	"errors"
	"os"
	"time"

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

func startOf(pid int) (start processStart, alive bool) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return start, false
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var created, ended, kernel, user windows.Filetime
	err = windows.GetProcessTimes(process, &created, &ended, &kernel, &user)
	return processStart{at: time.Unix(0, created.Nanoseconds())}, err == nil && ended == windows.Filetime{}
}

func ownedBy(os.FileInfo, int) bool { return true }
