package dbcopy

import (
	"context"
	"os"
	"time"

	"herma/internal/hermes/sqlite"
)

// SnapshotPages is TakeSnapshot that leaves each page in its place, so that two copies differ only where the database
// was written. The source is a path without links.
func SnapshotPages(ctx context.Context, source, target string, patience time.Duration) (s Snapshot, err error) {
	f, err := os.Open(source)
	if err != nil {
		return s, err
	}
	defer f.Close()
	s.WAL = sqlite.InWALMode(f)
	pages := target + ".pages"
	defer sqlite.Remove(pages)
	var live *sqlite.Conn
	if s.WAL {
		if live, err = sqlite.BeginReading(ctx, f, patience); err != nil {
			return s, err
		}
		defer live.Close()
	} else if err := sqlite.CopyPages(ctx, f, pages, patience); err != nil {
		return s, err
	}
	if err := s.keepPages(ctx, live, pages, target); err != nil {
		return s, err
	}
	s.Counts = count(ctx, target)
	return s, s.Damage
}
