//go:build !linux && !darwin

package fsutil

import (
	"errors"
	"io/fs"
	"time"
)

func exchange(_, _ string) error { return errors.ErrUnsupported }

func flushFileSystem(string) error { return errors.ErrUnsupported }

func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }
