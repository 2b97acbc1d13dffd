package undo

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/running"
	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// disk remembers, for the length of one look, what costs time to find out.
type disk struct {
	folders map[string]bool
	inUse   map[string]bool
	// willOpen are the folders that the plan makes writable, if they are not.
	willOpen map[string]bool
}

func newDisk() *disk {
	return &disk{folders: map[string]bool{}, inUse: map[string]bool{}, willOpen: map[string]bool{}}
}

// isFolder reports whether a path is a folder that no link leads to.
func (d *disk) isFolder(dir string) bool {
	is, isKnown := d.folders[dir]
	if !isKnown {
		if parent := filepath.Dir(dir); parent == dir || d.isFolder(parent) {
			info, err := os.Lstat(dir)
			is = err == nil && info.IsDir() || errors.Is(err, fs.ErrPermission)
		}
		d.folders[dir] = is
	}
	return is
}

// look finds how the path stands. It follows no link, so below one there is nothing.
func (c *Change) look(d *disk) error {
	c.found, c.links = witness.State{}, 0
	if !d.isFolder(filepath.Dir(c.Path)) {
		return nil
	}
	info, err := os.Lstat(c.Path)
	if err != nil {
		return fsutil.IgnoreMissing(err)
	}
	c.found, c.links = track.StateOf(c.Path, info), track.LinksOf(info)
	whole := track.SkippedState(c.Path, info)
	mayFit := func(s witness.State) bool { return s.HasSum() && (s.Size == info.Size() || s.Identity == "") }
	switch {
	case whole.SameContent(c.from) || whole.SameContent(c.to):
		c.found = whole
	case c.found.Kind == witness.File && (mayFit(c.from) || mayFit(c.to)):
		hash := sha256.New()
		if err = fsutil.CopyTo(hash, c.Path); err == nil {
			c.found.Sum = blob.Sum(hash.Sum(nil))
		} else if c.found.SameContent(c.from) && c.found.SameContent(c.to) { // only its mode is to change
			err = nil
		}
	}
	return err
}

// inspect chooses the action from what is on disk.
func (c *Change) inspect(d *disk) {
	if c.jobs != nil {
		c.inspectJobs()
		return
	}
	err := c.look(d)
	// Where one kind takes the place of another, a kill can fall between the removal and the rename.
	wasCutShort := c.found.Kind == witness.Absent && fsutil.Exists(c.stagedIn(filepath.Dir(c.Path)))
	isAsLeft := isAlike(c.found, c.from) || wasCutShort && c.from.Kind != c.to.Kind
	switch {
	case err != nil:
		c.leave("%v", err)
	case isAlike(c.found, c.to):
		c.Action, c.Reason = Already, ""
	case !isAsLeft && c.found.Kind == witness.Absent:
		c.leave("it has been deleted since")
	case !isAsLeft:
		c.leave("it has changed since")
	case c.found.Kind == witness.Absent:
		c.Action = Recreate
	case c.to.Kind == witness.Absent:
		c.Action = Remove
	default:
		c.Action = Restore
	}
}

// databaseObstacle says why a database, or a file that SQLite keeps beside one, is left. They are reverted together or
// not at all, since a journal that does not belong to a database damages it.
func (c *Change) databaseObstacle(d *disk, byPath map[string]*Change) string {
	if c.found.Kind != witness.File && c.to.Kind != witness.File {
		return ""
	}
	database := track.DatabaseOf(c.Path)
	if database == "" {
		return ""
	}
	if _, isKnown := d.inUse[database]; !isKnown {
		d.inUse[database] = running.InUse(database)
	}
	if d.inUse[database] {
		return "it is a database that is open: close the program that uses it, and undo again"
	}
	for _, suffix := range []string{"", "-wal", "-journal"} {
		part := byPath[database+suffix]
		isLaterJournal := part == nil && suffix != "" && c.Path == database && fsutil.Head(database+suffix, 1) != ""
		if isLaterJournal || part != nil && part.Action == Leave {
			return "it is one database with " + filepath.Base(database) + suffix + ", which stays"
		}
	}
	return ""
}
