package undo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"herma/internal/base/blob"
	"herma/internal/hermes/conf"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

// The actions of a Change.
const (
	Restore  = "restore"  // the path gets its earlier content or mode
	Recreate = "recreate" // what was deleted comes back
	Remove   = "remove"   // what did not exist goes
	Already  = "already"  // it is as it should be
	Leave    = "leave"    // see Reason
)

const (
	// anyMode stands for the mode of a file that only a log tells of.
	anyMode = fs.ModeIrregular
	// privateMode is what such a file comes back with.
	privateMode fs.FileMode = 0o600
)

// Change is what an undo does about one path.
type Change struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`
	// From is the hash that the file must have, and To the one that it gets. Each is empty for anything but a file.
	From eventlog.Hash `json:"from"`
	To   eventlog.Hash `json:"to"`
	// Kind is what comes back, or else what goes.
	Kind witness.Kind `json:"kind,omitempty"`
	// Uncertain says that it is left only until the user confirms it.
	Uncertain bool `json:"uncertain,omitzero"`
	// IfConfirmed is the action that an uncertain change then gets.
	IfConfirmed string `json:"ifConfirmed,omitempty"`

	steps []step
	// from is how the path must stand, to how it will, and found how it did at the last look.
	from, to, found witness.State
	// links counts the names of the file that was found.
	links uint64
	// doubt is why the change may be somebody else's.
	doubt string
	// lastCopy is why the file may hold the last copy of something.
	lastCopy string
	// origins are the paths from which something was moved here.
	origins []string
	// needs are the changes that must be made if this one is.
	needs []*Change

	// The new content is written by content, or is that of the path movedFrom, or is the present one with jobs taken back.
	content   func(io.Writer) error
	movedFrom *Change
	jobs      []conf.JobEdit
	// jobsLeft are the names of the jobs that others have edited.
	jobsLeft []string
	// isMovedAway says that another change takes this path's content.
	isMovedAway bool
	// staged is where the new content waits.
	staged string
}

// Pending reports whether the change touches the disk.
func (c *Change) Pending() bool {
	return c.Action == Restore || c.Action == Recreate || c.Action == Remove
}

// isLogged reports whether it is a log that tells of the change, and not tracking or the journal of an undo.
func (c *Change) isLogged() bool { return len(c.steps) > 0 && c.steps[0].history != nil }

func (c *Change) leave(format string, args ...any) {
	c.Action = Leave
	c.Reason = fmt.Sprintf(format, args...)
}

func textContent(text string) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return err
	}
}

// Plan is what an undo, or the undoing of one, will do.
type Plan struct {
	// Session is the one that was named, and Sessions are all whose changes are in the plan.
	Session  string    `json:"session"`
	Sessions []string  `json:"sessions"`
	Files    []*Change `json:"files"`
	// Commands may have changed files, were not tracked, and are not reverted.
	Commands []filehistory.Command `json:"commands"`
	// Tracked counts the calls that tracking saw. The fields below are of those.
	Tracked int `json:"tracked"`
	// Unseen are the places in which changes could not be seen.
	Unseen []Unseen `json:"unseen"`
	// Beyond names what the calls did outside files.
	Beyond   []string `json:"beyond"`
	Warnings []string `json:"warnings"`
	// Kept is the folder in which Apply has put the files that it removed or replaced.
	Kept string `json:"kept,omitempty"`

	// redoes is the folder of the undo that this plan takes back.
	redoes string
	// untracked counts the Commands that tracking should have seen.
	untracked int
}

// Unseen is a place that tracking did not look into. Path is empty for a whole call.
type Unseen struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Written says that a call changed something there, or may well have.
	Written bool `json:"written"`
}

// Missed counts the places and calls whose changes a plan of tracked calls lacks.
func (p *Plan) Missed() (n int) {
	for _, place := range p.Unseen {
		if place.Written {
			n++
		}
	}
	return n + p.untracked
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

// Scope says which changes to revert, and where the files are.
type Scope struct {
	// To is the last event of the first session whose edits stay. The changes before Since stay too.
	To    int
	Since time.Time
	// Only, unless it is empty, are the paths to touch, with what is below them. Confirmed are uncertain paths that the
	// user has agreed to; those of Only count as such.
	Only, Confirmed []string
	// Dir stands for the session's project. If it is set, nothing outside it is touched.
	Dir string
	// Local says that the logs were made here, from this machine's Hermes.
	Local bool
	// Store is herma's own folder, in which nothing is touched: no undo may revive an approval or lift a brake.
	Store string
}

// Session is what is known of one session.
type Session struct {
	// ID is the record's, and NativeID Hermes's.
	ID, NativeID string
	// History is nil for a session that is not in the record.
	History *filehistory.History
	Calls   []*witness.Call
}

// ErrNeedsDir refuses to act on the paths of a log from elsewhere.
var ErrNeedsDir = errors.New("it was not recorded from this Hermes home, so its paths are not trusted: " +
	"name the project's folder with --dir")

// planner is the state of NewPlan.
type planner struct {
	*Plan
	Scope
	first  Session
	blobs  *blob.Store
	byPath map[string]*Change
}

// NewPlan compares what the sessions changed with the disk, and changes nothing.
func NewPlan(sessions []Session, blobs *blob.Store, scope Scope) (*Plan, error) {
	p := &planner{Plan: new(Plan), Scope: scope, blobs: blobs, byPath: map[string]*Change{}}
	if len(sessions) == 0 {
		return p.Plan, nil
	}
	p.first = sessions[0]
	p.Session = p.first.ID
	if err := p.checkScope(); err != nil {
		return nil, err
	}
	together := map[string]bool{}
	for _, s := range sessions {
		p.Sessions, together[s.NativeID] = append(p.Sessions, s.ID), true
	}
	for _, s := range sessions {
		if s.History != nil {
			p.addLogged(s)
		}
	}
	p.addTracked(sessions, together)
	return p.Plan, p.decide()
}

func (p *planner) checkScope() (err error) {
	if h := p.first.History; h != nil {
		err = h.CheckEvent(p.To)
	} else if p.To != 0 {
		err = fmt.Errorf("session %s is not in the record, so its events have no numbers", p.Session)
	}
	switch {
	case err != nil:
	case p.Dir != "":
		p.Dir, err = realDir(p.Dir)
	case !p.Local:
		err = fmt.Errorf("session %s: %w", p.Session, ErrNeedsDir)
	}
	return err
}

// toOf is the last event of a session whose edits stay.
func (p *planner) toOf(s Session) int {
	if s.ID == p.first.ID {
		return p.To
	}
	if s.History == nil || p.To == 0 {
		return 0
	}
	return s.History.LastEventBy(p.first.History.TimeOf(p.To))
}

func (p *planner) changeAt(path string) *Change {
	if p.byPath[path] == nil {
		p.byPath[path] = &Change{Path: path}
		p.Files = append(p.Files, p.byPath[path])
	}
	return p.byPath[path]
}
