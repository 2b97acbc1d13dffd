package restore

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/install"
	"herma/internal/hermes/statedb"
)

// incoming returns the state that the item would leave if it took its place.
func (c *pair) incoming(p *plan) (s state, err error) {
	s = state{Type: c.Type, Sum: c.SHA256, Link: name(c.Link), Mode: c.Mode, ModTime: c.ModTime}
	switch {
	case c.isDatabase():
		s.Database, s.Sum = true, c.contents.Sum
	case c.isText():
		if c.local.Type == archive.File {
			data, err := os.ReadFile(c.dest)
			if err != nil {
				return s, err
			}
			c.ours = string(data)
			c.local.Sum = hashText(c.ours)
		}
		c.unblank(p)
		s.Sum = hashText(c.theirs)
	case c.Type == archive.File && s.Sum == "":
		s.Sum, err = hashFile(c.staged)
	}
	return s, err
}

// count returns the units of its section that each side has.
func (c *pair) count() (here, backup int) {
	switch {
	case c.format == config:
		return conf.CountSettings(c.ours), conf.CountSettings(c.text)
	case c.format == dotenv:
		return len(conf.EnvValues(c.ours)), len(conf.EnvValues(c.text))
	case c.format == memory:
		return len(conf.MemoryEntries(c.ours)), len(conf.MemoryEntries(c.text))
	case c.format == jobs:
		return conf.CountJobs(c.ours), conf.CountJobs(c.text)
	case c.format == sessions:
		return c.local.contents.Sessions, c.contents.Sessions
	case c.section != "other":
		return 0, 0
	case c.local.Type == "":
		return 0, 1
	}
	return 1, 1
}

// checkLocal returns an error if the local database is damaged.
func (c *pair) checkLocal() error {
	if err := statedb.Sound(c.dest); err != nil || c.local.Database {
		return err
	}
	return errors.New("not all of it can be read")
}

// resolveConflict sets the action for a file that the two sides have differently. It leaves it
// empty if the local file already has all that the other has.
func (s *restorer) resolveConflict(ctx context.Context, p *plan, c *pair, st *step) error {
	class, blanked := homefiles.Classify(c.Path), len(c.Blanked) > 0 && c.format != config && c.format != dotenv
	action := ActionKept
	switch {
	case s.lacksSessions(c):
	case c.strategy == Replace && !blanked:
		action = ActionReplaced
		c.noteReplacedRows(p)
	case c.local.Type != c.Type || c.Type == archive.Symlink:
		p.notef("%s differs here and one side is a link, so yours stays: --strategy replace takes the backup's", c.Path)
	case c.isText():
		c.mergeText(p)
		st.After.Sum = hashText(c.theirs)
		if c.format == memory && c.change.Action == ActionMerged {
			s.checkMemoryLimit(p, c)
		}
		return nil
	case c.isEmptied(), c.isEmptyDatabase() && !s.busy(c):
		action = ActionReplaced
	case c.format == sessions:
		return s.previewSessions(ctx, p, c, st)
	case c.local.Database && c.format != database, class == homefiles.SignIn, class == homefiles.Regenerable:
	case blanked:
		if fits(c.staged, c.dest) {
			return nil
		}
		p.notef("%s stays as it is: the backup's copy has blanked secrets", c.Path)
	case install.IsStock(c.dest) != install.IsStock(c.staged): // the user's own wins, however old
		if install.IsStock(c.dest) {
			action = ActionReplaced
		}
	case !c.ModTime.After(c.local.ModTime) && !fits(c.dest, c.staged):
		if c.section != "skills" { // which an upgrade changes by the hundred
			p.notef("%s differs and yours is newer, so it stays: '--only %[1]s --strategy replace' takes the backup's", c.Path)
		}
	case c.format == database && s.busy(c):
		p.problemf("%s was not restored: it is in use. Stop Hermes and run this again", c.Path)
	default:
		action = ActionReplaced
		c.noteReplacedRows(p)
	}
	c.change.Action = action
	return nil
}

func (c *pair) noteReplacedRows(p *plan) {
	if c.local.Database && c.local.contents.Rows > 0 {
		p.notef("%s is replaced whole, so rows that only yours has leave the home. "+
			"They stay in the copy that 'herma restore --undo' brings back", c.Path)
	}
}

