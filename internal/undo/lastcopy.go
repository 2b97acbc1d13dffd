package undo

import (
	"path/filepath"
	"slices"

	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// An agent that packs, splits or moves a file of which tracking has no copy leaves the content in files that look like its
// own work. Nothing shows which those are, so each that could be is uncertain.

// leastGrowth is how much a file that was there must grow to be taken for the new home of another's content.
const leastGrowth = 1024

// lastCopies says of each path that may hold the last copy of something why it may. The calls are in order.
func (p *planner) lastCopies(calls []*witness.Call) map[fsutil.Name]string {
	doubts, losses := map[fsutil.Name]string{}, p.lossesOf(calls)
	for i, call := range calls {
		// An archive is often made in one call, and the original deleted in a later one.
		why, isOwnLoss := "", losses[i] != ""
		if next := slices.IndexFunc(losses[i:], func(path fsutil.Name) bool { return path != "" }); next >= 0 {
			why = string(losses[i+next]) + " has lost content of which there is no copy, and this may hold it"
		}
		for _, gap := range call.Gaps {
			if gap.Harm == witness.MayHaveLost && why == "" {
				why, isOwnLoss = "its call may have taken files from a place that is not watched, and this may hold them", true
			}
		}
		for _, c := range call.Changes {
			if why == "" && c.After.Kind == witness.Absent { // a last copy may have been packed in turn
				why = doubts[c.Path]
			}
		}
		for _, c := range call.Changes {
			hasGrown := isOwnLoss && c.After.Size-c.Before.Size >= leastGrowth
			switch {
			case c.FromOutside:
				doubts[c.Path] = call.Doubt(c, nil)
			case doubts[c.MovedFrom] != "":
				doubts[c.Path] = doubts[c.MovedFrom]
			case why != "" && c.MovedFrom == "" && c.After.Size > 0 && (c.Before.Kind != witness.File || hasGrown):
				doubts[c.Path] = why
			}
		}
	}
	return doubts
}

// lossesOf returns for each call a path that lost content without a copy, or "". What the calls made does not count.
func (p *planner) lossesOf(calls []*witness.Call) []fsutil.Name {
	losses, isMade := make([]fsutil.Name, len(calls)), map[fsutil.Name]bool{}
	for i, call := range calls {
		isMoved := map[fsutil.Name]bool{}
		for _, c := range call.Changes {
			isMoved[c.MovedFrom] = true
		}
		for _, c := range call.Changes {
			if (track.IsLoss(c) || p.isCopyGone(c)) && !isMoved[c.Path] && !isMade[c.Path] {
				losses[i] = c.Path
			}
			if c.Before.Kind == witness.Absent {
				isMade[c.Path] = c.MovedFrom == "" || isMade[c.MovedFrom]
			}
		}
		for _, gap := range call.Gaps {
			if gap.Harm == witness.Lost && !isMade[gap.Path] && !isMoved[gap.Path] {
				losses[i] = gap.Path
			}
		}
	}
	return losses
}

// isCopyGone reports whether a change deleted a file whose copy the store no longer has.
func (p *planner) isCopyGone(c witness.Change) bool {
	if !c.Before.HasSum() || c.After.Kind == witness.File {
		return false
	}
	_, isStored := p.blobs.Size(c.Before.Sum)
	return !isStored
}

// keepFoldersWhole leaves all of a new folder in which a last copy stays. It may be one that was moved here, such as a
// repository, which is of no use without its empty files and folders.
func (p *planner) keepFoldersWhole() {
	topOf := func(c *Change) (top *Change) {
		for {
			if c = p.byPath[filepath.Dir(c.Path)]; c == nil || c == top || c.to.Kind == witness.Folder {
				return top
			}
			top = c
		}
	}
	isKept := map[*Change]bool{}
	for _, c := range p.Files {
		if c.Action == Leave && c.lastCopy != "" {
			isKept[topOf(c)] = true
		}
	}
	delete(isKept, nil)
	for _, c := range p.Files {
		isMovedBack := c.isMovedAway || len(c.origins) > 0
		if c.Action == Remove && !isMovedBack && !p.isConfirmed(c) && isKept[topOf(c)] {
			c.leave("it is part of %s, which stays whole", topOf(c).Path)
		}
	}
}
