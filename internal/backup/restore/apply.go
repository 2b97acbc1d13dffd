package restore

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/running"
	"herma/internal/hermes/sqlite"
)

// apply carries out a plan. If it fails before anything was replaced, it leaves no trace.
func (s *restorer) apply(ctx context.Context, p *plan) error {
	if err := cmp.Or(s.finishDatabases(ctx, p), ctx.Err()); err != nil {
		return fmt.Errorf("cannot restore %s: %w\nNothing was changed", s.Name, err)
	}
	j := &journal{
		Version: journalVersion,
		Status:  started,
		Time:    s.Now(),
		Archive: name(s.Name),
		Home:    name(s.home),
		Steps:   p.steps,
	}
	if err := s.begin(j); err != nil {
		return fmt.Errorf("cannot keep a copy of what would be replaced: %w\nNothing was changed", err)
	}
	touched := false
	err := s.writeBeside(ctx, j)
	if err == nil {
		touched, err = s.mergeSessions(ctx, p)
	}
	if err == nil {
		touched = true
		err = s.commit(p, j)
	}
	if err == nil {
		j.Status, p.Kept = done, j.dir
		err = j.save()
	}
	if err == nil {
		return nil
	}
	j.removeTemporaries()
	if touched {
		return fmt.Errorf("the restore stopped part of the way: %w\n"+
			"Every file is whole. Run it again to finish, or 'herma restore --undo' to go back", err)
	}
	for _, st := range slices.Backward(j.Steps) {
		if st.After.Type == archive.Dir {
			_ = os.Remove(string(st.Path))
		}
	}
	_ = os.Remove(filepath.Join(j.dir, journalFile)) // first, so that Undo never finds half a folder
	_ = os.RemoveAll(j.dir)
	return fmt.Errorf("cannot write to %s: %w\nNothing was changed", s.home, err)
}

// finishDatabases readies the staged databases that go in whole.
func (s *restorer) finishDatabases(ctx context.Context, p *plan) (err error) {
	for _, st := range slices.Clone(p.steps) {
		c := st.pair
		if c == nil || !c.isDatabase() {
			continue
		}
		if c.format == sessions && st.Before.contents.Hermes {
			if st.Prints, err = dbcopy.Prints(c.staged); err != nil {
				return err
			}
		}
		if st.Merge || c.Database == nil {
			continue
		}
		skipped, err := s.index(ctx, c)
		if err != nil && (ctx.Err() != nil || sqlite.IsDiskFull(err)) {
			return fmt.Errorf("%s: %w", c.Path, err)
		}
		if err != nil {
			p.problemf("%s was not restored: %v", c.Path, err)
			p.drop(st)
		}
		for _, table := range skipped {
			p.notef("the search index %s needs Hermes's own tokenizer, and is left for Hermes to build", table)
		}
	}
	return nil
}

// index gives a staged database its search index, or the means to get it once it is in place.
func (s *restorer) index(ctx context.Context, c *pair) (skipped []string, err error) {
	build := dbcopy.DeferIndex
	if !s.IndexLater || c.Size <= smallDatabase {
		s.Progress(fmt.Sprintf("indexing %d messages for search", c.Database.Messages), 0, 0)
		build = dbcopy.Reindex
	}
	if skipped, err = build(ctx, c.staged, c.Database.Index, c.Database.WAL); err == nil && c.format == sessions {
		err = s.noteIndexing(c.staged, c.dest)
	}
	return skipped, err
}

// begin keeps what will be replaced, and writes the journal. Both appear in one step.
func (s *restorer) begin(j *journal) error {
	s.Progress("keeping what is replaced", 0, 0)
	j.dir = filepath.Join(s.stage, "journal")
	_, final, err := s.history()
	if err := cmp.Or(err, os.Mkdir(j.dir, 0o700)); err != nil {
		return err
	}
	for _, st := range j.Steps {
		if st.Before.Type == archive.File || st.isDatabase() {
			if err := saveCopy(string(st.Path), st.Before, j.before(st)); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(j.save(), syncTree(j.dir)); err != nil {
		return err
	}
	if err := os.Rename(j.dir, final); err != nil {
		return err
	}
	j.dir = final
	return fsutil.SyncDir(s.journals())
}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		return fsutil.SyncDir(path)
	})
}

