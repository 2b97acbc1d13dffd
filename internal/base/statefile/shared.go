package statefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

	mu    sync.Mutex
	state *T
	// onDisk is the file as this process last read or wrote it.
	onDisk []byte
}

// Read calls look with the current state. A file that is missing or damaged counts as an empty state.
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
	unlock, lockErr := fsutil.Lock(ctx, s.Path+".lock")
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
	if err != nil || bytes.Equal(data, s.onDisk) {
		return err
	}
	fresh := new(T)
	switch err := Decode(data, fresh, s.Version(fresh), s.Newest); {
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("%s: %w", s.Path, err)
	case err == nil:
		s.state = fresh
	}
	s.onDisk = data
	return nil
}
