package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	basejobs "herma/internal/base/jobs"
	"herma/internal/base/statefile"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/sqlite"
)

const (
	indexingVersion = 1
	// smallDatabase is the size up to which an index is built before the database goes in, in about a second.
	smallDatabase = 2 << 20
	// An index is filled in bursts. Between two the database is closed, and a restore or an undo may begin.
	fillBurst = 2 * time.Second
	// fillRoom is more than a burst writes.
	fillRoom = 64 << 20
)

// Indexing is a restored database whose search index is not yet complete. The database itself knows how far that is.
// This is herma's reminder of it, in restores/indexing/.
type Indexing struct {
	Version  int  `json:"version"`
	Database name `json:"database"`
	dbcopy.Filled
	// Problem is why the last attempt stopped.
	Problem string `json:"problem,omitempty"`
	// Running says that some herma is at work on it. It is false in the file.
	Running bool `json:"running"`
}

func indexingDir(store string) string {
	return filepath.Join(Target{Store: store}.journals(), "indexing")
}

func (ix *Indexing) path(store string) string {
	return filepath.Join(indexingDir(store), fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(ix.Database))))
}

// noteIndexing leaves a reminder if the database in a file, which is or will be at dest, has an index to fill.
func (t Target) noteIndexing(file, dest string) error {
	filled, err := dbcopy.IndexFilled(file)
	if err != nil || filled.IsComplete() {
		return err
	}
	ix := Indexing{Version: indexingVersion, Database: name(dest), Filled: filled}
	return statefile.Save(ix.path(t.Store), ix)
}

func readIndexing(store string) (all []Indexing) {
	files, _ := os.ReadDir(indexingDir(store))
	for _, file := range files {
		var ix Indexing
		path := filepath.Join(indexingDir(store), file.Name())
		if strings.HasSuffix(path, ".json") && statefile.Load(path, &ix, &ix.Version, indexingVersion) == nil {
			all = append(all, ix)
		}
	}
	return all
}

// Unindexed returns the restored databases whose search index is not yet complete.
func Unindexed(store string) []Indexing {
	all := readIndexing(store)
	if len(all) == 0 {
		return nil
	}
	unlock, err := fsutil.TryLock(filepath.Join(indexingDir(store), "lock"))
	if err == nil {
		unlock()
	}
	for i := range all {
		all[i].Running = errors.Is(err, fsutil.ErrLocked)
	}
	return all
}

// FinishIndexes completes those indexes, beside a running Hermes. It waits for any other herma that is doing so.
func FinishIndexes(ctx context.Context, store string, progress func(Indexing)) (err error) {
	if len(readIndexing(store)) == 0 {
		return nil
	}
	unlock, err := fsutil.Lock(ctx, filepath.Join(indexingDir(store), "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	for failed := map[name]bool{}; ctx.Err() == nil; {
		all := slices.DeleteFunc(readIndexing(store), func(ix Indexing) bool { return failed[ix.Database] })
		if len(all) == 0 {
			return err
		}
		ix := &all[0]
		if fault := ix.fill(ctx, store); fault != nil {
			failed[ix.Database] = true
			err = cmp.Or(err, fmt.Errorf("the search index of %s is not complete: %w", ix.Database, fault))
		}
		progress(*ix)
		_ = basejobs.Sleep(ctx, dbcopy.FillPause) // the loop ends with the context
	}
	return ctx.Err()
}

// fill does one burst, and notes the result.
func (ix *Indexing) fill(ctx context.Context, store string) error {
	release, err := Between(ctx, store)
	if err != nil {
		return err
	}
	defer release()
	database, filled := string(ix.Database), dbcopy.Filled{}
	switch {
	case !isSQLite(database): // it was wiped, or the restore was undone
	case !fsutil.HasRoom(filepath.Dir(database), fillRoom):
		err = errors.New("its disk is nearly full")
	default:
		filled, err = dbcopy.FillIndex(ctx, database, fillBurst)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case sqlite.IsBusy(err):
		ix.Problem, err = "another program keeps the database locked", nil
	case err != nil:
		ix.Problem = err.Error()
	case filled.IsComplete():
		ix.Done = ix.Total
		return os.Remove(ix.path(store))
	default:
		ix.Filled, ix.Problem = filled, ""
	}
	_ = statefile.Save(ix.path(store), ix) // it only shows the progress
	return err
}

func busyPath(store string) string { return filepath.Join(Target{Store: store}.journals(), "busy") }

// Between waits until no restore or undo is under way, and holds back the next until release is called. It is for
// herma's own work on a home, which must not see half a restore, nor pass for a running Hermes.
func Between(ctx context.Context, store string) (release func(), err error) {
	return fsutil.LockShared(ctx, busyPath(store))
}
