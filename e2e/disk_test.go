//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"herma/internal/hermes/hermestest"
)

// smallDisk mounts a file system of the size. The suite runs in a mount namespace of its own.
func smallDisk(t *testing.T, kilobytes int) (dir string, resize func(kilobytes int)) {
	t.Helper()
	dir = t.TempDir()
	mount := func(flags uintptr, kilobytes int) {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", flags, fmt.Sprintf("size=%dk", kilobytes)); err != nil {
			t.Fatalf("cannot mount a small disk (start the suite with unshare -m): %v", err)
		}
	}
	mount(0, kilobytes)
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir, func(kilobytes int) { mount(syscall.MS_REMOUNT, kilobytes) }
}

func TestFullDiskLeavesAStoreThatVerifies(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	path, truths := hermestest.Corpus(t, "0.20.0")
	db := hermestest.Open(t, path)
	disk, resize := smallDisk(t, 8)
	r.HermaHome = filepath.Join(disk, "store")
	failures := 0
	for size := 8; size < 1200; size += 36 {
		resize(size)
		for db.Session = range truths {
			db.Turn("more", "ok")
		}
		if out, err := r.HermaCommand("import", path).CombinedOutput(); err != nil {
			failures++
			if !strings.Contains(string(out), "no space left") {
				t.Fatalf("at %d kB: %s", size, out)
			}
		}
		r.Herma("verify", "--all")
	}
	resize(10_000)
	if out := r.Herma("import", path); failures < 5 || strings.Count(r.Herma("ls"), "\n") != 17 {
		t.Errorf("%d failures, then %s", failures, out)
	}
}
