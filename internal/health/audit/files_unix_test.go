//go:build unix

package audit

import (
	"path/filepath"
	"syscall"
	"testing"

	"herma/internal/base/fsutil"
)

// Password managers serve .env through a named pipe.
func TestAPipeIsNotWaitedFor(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), ".env")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := fsutil.Head(pipe, maxScanned); got != "" {
		t.Errorf("read %q", got)
	}
}
