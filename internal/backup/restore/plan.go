package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/running"
)

// A plan is what a restore would do, with its report.
type plan struct {
	Report
	steps     []*step
	conflicts []*pair
	// refusals stop the whole restore.
	refusals []error
	// root is the home with its links followed.
	root  string
	links map[string]Link
	// claimed has the type that each path will have, where the plan has settled that.
	claimed map[string]archive.Type
}

// A pair is an item and what lies in its place.
type pair struct {
	*item
	dest     string
	local    state
	strategy Strategy
	// ours and theirs are the two sides of a text.
	ours, theirs string
	change       Change
}

// staysOut reports whether the strategy keeps the item out of the home.
func (c *pair) staysOut() bool {
	return c.strategy == Leave || c.strategy == Skip && c.local.Type != ""
}

func (p *plan) notef(format string, args ...any) {
	p.Notes = lists.AppendNew(p.Notes, fmt.Sprintf(format, args...))
}

func (p *plan) problemf(format string, args ...any) {
	p.Problems = lists.AppendNew(p.Problems, fmt.Sprintf(format, args...))
}

func (p *plan) refusef(format string, args ...any) {
	p.refusals = append(p.refusals, fmt.Errorf(format, args...))
}

// cannotMerge stops the restore for a fault in the home's own settings or sessions, which the user must settle first.
// The same fault in one of its profiles costs only that file.
func (p *plan) cannotMerge(c *pair, format string, args ...any) {
	if profile, _ := homefiles.SplitProfile(c.Path); profile != "" {
		p.problemf(format, args...)
	} else {
		p.refusef(format, args...)
	}
}

// drop takes a step out of the plan.
func (p *plan) drop(st *step) {
	p.steps = slices.DeleteFunc(p.steps, func(other *step) bool { return other == st })
	p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool { return c.Path == string(st.Name) })
}

// plan decides about every item, and writes nothing.
func (s *restorer) plan(ctx context.Context, choices map[string]Strategy) (*plan, error) {
	p := &plan{Report: s.report, root: fsutil.RealPath(s.home), links: s.Links, claimed: map[string]archive.Type{}}
	p.Notes, p.Problems = slices.Clone(p.Notes), slices.Clone(p.Problems)
	for _, section := range sections {
		section.Strategy = cmp.Or(choices[section.Name], s.Strategy, Merge)
		present := false
		for _, it := range s.items {
			if it.section != section.Name {
				continue
			}
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			s.Progress("comparing "+section.Name, 0, 0)
			present = present || it.Type != archive.Dir
			if err := s.planItem(ctx, p, &section, it); err != nil {
				p.problemf("%s was not restored: %v", it.Path, err)
			}
		}
		if present {
			s.countFolders(&section)
			p.Sections = append(p.Sections, section)
		}
	}
	p.Changed = len(p.steps) > 0
	s.checkForHermes(p)
	// A stale path in a file that stays out, or that the home has already, is no news.
	p.Stale = slices.DeleteFunc(slices.Clone(p.Stale), func(stale Stale) bool {
		return !slices.ContainsFunc(p.Changes, func(c Change) bool {
			return c.Path == stale.File && c.Action != ActionKept && !slices.Contains(c.Kept, stale.Key)
		})
	})
	return p, ctx.Err()
}

// unitPatterns match one path for each unit of a section.
var unitPatterns = map[string][]string{
	"skills":  {"skills/*/SKILL.md", "skills/*/*/SKILL.md", "skills/*/*/*/SKILL.md"},
	"plugins": {"plugins/*"},
}

// countFolders counts skills and plugins, which take many files each.
func (s *restorer) countFolders(section *Section) {
	seen := map[string]bool{}
	for _, pattern := range unitPatterns[section.Name] {
		for _, pattern := range []string{pattern, "profiles/*/" + pattern} {
			here, _ := fs.Glob(os.DirFS(s.home), pattern)
			section.Here += len(here)
			for _, it := range s.items {
				parts := strings.Split(it.Path, "/")
				head := strings.Join(parts[:min(len(parts), strings.Count(pattern, "/")+1)], "/")
				if ok, _ := path.Match(pattern, head); ok {
					seen[head] = true
				}
			}
		}
	}
	section.Backup += len(seen)
}

// place finds where an item goes. Hermes's own files may be links into dotfiles, and are followed.
func (p *plan) place(it *item) (dest string, allowed bool) {
	top, inner := p.top(it.Path)
	dest = filepath.Join(top, inner)
	_, rest := homefiles.SplitProfile(it.Path)
	isSoul := rest == "SOUL.md" && it.Type == archive.File
	if it.isText() || it.format == sessions || isSoul {
		return fsutil.RealPath(dest), true
	}
	if it.Type == archive.Symlink {
		dest = filepath.Join(fsutil.RealPath(filepath.Dir(dest)), filepath.Base(dest))
	} else {
		dest = fsutil.RealPath(dest)
	}
	return dest, fsutil.Holds(top, dest)
}

