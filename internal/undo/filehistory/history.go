// Package filehistory rebuilds file contents from logs, for blame, fork, diff and undo.
//
// It reads only logs that verify, and gives no bytes that it has not checked against a recorded
// hash. So a diff that was redacted, or is forged, yields nothing rather than something wrong.
// A path in a log is a claim: it is confined before anything is written there.
package filehistory

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"herma/internal/base/blob"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// maxAncestors matches the number that recording reads.
const maxAncestors = 16

// Message is something that the user or the agent said.
type Message struct {
	Session string `json:"session"`
	Seq     int    `json:"seq"`
	Text    string `json:"text"`
}

// Edit is one change to one file, and what led to it.
type Edit struct {
	Session string    `json:"session"`
	Seq     int       `json:"seq"`
	At      time.Time `json:"at"`
	Path    string    `json:"path"`
	Tool    string    `json:"tool"`
	// Unproven is why the bytes are not known.
	Unproven string `json:"unproven,omitempty"`
	// Prompt is the user's last message before it, and Said the agent's last since then.
	Prompt *Message `json:"prompt"`
	Said   *Message `json:"said"`

	// Before and After are empty where there is no file, or its content is not known.
	Before, After eventlog.Hash `json:"-"`
	// Existed says that there was a file, although Before may be empty.
	Existed bool `json:"-"`
	// Tracked is the id under which tracking noted the call, or empty.
	Tracked string `json:"-"`
	// MovedFrom is the deletion that is the other half of a move.
	MovedFrom *Edit `json:"-"`

	// wasAbsent says that there is known to have been no file.
	wasAbsent bool
	deleted   bool
	diff      string
	call      string // the id of the tool call
	// replaced is what a patch call asked for.
	replaced replacement
}

type replacement struct{ old, new string }

// Blind reports whether the edit wrote the whole file over something unknown.
func (e *Edit) Blind() bool { return e.Unproven == "" && e.Before == "" && !e.wasAbsent }

// Command is a call that may have changed files and left no edit in the log.
type Command struct {
	Seq  int    `json:"seq"`
	Tool string `json:"tool"`
	Text string `json:"text"`
	// Session is the one that ran it.
	Session string    `json:"session"`
	At      time.Time `json:"-"`

	effect  edits.Effect
	call    string // the id of the tool call
	tracked string
}

// History is what one session did to files.
type History struct {
	ID string
	// Project is the working directory, or that of the nearest ancestor with one, or empty.
	Project string
	Events  int
	// Edits and Commands are in the order of the log.
	Edits    []*Edit
	Commands []Command

	stored  *store.Session
	started time.Time
	writers map[string][]*Command // by the names of what they plainly write
	prompts []*Message
	replies []*Message
	hashes  []eventlog.Hash // of the events
	times   []time.Time
	// results are the events of the results of tracked calls, by tracking's ids, and trackedCommands are what Commands
	// lacks because the log shows their changes.
	results         map[string]int
	trackedCommands []Command
	// parent is the session whose conversation and files this one goes on from.
	parent   *History
	contents *contents
}

// Content returns the text that has the hash, if the logs and the offered texts lead to it.
func (h *History) Content(hash eventlog.Hash) (string, bool) { return h.contents.get(hash) }

// Offer gives Content one more text to start from, such as a file on disk that holds what the log has redacted.
func (h *History) Offer(text string) { h.contents.know(text) }

// NativeID is Hermes's id of the session.
func (h *History) NativeID() string { return h.stored.Summary.NativeID }

// ResultOf returns the event of a tracked call's result, or 0.
func (h *History) ResultOf(tracked string) int { return h.results[tracked] }

// TimeOf returns the time of an event.
func (h *History) TimeOf(seq int) time.Time { return h.times[seq] }

// LastEventBy returns the last event that is not after a time, or 0.
func (h *History) LastEventBy(at time.Time) int {
	if first := slices.IndexFunc(h.times, at.Before); first >= 0 {
		return max(0, first-1)
	}
	return h.Events - 1
}

// CommandsWithout returns the calls that may have changed files, but for those that tracking still knows by these ids.
func (h *History) CommandsWithout(tracked map[string]bool) []Command {
	commands := slices.DeleteFunc(
		slices.Concat(h.Commands, h.trackedCommands),
		func(c Command) bool { return tracked[c.tracked] },
	)
	slices.SortFunc(commands, func(a, b Command) int { return a.Seq - b.Seq })
	return commands
}

// Database is the Hermes database that the log was made from, or empty for an adopted log.
func (h *History) Database() string {
	if h.stored.Origin == nil {
		return ""
	}
	return h.stored.Origin.Database
}

// Library reads histories from a store, each once.
type Library struct {
	store    *store.Store
	sessions []*store.Session
	family   store.Family
	loaded   map[string]*History
	contents *contents
}

// NewLibrary lists the store.
func NewLibrary(st *store.Store) *Library {
	sessions, _ := st.List() // a session that cannot be listed fails if it is asked for
	return &Library{
		store: st, sessions: sessions, family: store.FamilyOf(sessions),
		loaded: map[string]*History{}, contents: newContents(blob.Open(st.Dir())),
	}
}

// History reads a session, with the ancestors that it goes on from.
func (l *Library) History(id string) (*History, error) { return l.load(id, 0) }

func (l *Library) load(id string, depth int) (*History, error) {
	if h := l.loaded[id]; h != nil {
		return h, nil
	}
	log, err := l.store.Open(id)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := log.Verify().Err(); err != nil {
		return nil, fmt.Errorf("session %s does not verify: %w", id, err)
	}
	h := &History{ID: id, contents: l.contents, results: map[string]int{}}
	if h.stored, err = log.Session(); err != nil {
		return nil, err
	}
	if parent := l.family.Parent(h.stored); parent != nil && depth < maxAncestors && !h.stored.Relation(parent).StartsAfresh() {
		h.parent, _ = l.load(parent.ID, depth+1) // without it, less is proven
	}
	if err := h.read(log); err != nil {
		return nil, fmt.Errorf("session %s: %w", id, err)
	}
	if h.Project == "" {
		h.Project = l.family.Project(l.family.Parent(h.stored))
	}
	h.Project = slashed(h.Project)
	l.loaded[id] = h
	return h, nil
}

// Sessions are those of the store, the latest first.
func (l *Library) Sessions() []*store.Session { return l.sessions }

// Children gives the subagents, branches and continuations of a session, each with its relation.
func (l *Library) Children(id string) iter.Seq2[*store.Session, eventlog.Relation] {
	return func(yield func(*store.Session, eventlog.Relation) bool) {
		for _, s := range l.sessions {
			parent := l.family.Parent(s)
			if s.Summary.Parent != "" && parent != nil && parent.ID == id && !yield(s, s.Relation(parent)) {
				return
			}
		}
	}
}

func (h *History) lastPrompt() *Message {
	for ; h != nil; h = h.parent {
		if n := len(h.prompts); n > 0 {
			return h.prompts[n-1]
		}
	}
	return nil
}

// CheckEvent refuses a number that names no event.
func (h *History) CheckEvent(seq int) error {
	if seq < 0 || seq >= h.Events {
		return fmt.Errorf("session %s has no event %d: they run from 0 to %d", h.ID, seq, h.Events-1)
	}
	return nil
}
