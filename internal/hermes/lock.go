package hermes

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
)

// locks maps a file to the lock that Hermes keeps beside it.
var locks = map[string]string{"MEMORY.md": "MEMORY.md.lock", "USER.md": "USER.md.lock", "jobs.json": ".jobs.lock"}

// LockFile takes the lock that Hermes takes to write memories or jobs, if it ever has. Any other file needs none.
func LockFile(path string) (release func(), err error) {
	name, isLocked := locks[filepath.Base(path)]
	lock := filepath.Join(filepath.Dir(path), name)
	if !isLocked || !fsutil.Reachable(lock) {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	release, err = fsutil.Lock(ctx, lock)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", lock, err)
	}
	return release, nil
}
