package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const (
	journalVersion = 1
	journalFile    = "journal.json"
	stageFolder    = "staging"
)

// The statuses of a journal.
const (
	started = "started"
	done    = "done"
	undone  = "undone"
)

// A journal is the record of one restore, in restores/NUMBER. The files that the restore replaced
// lie beside it, under before/.
type journal struct {
	Version int       `json:"version"`
	Status  string    `json:"status"`
	Time    time.Time `json:"time"`
	Archive name      `json:"archive"`
	Home    name      `json:"home"`
	// Steps has folders before what is in them.
	Steps []*step `json:"steps"`

	dir string
}

// A step changes one path.
type step struct {
	// Name is the path in the home, and Path the real one. A folder has no Name.
	Name   name  `json:"name,omitempty"`
	Path   name  `json:"path"`
	Before state `json:"before"`
	After  state `json:"after"`
	// Merge says that sessions are written into the database, which is not swapped.
	Merge bool `json:"merge,omitzero"`
	// Prints tell the backup's sessions from those that Hermes writes later.
	Prints []string `json:"prints,omitempty"`

	pair *pair
}

// temporary is where the step's new file waits: beside its place, or further up if that path would be too long.
func (st *step) temporary() string {
	dir, file := filepath.Dir(string(st.Path)), ".herma-restore-"+hashText(string(st.Path))[:16]
	for len(filepath.Join(dir, file)) > maxPath() {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, file)
}

func (st *step) isDatabase() bool { return st.Before.Database || st.After.Database }

func (j *journal) before(st *step) string { return keptAt(filepath.Join(j.dir, "before"), st.Name) }

func (j *journal) save() error {
	return statefile.Save(filepath.Join(j.dir, journalFile), j, jsontext.WithIndent(" "))
}

// removeTemporaries removes the files that wait beside their places.
func (j *journal) removeTemporaries() {
	for _, st := range j.Steps {
		if st.After.Type != archive.Dir {
			_ = os.Remove(st.temporary())
		}
		if st.isDatabase() {
			_ = clearSideFiles(st.temporary(), state{})
		}
	}
}

func (t Target) journals() string { return filepath.Join(t.Store, "restores") }

// history returns the numbered folders from the oldest to the newest.
func (t Target) history() (dirs []string, next string, err error) {
	entries, err := os.ReadDir(t.journals())
	last := 0
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			dirs = append(dirs, filepath.Join(t.journals(), e.Name()))
			last = max(last, n)
		}
	}
	return dirs, filepath.Join(t.journals(), fmt.Sprintf("%06d", last+1)), fsutil.IgnoreMissing(err)
}

func readJournal(dir string) (*journal, error) {
	path := filepath.Join(dir, journalFile)
	j := &journal{dir: dir}
	switch err := statefile.Load(path, j, &j.Version, journalVersion); {
	case errors.As(err, new(*fs.PathError)):
		return nil, err
	case errors.Is(err, statefile.ErrNewer):
		return nil, fmt.Errorf("%s is from a newer herma: upgrade", path)
	case err != nil || j.Version < 1 || slices.Contains(j.Steps, nil):
		return nil, fmt.Errorf("%s is damaged: the replaced files are in the folder beside it", path)
	}
	return j, nil
}

// lock keeps other restores out, and clears away what a killed one left.
func (t Target) lock(ctx context.Context) (release func(), err error) {
	unlock, err := fsutil.LockOrRefuse(filepath.Join(t.journals(), "lock"),
		errors.New("another restore is running: wait for it to end"))
	if err != nil {
		return nil, err
	}
	resume, err := fsutil.Lock(ctx, busyPath(t.Store))
	if err != nil {
		unlock()
		return nil, err
	}
	_ = os.RemoveAll(filepath.Join(t.journals(), stageFolder)) // making it again reports a failure
	dirs, _, _ := t.history()
	for _, dir := range dirs {
		if j, err := readJournal(dir); err == nil && j.Status != undone {
			j.removeTemporaries()
		}
	}
	return func() { resume(); unlock() }, nil
}
