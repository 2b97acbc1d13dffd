package undo

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
)

// Each undo has a numbered folder: the files that it replaced, named by their hashes, and the
// journal. The journal is written after those and before any file of the user's is touched. It does
// not say how far the undo got, because the hashes on disk do.
const (
	journalFile    = "undo.json"
	journalVersion = 2
)

type journal struct {
	Version int         `json:"version"`
	Paths   []journaled `json:"paths"`
	// Files are the entries of version 1, which knew only files.
	Files []struct {
		Path string        `json:"path"`
		From eventlog.Hash `json:"from"`
		To   eventlog.Hash `json:"to"`
		Mode fs.FileMode   `json:"mode"`
	} `json:"files,omitempty"`
}

type journaled struct {
	Path fsutil.Name   `json:"path"`
	From witness.State `json:"from"`
	To   witness.State `json:"to"`
	// Jobs says that the undo took back single cron jobs. The folder then holds the file of To as well.
	Jobs bool `json:"jobs,omitzero"`
}

// undosIn returns the numbers of the undos in a folder, in order.
func undosIn(folder string) ([]int, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

// keep copies the files that the plan replaces into a new numbered folder, and writes its journal.
func (p *Plan) keep(folder string) (err error) {
	if p.Pending() == 0 {
		return nil
	}
	numbers, err := undosIn(folder)
	if err != nil {
		return err
	}
	dir := filepath.Join(folder, strconv.Itoa(slices.Max(append(numbers, 0))+1))
	if err := fsutil.MkdirAll(dir); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		} else {
			p.Kept = dir
		}
	}()
	j, places := journal{Version: journalVersion}, map[string]string{}
	for _, c := range p.Files {
		if !c.Pending() {
			continue
		}
		entry := journaled{Path: fsutil.Name(c.Path), From: c.found, To: c.to, Jobs: c.jobs != nil}
		if c.isMovedAway { // so that a redo moves it again, and looks for no copy
			entry.From.Sum = blob.Sum{}
		} else if c.found.Kind == witness.File && !c.found.SameContent(c.to) {
			entry.From.Sum, err = copyInto(dir, places, func(out io.Writer) error { return fsutil.CopyTo(out, c.Path) })
		}
		if err == nil && entry.Jobs {
			_, err = copyInto(dir, places, c.content)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			c.leave("%v", err)
			continue
		} else if err != nil {
			return err
		}
		j.Paths = append(j.Paths, entry)
	}
	if err := fsutil.AddFiles(dir, places); err != nil {
		return err
	}
	undos := filepath.Dir(folder)
	return errors.Join(statefile.Save(filepath.Join(dir, journalFile), j, jsontext.WithIndent("  ")),
		fsutil.SyncDir(folder), fsutil.SyncDir(undos), fsutil.SyncDir(filepath.Dir(undos)))
}

func discardUndo(dir string) {
	_ = os.Remove(filepath.Join(dir, journalFile)) // first, so that half a folder is never read
	_ = os.RemoveAll(dir)
}

// KeptIn counts the copies that the undos in a folder hold of files which they removed or replaced.
func KeptIn(folder string) (copies int) {
	numbers, _ := undosIn(folder) // what cannot be listed cannot be removed either
	for _, n := range numbers {
		entries, _ := os.ReadDir(filepath.Join(folder, strconv.Itoa(n)))
		copies += len(slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == journalFile }))
	}
	return copies
}

// copyInto writes a content into a new file of the folder, and notes in places the name that the file is to get.
func copyInto(dir string, places map[string]string, content func(io.Writer) error) (blob.Sum, error) {
	f, err := os.CreateTemp(dir, "new-")
	if err != nil {
		return blob.Sum{}, err
	}
	hash := sha256.New()
	if err := cmp.Or(content(io.MultiWriter(f, hash)), f.Close(), fsutil.Adopt(f.Name())); err != nil {
		_ = os.Remove(f.Name())
		return blob.Sum{}, err
	}
	sum := blob.Sum(hash.Sum(nil))
	places[f.Name()] = filepath.Join(dir, sum.String())
	return sum, nil
}

// PlanRedo plans to take back the latest undo in the folder of which anything can be taken back,
// or else the latest.
func PlanRedo(session, folder string) (*Plan, error) {
	numbers, err := undosIn(folder)
	if err != nil {
		return nil, err
	}
	var latest *Plan
	for _, n := range slices.Backward(numbers) {
		plan := &Plan{Session: session, redoes: filepath.Join(folder, strconv.Itoa(n))}
		if err := plan.readJournal(); errors.Is(err, fs.ErrNotExist) { // it was killed before it changed anything
			continue
		} else if err != nil {
			return nil, err
		}
		if plan.Pending() > 0 {
			return plan, nil
		}
		latest = cmp.Or(latest, plan)
	}
	if latest == nil && session == "" {
		return nil, errors.New("there is no undo across sessions to take back: name the session")
	} else if latest == nil {
		return nil, fmt.Errorf("session %s has no undo to take back", session)
	}
	return latest, nil
}

// readJournal fills the plan with the changes that take an undo back.
func (p *Plan) readJournal() error {
	var j journal
	if err := statefile.Load(filepath.Join(p.redoes, journalFile), &j, &j.Version, journalVersion); err != nil {
		return err
	}
	for _, f := range j.Files {
		from := fileWith(f.From)
		if f.From != "" {
			from.Mode = f.Mode
		}
		j.Paths = append(j.Paths, journaled{Path: fsutil.Name(f.Path), From: from, To: fileWith(f.To)})
	}
	d, byPath := newDisk(), map[string]*Change{}
	for _, entry := range j.Paths {
		c := &Change{Path: string(entry.Path), from: entry.To, to: entry.From}
		p.Files, byPath[c.Path] = append(p.Files, c), c
		var err error
		if entry.Jobs {
			c.jobs, err = jobsOfRedo(p.copyOf(entry.From), p.copyOf(entry.To))
		}
		if err != nil {
			c.leave("its copy in %s is missing or damaged", p.redoes)
		} else {
			c.inspect(d)
		}
	}
	pairMoves(p.Files)
	for _, c := range p.Files {
		if c.needsContent() {
			p.findCopy(c)
		}
	}
	p.settle(d, byPath)
	p.showLeftJobs()
	return nil
}

func (p *Plan) copyOf(s witness.State) string { return filepath.Join(p.redoes, s.Sum.String()) }

func (p *Plan) findCopy(c *Change) {
	hash := sha256.New()
	c.content = func(out io.Writer) error { return fsutil.CopyTo(out, p.copyOf(c.to)) }
	if c.content(hash) != nil || blob.Sum(hash.Sum(nil)) != c.to.Sum {
		c.leave("its copy in %s is missing or damaged", p.redoes)
	}
}
