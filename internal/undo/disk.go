package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

const (
	stagedPrefix = ".herma-undo-"
	// ownerRights are what undo needs of a folder while it works in it.
	ownerRights fs.FileMode = 0o700
)

// stagedIn is where the new content waits in a folder above the path. The name is the same at every run.
func (c *Change) stagedIn(dir string) string {
	name, _ := fsutil.Within(dir, c.Path)
	return filepath.Join(dir, stagedPrefix+string(filehistory.Sum(name))[:24])
}

// isWritten reports whether the change makes a new file, link or folder.
func (c *Change) isWritten() bool {
	return c.Pending() && c.to.Kind != witness.Absent && c.movedFrom == nil && !c.found.SameContent(c.to)
}

// stage makes the new file, link or folder in the nearest folder that exists and can be written. A file that was a hard
// link of an earlier one of twins becomes one again.
func (c *Change) stage(d *disk, twins map[witness.State]*Change) (err error) {
	for dir := filepath.Dir(c.Path); ; dir = filepath.Dir(dir) {
		if d.isFolder(dir) {
			c.staged = c.stagedIn(dir)
			if err = c.whileOpen(
				dir,
				func() error { return c.create(twins) },
			); !errors.Is(err, fs.ErrPermission) ||
				!d.willOpen[dir] {
				return err
			}
		}
		if dir == filepath.Dir(dir) {
			return cmp.Or(err, fs.ErrNotExist)
		}
	}
}

func (c *Change) create(twins map[witness.State]*Change) error {
	mode := c.to.Mode
	var err error
	switch twin := twins[c.to]; {
	case c.to.Kind == witness.Link:
		return cmp.Or(os.Symlink(string(c.to.Target), c.staged), c.giveOwner())
	case c.to.Kind == witness.Folder:
		mode, err = mode|ownerRights, os.Mkdir(c.staged, ownerRights)
	case twin != nil && os.Link(twin.staged, c.staged) == nil:
		return nil
	default:
		var f *os.File
		if f, err = os.OpenFile(c.staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateMode); err == nil {
			err = cmp.Or(c.content(f), f.Sync(), f.Close())
		}
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(c.giveOwner(), os.Chmod(c.staged, mode)); err != nil {
		return err
	}
	if c.to.Identity != "" {
		twins[c.to] = c
	}
	return nil
}

// giveOwner gives the staged path the owner of the file that it replaces. What comes back gets its earlier owner, or
// its folder's, if this account may give it away.
func (c *Change) giveOwner() error {
	if c.found.Kind == witness.File && c.to.Kind == witness.File {
		return setOwner(c.staged, c.found)
	}
	if c.to.Identity == "" && c.to.Kind == witness.File { // a log holds no owner
		_ = fsutil.Adopt(c.staged)
	} else {
		_ = setOwner(c.staged, c.to)
	}
	return nil
}

// swap makes the change, unless the path moved on while the user read the plan.
func (c *Change) swap() error {
	for _, needed := range c.needs {
		if needed.Action == Leave {
			return fmt.Errorf("%s was not put back", needed.Path)
		}
	}
	release, err := hermes.LockFile(c.Path)
	if err != nil {
		return err
	}
	defer release()
	planned, d := c.to, newDisk()
	if c.inspect(d); !c.Pending() {
		return nil
	}
	switch {
	case c.to.Kind != witness.Absent && !d.isFolder(filepath.Dir(c.Path)):
		return errors.New("its folder is gone, or has become a link or a file")
	case c.Action == Remove:
		return os.Remove(c.Path)
	case c.found.SameContent(c.to):
		return os.Chmod(c.Path, c.to.Mode)
	case c.movedFrom != nil:
		return c.moveBack()
	case c.staged == "": // only its mode was to change
		return errors.New("it has changed since")
	case c.to.Sum != planned.Sum: // a job has run meanwhile
		if err := cmp.Or(os.Remove(c.staged), c.create(map[witness.State]*Change{})); err != nil {
			return err
		}
	}
	return c.whileOpen(filepath.Dir(c.staged), func() error { return c.takePlace(c.staged) })
}

// takePlace renames something to the path. A folder can neither replace nor be replaced in one step.
func (c *Change) takePlace(from string) error {
	if c.found.Kind == witness.Folder ||
		c.found.Kind != witness.Absent && c.to.Kind != witness.File && c.to.Kind != witness.Link {
		if beside := c.stagedIn(filepath.Dir(c.Path)); from == c.staged && from != beside { // where inspect looks for it
			if err := os.Rename(from, beside); err != nil {
				return err
			}
			from, c.staged = beside, beside
		}
		if err := os.Remove(c.Path); err != nil {
			return err
		}
	}
	return os.Rename(from, c.Path)
}

// moveBack takes the content from the path that it was moved to, whose own change then starts from nothing.
func (c *Change) moveBack() error {
	holder := c.movedFrom
	if err := holder.look(newDisk()); err != nil || !holder.found.SameContent(c.to) {
		return cmp.Or(err, fmt.Errorf("it was moved to %s, which has changed since", holder.Path))
	}
	if err := c.whileOpen(filepath.Dir(holder.Path), func() error { return c.takePlace(holder.Path) }); err != nil {
		return err
	}
	holder.from, holder.isMovedAway = witness.State{}, false
	if c.to.Kind == witness.File {
		return os.Chmod(c.Path, c.to.Mode)
	}
	return nil
}

// Apply carries the plan out, and turns each change that could not be made into a Leave. An undo
// first keeps what it replaces under the folder. With an error, no file of the user's has changed.
// The caller holds the store's lock.
func (p *Plan) Apply(folder string) error {
	defer func() {
		for _, c := range p.Files {
			if c.staged != "" {
				_ = c.whileOpen(filepath.Dir(c.staged), func() error { return os.Remove(c.staged) })
			}
		}
	}()
	if err := p.stageAll(); err != nil {
		return err
	}
	if p.redoes == "" {
		if err := p.keep(folder); err != nil {
			return fmt.Errorf("no file was changed, for the present ones cannot be kept: %w", err)
		}
	}
	planned := slices.DeleteFunc(slices.Clone(p.Files), func(c *Change) bool { return !c.Pending() })
	for _, do := range p.operations() {
		do()
	}
	if p.Kept != "" && p.Pending() == 0 && !slices.ContainsFunc(planned, (*Change).isDisturbed) {
		discardUndo(p.Kept)
		p.Kept = ""
	}
	touched := map[string]bool{}
	for _, c := range p.Files {
		if dir := filepath.Dir(c.Path); c.Pending() && !touched[dir] {
			touched[dir] = true
			_ = fsutil.SyncDir(dir) // the change is made, even where a folder cannot be synced
		}
	}
	if p.redoes != "" && p.Count(Leave) == 0 {
		discardUndo(p.redoes)
	}
	return nil
}

// isDisturbed reports whether a path no longer stands as the sessions left it, as after half of a change.
func (c *Change) isDisturbed() bool { return c.look(newDisk()) != nil || !isAlike(c.found, c.from) }

// whileOpen lets the owner write into a read-only folder for the length of one operation.
func (c *Change) whileOpen(dir string, do func() error) error {
	info, err := os.Lstat(dir)
	isReadOnly := err == nil && info.Mode()&ownerRights != ownerRights && newDisk().isFolder(dir)
	if isReadOnly && !c.isLogged() && os.Chmod(dir, info.Mode()|ownerRights) == nil {
		defer func() { _ = os.Chmod(dir, info.Mode()) }() // what has just worked on it will again
	}
	return do()
}

// stageAll clears up after an undo that was killed, and makes everything new. What cannot be had is left, with all
// that depends on it.
func (p *Plan) stageAll() error {
	d, twins, byPath := newDisk(), map[witness.State]*Change{}, map[string]*Change{}
	cleared := map[string]bool{}
	for _, c := range p.Files {
		byPath[c.Path], d.willOpen[c.Path] = c, c.Pending()
		for dir := filepath.Dir(c.Path); c.Action != Leave && !cleared[dir]; dir = filepath.Dir(dir) {
			cleared[dir] = true
			if d.isFolder(dir) {
				c.clearStaged(dir)
			}
		}
	}
	for _, c := range p.Files {
		if !c.isWritten() {
			continue
		}
		switch err := c.stage(d, twins); {
		case errors.Is(err, fs.ErrPermission), errors.Is(err, blob.ErrDamaged), errors.Is(err, fs.ErrNotExist):
			c.leave("%v", err)
		case err != nil:
			return fmt.Errorf("no file was changed, for %s cannot be written: %w", c.Path, err)
		}
	}
	return nil
}

func (c *Change) clearStaged(dir string) {
	entries, _ := os.ReadDir(dir) // staging reports a folder that cannot be used
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagedPrefix) {
			_ = c.whileOpen(dir, func() error { return os.Remove(filepath.Join(dir, entry.Name())) })
		}
	}
}

