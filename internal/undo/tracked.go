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
	logged := len(p.Files)
	for _, call := range calls {
		for _, change := range call.Changes {
			path, refusal := p.relocate(string(change.Path), calls[0])
			c := p.changeAt(path)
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
			p.Unseen = append(p.Unseen, Unseen{string(gap.Path), gap.Reason})
		}
		p.Beyond = append(p.Beyond, call.Beyond...)
	}
	slices.SortFunc(p.Files[logged:], func(a, b *Change) int { return cmp.Compare(a.Path, b.Path) })
	p.Unseen, p.Beyond = lists.WithoutRepeats(p.Unseen), lists.Distinct(p.Beyond)
	p.warnOfHeads(calls)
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
