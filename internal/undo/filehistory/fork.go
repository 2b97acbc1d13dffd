package filehistory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
)

// BriefFile is the name of a fork's brief.
const BriefFile = "BRIEF.md"

// Fork is a session's files at one event, and what is needed to go on from there.
type Fork struct {
	Session string `json:"session"`
	At      int    `json:"at"`
	// EventHash stands for the log up to that event.
	EventHash eventlog.Hash `json:"eventHash"`
	Project   string        `json:"project"`
	Files     []ForkedFile  `json:"files"`
	// Commands ran up to the event, and may have changed files unseen.
	Commands []Command  `json:"commands"`
	Prompts  []*Message `json:"-"`
	Reply    *Message   `json:"-"`
}

// ForkedFile is a file of a Fork.
type ForkedFile struct {
	File
	// Written is its path in the fork, or empty if it is deleted or has a Reason.
	Written string `json:"written"`
}

// Fork writes the files as they stood after an event, and the brief, into a new or empty folder.
// The folder appears whole or not at all. A file in which redact finds a secret is left out.
func (h *History) Fork(seq int, dir string, redact func(string) string, brief func(*Fork) string) (*Fork, error) {
	if err := h.CheckEvent(seq); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	exists := err == nil
	if len(entries) > 0 || !exists && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is in the way: name a new or empty folder", dir)
	}
	// An empty folder stays where it is, because it may be a shell's, a link or a mount.
	parent := dir
	if !exists {
		parent = filepath.Dir(dir)
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	draft, err := os.MkdirTemp(parent, ".herma-fork-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	fork := h.newFork(seq)
	for i, command := range fork.Commands {
		fork.Commands[i].Text = redact(command.Text)
	}
	if err := h.writeFork(fork, draft, redact, brief); err != nil {
		return nil, err
	}
	if !exists {
		return fork, os.Rename(draft, dir)
	}
	entries, err = os.ReadDir(draft)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(draft, entry.Name()), filepath.Join(dir, entry.Name())))
	}
	return fork, err
}

func (h *History) newFork(seq int) *Fork {
	fork := &Fork{Session: h.ID, At: seq, EventHash: h.hashes[seq], Project: h.Project}
	later := func(m *Message) bool { return m.Seq > seq }
	fork.Prompts = slices.DeleteFunc(slices.Clone(h.prompts), later)
	for child := h; child.parent != nil && child.stored.Summary.Relation == eventlog.Continuation; child = child.parent {
		fork.Prompts = slices.Concat(child.parent.prompts, fork.Prompts)
	}
	if replies := slices.DeleteFunc(slices.Clone(h.replies), later); len(replies) > 0 {
		fork.Reply = replies[len(replies)-1]
	}
	fork.Commands = slices.DeleteFunc(slices.Clone(h.Commands), func(c Command) bool { return c.Seq > seq })
	for _, f := range h.filesAt(seq) {
		fork.Files = append(fork.Files, ForkedFile{File: f})
	}
	return fork
}

func (h *History) writeFork(fork *Fork, dir string, redact func(string) string, brief func(*Fork) string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i := range fork.Files {
		f := &fork.Files[i]
		if f.Hash == "" {
			continue
		}
		text, ok := h.contents.get(f.Hash)
		name, fit := h.forkName(f.Path)
		if !ok {
			f.Reason = WhyNoContent
		} else if redact(text) != text {
			f.Reason = "it holds a secret"
		} else if !fit {
			f.Reason = "its path is not safe to write"
		} else if err := create(root, name, text); isBadName(err) {
			f.Reason = "its name is too long, or is taken by another file of the fork"
		} else if err != nil {
			return err
		} else {
			f.Written = name
		}
	}
	return create(root, BriefFile, brief(fork))
}

// forkName is where a recorded path goes in a fork. Git obeys what it finds in .git, so no log may put anything there.
func (h *History) forkName(recorded string) (string, bool) {
	name, inside := h.InProject(recorded)
	folder := "files/"
	if !inside {
		folder = "outside/"
		if edits.HasDrive(name) {
			name = name[:1] + name[2:]
		}
		name = path.Clean("/" + name)[1:]
	}
	_, err := filepath.Localize(name)
	return folder + name, err == nil && name != "." && !slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}

// isBadName reports whether a file could not be made because its name is taken or too long.
func isBadName(err error) bool {
	return errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func create(root *os.Root, name, text string) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
