package track

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
)

// compare lists, by path, what differs between two scans.
func compare(before, after tree) (changes []witness.Change) {
	for path, was := range before {
		if now := after[path]; !isSame(was.State, now.State) && after.knows(path) {
			changes = append(changes, witness.Change{Path: path, Before: was.State, After: now.State})
		}
	}
	for path, now := range after {
		if _, existed := before[path]; !existed && now.Kind != witness.Absent && before.knows(path) {
			changes = append(changes, witness.Change{Path: path, After: now.State})
		}
	}
	slices.SortFunc(changes, func(a, b witness.Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

// isSame is true also of what neither scan could look at.
func isSame(a, b witness.State) bool { return a == b || a.Same(b) }

// findMoves notes where each new content came from. A file that is older than the call, and that no scan saw before,
// was moved in from outside.
func findMoves(changes []witness.Change, before, after tree, began time.Time) {
	byIdentity, bySum, byInode := map[string]fsutil.Name{}, map[blob.Sum]fsutil.Name{}, map[uint64]fsutil.Name{}
	for _, c := range changes {
		if c.Before.SameContent(c.After) {
			continue
		}
		byIdentity[c.Before.Identity], byInode[before[c.Path].Inode] = c.Path, c.Path
		if c.After.Kind != witness.File && c.Before.Size > 0 {
			bySum[c.Before.Sum] = c.Path
		}
	}
	delete(byIdentity, "")
	delete(bySum, blob.Sum{})
	var seen map[uint64]bool
	for i := range changes {
		c, inode := &changes[i], after[changes[i].Path].Inode
		if c.After.Identity == "" || c.Before.SameContent(c.After) {
			continue
		}
		c.MovedFrom = cmp.Or(byIdentity[c.After.Identity], bySum[c.After.Sum])
		if c.MovedFrom != "" || c.After.Kind != witness.File || inode == before[c.Path].Inode {
			continue
		}
		if born := birthOf(string(c.Path)); born.IsZero() || isRecent(born, began) {
			continue
		}
		if seen == nil {
			seen = inodesIn(before)
		}
		c.MovedFrom, c.FromOutside = byInode[inode], !seen[inode]
	}
}

func inodesIn(t tree) map[uint64]bool {
	inodes := make(map[uint64]bool, len(t))
	for _, e := range t {
		inodes[e.Inode] = true
	}
	return inodes
}

// markNamed notes which changes the call named. A folder that it made on the way to a named path counts too.
func markNamed(changes []witness.Change, named map[fsutil.Name]bool) {
	above := map[string]bool{}
	for path := range named {
		for dir := filepath.Dir(string(path)); !above[dir]; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	for i := range changes {
		c := &changes[i]
		_, c.Named = named[c.Path]
		c.Named = c.Named || above[string(c.Path)] && c.Before.Kind == witness.Absent
		for dir := string(c.Path); !c.Named && dir != filepath.Dir(dir); {
			dir = filepath.Dir(dir)
			c.Named = named[fsutil.Name(dir)]
		}
	}
}
