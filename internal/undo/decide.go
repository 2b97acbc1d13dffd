package undo

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

// decide gives each change its action, and drops those that there is nothing to say of.
func (p *planner) decide() error {
	disk := newDisk()
	for _, c := range p.Files {
		if !p.planJobs(c) {
			c.fold()
		}
		if c.Action == "" {
			p.offerToLog(c)
		}
		if c.Action == "" {
			c.inspect(disk)
		}
	}
	pairMoves(p.Files)
	for _, c := range p.Files {
		if c.needsContent() {
			p.findContent(c)
		}
	}
	hidden, err := p.narrow()
	p.settle(disk, p.byPath)
	p.Files = slices.DeleteFunc(p.Files, func(c *Change) bool { return hidden[c] })
	p.showLeftJobs()
	return err
}

// offerToLog lets a log rebuild earlier contents from the present one, which holds the secrets that the log does not.
func (p *planner) offerToLog(c *Change) {
	h := c.steps[0].history
	if h == nil {
		return
	}
	text, _, err := filehistory.ReadFile(c.Path)
	if fsutil.IgnoreMissing(err) != nil && len(c.steps) == 1 {
		c.leave("%v", err)
	}
	h.Offer(text)
}

// needsContent reports whether the change is to write a file or bring something back, and has nothing to take it from.
func (c *Change) needsContent() bool {
	isCopied := c.to.Kind == witness.File || c.to.Kind == witness.Skipped || c.to.NotKept != ""
	return c.Pending() && isCopied && !c.found.SameContent(c.to) && c.movedFrom == nil && c.content == nil
}

func (p *planner) findContent(c *Change) {
	_, isStored := p.blobs.Size(c.to.Sum)
	switch h := c.steps[0].history; {
	case h != nil:
		c.findInLog(h)
	case c.to.NotKept != "":
		c.leave("there is no copy of it: %s", c.to.NotKept)
	case !isStored:
		c.leave("its copy is gone from herma's store")
	default:
		c.content = func(out io.Writer) error { return p.blobs.CopyTo(out, c.to.Sum) }
	}
}

// pairMoves finds what has no copy under the name that it was moved to, so that it can be moved back.
func pairMoves(changes []*Change) {
	holders := map[string]*Change{}
	for _, c := range changes {
		if c.Pending() && c.found.Identity != "" && !c.found.SameContent(c.to) {
			holders[c.found.Identity] = c
		}
	}
	for _, c := range changes {
		holder := holders[c.to.Identity]
		if c.needsContent() && !c.to.HasSum() && holder != nil && holder != c {
			c.movedFrom, holder.isMovedAway = holder, true
			c.needs, holder.needs = append(c.needs, holder), append(holder.needs, c)
			delete(holders, c.to.Identity)
		}
	}
}

// narrow leaves what the user has not chosen or confirmed. It returns the changes that the plan is not to show.
func (p *planner) narrow() (hidden map[*Change]bool, err error) {
	hidden = map[*Change]bool{}
	heldBack, matched := map[*Change]string{}, map[string]bool{}
	for _, c := range p.Files {
		isChosen := len(p.Only) == 0
		for _, only := range p.Only {
			if _, isWithin := fsutil.Within(only, c.Path); isWithin {
				isChosen, matched[only] = true, true
			}
		}
		if c.Pending() && !c.isMovedAway && c.found.Kind == witness.File && !c.found.SameContent(c.to) {
			if c.from.NotKept != "" {
				c.doubt = cmp.Or(c.doubt, "tracking has no copy of it, and it may be the only copy of another file")
			}
			c.doubt = cmp.Or(c.doubt, c.lastCopy)
		}
		switch hidden[c] = !isChosen; {
		case c.Action != Leave && c.jobs == nil && !c.isLogged() && c.from.Same(c.to): // the calls cancel out
			c.Action, hidden[c] = Already, true
		case c.Action == Remove && c.found.Kind == witness.Skipped && !c.isMovedAway:
			if isChosen {
				p.Unseen = append(p.Unseen, Unseen{Path: c.Path, Reason: "it is new, and stays: " + c.from.NotKept})
			}
			c.leave("tracking does not look into it")
			hidden[c] = true
		case !c.Pending():
		case !isChosen:
			heldBack[c] = c.Action
			c.leave("--only does not name it")
		case c.doubt != "" && !p.isConfirmed(c):
			heldBack[c], c.IfConfirmed, c.Uncertain = c.Action, c.Action, true
			c.leave("%s", c.doubt)
		}
	}
	p.reviveFolders(heldBack, hidden)
	p.keepFoldersWhole()
	if i := slices.IndexFunc(p.Only, func(only string) bool { return !matched[only] }); i >= 0 {
		err = fmt.Errorf("--only: no change at or below %s is known", p.Only[i])
	}
	return hidden, err
}

func (p *planner) isConfirmed(c *Change) bool {
	return slices.Contains(p.Only, c.Path) || slices.Contains(p.Confirmed, c.Path)
}

