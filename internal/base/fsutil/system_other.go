//go:build !linux && !darwin

package fsutil

import "errors"

func exchange(_, _ string) error { return errors.ErrUnsupported }

func flushFileSystem(string) error { return errors.ErrUnsupported }