// writeBeside makes the folders, and puts each new file beside its place.
func (s *restorer) writeBeside(ctx context.Context, j *journal) error {
	for _, st := range j.Steps {
		if st.After.Type == archive.Dir {
			// herma's own folder may have made a parent since the plan.
			if err := fsutil.MkdirAll(string(st.Path)); err != nil {
				return err
			}
		}
	}
	var written atomic.Int64
	return inParallel(j.Steps, func(st *step) (err error) {
		s.Progress("writing", written.Add(1), int64(len(j.Steps)))
		switch c := st.pair; {
		case c == nil || st.Merge || ctx.Err() != nil:
			return ctx.Err()
		case c.Type == archive.Symlink:
			return st.link(c.Link)
		case c.isText():
			err = os.WriteFile(st.temporary(), []byte(c.theirs), 0o600)
		case os.Rename(c.staged, st.temporary()) != nil: // another file system
			err = fsutil.CopyNew(c.staged, st.temporary())
		}
		return cmp.Or(err, st.finish(st.After))
	})
}

// mergeSessions also reports whether anything may have been written.
func (s *restorer) mergeSessions(ctx context.Context, p *plan) (touched bool, err error) {
	for _, st := range p.steps {
		if !st.Merge {
			continue
		}
		c := st.pair
		live := s.busy(c)
		options := s.mergeOptions(c)
		options.Live = live
		options.Progress = func(done, total int) { s.Progress("merging "+c.Path, int64(done), int64(total)) }
		merged, err := dbcopy.Merge(ctx, c.dest, c.staged, options)
		if err != nil {
			return touched || live, fmt.Errorf("merge into %s: %w", c.Path, err)
		}
		touched, *c.change.Sessions = true, *merged
		// Beside a running Hermes the result is not the restore's alone, and Undo must not think so.
		if after, err := stateOf(c.dest); err == nil && !live && !running.InUse(c.dest) {
			st.After.Sum = after.Sum
		}
	}
	return touched, nil
}

// commit renames the new files into place, except over what has changed since the plan.
func (s *restorer) commit(p *plan, j *journal) error {
	var made []*step
	var folders []string
	for _, st := range j.Steps {
		if st.pair != nil && !st.Merge {
			swapped, err := st.swap(st.Before)
			if err != nil {
				return err
			}
			if !swapped {
				p.problemf("%s changed during the restore, and was left alone: run this again", st.Name)
				p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool { return c.Path == string(st.Name) })
				continue
			}
		}
		made = append(made, st)
		folders = append(folders, filepath.Dir(string(st.Path)))
	}
	j.removeTemporaries()
	j.Steps = made
	if err := syncFolders(folders); err != nil {
		return err
	}
	for _, st := range slices.Backward(made) {
		if st.After.Type == archive.Dir {
			if err := finishFolder(string(st.Path), st.After); err != nil {
				return err
			}
		}
	}
	return nil
}

// finishFolder gives a new folder its time and mode. A folder that its group shares stays shared.
func finishFolder(path string, s state) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	mode := s.Mode | info.Mode()&(0o070|fs.ModeSetgid)
	return cmp.Or(os.Chtimes(path, s.ModTime, s.ModTime), os.Chmod(path, mode))
}

// swap renames the temporary file into place if the place is still in the expected state.
func (st *step) swap(expected state) (bool, error) {
	path := string(st.Path)
	release, err := hermes.LockFile(path)
	if err != nil {
		return false, err
	}
	defer release()
	now, err := stateOf(path)
	if err != nil || !now.same(expected) || st.isDatabase() && running.InUse(path) {
		return false, err
	}
	if st.isDatabase() {
		if err := clearSideFiles(path, now); err != nil {
			return false, err
		}
	}
	return true, os.Rename(st.temporary(), path)
}
