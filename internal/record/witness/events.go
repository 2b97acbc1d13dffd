package witness

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
)

// The limits on what one call puts into a log. Undo reads the call itself, and has none of them.
const (
	mostEvents   = 2000
	mostDiffFile = 1 << 20
	mostDiffs    = 8 << 20
)

// Seen is a tracked call as a log tells it.
type Seen struct {
	// ID is the Call's.
	ID string
	// Events are a *eventlog.Diff or *eventlog.Delete for each file whose content the call changed. They lack the
	// fields that say which call and row they are of.
	Events   []eventlog.Payload
	Unproven []eventlog.Unproven
}

// Result is the result of a tool call in a session's rows.
type Result struct {
	Session, ToolCallID, Tool string
	// At is the time of the row. NotBefore, unless it is zero, is the earliest time at which the call can have begun.
	At, NotBefore time.Time
}

// Finder finds the tracked calls behind results. It reads a session's file when it is first asked for it.
type Finder struct {
	Files Files

	session string
	byID    map[string][]*Call
}

// Find returns nil if the call was not tracked. isWhole is false if a copy that a diff needs is gone from the store.
func (f *Finder) Find(r Result) (seen *Seen, isWhole bool) {
	if f.byID == nil || f.session != r.Session {
		f.session, f.byID = r.Session, map[string][]*Call{}
		calls, _ := f.Files.Read(r.Session) // undo and "track status" tell of a damaged file
		for _, call := range calls {
			f.byID[call.ToolCallID] = append(f.byID[call.ToolCallID], call)
		}
	}
	for _, call := range slices.Backward(f.byID[r.ToolCallID]) {
		if call.Tool == r.Tool && !call.Began.After(r.At) && !call.Ended.Before(r.NotBefore) && call.sawFiles() {
			return call.seen(blob.Open(string(f.Files)))
		}
	}
	return nil, false
}

func (c *Call) sawFiles() bool {
	return !c.Unfinished && !slices.ContainsFunc(c.Gaps, func(gap Gap) bool { return gap.Path == "" })
}

func (c *Call) seen(blobs *blob.Store) (seen *Seen, isWhole bool) {
	seen = &Seen{ID: c.ID}
	differ := differ{blobs: blobs, room: mostDiffs}
	changes := c.fileChanges()
	for _, change := range changes[:min(len(changes), mostEvents)] {
		path, before, after := filepath.ToSlash(string(change.Path)), change.Before, change.After
		kind := edits.Write
		if after.Kind != File {
			kind = edits.Delete
		}
		unread := before.Kind == File && !before.HasSum() || after.Kind == File && !after.HasSum()
		switch doubt := c.Doubt(change, nil); {
		case doubt != "":
			seen.Unproven = append(seen.Unproven, eventlog.Unproven{Path: path, Kind: kind, Reason: doubt})
		case unread:
			reason := "tracking did not read it: " + cmp.Or(before.NotKept, after.NotKept)
			seen.Unproven = append(seen.Unproven, eventlog.Unproven{Path: path, Kind: kind, Reason: reason})
		case kind == edits.Delete:
			native := eventlog.FileNative{Withheld: change.Private}
			seen.Events = append(seen.Events, &eventlog.Delete{Path: path, BeforeHash: before.Hash(), Native: native})
		default:
			seen.Events = append(seen.Events, differ.diff(path, change))
		}
	}
	if more := len(changes) - mostEvents; more > 0 {
		seen.Unproven = append(seen.Unproven, eventlog.Unproven{Path: filepath.ToSlash(string(c.Dir)), Kind: edits.Write,
			Reason: fmt.Sprintf("the call changed %d more files than a log takes; 'herma undo --dry-run' lists them", more)})
	}
	return seen, !differ.missedCopy
}

// Hash is the state's Sum as a log spells it, or empty.
func (s State) Hash() eventlog.Hash {
	if !s.HasSum() {
		return ""
	}
	return eventlog.Hash(s.Sum.String())
}

// fileChanges are the changes to contents. The two halves of a move are neighbours, which is how readers pair them.
func (c *Call) fileChanges() (changes []Change) {
	byPath, moved := map[fsutil.Name]Change{}, map[fsutil.Name]bool{}
	for _, change := range c.Changes {
		byPath[change.Path], moved[change.MovedFrom] = change, true
	}
	add := func(change Change) {
		_, isNew := byPath[change.Path]
		delete(byPath, change.Path)
		if isNew && (change.Before.Kind == File || change.After.Kind == File) && !change.Before.SameContent(change.After) {
			changes = append(changes, change)
		}
	}
	for _, change := range c.Changes {
		if moved[change.Path] && change.After.Kind != File {
			continue
		}
		if origin, found := byPath[change.MovedFrom]; found && origin.After.Kind != File {
			add(origin)
		}
		add(change)
	}
	return changes
}

// differ makes the diffs of one call.
type differ struct {
	blobs      *blob.Store
	room       int64
	missedCopy bool
}

func (d *differ) diff(path string, change Change) *eventlog.Diff {
	p := &eventlog.Diff{Path: path, Kind: "create", AfterHash: change.After.Hash()}
	edit := edits.Edit{Path: path}
	after, withheld := d.text(change.After, change.Private)
	if change.Before.Kind == File {
		var before string
		before, withheld = d.text(change.Before, withheld)
		p.Kind, p.BeforeHash, edit.Before = "modify", new(change.Before.Hash()), &before
	} else {
		p.Native.Before = "absent"
	}
	if p.Native.Withheld, edit.After = withheld, after; withheld == "" {
		p.Diff = edit.Unified()
		d.room -= int64(len(p.Diff))
	}
	return p
}

// text returns a file's content, or why a log may not hold it.
func (d *differ) text(s State, withheldAlready string) (text, withheld string) {
	switch {
	case withheldAlready != "":
		return "", withheldAlready
	case s.Size > mostDiffFile || d.room <= 0:
		return "", Large
	case s.NotKept != "":
		return "", NotKept
	}
	data, err := d.blobs.Get(s.Sum)
	if err != nil {
		d.missedCopy = true
		return "", NotKept
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", Binary
	}
	return string(data), ""
}
