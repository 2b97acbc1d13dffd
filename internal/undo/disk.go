package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/undo/filehistory"
)

// staged is where a file's new content waits. The name is the same at every run, so that the next
// run clears up after one that was killed.
func (c *Change) staged() string {
	return filepath.Join(filepath.Dir(c.Path), ".herma-undo-"+filehistory.Sum(filepath.Base(c.Path)).Short())
}

// stage writes the new content beside the file, with the file's mode and owner.
func (c *Change) stage() error {
	f, err := os.OpenFile(c.staged(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateMode)
	if err != nil {
		return err
	}
	_, err = f.WriteString(c.content)
	if info, statErr := os.Lstat(c.Path); statErr == nil {
		err = errors.Join(err, keepOwner(f, info))
	} else if folder, statErr := os.Stat(filepath.Dir(c.Path)); statErr == nil {
		_ = keepOwner(f, folder) // for root, undoing in a user's folder; nobody else may
	}
	return errors.Join(err, f.Chmod(c.mode), f.Sync(), f.Close())
}

// swap makes the change, unless the file moved on while the user read the plan.
func (c *Change) swap() error {
	now := Change{Path: c.Path, From: c.From, To: c.To}
	now.inspect()
	if !now.Pending() {
		c.Action, c.Reason = now.Action, now.Reason
		return nil
	}
	var err error
	switch {
	case c.needs != nil && c.needs.Action == Leave:
		return fmt.Errorf("%s was not put back", c.needs.Path)
	case c.Action == Remove:
		err = os.Remove(c.Path)
	default:
		err = os.Rename(c.staged(), c.Path)
	}
	if err == nil {
		_ = fsutil.SyncDir(filepath.Dir(c.Path)) // the change is made, even where a folder cannot be synced
	}
	return err
}

// Apply carries the plan out, and turns each change that could not be made into a Leave. An undo
// first keeps what it replaces under the folder. With an error, no file of the user's has changed.
// The caller holds the store's lock.
func (p *Plan) Apply(folder string) error {
	var writes, removals []*Change
	for _, c := range p.Files {
		if c.Pending() || c.Action == Already {
			_ = os.Remove(c.staged())
		}
		if c.Action == Remove {
			removals = append(removals, c)
		} else if c.Pending() {
			writes = append(writes, c)
		}
	}
	defer func() {
		for _, c := range writes {
			_ = os.Remove(c.staged())
		}
	}()
	for _, c := range writes {
		if err := c.stage(); errors.Is(err, fs.ErrPermission) {
			c.leave("%v", err)
		} else if err != nil {
			return fmt.Errorf("no file was changed, for %s cannot be written: %w", c.Path, err)
		}
	}
	if p.redoes == "" {
		if err := p.keep(folder); err != nil {
			return fmt.Errorf("no file was changed, for the present ones cannot be kept: %w", err)
		}
	}
	// Removals come last, so that a moved file is never under neither name.
	for _, c := range append(writes, removals...) {
		if !c.Pending() {
			continue
		}
		if err := c.swap(); err != nil {
			c.leave("%v", err)
		}
	}
	if p.redoes != "" && p.Count(Leave) == 0 {
		_ = os.Remove(filepath.Join(p.redoes, journalFile)) // first, so that half a folder is never read
		_ = os.RemoveAll(p.redoes)
	}
	return nil
}