// fits reports whether one small file is the other with its secrets blanked.
func fits(blanked, whole string) bool {
	const most = 4 << 20
	a, b := fsutil.Head(blanked, most+1), fsutil.Head(whole, most+1)
	return max(len(a), len(b)) <= most && conf.Fits(a, b)
}

func (c *pair) mergeText(p *plan) {
	var u conf.Union
	var err error
	switch {
	case strings.TrimSpace(c.ours) == "":
		u.Text = c.theirs
	case c.format == config:
		u, err = conf.MergeConfig(c.ours, c.theirs)
	case c.format == dotenv:
		u = conf.MergeEnv(c.ours, c.theirs)
	case c.format == jobs:
		u, err = conf.MergeJobs(c.ours, c.theirs)
	default:
		u.Text, c.change.Entries = conf.MergeMemory(c.ours, c.theirs)
	}
	c.theirs, c.change.Added, c.change.Kept = u.Text, u.Added, u.Kept
	switch {
	case err != nil:
		p.cannotMerge(c, "%s cannot be merged: %v. Mend it, or choose --strategy replace or skip", c.Path, err)
		c.change.Action = ActionKept
	case u.Text != c.ours:
		c.change.Action = ActionMerged
	case len(u.Kept) > 0:
		c.change.Action = ActionKept
	}
}

func (s *restorer) checkMemoryLimit(p *plan, c *pair) {
	key, limit := "memory.memory_char_limit", 2200
	if path.Base(c.Path) == "USER.md" {
		key, limit = "memory.user_char_limit", 1375
	}
	settings, _ := s.homeOf(c.Path).Config() // a broken file leaves Hermes its defaults
	set, _ := strconv.Atoi(settings.Get(key).String())
	limit = cmp.Or(set, limit)
	if size := conf.MemorySize(c.theirs); size > limit {
		p.notef("%s has %d characters after the merge, over its limit of %d: "+
			"Hermes adds no more until you trim it or raise %s", c.Path, size, limit, key)
	}
}

func (s *restorer) previewSessions(ctx context.Context, p *plan, c *pair, st *step) (err error) {
	err = c.checkLocal()
	if err == nil && !c.local.contents.Hermes {
		err = statedb.ErrNotHermes
	}
	if err != nil {
		c.change.Action = ActionKept
		p.cannotMerge(c, "the home's %s cannot be merged into: %v. "+
			"'--only %[1]s --strategy replace' sets it aside for the backup's", c.Path, err)
		return nil
	}
	options := s.mergeOptions(c)
	options.Preview = true
	merged, err := dbcopy.Merge(ctx, c.dest, c.staged, options)
	if err != nil || merged.Changes() == 0 {
		return err
	}
	// What the merge leaves is known only afterwards.
	c.change.Action, c.change.Sessions, st.Merge, st.After.Sum = ActionMerged, merged, true, ""
	if len(merged.Dropped) > 0 {
		p.notef("%s here has no place for these, which stay in the backup only: %s", c.Path, strings.Join(merged.Dropped, ", "))
	}
	return nil
}

func (s *restorer) mergeOptions(c *pair) dbcopy.MergeOptions {
	return dbcopy.MergeOptions{Mend: s.isRollback(), MendTables: s.LostTables[c.Path]}
}

// isEmptied reports whether the local file has no content while the backup's has, as a full disk leaves it.
func (c *pair) isEmptied() bool { return c.local.Sum == hashText("") && c.Size > 0 }

// isEmptyDatabase reports whether a database of the backup meets a local one without any row, or sessions meet one
// without their tables. A gateway whose home was wiped makes such a state.db for its queues.
func (c *pair) isEmptyDatabase() bool {
	return c.isDatabase() && c.local.Database && (c.local.contents.Rows == 0 || c.format == sessions && c.local.contents.Neither)
}

// lacksSessions reports whether the item stands in a session database's place, and the backup has no sessions for it.
func (s *restorer) lacksSessions(c *pair) bool {
	return homefiles.IsSessionDatabase(c.Path) && c.section == "sessions" &&
		(!s.manifest.Sessions || c.Type == archive.File && c.Size == 0)
}
