package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	basejobs "herma/internal/base/jobs"
	"herma/internal/base/lists"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/running"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

type name = fsutil.Name

// special is the type of a pipe, a socket or a device.
const special archive.Type = "special"

// A state is what lies at a path. Its Type is empty if nothing does.
type state struct {
	Type archive.Type `json:"type,omitempty"`
	// Sum is the hash of a file's bytes, or of a Database's rows.
	Sum      string      `json:"sum,omitempty"`
	Database bool        `json:"database,omitzero"`
	Link     name        `json:"link,omitempty"`
	Mode     fs.FileMode `json:"mode,omitzero"`
	ModTime  time.Time   `json:"mtime,omitzero"`

	contents statedb.Contents
}

func (s state) same(other state) bool {
	return s.Type == other.Type && s.Sum == other.Sum && s.Link == other.Link
}

// stateOf describes a path without following a link at its end. A database that cannot be read is
// described as a plain file.
func stateOf(path string) (state, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return state{}, nil
	}
	if err != nil {
		return state{}, err
	}
	s := state{Type: special, Mode: info.Mode().Perm(), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		s.Type = archive.Dir
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(path)
		s.Type = archive.Symlink
		s.Link = name(link)
		return s, err
	case info.Mode().IsRegular():
		s.Type = archive.File
		if isSQLite(path) {
			s.contents, err = statedb.Survey(path)
			if err == nil {
				if wal, err := os.Stat(path + "-wal"); err == nil && wal.Size() > 0 && wal.ModTime().After(s.ModTime) {
					s.ModTime = wal.ModTime()
				}
				s.Database, s.Sum = true, s.contents.Sum
				return s, nil
			}
		}
		s.Sum, err = hashFile(path)
	}
	return s, err
}

func hashFile(path string) (string, error) {
	sum := sha256.New()
	err := fsutil.CopyTo(sum, path)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func hashText(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// finish gives the step's new file its time, mode and owner, and returns once it is on the disk.
func (st *step) finish(s state) error {
	path := st.temporary()
	return cmp.Or(os.Chtimes(path, s.ModTime, s.ModTime), fsutil.SyncFile(path), os.Chmod(path, s.Mode),
		fsutil.AdoptAs(path, string(st.Path)))
}

// link makes the step's new link.
func (st *step) link(target string) error {
	return cmp.Or(os.Symlink(target, st.temporary()), fsutil.Adopt(st.temporary()))
}

// maxPath is the length of the longest path that the system takes.
func maxPath() int {
	return cmp.Or(map[string]int{"linux": 4095, "windows": 32_000}[runtime.GOOS], 1023)
}

// keptAt returns where the copy of a file lies in a folder of herma's. A very long name is hashed, to fit.
func keptAt(dir string, file name) string {
	plain := filepath.Join(dir, string(file))
	if len(file) <= maxPath()/2 || fsutil.Reachable(plain) { // an earlier herma hashed none
		return plain
	}
	return filepath.Join(dir, ".herma-long-"+hashText(string(file)))
}

// saveCopy makes a lasting copy of the file at path, which is in the state s. A database is copied
// with what its WAL holds. Side files of anything else are copied as they are.
func saveCopy(path string, s state, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if s.Database {
		if err := copyDatabase(path, to); err != nil {
			return err
		}
		return fsutil.SyncFile(to)
	}
	for _, suffix := range []string{"", "-wal", "-journal"} {
		if info, err := os.Lstat(path + suffix); err == nil && info.Mode().IsRegular() && !fsutil.Reachable(to+suffix) {
			if err := cmp.Or(fsutil.CopyNew(path+suffix, to+suffix), fsutil.SyncFile(to+suffix)); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyDatabase copies the very bytes if nobody touches the database meanwhile.
func copyDatabase(path, to string) error {
	idle := func() bool { return !hasLog(path) && !running.InUse(path) }
	if before, _ := statedb.State(path, time.Time{}); idle() {
		err := fsutil.CopyNew(path, to)
		if after, _ := statedb.State(path, time.Time{}); err != nil || idle() && after == before {
			return err
		}
		_ = os.Remove(to)
	}
	return dbcopy.Clone(path, to)
}

// clearSideFiles makes way for another database at path: SQLite would apply an old WAL to it.
func clearSideFiles(path string, s state) error {
	if s.Database && hasLog(path) {
		if err := dbcopy.Settle(path); err != nil {
			return err
		}
	}
	for _, suffix := range sqlite.SideSuffixes {
		if err := fsutil.IgnoreMissing(os.Remove(path + suffix)); err != nil {
			return err
		}
	}
	return nil
}

// inParallel is for work that waits for the disk. It returns the first error.
func inParallel[T any](list []T, do func(T) error) error {
	return cmp.Or(basejobs.Each(context.Background(), len(list), 16, func(i int) error { return do(list[i]) })...)
}

// hasLog reports whether a database has a WAL or a journal beside it.
func hasLog(path string) bool {
	return fsutil.Reachable(path+"-wal") || fsutil.Reachable(path+"-journal")
}

// syncFolders syncs each of the folders once.
func syncFolders(dirs []string) error {
	return inParallel(lists.Distinct(dirs), fsutil.SyncDir)
}
