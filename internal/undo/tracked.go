package undo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// addTracked adds a step for each change that tracking saw, and what the calls say besides.
func (p *planner) addTracked(sessions []Session, together map[string]bool) {
	var calls []*witness.Call
	resultOf := map[*witness.Call]int{}
	for _, s := range sessions {
		for _, call := range s.Calls {
			if seq, isInScope := p.placeInLog(s, call); isInScope && !call.Ended.Before(p.Since) {
				calls, resultOf[call] = append(calls, call), seq
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b *witness.Call) int { return a.Began.Compare(b.Began) })
	p.Tracked = len(calls)
	logged, doubts := len(p.Files), p.lastCopies(calls)
	for _, call := range calls {
		for _, change := range call.Changes {
			path, refusal := p.relocate(string(change.Path), calls[0])
			c := p.changeAt(path)
			c.lastCopy = doubts[change.Path]
			c.steps = append(c.steps, step{
				before: change.Before, after: change.After, began: call.Began, ended: call.Ended, seq: resultOf[call],
				doubt: call.Doubt(change, together), refusal: refusal, isJobs: track.IsJobsFile(string(call.Home), path),
			})
			if change.MovedFrom != "" {
				origin, _ := p.relocate(string(change.MovedFrom), calls[0])
				c.origins = append(c.origins, origin)
			}
		}
		for _, gap := range call.Gaps {
			p.addGap(gap)
		}
		p.Beyond = append(p.Beyond, call.Beyond...)
	}
	slices.SortFunc(p.Files[logged:], func(a, b *Change) int { return cmp.Compare(a.Path, b.Path) })
	p.Beyond = lists.Distinct(p.Beyond)
	p.warnOfHeads(calls)
	for _, command := range p.Commands {
		if len(calls) > 0 && len(p.Only) == 0 && track.MayWrite(command.Tool, command.Text) {
			p.untracked++
		}
	}
}

// addGap notes a place that was not seen, unless Scope.Only rules it out.
func (p *planner) addGap(gap witness.Gap) {
	place := Unseen{Path: string(gap.Path), Reason: gap.Reason, Written: gap.Harm != "" || gap.Path == ""}
	overlaps := func(only string) bool {
		_, isBelow := fsutil.Within(only, place.Path)
		_, isAbove := fsutil.Within(place.Path, only)
		return isBelow || isAbove
	}
	isAnywhere := gap.Path == "" || gap.Reason == witness.Unplaced
	if len(p.Only) > 0 && !isAnywhere && !slices.ContainsFunc(p.Only, overlaps) {
		return
	}
	if i := slices.IndexFunc(p.Unseen, func(u Unseen) bool { return u.Path == place.Path && u.Reason == place.Reason }); i >= 0 {
		p.Unseen[i].Written = p.Unseen[i].Written || place.Written
	} else {
		p.Unseen = append(p.Unseen, place)
	}
}

// placeInLog returns the event of a call's result, or 0 if that is not in the first session's log. A call is reverted
// whole if its result comes after Scope.To.
func (p *planner) placeInLog(s Session, call *witness.Call) (seq int, isInScope bool) {
	if s.ID == p.first.ID && s.History != nil {
		seq = s.History.ResultOf(call.ID)
	}
	if seq > 0 || p.To == 0 {
		return seq, seq > p.To || p.To == 0
	}
	return 0, call.Ended.After(p.first.History.TimeOf(p.To))
}

// relocate moves a path from the session's project into Scope.Dir, if that is set.
func (p *planner) relocate(path string, first *witness.Call) (moved, refusal string) {
	if p.Dir == "" {
		return path, ""
	}
	project := string(first.Dir)
	if h := p.first.History; h != nil && h.Project != "" {
		project = filepath.FromSlash(h.Project)
	}
	for _, spelling := range []string{project, fsutil.RealPath(project)} {
		if name, isInside := fsutil.Within(spelling, path); isInside {
			return filepath.Join(p.Dir, filepath.FromSlash(name)), ""
		}
	}
	return path, "it is outside the session's project"
}

// warnOfHeads names each repository whose HEAD is not where the first call found it.
func (p *planner) warnOfHeads(calls []*witness.Call) {
	seen := map[fsutil.Name]bool{}
	for _, call := range calls {
		for _, repository := range call.Repositories {
			if seen[repository.Path] {
				continue
			}
			seen[repository.Path] = true
			top, _ := p.relocate(string(repository.Path), calls[0])
			if now := track.Head(top); now != repository.Head {
				p.Warnings = append(p.Warnings, fmt.Sprintf(
					"HEAD of %s has moved from %s to %s. undo does not touch .git, so the files will differ from HEAD",
					top, shortHead(repository.Head), cmp.Or(shortHead(now), "nowhere: the repository is gone")))
			}
		}
	}
}

func shortHead(head string) string {
	const longHash, shortHash = 40, 10
	hash := head[strings.LastIndexByte(head, ' ')+1:]
	if len(hash) < longHash {
		return head
	}
	return strings.TrimSuffix(head, hash[shortHash:])
}
