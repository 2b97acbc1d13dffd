package statefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"herma/internal/base/fsutil"
)

// lockTimeout is how long an update waits for another process. It then goes on in memory.
const lockTimeout = 5 * time.Second

// Shared is a state file that several processes update, and that work must not depend on. While the file cannot be
// written, as on a full disk, the state lives in memory.
type Shared[T any] struct {
	Path string
	// Version points to a state's version field, and Newest is the version that is written.
	Version func(*T) *int
	Newest  int
	// Damaged, if set, is called with the empty state that takes the place of a damaged file.
	Damaged func(*T)

	mu    sync.Mutex
	state *T
	// onDisk is the file as this process last read or wrote it.
	onDisk []byte
}

// Read calls look with the current state. If the file is missing or damaged, that is the last one seen, or empty.
func (s *Shared[T]) Read(look func(*T)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.reload()
	look(s.state)
	return err
}

// Update calls change with the current state, and saves it if it has changed. An error means that it was not saved.
func (s *Shared[T]) Update(change func(*T)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	unlock, lockErr := s.lock(ctx)
	if lockErr == nil {
		defer unlock()
	}
	readErr := s.reload()
	change(s.state)
	*s.Version(s.state) = s.Newest
	data, err := Encode(s.state)
	if err := errors.Join(lockErr, readErr, err); err != nil || bytes.Equal(data, s.onDisk) {
		return err
	}
	if err := fsutil.Write(s.Path, data); err != nil {
		return err
	}
	s.onDisk = data
	return nil
}

// lock leaves its file and folder usable by the owner of the folder above, since root may be the first to make them.
func (s *Shared[T]) lock(ctx context.Context) (unlock func(), err error) {
	path := s.Path + ".lock"
	isNew := !fsutil.Exists(path)
	if err := fsutil.MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if unlock, err = fsutil.Lock(ctx, path); err == nil && isNew {
		_ = fsutil.Adopt(path) // the write of the state meets the same error
	}
	return unlock, err
}

// reload takes the file's state if another process has changed it.
func (s *Shared[T]) reload() error {
	if s.state == nil {
		s.state = new(T)
	}
	data, err := os.ReadFile(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		s.onDisk = nil
		return nil
	}
	if err != nil || s.onDisk != nil && bytes.Equal(data, s.onDisk) {
		return err
	}
	fresh := new(T)
	switch err := Decode(data, fresh, s.Version(fresh), s.Newest); {
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("%s: %w", s.Path, err)
	case err == nil && *s.Version(fresh) > 0:
		s.state = fresh
	case *s.Version(s.state) == 0 && s.Damaged != nil: // this process has no state that could stand in
		s.Damaged(s.state)
	}
	s.onDisk = data
	return nil
}
