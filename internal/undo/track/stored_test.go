package track

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/record/witness"
	"herma/internal/settings"
)

func TestTheFirstFormatIsRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "track"), os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	tracker := Open(dir, os.Getenv, func() time.Time { return time.Date(2026, 12, 2, 0, 0, 0, 0, time.UTC) })
	const path = "/home/user/project/caf\xe9"
	old := blob.Of([]byte("old\n"))
	calls, err := witness.Files(dir).Read("s")
	if err != nil || len(calls) != 1 || calls[0].Changes[0].Path != path || calls[0].Changes[0].Before.Sum != old {
		t.Fatalf("the call: %+v, %v", calls, err)
	}
	if open, err := tracker.loadOpen("SAMPLE"); err != nil || open.Snapshots[0].Entries[path].Sum != old || open.Session != "s" {
		t.Errorf("the open call: %+v, %v", open, err)
	}
	if e := tracker.latestIn(tracker.path("folders", "sample.json")).tree[path]; e.Sum != old || e.Inode != 46 {
		t.Errorf("the folder: %+v", e)
	}
	p := &pruning{Tracker: tracker, config: settings.Load(dir).Track}
	if saves, err := p.gatherSaves(); err != nil || len(saves) != 1 || !saves[0].covers(calls[0]) {
		t.Errorf("the save: %+v, %v", saves, err)
	}
	if used := tracker.used(); used.Bytes != 1234 {
		t.Errorf("the usage: %+v", used)
	}
}