// operations are the changes of the disk, in their order. After each, every path stands as before or as planned, but
// that a folder may still be open to its owner.
//
// Folders are made from the top down, then contents are moved back, and then files are written. Removals come last, from
// the bottom up, so that a moved file is never under neither name.
func (p *Plan) operations() (operations []func()) {
	pending := slices.DeleteFunc(slices.Clone(p.Files), func(c *Change) bool { return !c.Pending() })
	depth := func(c *Change) int { return strings.Count(c.Path, string(filepath.Separator)) }
	slices.SortStableFunc(pending, func(a, b *Change) int { return depth(a) - depth(b) })
	var folders, moves, writes, removals, modes []func()
	for _, c := range pending {
		swap := func() { c.attempt(func() error { return c.whileOpen(filepath.Dir(c.Path), c.swap) }) }
		isFolder := c.found.Kind == witness.Folder
		if isFolder && c.found.Mode&ownerRights != ownerRights {
			folders = append(folders, c.open)
		}
		switch {
		case c.to.Kind == witness.Folder && isFolder:
			modes = append(modes, swap)
		case c.to.Kind == witness.Folder:
			folders = append(folders, swap)
			modes = append(modes, func() { c.attempt(func() error { return os.Chmod(c.Path, c.to.Mode) }) })
		case c.to.Kind == witness.Absent || isFolder:
			removals = append(removals, swap)
		case c.movedFrom != nil:
			moves = append(moves, swap)
		default:
			writes = append(writes, swap)
		}
	}
	slices.Reverse(removals)
	slices.Reverse(modes)
	return slices.Concat(folders, moves, writes, removals, modes)
}

// attempt does a part of a change that is still pending, and leaves the change if that fails.
func (c *Change) attempt(do func() error) {
	action := c.Action
	if !c.Pending() {
		return
	}
	if err := do(); err != nil {
		c.leave("%v", err)
	} else if c.Action != Leave {
		c.Action = action // also if an earlier operation has done it
	}
}

// open lets the owner write into a folder until its own change is made.
func (c *Change) open() {
	if newDisk().isFolder(c.Path) && os.Chmod(c.Path, c.from.Mode|ownerRights) == nil {
		c.from.Mode |= ownerRights
	}
}
