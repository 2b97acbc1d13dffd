package track

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/hermes"
	"herma/internal/hermes/running"
	"herma/internal/record/witness"
)

const (
	// savedFor is how long the copies of Save are kept, whatever the settings say.
	savedFor = 30 * day
	// saveToCall is how soon after a Save its call begins.
	saveToCall = 10 * time.Minute
)

// saved is what one Save kept.
type saved struct {
	Version   int        `json:"version"`
	At        time.Time  `json:"at"`
	Snapshots []snapshot `json:"snapshots"`
}

// ErrOff says that a home's calls are not tracked.
var ErrOff = errors.New("tracking is off")

// Save copies files and folders, given by absolute paths, for a call that is about to delete or overwrite them. It fails
// unless tracking is on and all of them could be put back. The copies, and the call that changes them, are kept for 30 days.
func (t *Tracker) Save(ctx context.Context, home hermes.Home, paths []string) error {
	if !t.IsOn(home) {
		return ErrOff
	}
	kept := saved{Version: formatVersion, At: t.now().UTC()}
	return t.scanning(ctx, home, func(s *scanner) error {
		s.retries = true
		for _, path := range paths {
			for _, root := range meanings(path) {
				if s.whyNoRoot(root) != "" || s.whySkipped(root, fsutil.IsDir(root)) != "" {
					return fmt.Errorf("%s is not tracked", root)
				}
				snap, err := t.snapshotOf(s, root)
				if err != nil {
					return err
				}
				if err := t.checkKept(s, snap.tree); err != nil {
					return err
				}
				kept.Snapshots = append(kept.Snapshots, snap)
			}
		}
		return nil
	}, func() error { return statefile.Save(t.path("saved", rand.Text()+".json"), kept) })
}

// checkKept returns an error for the first path of a tree that could not be put back.
func (t *Tracker) checkKept(s *scanner, files tree) error {
	for path, e := range files {
		switch {
		case e.NotKept != "":
			return fmt.Errorf("%s is not saved: %s", path, e.NotKept)
		case e.Kind == witness.File && !s.batch.Hold(e.Sum):
			return fmt.Errorf("%s is not saved: its copy is gone", path)
		case e.Kind == witness.File && isInOtherUse(string(path)):
			return fmt.Errorf("%s has other hard links or is an open database, so undo would leave it", path)
		case e.Kind == witness.Folder && isWithin(string(path), s.store):
			return fmt.Errorf("%s holds herma's own folder", path)
		}
	}
	return nil
}

func isInOtherUse(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || LinksOf(info) > 1 || running.InUse(DatabaseOf(path))
}

// covers reports whether a call is the one for which the files were saved.
func (s saved) covers(call *witness.Call) bool {
	if call.Ended.Before(s.At) || call.Began.Sub(s.At) > saveToCall {
		return false
	}
	return slices.ContainsFunc(call.Changes, func(c witness.Change) bool {
		return slices.ContainsFunc(s.Snapshots, func(snap snapshot) bool { return isWithin(string(snap.Root), string(c.Path)) })
	})
}
