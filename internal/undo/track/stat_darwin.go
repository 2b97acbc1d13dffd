package track

import (
	"os"
	"time"
)

// birthOf is when an inode was made, or zero if it has gone.
func birthOf(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(statOf(info).Birthtimespec.Unix())
}
