// Package undo puts back the files that a session edited, and can take that back in turn.
//
// It changes a file only if the disk holds exactly what the session left there, and only to bytes whose hash the log
// recorded. What it replaces is kept first, so a killed undo can be finished or taken back.
package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"herma/internal/record/eventlog"
	"herma/internal/undo/filehistory"
)

// The actions of a Change.
const (
	Restore  = "restore"  // the file gets its earlier content
	Recreate = "recreate" // a deleted file comes back
	Remove   = "remove"   // a file that did not exist goes
	Already  = "already"  // it is as it should be
	Leave    = "leave"    // see Reason
)

// privateMode is that of a file that comes back, whose own mode no log holds.
const privateMode fs.FileMode = 0o600

// Change is what an undo does about one file.
type Change struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`
	// From is the hash that the file must have, and To the one that it gets. Empty means no file.
	From eventlog.Hash `json:"from"`
	To   eventlog.Hash `json:"to"`

	// old and mode are of the file as it was found; a file that comes back gets the mode.
	old, content string
	mode         fs.FileMode
	// needs is the change that brings back the file's content under its earlier name.
	needs *Change
}

// Pending reports whether the change touches the disk.
func (c *Change) Pending() bool { return c.Action != Already && c.Action != Leave }

func (c *Change) leave(format string, args ...any) {
	c.Action = Leave
	c.Reason = fmt.Sprintf(format, args...)
}

// Plan is what an undo, or the undoing of one, will do.
type Plan struct {
	Session string    `json:"session"`
	Files   []*Change `json:"files"`
	// Commands may have changed files, and are not reverted.
	Commands []filehistory.Command `json:"commands"`

	// redoes is the folder of the undo that this plan takes back.
	redoes string
}

// Count counts the changes with any of the actions.
func (p *Plan) Count(actions ...string) (n int) {
	for _, c := range p.Files {
		if slices.Contains(actions, c.Action) {
			n++
		}
	}
	return n
}

// Pending counts the changes that touch the disk.
func (p *Plan) Pending() int { return p.Count(Restore, Recreate, Remove) }

// Scope says which edits to revert, and where the files are.
type Scope struct {
	// To is the last event whose edits stay.
	To int
	// Dir stands for the session's project. If it is set, nothing outside it is touched.
	Dir string
	// Local says that the log was made here, from this machine's Hermes.
	Local bool
}

// ErrNeedsDir refuses to act on the paths of a log from elsewhere.
var ErrNeedsDir = errors.New("it was not recorded from this Hermes home, so its paths are not trusted: " +
	"name the project's folder with --dir")

// NewPlan compares the session's edits with the disk, and changes nothing.
func NewPlan(h *filehistory.History, scope Scope) (*Plan, error) {
	if err := h.CheckEvent(scope.To); err != nil {
		return nil, err
	}
	if scope.Dir != "" {
		var err error
		if scope.Dir, err = realDir(scope.Dir); err != nil {
			return nil, err
		}
	} else if !scope.Local {
		return nil, fmt.Errorf("session %s: %w", h.ID, ErrNeedsDir)
	}
	plan := &Plan{
		Session:  h.ID,
		Commands: slices.DeleteFunc(slices.Clone(h.Commands), func(c filehistory.Command) bool { return c.Seq <= scope.To }),
	}
	editsOf, changeOf := plan.groupEdits(h, scope)
	for _, c := range plan.Files {
		if c.Action == "" {
			c.setHashes(editsOf[c])
		}
		if c.Action == "" {
			c.inspect()
		}
		if c.Pending() { // what is on disk holds the secrets that the log does not
			h.Offer(c.old)
		}
	}
	for _, c := range plan.Files {
		if c.Pending() && c.To != "" {
			c.findContent(h)
		}
	}
	pairMoves(h.Edits, changeOf)
	return plan, nil
}

// groupEdits adds a change for each file that the edits in scope touch. It goes by where the file lies on this disk,
// since a log may spell one file in several ways.
func (p *Plan) groupEdits(h *filehistory.History, scope Scope) (map[*Change][]*filehistory.Edit, map[*filehistory.Edit]*Change) {
	byPlace, editsOf, changeOf := map[string]*Change{}, map[*Change][]*filehistory.Edit{}, map[*filehistory.Edit]*Change{}
	for _, e := range h.Edits {
		if e.Seq <= scope.To {
			continue
		}
		place, err := locate(h, e.Path, scope)
		if err != nil {
			place = e.Path
		}
		c := byPlace[place]
		if c == nil {
			c = &Change{Path: place, mode: privateMode}
			byPlace[place] = c
			p.Files = append(p.Files, c)
		}
		editsOf[c] = append(editsOf[c], e)
		changeOf[e] = c
		if err != nil {
			c.leave("%v", err)
		}
	}
	return editsOf, changeOf
}

// findContent finds the bytes that the file is to get.
func (c *Change) findContent(h *filehistory.History) {
	var found bool
	c.content, found = h.Content(c.To)
	if !found {
		c.leave("its earlier hash is known, but %s", filehistory.WhyNoContent)
	} else if markers(c.content) > markers(c.old) {
		c.leave("its earlier content holds a redaction marker")
	}
}

// markers counts the masks of herma, its guard and Hermes. A hash rules them out only if whoever
// wrote the log took it before masking.
func markers(text string) int {
	return strings.Count(text, "[REDACTED") + strings.Count(text, "<redacted:") + strings.Count(text, "«redacted")
}

// pairMoves keeps a moved file under its new name unless it comes back under its first, with its mode.
func pairMoves(edits []*filehistory.Edit, changeOf map[*filehistory.Edit]*Change) {
	for _, e := range edits {
		to, from := changeOf[e], changeOf[e.MovedFrom]
		if to == nil || e.MovedFrom == nil {
			continue
		}
		if from != nil && from.needs != nil { // it was moved more than once
			from = from.needs
		}
		to.needs = from
		switch {
		case !to.Pending():
		case from == nil || from.Action == Leave:
			to.leave("it was moved here from %s, which is not put back", e.MovedFrom.Path)
		case from.Action == Recreate:
			from.mode = to.mode
		}
	}
}

// setHashes works out the hashes from a file's edits. It reverts all of them or none.
func (c *Change) setHashes(edits []*filehistory.Edit) {
	first, last := edits[0], edits[len(edits)-1]
	if last.Unproven != "" {
		c.leave("the edit of event %d is unproven: %s", last.Seq, last.Unproven)
		return
	}
	for i, e := range slices.Backward(edits[1:]) {
		// A blind write keeps nothing of what came before it, so nobody else's work is lost with it.
		if prior := edits[i]; !e.Blind() && (prior.Unproven != "" || prior.After != e.Before) {
			hint := ""
			if e.Unproven == "" {
				hint = fmt.Sprintf("; --to %d reverts the edits from there on", e.Seq-1)
			}
			c.leave("something that is not proven changed it before event %d%s", e.Seq, hint)
			return
		}
	}
	switch {
	case first.Unproven != "":
		c.leave("the edit of event %d is unproven: %s", first.Seq, first.Unproven)
	case first.Blind() && first.Existed:
		c.leave("the log does not hold what it had before event %d wrote it: "+
			"Hermes did not show all of it, or masked a secret", first.Seq)
	case first.Blind():
		c.leave("it may have existed before event %d wrote it, and the log does not hold what it had", first.Seq)
	default:
		c.From, c.To = last.After, first.Before
	}
}

// inspect chooses the action from what is on disk.
func (c *Change) inspect() {
	text, info, err := filehistory.ReadFile(c.Path)
	var found eventlog.Hash
	if err == nil {
		found = filehistory.Sum(text)
		c.old = text
		c.mode = info.Mode()
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.leave("%v", err)
		return
	}
	switch {
	case found == c.To:
		c.Action = Already
	case found != c.From && found == "":
		c.leave("it has been deleted since")
	case found != c.From:
		c.leave("it has changed since")
	case found == "":
		c.Action = Recreate
	case c.To == "":
		c.Action = Remove
	case hardLinked(info):
		c.leave("it has other hard links, which would keep the present content")
	default:
		c.Action = Restore
	}
}
