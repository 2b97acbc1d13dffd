package transcript

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"herma/internal/record/store"
)

// cached is how many sessions keep their index.
const cached = 8

// Freshness says how Open tells that a log is the one that it read before.
type Freshness int

const (
	// ByContent reads every byte again, as a verdict demands.
	ByContent Freshness = iota
	// ByStat trusts the file's identity, size and time, and for trustFor that a file which grew has kept its beginning.
	// That is enough for paging.
	ByStat
)

// Cache keeps the indexes of the sessions last opened. Its zero value is ready for concurrent use.
type Cache struct {
	mu      sync.Mutex
	entries []*entry // the latest last
	// finished counts the readings that Peek began and that have ended.
	finished atomic.Int64
}

type entry struct {
	id     string
	mu     sync.Mutex
	index  *index
	latest *Transcript
	info   fs.FileInfo // of the file that latest was read from
	// readAt is when every byte was last read, in Unix nanoseconds, and isReading says that Peek has that under way.
	readAt    atomic.Int64
	isReading atomic.Bool
}

// Open returns the transcript of a session's log. It may be used until release is called,
// and others who open the session wait until then.
func (c *Cache) Open(ctx context.Context, id string, log *store.Log, freshness Freshness,
) (t *Transcript, release func(), err error) {
	e := c.entry(id)
	e.mu.Lock()
	if freshness == ByContent || e.latest == nil || !sameStat(e.info, log.Info) {
		if err := e.read(ctx, log, freshness); err != nil {
			e.mu.Unlock()
			return nil, nil, err
		}
	}
	t = e.latest
	t.file, t.Verdict = log.Reader(), log.Judge(t.verifier.Finish(log.Meta))
	return t, e.mu.Unlock, nil
}

func (e *entry) read(ctx context.Context, log *store.Log, freshness Freshness) (err error) {
	began := time.Now()
	hasGrown := e.latest != nil && store.SameFile(e.info, log.Info) && log.Info.Size() > e.info.Size()
	isTrusted := freshness == ByStat && hasGrown && began.Sub(time.Unix(0, e.readAt.Load())).Abs() <= trustFor
	e.info = log.Info
	e.latest, err = e.index.read(ctx, log.Reader(), isTrusted)
	if errors.Is(err, errRewritten) {
		e.index, isTrusted = newIndex(), false
		e.latest, err = e.index.read(ctx, log.Reader(), false)
	}
	if err == nil && !isTrusted {
		e.readAt.Store(began.UnixNano())
	}
	return err
}

func (c *Cache) entry(id string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	var e *entry
	if i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.id == id }); i >= 0 {
		e = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	} else {
		e = &entry{id: id, index: newIndex()}
	}
	if len(c.entries) == cached {
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, e)
	return e
}

func sameStat(a, b fs.FileInfo) bool {
	return store.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
