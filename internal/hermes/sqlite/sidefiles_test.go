//go:build unix

package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"herma/internal/hermes/hermestest"
)

func TestSideFilesGetTheDatabasesOwnerAndMode(t *testing.T) {
	t.Parallel()
	writer := hermestest.New(t, "0.20.0")
	writer.Exec("PRAGMA journal_mode=WAL")
	writer.Close()
	want := access{uid: os.Geteuid(), gid: os.Getegid(), mode: 0o660}
	if os.Chown(writer.Path, 10000, 10000) == nil {
		want.uid, want.gid = 10000, 10000
	}
	if err := os.Chmod(writer.Path, want.mode); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(writer.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	db, err := BeginReading(t.Context(), file, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	// The connection is still open, so this is also what a kill leaves.
	for _, suffix := range []string{"-wal", "-shm"} {
		info, err := os.Stat(writer.Path + suffix)
		if err != nil {
			t.Fatal(err)
		}
		if got := accessOf(info); got != want {
			t.Errorf("%s has %+v, want %+v", suffix, got, want)
		}
	}
	if drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(writer.Path), ".herma-*")); len(drafts) > 0 {
		t.Errorf("left behind: %v", drafts)
	}
}
