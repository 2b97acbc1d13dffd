package track

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/base/statefile"
	"herma/internal/record/witness"
	"herma/internal/settings"
)

const (
	day = 24 * time.Hour
	// Pruning starts when the store is this full, and leaves it at most that full, in percent of its cap.
	pruneAbove, pruneTo = 90, 75
	// What a person changes between calls leaves copies that nothing refers to, so this much growth is a cause to prune too.
	pruneAfterGrowth = 250 * megabyte
)

// usage is how much of the blob store tracking holds, as compressed.
type usage struct {
	Version int   `json:"version"`
	Bytes   int64 `json:"bytes"`
	// PrunedBytes is what the pruning at PrunedAt left.
	PrunedBytes int64     `json:"prunedBytes"`
	PrunedAt    time.Time `json:"prunedAt,omitzero"`
}

func (t *Tracker) used() (u usage) {
	_ = t.usage.Read(func(stored *usage) { u = *stored }) // without the file pruning is due, and counts again
	return u
}

// PruneIfDue is Prune once a day, and when the store has grown or is nearly full.
func (t *Tracker) PruneIfDue(ctx context.Context) error {
	if !fsutil.Exists(t.path()) {
		return nil
	}
	u, limit := t.used(), int64(settings.Load(t.dir).Track.MaxMB)*megabyte
	grown := u.Bytes - u.PrunedBytes
	isFull := u.Bytes > limit/100*pruneAbove && grown > 0
	if !isFull && grown < pruneAfterGrowth && t.now().Sub(u.PrunedAt).Abs() < day {
		return nil
	}
	return t.Prune(ctx)
}

// PruneSoon is PruneIfDue for the background. It does nothing while this process prunes, or within a minute of a failure.
func (t *Tracker) PruneSoon(ctx context.Context) {
	if !t.pruningLock.TryLock() {
		return
	}
	defer t.pruningLock.Unlock()
	if err := t.PruneIfDue(ctx); err != nil && ctx.Err() == nil {
		_ = t.noteFailure(fmt.Errorf("old copies cannot be dropped: %w", err))
		_ = jobs.Sleep(ctx, time.Minute)
	}
}

// Prune forgets the calls and folders that are past track.keep_days, and the oldest of the rest if the store is nearly
// full. It then frees the copies that nothing refers to.
func (t *Tracker) Prune(ctx context.Context) error {
	if !fsutil.Exists(t.path()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*scanTime)
	defer cancel()
	_, err := t.blobs.Keep(ctx, owner, func() (map[blob.Sum]bool, error) {
		p := &pruning{Tracker: t, config: settings.Load(t.dir).Track, needed: map[blob.Sum]bool{}}
		if err := p.run(); err != nil {
			return nil, err
		}
		_ = t.usage.Update(func(u *usage) { *u = usage{Bytes: p.bytes, PrunedBytes: p.bytes, PrunedAt: t.now().UTC()} })
		return p.needed, nil
	})
	return err
}

// A holder is something that refers to copies: a call, a folder's last snapshot, or a Save.
type holder struct {
	usedAt time.Time
	isKept bool // whatever its age and size
	sums   []blob.Sum
	forget func() error
}

type pruning struct {
	*Tracker
	config  settings.Track
	holders []holder
	needed  map[blob.Sum]bool
	bytes   int64
}

func (p *pruning) run() error {
	saves, err := p.gatherSaves()
	if err != nil {
		return err
	}
	rewrite, err := p.gatherCalls(saves)
	if err := errors.Join(err, p.gatherFolders(), p.gatherOpen()); err != nil {
		return err
	}
	slices.SortStableFunc(p.holders, func(a, b holder) int { return b.usedAt.Compare(a.usedAt) })
	limit, isFull := int64(p.config.MaxMB)*megabyte, false
	if p.used().Bytes > limit/100*pruneAbove {
		limit = limit / 100 * pruneTo
	}
	for _, h := range p.holders {
		if h.isKept || p.config.Err != nil {
			p.hold(h.sums)
		}
	}
	for _, h := range p.holders {
		if h.isKept || p.config.Err != nil {
			continue
		}
		// Calls go from the oldest on and never from the middle, since undo needs all those after the first that it reverts.
		isFull = isFull || p.bytes+p.sizeOf(h.sums) > limit
		if !isFull && p.now().Sub(h.usedAt).Hours() < 24*float64(p.config.KeepDays) {
			p.hold(h.sums)
		} else if err := h.forget(); err != nil {
			return err
		}
	}
	return rewrite()
}

