package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/running"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

// Undone says what Undo did, or would do.
type Undone struct {
	Home     string    `json:"home"`
	Archive  string    `json:"archive"`
	Restored time.Time `json:"restored"`
	DryRun   bool      `json:"dryRun"`
	PutBack  []string  `json:"putBack"`
	Removed  []string  `json:"removed"`
	// Later has the files that changed after the restore, and where their later state is kept.
	Later []Later `json:"changedSince"`
	// Sessions counts those that Hermes wrote after the restore, which stay in the home.
	Sessions int `json:"sessionsCarriedOver"`
}

// Later is a copy of a file as it was just before the undo. A dry run makes none.
type Later struct {
	Path string `json:"path"`
	Copy string `json:"copy,omitempty"`
}

// Undo takes back the home's last restore, together with the unfinished ones just before it.
// Whatever has changed since is copied first, and newer sessions are carried over.
func Undo(ctx context.Context, t Target) (*Undone, error) {
	_, home, _, err := t.homes()
	if err != nil {
		return nil, err
	}
	if !t.DryRun {
		release, err := t.lock(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	journals, err := t.lastRestore(home)
	if err != nil {
		return nil, err
	}
	for _, j := range journals {
		for _, st := range j.Steps {
			if path := string(st.Path); st.isDatabase() && (running.InUse(path) || running.Any(hermes.At(filepath.Dir(path)))) {
				return nil, fmt.Errorf("cannot undo while Hermes is running and uses %s: stop Hermes first\nNothing was changed",
					st.Name)
			}
			if st.Before.Type == archive.File && !fsutil.Reachable(j.before(st)) {
				return nil, fmt.Errorf("cannot undo: %s is gone\nNothing was changed", j.before(st))
			}
		}
	}
	u := &Undone{
		Home:     string(journals[0].Home),
		Archive:  string(journals[0].Archive),
		Restored: journals[0].Time,
		DryRun:   t.DryRun,
	}
	for _, j := range journals {
		if err := u.revert(ctx, j); err != nil {
			j.removeTemporaries()
			return nil, fmt.Errorf("the undo stopped part of the way: %w\nEvery file is whole. Run it again to finish", err)
		}
		for _, st := range j.Steps {
			if path := string(st.Path); st.Before.Database && !t.DryRun {
				_ = t.noteIndexing(path, path) // a database that cannot be read has no index to finish
			}
		}
	}
	slices.Sort(u.PutBack)
	slices.Sort(u.Removed)
	return u, nil
}

// lastRestore returns the journals to take back, the newest first.
func (t Target) lastRestore(home string) (journals []*journal, err error) {
	dirs, _, err := t.history()
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Backward(dirs) {
		if !fsutil.Reachable(filepath.Join(dir, journalFile)) {
			continue
		}
		j, err := readJournal(dir)
		if err != nil {
			return nil, err
		}
		if j.Status == undone || !j.isOf(home) {
			continue
		}
		if len(journals) > 0 && (j.Status == done || j.Archive != journals[0].Archive) {
			break
		}
		journals = append(journals, j)
	}
	if len(journals) == 0 {
		return nil, fmt.Errorf("there is no restore of %s to undo", home)
	}
	return journals, nil
}

// isOf reports whether the restore went into a home, or into one of its profiles.
func (j *journal) isOf(home string) bool {
	restored := fsutil.RealPath(string(j.Home))
	return restored == fsutil.RealPath(home) || filepath.Dir(restored) == fsutil.RealPath(filepath.Join(home, "profiles"))
}

// revert takes back the steps of one journal, the last first.
func (u *Undone) revert(ctx context.Context, j *journal) error {
	// Each attempt has a folder of its own, so that none overwrites what another has kept.
	later := filepath.Join(j.dir, "after")
	later += fsutil.FreeSuffix(later)
	for _, st := range j.Steps {
		if path := string(st.Path); st.After.Type == archive.Dir && st.After.Mode&0o700 != 0o700 && !u.DryRun {
			_ = os.Chmod(path, st.After.Mode|0o700) // removing what is in it reports a failure
		}
	}
	var folders []string
	for _, st := range slices.Backward(j.Steps) {
		if err := cmp.Or(ctx.Err(), u.revertStep(ctx, j, st, keptAt(later, st.Name))); err != nil {
			return fmt.Errorf("%s: %w", st.Path, err)
		}
		folders = append(folders, filepath.Dir(string(st.Path)))
	}
	if u.DryRun {
		return nil
	}
	j.Status = undone
	return cmp.Or(syncFolders(slices.DeleteFunc(folders, func(dir string) bool { return !fsutil.Reachable(dir) })), j.save())
}

func (u *Undone) revertStep(ctx context.Context, j *journal, st *step, later string) error {
	path := string(st.Path)
	now, err := stateOf(path)
	// A damaged database and the sound one that replaced it can have the same rows.
	mended := st.isDatabase() && now.same(st.After)
	isAsBefore := now.same(st.Before) && (now.Mode == st.Before.Mode || now.Type != archive.File)
	switch {
	case err != nil, isAsBefore && !mended:
		return err
	case st.After.Type == archive.Dir:
		if now.Type == archive.Dir && !u.DryRun {
			_ = os.Remove(path) // one that has gained files stays
		}
		return nil
	case fsutil.RealPath(filepath.Dir(path)) != filepath.Dir(path),
		now.Type != "" && now.Type != archive.File && !now.same(st.After):
		u.Later = append(u.Later, Later{Path: string(st.Name), Copy: path}) // it has become a link or a folder, and stays
		return nil
	}
	changed := now.Type != "" && !now.same(st.After)
	if st.Before.Type == "" {
		u.Removed = append(u.Removed, string(st.Name))
	} else {
		u.PutBack = append(u.PutBack, string(st.Name))
	}
	if u.DryRun {
		if changed {
			u.Later = append(u.Later, Later{Path: string(st.Name)})
		}
		return nil
	}
	if changed {
		if err := cmp.Or(saveCopy(path, now, later), syncTree(j.dir)); err != nil {
			return err
		}
		u.Later = append(u.Later, Later{Path: string(st.Name), Copy: later})
	}
	return u.putBack(ctx, j, st, now, later)
}

// putBack returns a path, which is in the state now, to what it was before the step. If it has changed since the
// restore, later is its copy.
func (u *Undone) putBack(ctx context.Context, j *journal, st *step, now state, later string) (err error) {
	path := string(st.Path)
	if st.Before.Type == "" {
		if st.isDatabase() {
			if err := clearSideFiles(path, now); err != nil {
				return err
			}
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		return j.putBackSideFiles(st)
	}
	if err := fsutil.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if st.Before.Type == archive.Symlink {
		err = st.link(string(st.Before.Link))
	} else if err = fsutil.CopyNew(j.before(st), st.temporary()); err == nil {
		if !now.same(st.After) && now.contents.Hermes && len(st.Prints) > 0 {
			err = u.carryOver(ctx, st, later)
		}
		err = cmp.Or(err, st.finish(st.Before))
	}
	if err != nil {
		return err
	}
	if swapped, err := st.swap(now); err != nil || !swapped {
		return cmp.Or(err, errors.New("it changed during the undo"))
	}
	return j.putBackSideFiles(st)
}

// putBackSideFiles is for a database that could not be read, and may need its journal to be mended.
func (j *journal) putBackSideFiles(st *step) error {
	for _, suffix := range sqlite.SideSuffixes {
		if kept := j.before(st) + suffix; st.After.Database && !st.Before.Database && fsutil.Reachable(kept) {
			side := string(st.Path) + suffix
			if err := cmp.Or(fsutil.CopyNew(kept, side), fsutil.Adopt(side)); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryOver merges into the old database the sessions that did not come from the backup.
func (u *Undone) carryOver(ctx context.Context, st *step, later string) error {
	if statedb.Sound(st.temporary()) != nil {
		return nil // they are in the copy that the report names
	}
	merged, err := dbcopy.Merge(ctx, st.temporary(), later, dbcopy.MergeOptions{Except: st.Prints})
	if err == nil {
		u.Sessions += merged.Changes()
	}
	return err
}
