// Package relay is the server behind a share's link, and its client. It speaks agit's relay
// protocol, with the additions that docs/api.md lists.
//
// A share is a verified chain: an event is on the disk, with its hash recomputed, before any viewer
// sees it. Viewers read from that file at their own pace, so none can hold up a writer or another
// viewer. A share's id is the right to read it; of the token that may write it only a hash is kept.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/record/store"
)

// The limits of the protocol.
const (
	DefaultTTL = 24 * time.Hour
	MaxTTL     = 7 * 24 * time.Hour
	MaxPush    = 25 << 20
)

// Limits are those that an operator may move.
type Limits struct {
	Shares int
	// PerHost bounds the shares that one host has pushed, and those that are links, so that none fills the relay alone.
	PerHost int
	Events  int   // of one share
	Bytes   int64 // of one share
	Viewers int   // of one share
	// Stall is how long a viewer may take to accept the next 64 KB.
	Stall time.Duration
}

func (l Limits) perHost() int { return min(l.Shares, cmp.Or(l.PerHost, l.Shares)) }

// DefaultLimits are the limits unless the operator says otherwise.
func DefaultLimits() Limits {
	return Limits{Shares: 100_000, PerHost: 10_000, Events: 200_000, Bytes: 1 << 30, Viewers: 2000, Stall: 20 * time.Second}
}

// Options set a relay up.
type Options struct {
	Dir string
	// Token, unless empty, is needed to create a share. Without one, pushed shares cannot be listed.
	Token  string
	Limits Limits
	// Proxies are the addresses whose X-Forwarded-For is believed.
	Proxies []netip.Addr
	// IsSharers says that the relay is part of a sharer, and ends with it.
	IsSharers bool
	Now       func() time.Time
}

// Relay holds the shares. It is safe for concurrent use.
type Relay struct {
	Options
	// Problems names the shares that Open found damaged.
	Problems []error

	// logs reads the shares' folders, which lie as a store's sessions do.
	logs   *store.Store
	unlock func()
	mu     sync.Mutex
	shares map[string]*share
	// pushes bounds how many bodies of MaxPush are in memory.
	pushes chan struct{}

	bundling sync.Mutex
	bundles  map[string]bundle

	// pulsing is held while the health of a host is written.
	pulsing sync.Mutex
}

// Open loads the shares in the folder, which no other relay may be using. Close the relay.
func Open(options Options) (*Relay, error) {
	unlock, err := fsutil.LockOrRefuse(filepath.Join(options.Dir, lockFile),
		fmt.Errorf("another relay is using %s", options.Dir))
	if err != nil {
		return nil, err
	}
	r := &Relay{
		Options: options, logs: store.New(options.Dir), unlock: unlock,
		shares: map[string]*share{}, bundles: map[string]bundle{}, pushes: make(chan struct{}, 16),
	}
	ids, err := r.logs.IDs()
	if err := cmp.Or(err, os.MkdirAll(r.folder(""), 0o700)); err != nil {
		r.Close()
		return nil, err
	}
	for _, id := range ids {
		s, err := r.load(id)
		if err != nil {
			r.Problems = append(r.Problems, fmt.Errorf("%s: %w", r.folder(id), err))
		}
		if s != nil {
			r.shares[id] = s
		}
	}
	r.loadBundles()
	r.expire()
	return r, nil
}

// InUse reports whether a relay is running on the folder.
func InUse(dir string) bool {
	unlock, err := fsutil.TryLock(filepath.Join(dir, lockFile))
	if err == nil {
		unlock()
	}
	return errors.Is(err, fsutil.ErrLocked)
}

func (r *Relay) folder(id string) string { return filepath.Join(r.Dir, "sessions", id) }

// Close ends every stream and lets go of the folder. The shares stay in it.
func (r *Relay) Close() {
	for _, s := range r.all() {
		s.close()
	}
	r.unlock()
}

// Run deletes shares as they expire, until the context ends.
func (r *Relay) Run(ctx context.Context) {
	jobs.Run(ctx, &jobs.Job{Name: "expiring shares", Every: time.Second, Do: func(context.Context) error {
		r.expire()
		return nil
	}})
}

func (r *Relay) expire() {
	r.expireBundles()
	for _, s := range r.all() {
		if !r.Now().Before(s.expiresAt) {
			_ = r.remove(s) // the next start tries again
		}
	}
}

func (r *Relay) all() []*share {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.shares))
}

// find does not wait for Run to notice that a share has expired.
func (r *Relay) find(req *http.Request) (*share, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shares[req.PathValue("share")]
	if s == nil || !r.Now().Before(s.expiresAt) {
		return nil, errNoShare
	}
	return s, nil
}

func (r *Relay) remove(s *share) error {
	r.mu.Lock()
	delete(r.shares, s.id)
	r.mu.Unlock()
	s.publish(func() { s.removed = true })
	s.close()
	return errors.Join(s.forget(), os.RemoveAll(s.dir))
}
