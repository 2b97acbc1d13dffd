package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/undo/filehistory"
)

// Each undo has a numbered folder: the files that it replaced, named by their hashes, and the
// journal. The journal is written after those and before any file of the user's is touched. It does
// not say how far the undo got, because the hashes on disk do.
const (
	journalFile    = "undo.json"
	journalVersion = 1
)

type journal struct {
	Version int         `json:"version"`
	Files   []journaled `json:"files"`
}

type journaled struct {
	Path string        `json:"path"`
	From eventlog.Hash `json:"from"`
	To   eventlog.Hash `json:"to"`
	Mode fs.FileMode   `json:"mode"`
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
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	j := journal{Version: journalVersion}
	for _, c := range p.Files {
		if !c.Pending() {
			continue
		}
		j.Files = append(j.Files, journaled{c.Path, c.From, c.To, c.mode})
		if c.From == "" {
			continue
		}
		if err := fsutil.Write(filepath.Join(dir, string(c.From)), []byte(c.old)); err != nil {
			return err
		}
	}
	undos := filepath.Dir(folder)
	return errors.Join(statefile.Save(filepath.Join(dir, journalFile), j, jsontext.WithIndent("  ")),
		fsutil.SyncDir(folder), fsutil.SyncDir(undos), fsutil.SyncDir(filepath.Dir(undos)))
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
	if latest == nil {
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
		c := &Change{Path: f.Path, From: f.To, To: f.From, mode: f.Mode}
		p.Files = append(p.Files, c)
		if folder, err := realDir(filepath.Dir(c.Path)); err != nil || folder != filepath.Dir(c.Path) {
			c.leave("its folder is gone, or has become a link")
			continue
		}
		c.inspect()
		if c.Pending() && c.To != "" {
			var err error
			c.content, _, err = filehistory.ReadFile(filepath.Join(p.redoes, string(c.To)))
			if err != nil || filehistory.Sum(c.content) != c.To {
				c.leave("its copy in %s is missing or damaged", p.redoes)
			}
		}
	}
	return nil
}
