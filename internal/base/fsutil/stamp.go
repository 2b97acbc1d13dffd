package fsutil

import (
	"fmt"
	"os"
	"time"
)

// timeGrain is the coarsest modification time of a file system. Within it, a second change can leave the time as it was.
const timeGrain = 2 * time.Second

// Stamp is a text that changes when one of the files does. It costs one stat for each.
// While a file has only just changed, no two stamps are equal.
func Stamp(paths ...string) (stamp string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			stamp += fmt.Sprintln(err)
			continue
		}
		stamp += fmt.Sprintln(info.Mode(), info.Size(), info.ModTime().UnixNano())
		if time.Since(info.ModTime()).Abs() < timeGrain {
			stamp += fmt.Sprintln(time.Now().UnixNano())
		}
	}
	return stamp
}

// ModTime is when a file last changed, or zero if there is none.
func ModTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// StampOf is Stamp for one file that has been looked at. Where the system tells, it also changes when a file is
// replaced, or written and given its old time. It is "" for a file that has only just changed.
func StampOf(info os.FileInfo) string {
	changed := ChangeTime(info)
	if time.Since(info.ModTime()).Abs() < timeGrain || time.Since(changed).Abs() < timeGrain {
		return ""
	}
	return fmt.Sprint(uint32(info.Mode()), info.Size(), info.ModTime().UnixNano(), changed.UnixNano())
}
