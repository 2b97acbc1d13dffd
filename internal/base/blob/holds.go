package blob

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// An owner's list has a hash on each line. Each append begins with a line break, so that a line which a crash cut short
// spoils no other.
func listOf(sums []Sum) []byte {
	list := []byte("\n")
	for _, sum := range sums {
		list = append(append(list, sum.String()...), '\n')
	}
	return list
}

// Keep replaces an owner's list with what needed returns, frees the blobs that are then on no list, and returns the
// bytes that they took. It waits until no batch is open, and none opens while needed runs. If needed fails, or a list
// cannot be read, nothing is freed.
func (s *Store) Keep(ctx context.Context, owner string, needed func() (map[Sum]bool, error)) (freed int64, err error) {
	if err := s.prepare(); err != nil {
		return 0, err
	}
	unlock, err := fsutil.Lock(ctx, s.lockPath())
	if err != nil {
		return 0, err
	}
	defer unlock()
	own, err := needed()
	if err != nil {
		return 0, err
	}
	held, err := s.heldByOthers(owner)
	if err != nil {
		return 0, err
	}
	var sums []Sum
	for sum := range own {
		sums = append(sums, sum)
		held[sum.String()] = true
	}
	// The list is written last, since a full disk has no room for it before.
	if freed, err = s.free(held); err != nil {
		return freed, err
	}
	return freed, fsutil.Write(filepath.Join(s.holdsDir(), owner), listOf(sums))
}

func (s *Store) heldByOthers(owner string) (map[string]bool, error) {
	lists, err := os.ReadDir(s.holdsDir())
	if err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for _, list := range lists {
		if list.Name() == owner || strings.HasSuffix(list.Name(), ".new") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(s.holdsDir(), list.Name()))
		if err != nil {
			return nil, err
		}
		for name := range strings.FieldsSeq(string(text)) {
			held[name] = true
		}
	}
	return held, nil
}

// free removes every blob that is not held, and what killed batches have staged.
func (s *Store) free(held map[string]bool) (freed int64, err error) {
	folders, err := os.ReadDir(s.dir)
	if err != nil {
		return 0, err
	}
	for _, folder := range folders {
		dir := filepath.Join(s.dir, folder.Name())
		if !folder.IsDir() || dir == s.holdsDir() {
			continue
		}
		files, err := os.ReadDir(dir)
		if err != nil {
			return freed, err
		}
		for _, file := range files {
			if held[strings.TrimSuffix(file.Name(), ".damaged")] {
				continue
			}
			info, err := file.Info()
			if err = cmp.Or(err, os.Remove(filepath.Join(dir, file.Name()))); err != nil {
				return freed, err
			}
			freed += info.Size()
		}
	}
	return freed, nil
}
