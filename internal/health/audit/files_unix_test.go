//go:build unix

package audit

import (
	"path/filepath"
	"syscall"
	"testing"
)

// Password managers serve .env through a named pipe.
func TestAPipeIsNotWaitedFor(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), ".env")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := head(pipe); got != "" {
		t.Errorf("read %q", got)
	}
}
