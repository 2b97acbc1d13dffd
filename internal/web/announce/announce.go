// Package announce lets other commands find the page that "herma up" serves.
package announce

import (
	"context"
	"errors"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const addressVersion = 1

// An Address is the file page.json: where the page of a store was last served.
type Address struct {
	Version int `json:"version"`
	// Host is an address and a port that a browser on this machine can open.
	Host string `json:"host"`
}

func lockPath(dir string) string { return filepath.Join(dir, "page.lock") }

// LastHost is where the page was last served, or empty.
func LastHost(dir string) string {
	var a Address
	if statefile.Load(filepath.Join(dir, "page.json"), &a, &a.Version, addressVersion) != nil {
		return ""
	}
	return a.Host
}

// IsServed reports whether a running herma has announced its page. It asks a lock and not the port, where another
// program may listen by now.
func IsServed(dir string) bool {
	if !fsutil.Exists(lockPath(dir)) {
		return false
	}
	unlock, err := fsutil.TryLock(lockPath(dir))
	if err == nil {
		unlock()
	}
	return errors.Is(err, fsutil.ErrLocked)
}

// At tells other commands where the page is, until the context ends. While another herma serves the store, it waits in
// the background.
func At(ctx context.Context, dir, host string, failed func(error)) {
	hold := func(unlock func(), err error) {
		if err == nil {
			context.AfterFunc(ctx, unlock)
			err = statefile.Save(filepath.Join(dir, "page.json"), Address{addressVersion, host})
		}
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
	}
	if unlock, err := fsutil.TryLock(lockPath(dir)); errors.Is(err, fsutil.ErrLocked) {
		go func() { hold(fsutil.Lock(ctx, lockPath(dir))) }()
	} else {
		hold(unlock, err)
	}
}
