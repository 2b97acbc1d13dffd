//go:build !linux && !darwin

package fsutil

import (
	"errors"
	"io/fs"
	"time"
)

func exchange(_, _ string) error { return errors.ErrUnsupported }

func flushFileSystem(string) error { return errors.ErrUnsupported }

// ChangeTime is when a file or its inode last changed. Where the system does not say, it is the time of its content.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }
