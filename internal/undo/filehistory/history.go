// Package filehistory rebuilds file contents from logs, for blame, fork, diff and undo.
//
// It reads only logs that verify, and gives no bytes that it has not checked against a recorded
// hash. So a diff that was redacted, or is forged, yields nothing rather than something wrong.
// A path in a log is a claim: it is confined before anything is written there.
package filehistory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/base/words"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/view/timeline"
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

	// before and after are empty where there is no file, or its content is not known.
	Before, After eventlog.Hash
	// With no before, the log may still tell that there was no file, or that there was one.
	wasAbsent, Existed bool
	// replaced is what a patch call asked for.
	replaced   replacement
	deleted    bool
	Diff, call string
	// movedFrom is the deletion that is the other half of a move.
	MovedFrom *Edit
}

type replacement struct{ old, new string }

// Blind reports whether the edit wrote the whole file over something unknown.
func (e *Edit) Blind() bool { return e.Unproven == "" && e.Before == "" && !e.wasAbsent }

// Command is a call that may have changed files and left no edit in the log.
type Command struct {
	Seq  int    `json:"seq"`
	Tool string `json:"tool"`
	Text string `json:"text"`

	at     time.Time
	effect edits.Effect
}

// History is what one session did to files.
type History struct {
	ID string
	// Project is the working directory, or that of the nearest ancestor with one, or empty.
	Project string
	Events  int

	stored   *store.Session
	started  time.Time
	Edits    []*Edit
	Commands []Command
	writers  map[string][]*Command // by the names of what they plainly write
	prompts  []*Message
	replies  []*Message
	hashes   []eventlog.Hash // of the events
	// parent is the session whose conversation and files this one goes on from.
	parent   *History
	Contents *contents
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
	Sessions []*store.Session
	loaded   map[string]*History
	contents *contents
}

// NewLibrary lists the store.
func NewLibrary(st *store.Store) *Library {
	sessions, _ := st.List() // a session that cannot be listed fails if it is asked for
	return &Library{st, sessions, map[string]*History{}, newContents()}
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
	h := &History{ID: id, Contents: l.contents}
	if h.stored, err = log.Session(); err != nil {
		return nil, err
	}
	if parent := l.ParentOf(h.stored); parent != nil && depth < maxAncestors && !h.stored.Relation(parent).StartsAfresh() {
		h.parent, _ = l.load(parent.ID, depth+1) // without it, less is proven
	}
	if err := h.read(log); err != nil {
		return nil, fmt.Errorf("session %s: %w", id, err)
	}
	for s, n := l.ParentOf(h.stored), 0; h.Project == "" && s != nil && n < maxAncestors; s, n = l.ParentOf(s), n+1 {
		h.Project = s.Summary.Cwd
	}
	h.Project = slashed(h.Project)
	l.loaded[id] = h
	return h, nil
}

func (l *Library) ParentOf(child *store.Session) (parent *store.Session) {
	for _, s := range l.Sessions {
		if child.Summary.Parent != "" && s.Summary.NativeID == child.Summary.Parent && s.ID != child.ID && (parent == nil || s.SameSource(child)) {
			parent = s
		}
	}
	return parent
}

// Children lists the subagents, branches and continuations of a session that edited files.
func (l *Library) Children(h *History) (ids []string) {
	for _, s := range l.Sessions {
		if s.Summary.Parent == h.stored.Summary.NativeID && len(s.Summary.Files) > 0 {
			if parent := l.ParentOf(s); parent != nil && parent.ID == h.ID {
				ids = append(ids, s.ID)
			}
		}
	}
	return ids
}

// reader is the state of one pass over a log.
type reader struct {
	*History
	prompt, said *Message
	// waiting are the calls of file tools that have no result yet.
	waiting      map[string]waitingCall
	replacements map[string]replacement // by call
	reads        edits.Reads
}

type waitingCall struct {
	Command
	args jsonobj.Object
}

func (h *History) read(log *store.Log) error {
	r := reader{History: h, waiting: map[string]waitingCall{}, replacements: map[string]replacement{}}
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return err
		}
		h.Events = h.Events + 1
		h.hashes = append(h.hashes, e.Hash)
		r.event(e)
	}
	for _, call := range r.waiting {
		if call.Tool != "read_file" { // it may have run before Hermes was killed
			h.Commands = append(h.Commands, call.Command)
		}
	}
	slices.SortFunc(h.Commands, func(a, b Command) int { return a.Seq - b.Seq })
	h.writers = map[string][]*Command{}
	for i, c := range h.Commands {
		for _, name := range c.effect.Names() {
			h.writers[name] = append(h.writers[name], &h.Commands[i])
		}
	}
	for _, edit := range h.Edits {
		h.Contents.link(edit)
	}
	return nil
}

