package backup

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"herma/internal/backup/points"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/dbcopy"
)

// proofRetry is the wait after a trial restore that failed.
const proofRetry = time.Hour

// A Restorer restores a point into a new home, with a new folder of herma's own.
type Restorer func(ctx context.Context, state *points.State, home, store string) error

// Prove restores the newest point into a scratch folder and checks the result, if that was last done a week ago.
// It reports whether it tried.
func (b *Backups) Prove(ctx context.Context, restore Restorer) (tried bool, err error) {
	proof, now := b.loadPoints().Proof, b.Now()
	isDue := now.Sub(proof.At).Abs() >= week
	if proof.Failure != nil {
		isDue = now.Sub(proof.Failure.At).Abs() >= proofRetry
	}
	if !isDue {
		return false, nil
	}
	name, err := b.ProveNow(ctx, restore)
	return name != "", err
}

// ProveNow is Prove whether or not it is due. It returns the name of the point that it tried, if any.
func (b *Backups) ProveNow(ctx context.Context, restore Restorer) (name string, err error) {
	if name, err = b.Points().Newest(); name == "" {
		return "", err
	}
	err = b.tryRestore(ctx, name, restore)
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	b.notePoints(func(s *pointsState) {
		if err != nil {
			s.Proof.Failure = b.failure(nil, fmt.Errorf("%s: %w", name, err))
		} else {
			s.Proof = Proof{At: b.Now(), Point: name}
		}
	})
	return name, err
}

// InScratch runs a trial restore of about this size, with a home and a folder for herma that are removed afterwards.
func (b *Backups) InScratch(ctx context.Context, size int64, try func(home, store string) error) error {
	return b.locked(ctx, func() error {
		if !fsutil.HasRoom(b.dir(), size+size/2) {
			return fmt.Errorf("it was not tried, because %s has no room for a copy of the home", b.Store)
		}
		return try(filepath.Join(b.scratch(), "home"), filepath.Join(b.scratch(), "herma"))
	})
}

func (b *Backups) tryRestore(ctx context.Context, name string, restore Restorer) error {
	state, err := b.Points().Open(name)
	if err != nil {
		return err
	}
	state.Manifest.Missing = nil // which is told elsewhere
	state.Manifest.Profile = ""  // a profile's files go to the top of the scratch home too
	for i := range state.Entries {
		state.Entries[i].Mode |= 0o700 // or the scratch folder could not be read, and never removed
	}
	return b.InScratch(ctx, state.Listing().Size(), func(home, store string) error {
		if err := restore(ctx, state, home, store); err != nil {
			return err
		}
		return checkRestored(ctx, state, home)
	})
}

func checkRestored(ctx context.Context, state *points.State, home string) error {
	for _, e := range state.Entries {
		restored := filepath.Join(home, e.Path)
		if e.Database == nil {
			continue
		}
		if _, err := dbcopy.CheckSnapshot(ctx, restored); err != nil {
			return fmt.Errorf("%s is damaged once it is restored: %w", e.Path, err)
		}
		if messages := dbcopy.CountMessages(ctx, restored); e.HasImage() && messages != e.Database.Messages {
			return fmt.Errorf("%s has %d messages once it is restored, and should have %d", e.Path, messages, e.Database.Messages)
		}
	}
	return nil
}
