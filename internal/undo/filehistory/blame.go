package filehistory

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Line is a line of a file, and the edit that wrote it.
type Line struct {
	Number int
	Text   string // without its line end
	// Edit is nil for a line that no proven edit wrote.
	Edit *Edit
}

// Blame is a file, line by line.
type Blame struct {
	Path string
	// OnDisk is false for a file that is gone. Its lines are then the last that the record proves.
	OnDisk bool
	// Changed says that the file on disk is not as the last proven edit left it.
	Changed bool
	Lines   []Line
	// Unproven are the edits that may have written the lines without one.
	Unproven []*Edit
	// Skipped names the sessions that edited the file and cannot be read or do not verify.
	Skipped []error
}

// Blame follows a file's lines through every session that edited it.
func (l *Library) Blame(file string) (*Blame, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	names := []string{filepath.ToSlash(file)}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		file = resolved
		names = append(names, filepath.ToSlash(resolved))
	}
	text, _, err := ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	b := &Blame{Path: file, OnDisk: err == nil}
	var onDisk eventlog.Hash
	if b.OnDisk {
		onDisk = Sum(text)
		l.contents.know(text)
	}
	history := l.editsOf(names, onDisk, b)
	if len(history) == 0 {
		return nil, errors.Join(append(b.Skipped, fmt.Errorf("no recorded session edited %s", file))...)
	}
	t := tracing{contents: l.contents}
	for _, e := range l.throughMoves(history, b) {
		if e.Unproven != "" {
			b.Unproven = append(b.Unproven, e)
		} else if !e.deleted {
			t.edit(e)
		}
	}
	b.Changed = b.OnDisk && t.hash != onDisk
	if b.OnDisk {
		t.moveTo(onDisk, nil)
	} else if recorded, ok := l.contents.get(t.hash); ok {
		text = recorded
	} else {
		err := fmt.Errorf("%s is not on disk, and the record does not prove its content", file)
		return nil, errors.Join(append(b.Skipped, err)...)
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		b.Lines = append(b.Lines, Line{Number: len(b.Lines) + 1, Text: strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")})
	}
	for i := range min(len(b.Lines), len(t.authors)) {
		b.Lines[i].Edit = t.authors[i]
	}
	return b, nil
}

// editsOf returns the edits of the file with the names, oldest first. A path that was recorded
// without its folder is taken for this file only where a hash ties the two. So is one in an adopted
// log, which may be of another machine, if a session here edited the file too.
func (l *Library) editsOf(names []string, onDisk eventlog.Hash, b *Blame) (history []*Edit) {
	fits := func(recorded string) bool {
		recorded = slashed(recorded)
		return slices.ContainsFunc(names, func(name string) bool {
			return name == recorded || !edits.IsAbs(recorded) && strings.HasSuffix(name, "/"+recorded)
		})
	}
	editedHere := slices.ContainsFunc(l.sessions, func(s *store.Session) bool {
		return s.Origin != nil &&
			slices.ContainsFunc(s.Summary.Files, func(f summary.File) bool { return slices.Contains(names, f.Path) })
	})
	ties := map[eventlog.Hash]bool{onDisk: true}
	for _, s := range l.sessions { // the latest first
		if !slices.ContainsFunc(s.Summary.Files, func(f summary.File) bool { return fits(f.Path) }) {
			continue
		}
		h, err := l.History(s.ID)
		if err != nil {
			b.Skipped = append(b.Skipped, err)
			continue
		}
		own := slices.DeleteFunc(slices.Clone(h.Edits), func(e *Edit) bool { return !fits(e.Path) })
		if slices.ContainsFunc(own, func(e *Edit) bool {
			byPath := (s.Origin != nil || !editedHere) && slices.Contains(names, e.Path)
			byHash := e.After != "" && e.After != Sum("") && ties[e.After]
			return byPath || byHash
		}) {
			for _, e := range own {
				ties[e.Before] = true
			}
			history = merge(own, history)
		}
	}
	return history
}

// merge interleaves two lists by time, and keeps the order of each even where a clock went back.
func merge(a, b []*Edit) (all []*Edit) {
	for len(a) > 0 && len(b) > 0 {
		if b[0].At.Before(a[0].At) {
			all = append(all, b[0])
			b = b[1:]
		} else {
			all = append(all, a[0])
			a = a[1:]
		}
	}
	return slices.Concat(all, a, b)
}

// throughMoves puts, before the last move to this name, the edits made under the earlier one.
func (l *Library) throughMoves(history []*Edit, b *Blame) (all []*Edit) {
	for followed := map[*Edit]bool{}; ; {
		i := len(history) - 1
		for i >= 0 && history[i].MovedFrom == nil {
			i--
		}
		if i < 0 || followed[history[i]] {
			return slices.Concat(history, all)
		}
		move := history[i]
		followed[move] = true
		all = slices.Concat(history[i:], all)
		history = l.editsOf([]string{move.MovedFrom.Path}, move.After, b)
		history = history[:max(0, slices.Index(history, move.MovedFrom))]
	}
}
