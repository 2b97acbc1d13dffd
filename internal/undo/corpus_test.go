package undo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/undo/filehistory"
)

// A recordedSession is a session of the corpus, with the row behind each of its events.
type recordedSession struct {
	release, id string
	st          *store.Store
	truth       hermestest.Truth
	rows        []int64
}

// A corpus is every session of every release.
type corpus []recordedSession

func TestCorpus(t *testing.T) {
	t.Parallel()
	var all corpus
	for _, release := range hermestest.Releases {
		database, truths := hermestest.Corpus(t, release)
		r := newRig(t)
		r.record(database)
		for id, truth := range truths {
			log, err := r.st.Open(id)
			r.check(err)
			s := recordedSession{release: release, id: id, st: r.st, truth: truth}
			for e := range eventlog.Events(log.Reader()) {
				s.rows = append(s.rows, eventlog.RowOf(e.Decode()).RowID)
			}
			log.Close()
			all = append(all, s)
		}
	}
	t.Run("fork matches the disk after every row", all.forkMatchesTheDiskAfterEveryRow)
	t.Run("undo finds the original bytes", all.undoFindsTheOriginalBytes)
	t.Run("blame names the edit that brought a line", all.blameNamesTheEditThatBroughtALine)
}

func (c corpus) eachSession(t *testing.T, test func(r *rig, h *filehistory.History, truth hermestest.Truth, rows []int64)) {
	t.Parallel()
	for _, s := range c {
		t.Run(s.release+"/"+s.truth.Scenario, func(t *testing.T) {
			r := &rig{T: t, st: s.st}
			test(r, r.history(s.id), s.truth, s.rows)
		})
	}
}

// trueHash is the hash that a file had on disk after a row, if the session edited it.
func trueHash(truth hermestest.Truth, recorded string, row int64) (hash string, edited bool) {
	for _, e := range truth.Edits {
		if !strings.HasSuffix("/"+e.Path, "/"+recorded) {
			continue
		}
		if e.Row <= row {
			hash = e.After
		} else if !edited {
			hash = e.Before
		}
		edited = true
	}
	return hash, edited
}

func hashOn(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return string(eventlog.Sum(data))
}

func atLeast(t *testing.T, what string, got, want int) {
	t.Logf("%d %s", got, what)
	if got < want {
		t.Errorf("only %d %s, want %d", got, what, want)
	}
}

func (c corpus) forkMatchesTheDiskAfterEveryRow(t *testing.T) {
	checked := 0
	c.eachSession(t, func(r *rig, h *filehistory.History, truth hermestest.Truth, rows []int64) {
		for seq, row := range rows[:len(rows)-1] {
			if rows[seq+1] == row || row == 0 && seq > 0 { // a row is one moment
				continue
			}
			fork, dir := r.fork(h, seq)
			for _, f := range fork.Files {
				want, edited := trueHash(truth, f.Path, row)
				if f.Written != "" && edited {
					checked++
					if hashOn(filepath.Join(dir, f.Written)) != want {
						r.Errorf("event %d: %+v, want %s", seq, f, want)
					}
				} else if f.Deleted && want != "" || f.Hash != "" && f.Written == "" && truth.Scenario != "messy" { // whose file holds a key
					r.Errorf("event %d: %+v is not written", seq, f)
				}
			}
		}
	})
	atLeast(t, "files match", checked, 1073)
}

func (c corpus) undoFindsTheOriginalBytes(t *testing.T) {
	reverted := 0
	c.eachSession(t, func(r *rig, h *filehistory.History, truth hermestest.Truth, rows []int64) {
		for to, row := range rows[:len(rows)-1] {
			if to > 0 &&
				(rows[to+1] == row || !slices.ContainsFunc(h.Edits, func(e *filehistory.Edit) bool { return e.Seq == to })) {
				continue
			}
			fork, dir := r.fork(h, h.Events-1)
			r.dir = filepath.Join(dir, "files")
			r.check(os.MkdirAll(r.dir, 0o755))
			plan := r.plan(h, Scope{To: to, Dir: r.dir, Local: true})
			r.apply(plan)
			for _, f := range fork.Files {
				name, _ := h.InProject(f.Path)
				i := slices.IndexFunc(
					plan.Files,
					func(c *Change) bool { return strings.HasSuffix(filepath.ToSlash(c.Path), "/files/"+name) },
				)
				want, _ := trueHash(truth, f.Path, row)
				if i >= 0 && plan.Files[i].Pending() {
					reverted++
				} else if want = ""; f.Written == "files/"+name {
					want = string(f.Hash)
				}
				if got := hashOn(r.path(name)); got != want {
					r.Errorf("--to %d: %s has %s, want %s", to, name, got, want)
				}
			}
			if plan.Pending() > 0 {
				r.redo(h)
			}
			for _, f := range fork.Files {
				if name, _ := h.InProject(
					f.Path,
				); f.Written != "" && hashOn(filepath.Join(dir, f.Written)) != string(f.Hash) ||
					f.Deleted && r.read(name) != none {
					r.Errorf("--to %d: %s is not back", to, f.Path)
				}
			}
		}
	})
	atLeast(t, "files are reverted", reverted, 100)
}

// Each line that blame gives to an event is in the file after it, and was not there before.
func (c corpus) blameNamesTheEditThatBroughtALine(t *testing.T) {
	checked := 0
	c.eachSession(t, func(r *rig, h *filehistory.History, truth hermestest.Truth, rows []int64) {
		fork, dir := r.fork(h, h.Events-1)
		for _, f := range fork.Files {
			if f.Written == "" || f.Session != h.ID {
				continue
			}
			file := f.Path
			if !edits.IsAbs(file) {
				file = filepath.Join(dir, f.Written)
			}
			b, err := filehistory.NewLibrary(r.st).Blame(file)
			r.check(err)
			for _, line := range b.Lines {
				if line.Edit == nil || line.Edit.Session != h.ID {
					continue
				}
				count := func(row int64) int {
					hash, _ := trueHash(truth, f.Path, row)
					text, _ := h.Content(eventlog.Hash(hash))
					text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
					if text != "" && !strings.HasSuffix(text, "\n") {
						text += "\n"
					}
					return strings.Count("\n"+strings.ReplaceAll(text, "\n", "\n\n"), "\n"+line.Text+"\n")
				}
				row := rows[line.Edit.Seq]
				checked++
				if count(row) == 0 || line.Text != "" && count(row) <= count(row-1) || line.Edit.Prompt == nil {
					r.Errorf("%s:%d %q is given to %+v", f.Path, line.Number, line.Text, line.Edit)
				}
			}
		}
	})
	atLeast(t, "lines match", checked, 224)
}