// isUnchanged reports whether the home has the item as the restore would leave it.
func (s *restorer) isUnchanged(c *pair, after state) bool {
	modeCounts := c.strategy == Replace && c.Type != archive.Symlink && !c.local.Database
	if !c.local.same(after) || modeCounts && c.local.Mode != after.Mode {
		return false
	}
	return c.format != sessions || c.checkLocal() == nil && !s.lacksIndex(c)
}

// planItem decides what becomes of one item, and counts it in its section.
func (s *restorer) planItem(ctx context.Context, p *plan, section *Section, it *item) (err error) {
	dest, allowed := p.place(it)
	if len(dest) > maxPath() {
		return errors.New("its path would be too long for this system: restore into a home with a shorter one")
	}
	if it.Type == archive.Dir {
		if allowed && section.Strategy != Leave && p.folder(dest) {
			if i := slices.IndexFunc(p.steps, func(st *step) bool { return st.Path == name(dest) }); i >= 0 {
				p.steps[i].After.Mode, p.steps[i].After.ModTime = it.Mode, it.ModTime
			}
		}
		return nil
	}
	c := &pair{item: it, dest: dest, strategy: section.Strategy, change: Change{Path: it.Path, Section: it.section}}
	if c.local, err = stateOf(dest); err != nil {
		return err
	}
	after, err := c.incoming(p)
	if err != nil {
		return err
	}
	if s.isRollback() {
		c.rollBack(p, s.Touched(it.Path), &after)
	}
	here, backup := c.count()
	section.Here, section.Backup = section.Here+here, section.Backup+backup
	if s.isUnchanged(c, after) {
		section.Unchanged++
		return nil
	}
	if c.local.Type != "" {
		section.Conflicts++
		p.conflicts = append(p.conflicts, c)
	}
	st := &step{Name: name(it.Path), Path: name(dest), Before: c.local, After: after, pair: c}
	switch {
	case c.staysOut():
		c.change.Action = ActionKept
	case !allowed:
		p.problemf("%s was not restored: a link leads from there out of the home", p.firstLink(it.Path))
		return nil
	case p.claimed[dest] != "" || !p.folder(filepath.Dir(dest)):
		p.problemf("%s was not restored: something else is in its way", it.Path)
		return nil
	case c.local.Type == "":
		c.change.Action = ActionAdded
	case c.local.Type == archive.Dir || c.local.Type == special:
		c.change.Action = ActionKept
		p.notef("%s is not a plain file here, and stays", it.Path)
	default:
		if err := s.resolveConflict(ctx, p, c, st); err != nil {
			return err
		}
	}
	if c.change.Action == "" {
		section.Unchanged++
		return nil
	}
	if c.change.Action != ActionKept {
		s.admit(p, c, st)
	}
	p.Changes = append(p.Changes, c.change)
	return nil
}

// firstLink returns the shortest head of a path that leads out of the home.
func (p *plan) firstLink(name string) string {
	if parent := path.Dir(name); parent != "." && !fsutil.Holds(p.root, fsutil.RealPath(filepath.Join(p.root, parent))) {
		return p.firstLink(parent)
	}
	return name
}

// folder plans the folders down to dir, and reports whether it can be one.
func (p *plan) folder(dir string) bool {
	if t, ok := p.claimed[dir]; ok {
		return t == archive.Dir
	}
	if info, err := os.Lstat(dir); err == nil {
		return info.IsDir()
	}
	if parent := filepath.Dir(dir); parent == dir || !p.folder(parent) {
		return false
	}
	p.claimed[dir] = archive.Dir
	p.steps = append(p.steps, &step{Path: name(dir), After: state{Type: archive.Dir, Mode: 0o700}})
	return true
}

// admit adds a step to the plan, and says what the user should know about it.
func (s *restorer) admit(p *plan, c *pair, st *step) {
	p.claimed[c.dest] = st.After.Type
	p.steps = append(p.steps, st)
	if !st.Merge && (c.isDatabase() || c.local.Database) && s.busy(c) {
		orMerge := ", or merge"
		if c.local.Type == "" {
			orMerge = " first"
		}
		p.refusef("Hermes is running and has %s open, so it cannot be replaced: stop Hermes%s", c.Path, orMerge)
	}
	if top, inner := p.top(c.Path); top != p.root {
		p.notef("%s is a link, so its files are written to %s", strings.TrimSuffix(c.Path, "/"+inner), top)
	} else if !fsutil.Holds(p.root, c.dest) {
		p.notef("%s is a link: the link stays, and %s is written", c.Path, c.dest)
	}
	if st.Before.Type == archive.File && c.change.Action == ActionMerged {
		st.After.Mode = st.Before.Mode
		st.After.ModTime = s.Now()
		if c.format == dotenv || c.format == config { // keys may have come in
			st.After.Mode &= c.Mode | 0o700
		}
	}
	switch {
	case c.format == jobs && !s.isRollback() && conf.CountJobs(c.theirs) > conf.CountJobs(c.ours):
		p.notef("restored cron jobs also run on the machine that they came from, until you pause them there")
	case (c.format == config || c.format == dotenv) && running.GatewayUp(s.homeOf(c.Path)):
		p.notef("the gateway is running: restart it to use the restored settings")
	case c.format != config && c.format != dotenv:
		p.noteMissingSecrets(c.Path, c.Blanked)
	}
}
