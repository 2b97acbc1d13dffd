// Package announce lets other commands find the page that "herma up" serves.
package announce

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const addressVersion = 1

// The files in herma's folder.
const (
	addressFile = "page.json"
	// turnLock picks the one herma that writes addressFile.
	turnLock = "page-turn.lock"
	// servedLock is taken only once addressFile is written, so that no token is sent to an earlier address.
	servedLock = "page.lock"
)

// An address says where the page of a store was last served.
type address struct {
	Version int `json:"version"`
	// Host is an address and a port that a browser on this machine can open.
	Host string `json:"host"`
}

// LastHost is where the page was last served, or empty.
func LastHost(dir string) string {
	var a address
	if statefile.Load(filepath.Join(dir, addressFile), &a, &a.Version, addressVersion) != nil {
		return ""
	}
	return a.Host
}

// IsServed reports whether a running herma has announced its page. It asks a lock and not the port, where another
// program may listen by now.
func IsServed(dir string) bool { return fsutil.IsLocked(filepath.Join(dir, servedLock)) }

// IsOlderThan reports whether a file has changed since the page was last announced.
func IsOlderThan(dir, path string) bool {
	info, err := os.Stat(path)
	return err == nil && fsutil.ModTime(filepath.Join(dir, addressFile)).Before(fsutil.ChangeTime(info))
}

// At tells other commands where the page is, until the context ends. While another herma serves the store, it waits in
// the background.
func At(ctx context.Context, dir, host string, failed func(error)) {
	hold := func(endTurn func(), err error) {
		if err == nil {
			err = publish(ctx, dir, host, endTurn)
		}
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
	}
	turn := filepath.Join(dir, turnLock)
	if endTurn, err := fsutil.TryLock(turn); errors.Is(err, fsutil.ErrLocked) {
		go func() { hold(fsutil.Lock(ctx, turn)) }()
	} else {
		hold(endTurn, err)
	}
}

// publish writes the address and marks it as served. It ends the turn with the context, or at once if it fails.
func publish(ctx context.Context, dir, host string, endTurn func()) error {
	var endServing func()
	err := statefile.Save(filepath.Join(dir, addressFile), address{addressVersion, host})
	if err == nil {
		endServing, err = fsutil.Lock(ctx, filepath.Join(dir, servedLock))
	}
	if err != nil {
		endTurn()
		return err
	}
	context.AfterFunc(ctx, func() {
		endServing()
		endTurn()
	})
	return nil
}
