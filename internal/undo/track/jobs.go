package track

import (
	"path/filepath"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/record/witness"
)

// IsJobsFile reports whether a path is that of a home's cron jobs.
func IsJobsFile(home, path string) bool {
	return filepath.Base(path) == "jobs.json" && path == fsutil.RealPath(filepath.Join(home, "cron", "jobs.json"))
}

// isOnlyProgress reports whether a change is the scheduler's note that jobs have run.
func (s *scanner) isOnlyProgress(c witness.Change, blobs *blob.Store) bool {
	if !IsJobsFile(s.hermesHome, string(c.Path)) || !c.Before.HasSum() || !c.After.HasSum() || s.batch.Commit() != nil {
		return false
	}
	before, beforeErr := blobs.Get(c.Before.Sum)
	after, afterErr := blobs.Get(c.After.Sum)
	edits, err := conf.JobEdits(string(before), string(after), s.began)
	return beforeErr == nil && afterErr == nil && err == nil && len(edits) == 0
}
