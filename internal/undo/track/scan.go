package track

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/record/witness"
)

const (
	// mostFiles is how many files of one root are watched. The folders nearest to its top come first.
	mostFiles = 100_000
	// scanTime is how long a call waits for a scan. What was not copied by then is copied at the next call.
	scanTime = 30 * time.Second
	megabyte = 1_000_000
)

// Why a content is not kept.
const (
	whyTooMany = "there are too many files above it"
	whyNoTime  = "there was no time to copy it before the call"
	whyFull    = "the store of copies has no room for it: see track.max_mb"
	whyBusy    = "it was being written"
	whyOpen    = "it was an open database"
	// whyUnreadable is followed by the system's error.
	whyUnreadable = "it could not be read: "
)

// scanner takes the snapshots of one moment.
type scanner struct {
	*places
	batch *blob.Batch
	began time.Time
	// room is what the store's cap leaves.
	room int64
	// retries says that a file which was not kept is tried again although it has not changed.
	retries bool
	// changed are the snapshots of folders that differ from their last.
	changed []snapshot
	// lacksRoom says that a file was not kept for want of room, on the disk or under the cap.
	lacksRoom atomic.Bool
}

func (s *scanner) isLate() bool { return time.Since(s.began) > scanTime }

// scan lists a root and all below it, and keeps each file that is not as in the earlier tree.
func (s *scanner) scan(root string, earlier tree) tree {
	found := make(tree, len(earlier))
	found[fsutil.Name(root)] = entry{}
	if info, err := os.Lstat(root); err == nil {
		s.note(root, info, found)
	} else if !isAbsence(err) {
		found[fsutil.Name(root)] = entry{State: witness.State{Kind: witness.Skipped, NotKept: unreadable(err)}}
	}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if found[fsutil.Name(queue[0])].Kind == witness.Folder {
			queue = append(queue, s.list(queue[0], found)...)
		}
	}
	var unread []fsutil.Name
	var kept int64
	for path, e := range found {
		was := earlier[path]
		switch {
		case e.Kind != witness.File:
		case was.Changed == 0 || was.Changed != e.Changed || was.Identity != e.Identity || was.NotKept != "" && s.retries:
			unread = append(unread, path)
		default:
			e.Sum, e.NotKept = was.Sum, was.NotKept
			found[path] = e
			if e.HasSum() {
				kept += e.Size
			}
		}
	}
	// One folder may fill half of the store, so that there is room for its history.
	s.keepAll(unread, found, int64(s.MaxMB)*megabyte/2-kept)
	return found
}

// note adds the entry of a path, unless it is not worth one. It reads no content.
func (s *scanner) note(path string, info fs.FileInfo, found tree) {
	why := s.whySkipped(path, info.IsDir())
	if why == whyUnnoted {
		return
	}
	e := entry{State: StateOf(path, info)}
	if why != "" {
		e.State = skipped(path, info, why)
	} else if e.Kind == witness.File {
		e.Inode = inodeOf(info)
		if changed := fsutil.ChangeTime(info); !isRecent(changed, s.began) {
			e.Changed = changed.UnixNano()
		}
	}
	found[fsutil.Name(path)] = e
}

func isAbsence(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// isRecent reports whether a time is so near to a moment that the file system may give a later change the same one.
func isRecent(at, moment time.Time) bool {
	grain := 20 * time.Millisecond
	if at.Nanosecond()%int(10*time.Millisecond) == 0 { // a file system with coarse times
		grain = 2 * time.Second
	}
	return at.After(moment.Add(-grain))
}

func unreadable(err error) string {
	var ofPath *fs.PathError
	if errors.As(err, &ofPath) {
		err = ofPath.Err
	}
	return whyUnreadable + err.Error()
}

func isUnreadable(why string) bool { return strings.HasPrefix(why, whyUnreadable) }

// list adds the entries of a folder, and returns the folders among them.
func (s *scanner) list(dir string, found tree) (folders []string) {
	var infos []fs.FileInfo
	own := found[fsutil.Name(dir)]
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err == nil {
		defer file.Close()
		infos, err = file.Readdir(-1)
	}
	switch {
	case err != nil:
		own.NotKept = unreadable(err)
	case slices.ContainsFunc(infos, marksRebuilt):
		if info, err := file.Stat(); err == nil {
			own.State = skipped(dir, info, whyRebuilt)
		}
	case len(found)+len(infos) > mostFiles:
		own.NotKept = whyTooMany
	case s.isLate():
		own.NotKept = whyNoTime
	}
	if found[fsutil.Name(dir)] = own; own.NotKept != "" {
		return nil
	}
	for _, info := range infos {
		path := dir + string(filepath.Separator) + info.Name()
		if s.note(path, info, found); info.IsDir() {
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return folders
}

// marksRebuilt reports whether a file says that its folder is a virtual environment or a cache.
func marksRebuilt(info fs.FileInfo) bool {
	return info.Name() == "pyvenv.cfg" || info.Name() == "CACHEDIR.TAG"
}

// keepAll copies files into the store, the smallest first, as far as the share of their root goes.
func (s *scanner) keepAll(paths []fsutil.Name, found tree, share int64) {
	slices.SortFunc(paths, func(a, b fsutil.Name) int {
		return cmp.Or(cmp.Compare(found[a].Size, found[b].Size), cmp.Compare(a, b))
	})
	entries := make([]entry, len(paths))
	for i, path := range paths {
		entries[i] = found[path]
		if size := entries[i].Size; size > int64(s.MaxFileMB)*megabyte {
			entries[i].NotKept = fmt.Sprintf("it is larger than track.max_file_mb, which is %d", s.MaxFileMB)
		} else if share -= size; share < 0 {
			entries[i].NotKept = whyFull
			s.lacksRoom.Store(true)
		}
	}
	errs := jobs.Each(context.Background(), len(paths), min(runtime.GOMAXPROCS(0), 4), func(i int) (err error) {
		if e := &entries[i]; e.NotKept == "" {
			e.Sum, err = s.keep(string(paths[i]), e.State)
		}
		return err
	})
	for i, path := range paths {
		if errs[i] != nil {
			entries[i].Sum, entries[i].NotKept = blob.Sum{}, errs[i].Error()
		}
		found[path] = entries[i]
	}
}

// keep copies one file. The error is why it is not kept.
func (s *scanner) keep(path string, state witness.State) (sum blob.Sum, err error) {
	const inMemory = 4 << 20
	switch {
	case s.isLate():
		return sum, errors.New(whyNoTime)
	case s.batch.Added()+state.Size > s.room:
		s.lacksRoom.Store(true)
		return sum, errors.New(whyFull)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return sum, errors.New(unreadable(err))
	}
	defer file.Close()
	head := make([]byte, min(state.Size, inMemory))
	if _, err := io.ReadFull(file, head); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return sum, errors.New(whyBusy)
	} else if err != nil {
		return sum, errors.New(unreadable(err))
	}
	if isHalfOfOpenDatabase(path, head) {
		return sum, errors.New(whyOpen)
	}
	if state.Size <= inMemory {
		sum, err = s.batch.Put(head)
	} else {
		sum, _, err = s.batch.PutFrom(io.MultiReader(bytes.NewReader(head), io.LimitReader(file, state.Size-inMemory)))
	}
	if err != nil {
		s.lacksRoom.Store(true)
		return sum, fmt.Errorf("it could not be copied: %w", err)
	}
	if info, err := file.Stat(); err != nil || StateOf(path, info).Identity != state.Identity {
		return sum, errors.New(whyBusy)
	}
	return sum, nil
}
