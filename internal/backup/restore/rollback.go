package restore

import (
	"path"
	"path/filepath"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
)

// A Link led from the home to a folder outside it.
type Link struct {
	// Target is the link's text, and Folder the real path that it led to.
	Target string `json:"target"`
	Folder string `json:"folder"`
}

func (s *restorer) isRollback() bool { return s.Touched != nil }

// relink turns the folders that stand for links back into links.
func (s *restorer) relink() {
	for _, it := range s.items {
		if link, ok := s.Links[it.Path]; ok && it.Type == archive.Dir {
			it.Type, it.Link = archive.Symlink, link.Target
		}
	}
}

// top returns the folder that a path belongs in, which is the home unless it lay behind a link,
// and the rest of the path.
func (p *plan) top(name string) (folder, inner string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if link, ok := p.links[dir]; ok {
			return link.Folder, name[len(dir)+1:]
		}
		// A profile that is a link to another disk is a part of the home.
		if homefiles.IsProfileFolder(dir) {
			if folder := fsutil.RealPath(filepath.Join(p.root, dir)); !fsutil.Holds(p.root, folder) {
				return folder, name[len(dir)+1:]
			}
		}
	}
	return p.root, name
}

// lacksIndex reports whether a rollback has a search index to fill.
func (s *restorer) lacksIndex(c *pair) bool {
	if !s.isRollback() {
		return false
	}
	tables, _ := dbcopy.Unindexed(c.dest) // what cannot be read cannot be filled
	return len(tables) > 0
}

// rollBack chooses a file's strategy in a rollback. What was touched returns to the backup's state,
// what changed only later stays, and sessions, memories, jobs and variables made since are kept.
func (c *pair) rollBack(p *plan, touched bool, after *state) {
	if c.local.Type == "" {
		return
	}
	switch {
	case c.format == sessions && c.local.Type == archive.File && c.checkLocal() == nil && c.local.contents.Hermes:
		c.strategy = Merge
	case c.format == sessions:
		c.strategy = Replace
		p.notef("%s was damaged and is set aside, with any session made since the backup", c.Path)
	case touched, c.isUnusable():
		c.strategy = Replace
		switch c.format {
		case memory:
			c.theirs, _ = conf.MergeMemory(c.theirs, c.ours)
		case dotenv:
			c.theirs = conf.MergeEnv(c.theirs, c.ours).Text
		case jobs:
			c.theirs = conf.RevertJobs(c.ours, c.theirs)
		}
		if c.isText() {
			after.Sum = hashText(c.theirs)
		}
	case c.isText():
		c.strategy = Merge
	default:
		c.strategy = Skip
	}
}

// isUnusable reports whether the local file is of no use, whoever made it so.
func (c *pair) isUnusable() bool {
	var err error
	switch c.format {
	case config:
		_, err = conf.MergeConfig(c.ours, c.theirs)
	case jobs:
		_, err = conf.Jobs(c.ours)
	}
	return err != nil || c.format == database && !c.local.Database || c.isEmptied()
}

// WasUndone reports whether the restore with this undo folder has been taken back.
func WasUndone(folder string) bool {
	j, err := readJournal(folder)
	return err == nil && j.Status == undone
}
