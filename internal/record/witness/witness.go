// Package witness keeps what tracking saw of each tool call: which paths changed, and how they stood before and after.
//
// undo/track writes it. Recording turns it into file events, and undo takes it back. It holds hashes and no contents;
// those are in the blob store.
package witness

import (
	"fmt"
	"io/fs"
	"slices"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
)

// Kind is what lies at a path.
type Kind string

// The kinds.
const (
	Absent Kind = ""
	File   Kind = "file"
	Link   Kind = "link"
	Folder Kind = "folder"
	// Skipped is what tracking does not look into, such as .git, node_modules or a socket.
	Skipped Kind = "skipped"
)

// State is how a path stood.
type State struct {
	Kind Kind `json:"kind,omitzero"`
	// Mode has the permission, setuid, setgid and sticky bits.
	Mode fs.FileMode `json:"mode,omitzero"`
	UID  int         `json:"uid,omitzero"`
	GID  int         `json:"gid,omitzero"`
	Size int64       `json:"size,omitzero"`
	// Sum is zero for a file that was not read.
	Sum    blob.Sum    `json:"sum,omitzero"`
	Target fsutil.Name `json:"target,omitzero"`
	// Identity recognises a file, or something skipped, without reading it. A rename keeps it.
	Identity string `json:"identity,omitzero"`
	// NotKept is why there is no copy of the content.
	NotKept string `json:"notKept,omitzero"`
}

// HasSum reports whether the content's hash is known.
func (s State) HasSum() bool { return s.Sum != blob.Sum{} }

// SameContent reports whether two states differ in their modes at most.
func (s State) SameContent(other State) bool {
	switch {
	case s.Kind != other.Kind:
		return false
	case s.HasSum() && other.HasSum():
		return s.Sum == other.Sum
	case s.Kind == File || s.Kind == Skipped:
		return s.Identity != "" && s.Identity == other.Identity
	}
	return s.Target == other.Target
}

// Same reports whether nothing that tracking follows differs.
func (s State) Same(other State) bool { return s.SameContent(other) && s.Mode == other.Mode }

// Why the log holds only the hashes of a file.
const (
	Ignored = "git-ignored"
	Secret  = "secret"
	Hermes  = "hermes"
	Binary  = "binary"
	Large   = "large"
	NotKept = "not-kept"
)

// IsPrivate reports whether a content is withheld for what it may say, and not for its form.
func IsPrivate(withheld string) bool {
	return withheld == Ignored || withheld == Secret || withheld == Hermes
}

// Change is what became of one path during a call.
type Change struct {
	Path   fsutil.Name `json:"path"`
	Before State       `json:"before"`
	After  State       `json:"after"`
	// Named says that the call named the path.
	Named bool `json:"named,omitzero"`
	// MovedFrom is the path at which the content was before.
	MovedFrom fsutil.Name `json:"movedFrom,omitzero"`
	// FromOutside says that the file is older than the call, and came from a place that was not watched.
	FromOutside bool `json:"fromOutside,omitzero"`
	// Private is Ignored, Secret or Hermes, if one applies.
	Private string `json:"private,omitzero"`
}

// Gap is a place in which changes could not be seen.
type Gap struct {
	// Path is empty if the whole call was not seen.
	Path   fsutil.Name `json:"path"`
	Reason string      `json:"reason"`
	// Harm is empty if nothing says that the call wrote there.
	Harm Harm `json:"harm,omitzero"`
}

// Unplaced is the reason of a Gap that may be anywhere. Its path is the folder in which the call ran.
const Unplaced = "a call that ran here wrote to a path that could not be resolved"

// Harm is what a call did in a Gap.
type Harm string

// The harms.
const (
	// Changed says that something there has changed, or may well have.
	Changed Harm = "changed"
	// Lost says that files there have gone or shrunk, and MayHaveLost that the call had the means for that.
	Lost        Harm = "lost"
	MayHaveLost Harm = "may-have-lost"
)

// Repository is a git repository in which a call ran, and its HEAD before the call.
type Repository struct {
	Path fsutil.Name `json:"path"`
	Head string      `json:"head"`
}

// LongCall is how long a call may run before somebody else is likely to have written meanwhile.
const LongCall = 30 * time.Second

// Call is one tool call that was tracked.
type Call struct {
	Version int `json:"version"`
	// ID is herma's own, and ToolCallID the provider's, which can repeat or be missing.
	ID         string      `json:"id"`
	ToolCallID string      `json:"toolCallId"`
	Tool       string      `json:"tool"`
	Home       fsutil.Name `json:"home"`
	Session    string      `json:"session"`
	// Above are the sessions that led to this one within its turn, by delegation or compression.
	Above []string    `json:"above,omitempty"`
	Dir   fsutil.Name `json:"dir"`
	// Began is the start of the scan before the call, and Ended the end of the one after it. The tool ran for Seconds.
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended"`
	Seconds float64   `json:"seconds"`
	// Beside are the other sessions whose calls ran at the same time.
	Beside []string `json:"beside,omitempty"`
	// Unfinished says that herma was killed during the call, and compared the files only later.
	Unfinished   bool         `json:"unfinished,omitzero"`
	Changes      []Change     `json:"changes,omitempty"`
	Gaps         []Gap        `json:"gaps,omitempty"`
	Repositories []Repository `json:"repositories,omitempty"`
	// Beyond names what the call did, or may have done, that is not in files: "git push", "a message".
	Beyond []string `json:"beyond,omitempty"`
}

// Doubt says why a change may not be the call's own, or returns "". A call of one of the sessions in together is
// no cause for doubt.
func (c *Call) Doubt(change Change, together map[string]bool) string {
	other := slices.IndexFunc(c.Beside, func(session string) bool { return !together[session] })
	switch {
	case c.Unfinished:
		return "herma was stopped during the call, so the change may have come later"
	case change.FromOutside:
		return "it was moved here from a place that is not watched, so this may be its only copy"
	case change.Named:
		return ""
	case c.Seconds > LongCall.Seconds():
		return fmt.Sprintf("the call ran for %.0f s and did not name it", c.Seconds)
	case other >= 0:
		return "the call did not name it, and ran beside one of session " + c.Beside[other]
	}
	return ""
}