// sizeOf is what the blobs take that are not yet needed.
func (p *pruning) sizeOf(sums []blob.Sum) (total int64) {
	counted := map[blob.Sum]bool{}
	for _, sum := range sums {
		if !p.needed[sum] && !counted[sum] {
			size, _ := p.blobs.Size(sum)
			total, counted[sum] = total+size, true
		}
	}
	return total
}

func (p *pruning) hold(sums []blob.Sum) {
	p.bytes += p.sizeOf(sums)
	for _, sum := range sums {
		p.needed[sum] = true
	}
}

// sumsOf lists the blobs of snapshots. One whose tree is lost can bring nothing back, and holds nothing.
func (p *pruning) sumsOf(snapshots ...snapshot) (sums []blob.Sum, err error) {
	for _, snap := range snapshots {
		if err := p.load(&snap); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, blob.ErrDamaged) {
			return nil, err
		}
		if snap.Base != (blob.Sum{}) {
			sums = append(sums, snap.Base)
		}
		for _, e := range snap.tree {
			if e.HasSum() {
				sums = append(sums, e.Sum)
			}
		}
	}
	return sums, nil
}

func (t *Tracker) filesIn(folder string) ([]string, error) {
	entries, err := os.ReadDir(t.path(folder))
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			paths = append(paths, t.path(folder, entry.Name()))
		}
	}
	return paths, fsutil.IgnoreMissing(err)
}

func (p *pruning) gatherSaves() (saves []saved, err error) {
	paths, err := p.filesIn("saved")
	for _, path := range paths {
		var s saved
		if err := statefile.Load(path, &s, &s.Version, formatVersion); err != nil {
			return nil, err
		}
		if p.now().Sub(s.At) > savedFor {
			err = errors.Join(err, os.Remove(path))
			continue
		}
		sums, sumsErr := p.sumsOf(s.Snapshots...)
		saves, err = append(saves, s), errors.Join(err, sumsErr)
		p.holders = append(p.holders, holder{isKept: true, sums: sums})
	}
	return saves, err
}

// gatherFolders keeps a folder that is in use whatever its size, since the next call would copy it again.
func (p *pruning) gatherFolders() error {
	paths, err := p.filesIn("folders")
	for _, path := range paths {
		var l latest
		if loadErr := statefile.Load(path, &l, &l.Version, formatVersion); errors.Is(loadErr, statefile.ErrNewer) {
			return loadErr
		} else if loadErr != nil { // the next scan starts afresh
			continue
		}
		sums, sumsErr := p.sumsOf(l.snapshot)
		usedAt := fsutil.ModTime(path)
		err = errors.Join(err, sumsErr)
		p.holders = append(p.holders, holder{
			usedAt: usedAt, isKept: p.now().Sub(usedAt) < saveToCall, sums: sums, forget: func() error { return os.Remove(path) },
		})
	}
	return err
}

func (p *pruning) gatherOpen() error {
	for _, id := range p.openIDs() {
		call, err := p.loadOpen(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		sums, sumsErr := p.sumsOf(call.Snapshots...)
		if err := errors.Join(err, sumsErr); err != nil {
			return err
		}
		p.holders = append(p.holders, holder{isKept: true, sums: sums})
	}
	return nil
}

// gatherCalls returns a function that writes the files of the sessions which have lost calls.
func (p *pruning) gatherCalls(saves []saved) (rewrite func() error, err error) {
	files := witness.Files(p.dir)
	sessions, err := files.Sessions()
	all, forgotten, changed := map[string][]*witness.Call{}, map[*witness.Call]bool{}, map[string]bool{}
	for session := range sessions {
		calls, readErr := files.Read(session)
		if readErr != nil && !errors.Is(readErr, witness.ErrDamaged) {
			return nil, readErr
		}
		all[session] = calls
		for _, call := range calls {
			h := holder{usedAt: call.Ended, isKept: slices.ContainsFunc(saves, func(s saved) bool { return s.covers(call) })}
			for _, c := range call.Changes {
				for _, state := range []witness.State{c.Before, c.After} {
					if state.HasSum() {
						h.sums = append(h.sums, state.Sum)
					}
				}
			}
			h.forget = func() error {
				forgotten[call], changed[session] = true, true
				return nil
			}
			p.holders = append(p.holders, h)
		}
	}
	return func() (err error) {
		for session := range changed {
			kept := slices.DeleteFunc(all[session], func(call *witness.Call) bool { return forgotten[call] })
			err = errors.Join(err, files.Replace(session, kept))
		}
		return err
	}, err
}
