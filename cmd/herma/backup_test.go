package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
)

func TestKilledBackupsLeaveYesterdaysArchive(t *testing.T) {
	t.Parallel()
	database, _ := hermestest.Corpus(t, "0.19.0")
	dir, output := t.TempDir(), filepath.Join(t.TempDir(), "nightly.tar.zst")
	began := time.Now()
	succeed(t, herma(t, dir, database, "backup", "--output", output))
	whole := time.Since(began)
	for round := range time.Duration(20) {
		cmd := herma(t, dir, database, "backup", "--output", output)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(whole * round / 20)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		succeed(t, herma(t, dir, database, "backup", "verify", output))
	}
	succeed(t, herma(t, dir, database, "backup", "--output", output))
	beside, _ := os.ReadDir(filepath.Dir(output))
	if scratch, _ := filepath.Glob(dir + "/backups/*/tmp"); len(beside) != 1 || scratch != nil {
		t.Errorf("left behind: %v, %v", beside, scratch)
	}
}