func (r *reader) event(e eventlog.Event) {
	add := func(edit Edit) {
		edit.Session, edit.Seq, edit.At, edit.Path, edit.Prompt, edit.Said = r.ID, e.Seq, e.Time(), slashed(edit.Path), r.prompt, r.said
		if n := len(r.Edits); edit.wasAbsent && n > 0 {
			if last := r.Edits[n-1]; last.deleted && last.call == edit.call && last.Before == edit.After {
				edit.MovedFrom = last
			}
		}
		r.Edits = append(r.Edits, &edit)
	}
	switch p := e.Decode().(type) {
	case *eventlog.Start:
		r.started = e.Time()
		if p.Cwd != nil {
			r.Project = *p.Cwd
		}
		// Compression can begin a session in the middle of a turn.
		if p.Native.Relation == eventlog.Continuation && r.parent != nil {
			r.prompt = r.parent.lastPrompt()
		}
	case *eventlog.User:
		if !p.Native.Summary {
			r.prompt, r.said = &Message{r.ID, e.Seq, p.Text}, nil
			r.prompts = append(r.prompts, r.prompt)
		}
	case *eventlog.Assistant:
		if !p.Native.Summary {
			r.said = &Message{r.ID, e.Seq, timeline.Text(p)}
			r.replies = append(r.replies, r.said)
		}
	case *eventlog.Call:
		r.call(e, p.Unwrapped())
	case *eventlog.Result:
		if call := r.waiting[p.ToolUseID]; call.Tool == "read_file" && !p.IsError {
			if content, whole := r.reads.Add(call.args, jsonobj.Parse([]byte(p.Output))); whole {
				r.Contents.Know(content)
			}
		}
		delete(r.waiting, p.ToolUseID)
		for _, u := range p.Native.Unproven {
			add(Edit{Path: u.Path, Tool: p.Native.ToolName, Unproven: cmp.Or(u.Reason, "no reason is given"),
				deleted: u.Kind == edits.Delete, Existed: u.Kind == edits.Delete || u.Kind == edits.Patch})
		}
	case *eventlog.Diff:
		edit := Edit{Path: p.Path, Tool: p.Source, After: p.AfterHash, Diff: p.Diff, call: p.ToolUseID,
			Existed: p.Native.Before == "existed", replaced: r.replacements[p.ToolUseID]}
		if p.BeforeHash != nil {
			edit.Before = *p.BeforeHash
		}
		edit.wasAbsent = edit.Before == "" && p.Native.Before == "absent"
		if edit.After == "" {
			edit.Unproven = "its event has no hash"
		}
		add(edit)
	case *eventlog.Delete:
		add(Edit{Path: p.Path, Tool: p.Source, Before: p.BeforeHash, deleted: true, call: p.ToolUseID})
	}
}

func (r *reader) call(e eventlog.Event, p *eventlog.Call) {
	args := jsonobj.Parse(p.Input)
	command := Command{Seq: e.Seq, Tool: p.Name, at: e.Time()}
	describe := func() Command {
		command.Text = words.Clip(timeline.Subject(p), 200)
		return command
	}
	switch p.Name {
	case "read_file", "write_file", "patch":
		r.waiting[p.ToolUseID] = waitingCall{describe(), args}
		r.replacements[p.ToolUseID] = replacement{args.String("old_string"), args.String("new_string")}
	case "execute_code", "skill_manage", "memory":
		r.Commands = append(r.Commands, describe())
	default:
		if !summary.IsShell(p.Name) {
			return
		}
		text := args.String("command")
		command.effect = edits.EffectOf(text)
		if command.effect.May || text == "" {
			r.Commands = append(r.Commands, describe())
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

// ReadFile reads a plain file, and follows no link at the end of its path.
func ReadFile(path string) (string, fs.FileInfo, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return "", nil, errors.New("it is a link")
	case !info.Mode().IsRegular():
		return "", nil, errors.New("it is not a plain file")
	case info.Size() > maxFile:
		return "", nil, fmt.Errorf("it is over the limit of %d MB", maxFile>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), info, err
}

// maxFile is twice the largest file that a log can prove.
const maxFile = 64 << 20
