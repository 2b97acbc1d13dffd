package filehistory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
)

// File is a file as it stood at an event.
type File struct {
	Path    string        `json:"path"`
	Hash    eventlog.Hash `json:"hash"` // empty if deleted or not known
	Deleted bool          `json:"deleted"`
	// Session and Seq name the edit that tells: the last before the event, or else the first after it.
	Session string `json:"session"`
	Seq     int    `json:"seq"`
	// Reason is why its bytes cannot be given.
	Reason string `json:"reason,omitempty"`
}

// filesAfter returns the files as the session's own edits up to a point left them.
func (h *History) filesAfter(files map[string]File, happened func(seq int, at time.Time) bool) {
	for _, e := range h.Edits {
		if happened(e.Seq, e.At) {
			files[e.Path] = File{
				Path: e.Path, Hash: e.After, Deleted: e.deleted, Session: e.Session, Seq: e.Seq, Reason: e.Unproven,
			}
		}
	}
	for p, f := range files {
		since := 0
		if f.Session == h.ID {
			since = f.Seq
		}
		if c := h.nextWriter(p, since); c != nil && happened(c.Seq, c.At) {
			files[p] = File{
				Path:    p,
				Session: f.Session,
				Seq:     f.Seq,
				Reason:  fmt.Sprintf("the shell command of event %d changed it", c.Seq),
			}
		}
	}
}

// nextWriter returns the first command after an event that plainly writes the file, or nil.
func (h *History) nextWriter(file string, after int) (first *Command) {
	for _, name := range append(strings.Split(file, "/"), edits.AnyName) {
		i := slices.IndexFunc(h.writers[name], func(c *Command) bool { return c.Seq > after && c.effect.Writes(file) })
		if i >= 0 && (first == nil || h.writers[name][i].Seq < first.Seq) {
			first = h.writers[name][i]
		}
	}
	return first
}

// inherited returns the files as the ancestors had left them when the session began.
func (h *History) inherited() map[string]File {
	if h.parent == nil {
		return map[string]File{}
	}
	files := h.parent.inherited()
	h.parent.filesAfter(files, func(_ int, at time.Time) bool { return !at.After(h.started) })
	return files
}

// filesAt returns, by path, every file of which the log tells how it stood after the event.
func (h *History) filesAt(seq int) []File {
	files, seen := h.inherited(), map[string]bool{}
	h.filesAfter(files, func(n int, _ time.Time) bool { return n <= seq })
	for _, e := range h.Edits {
		first := !seen[e.Path]
		seen[e.Path] = true
		_, known := files[e.Path]
		existedBefore := e.Before != "" || e.Existed
		if e.Seq <= seq || !first || known || !existedBefore {
			continue
		}
		f := File{Path: e.Path, Hash: e.Before, Session: e.Session, Seq: e.Seq}
		if e.Before == "" {
			f.Reason = fmt.Sprintf("the log does not hold what it had before event %d", e.Seq)
		} else if c := h.nextWriter(e.Path, seq); c != nil && c.Seq < e.Seq {
			f.Hash = ""
			f.Reason = fmt.Sprintf("it is known only after the shell command of event %d changed it", c.Seq)
		}
		files[e.Path] = f
	}
	return slices.SortedFunc(maps.Values(files), func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
}