// reviveFolders brings a deleted folder back for a file in it, even if the user has not chosen the folder.
func (p *planner) reviveFolders(heldBack map[*Change]string, hidden map[*Change]bool) {
	for _, c := range p.Files {
		for c.Action == Recreate {
			if c = p.byPath[filepath.Dir(c.Path)]; c == nil || heldBack[c] != Recreate || c.to.Kind != witness.Folder {
				break
			}
			delete(heldBack, c)
			c.Action, c.Reason, c.IfConfirmed, c.Uncertain, hidden[c] = Recreate, "", "", false, false
		}
	}
}

// settle leaves each change that depends on one which is left, until none does.
func (p *Plan) settle(disk *disk, byPath map[string]*Change) {
	sharing := map[string]uint64{}
	for _, c := range p.Files {
		if c.Pending() {
			sharing[c.found.Identity]++
		}
	}
	for _, c := range p.Files {
		replaces := c.Action == Restore && c.found.Kind == witness.File && !c.found.SameContent(c.to)
		if replaces && c.links > sharing[c.found.Identity] && c.movedFrom == nil && !c.isSwappedIn() {
			c.leave("it has other hard links, which would keep the present content")
		}
		c.needs = append(c.needs, c.movedHereFrom(byPath, map[*Change]bool{})...)
	}
	for isSettled := false; !isSettled; {
		isSettled = true
		for _, c := range slices.Backward(p.Files) {
			if !c.Pending() {
				continue
			}
			if why := c.obstacle(disk, byPath); why != "" {
				c.leave("%s", why)
				isSettled = false
			}
		}
	}
	for _, c := range p.Files {
		c.From, c.To, c.Kind = c.from.Hash(), c.to.Hash(), cmp.Or(c.to.Kind, c.from.Kind)
		if c.to.Mode == anyMode {
			c.to.Mode = c.modeWithoutRecord(p.Files)
		}
	}
}

// isSwappedIn reports whether the agent put another file in this one's place, whose other names are then none of its.
func (c *Change) isSwappedIn() bool {
	inode := func(s witness.State) string { return s.Identity[:max(0, strings.IndexByte(s.Identity, ':'))] }
	return c.to.Identity != "" && inode(c.to) != inode(c.found)
}

// modeWithoutRecord is the file's present mode, under this name or the one that it was moved to.
func (c *Change) modeWithoutRecord(all []*Change) os.FileMode {
	if c.found.Kind == witness.File {
		return c.found.Mode
	}
	for _, other := range all {
		if other.Pending() && other.found.Kind == witness.File && slices.Contains(other.needs, c) {
			return other.found.Mode
		}
	}
	return privateMode
}

// movedHereFrom returns the changes that bring a moved content back under its first name.
func (c *Change) movedHereFrom(byPath map[string]*Change, seen map[*Change]bool) (origins []*Change) {
	seen[c] = true
	for _, path := range c.origins {
		switch origin := byPath[path]; {
		case origin == nil:
			origins = append(origins, &Change{Path: path, Action: Leave})
		case seen[origin]:
		case origin.Action != Leave && origin.to.Kind == witness.Absent: // it only passed through there
			origins = append(origins, origin.movedHereFrom(byPath, seen)...)
		default:
			origins = append(origins, origin)
		}
	}
	return origins
}

// obstacle says why a pending change cannot be made beside those that are left, or returns "".
func (c *Change) obstacle(disk *disk, byPath map[string]*Change) string {
	for _, needed := range c.needs {
		if needed.Action == Leave && needed == c.movedFrom {
			return fmt.Sprintf("it was moved to %s, which is left", needed.Path)
		} else if needed.Action == Leave {
			return fmt.Sprintf("it was moved here from %s, which is not put back", needed.Path)
		}
	}
	if c.found.Kind == witness.Skipped && !c.isMovedAway {
		return "tracking does not look into what is there now"
	}
	if dir := filepath.Dir(c.Path); c.to.Kind != witness.Absent && !disk.isFolder(dir) {
		if folder := byPath[dir]; folder == nil || !folder.Pending() || folder.to.Kind != witness.Folder {
			return "its folder is gone, or has become a link or a file"
		}
	}
	if !c.isLogged() && !c.found.SameContent(c.to) && isClosed(filepath.Dir(c.Path)) {
		return "its folder is another account's, and cannot be written"
	}
	if c.found.Kind == witness.Folder && c.to.Kind != witness.Folder {
		return c.whatStaysInside(byPath)
	}
	return c.databaseObstacle(disk, byPath)
}

func (c *Change) whatStaysInside(byPath map[string]*Change) string {
	entries, err := os.ReadDir(c.Path)
	if err != nil {
		return err.Error()
	}
	for _, entry := range entries {
		inside := byPath[filepath.Join(c.Path, entry.Name())]
		if goes := inside != nil && inside.Action == Remove; !goes && !strings.HasPrefix(entry.Name(), stagedPrefix) {
			return fmt.Sprintf("it holds %s, which stays", entry.Name())
		}
	}
	return ""
}
