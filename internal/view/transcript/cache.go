package transcript

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"herma/internal/record/store"
)

// cached is how many sessions keep their index.
const cached = 8

// Freshness says how Open tells that a log is the one that it read before.
type Freshness int

const (
	// ByContent reads every byte again, as a verdict demands.
	ByContent Freshness = iota
	// ByStat trusts the file's identity, size and time, which is enough for paging.
	ByStat
)

// Cache keeps the indexes of the sessions last opened. Its zero value is ready for concurrent use.
type Cache struct {
	mu      sync.Mutex
	entries []*entry // the latest last
}

type entry struct {
	id     string
	mu     sync.Mutex
	index  *index
	latest *Transcript
	info   fs.FileInfo // of the file that latest was read from
}

// Open returns the transcript of a session's log. It may be used until release is called,
// and others who open the session wait until then.
func (c *Cache) Open(ctx context.Context, id string, log *store.Log, freshness Freshness,
) (t *Transcript, release func(), err error) {
	e := c.entry(id)
	e.mu.Lock()
	if freshness == ByContent || e.latest == nil || !sameStat(e.info, log.Info) {
		e.info = log.Info
		e.latest, err = e.index.read(ctx, log)
		if errors.Is(err, errRewritten) {
			e.index = newIndex()
			e.latest, err = e.index.read(ctx, log)
		}
		if err != nil {
			e.mu.Unlock()
			return nil, nil, err
		}
	}
	t = e.latest
	t.file, t.Verdict = log.Reader(), log.Judge(t.verifier.Finish(log.Meta))
	return t, e.mu.Unlock, nil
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
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
