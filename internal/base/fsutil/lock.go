package fsutil

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked is the error of TryLock when another process holds the lock.
var ErrLocked = errors.New("another process holds the lock")

const lockPoll = 20 * time.Millisecond

// Lock waits for the exclusive lock of a file, and makes the file and its folder if need be.
// The system releases the lock if the process dies.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return take(path, func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(ctx, lockPoll) })
}

// LockShared is Lock for a lock that several processes may hold at once.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return take(path, func(lock *flock.Flock) (bool, error) { return lock.TryRLockContext(ctx, lockPoll) })
}

// TryLock is Lock without the wait. It fails with ErrLocked if the lock is taken.
func TryLock(path string) (unlock func(), err error) { return take(path, (*flock.Flock).TryLock) }

// IsLocked reports whether the exclusive lock of a file is held. It asks for the shared one, so that two who ask at
// once do not take each other for the holder.
func IsLocked(path string) bool {
	if !Exists(path) {
		return false
	}
	unlock, err := take(path, (*flock.Flock).TryRLock)
	if err == nil {
		unlock()
	}
	return errors.Is(err, ErrLocked)
}

// LockOrRefuse is TryLock with an error of the caller's own in place of ErrLocked.
func LockOrRefuse(path string, refusal error) (unlock func(), err error) {
	unlock, err = TryLock(path)
	if errors.Is(err, ErrLocked) {
		return nil, refusal
	}
	return unlock, err
}

func take(path string, acquire func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	held, err := acquire(lock)
	if err != nil {
		return nil, err
	}
	if !held {
		return nil, ErrLocked
	}
	return func() { _ = lock.Close() }, nil
}
