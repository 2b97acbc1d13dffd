package transcript

import (
	"bytes"
	"context"
	"io"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

const (
	// Peek is Open for a log of up to long bytes, and shows peeked bytes of a longer one.
	long, peeked = 16 << 20, 2 << 20
	// The verdict on a long log stands for trustFor after every byte was read, if the log has only grown since.
	// Before that ends, it is read again in the background.
	trustFor = 2 * time.Minute
)

// A Part says which part of a log a transcript holds.
type Part string

// The parts.
const (
	Start Part = "start"
	End   Part = "end"
)

// Peek is Open for a reader who would rather see a part of a long log at once. Until the whole has been read in the
// background, it returns that part, with no verdict.
func (c *Cache) Peek(ctx context.Context, st *store.Store, id string, log *store.Log, freshness Freshness, part Part,
) (t *Transcript, release func(), err error) {
	if log.Info.Size() <= long {
		return c.Open(ctx, id, log, freshness)
	}
	e := c.entry(id)
	readAt := e.readAt.Load()
	age := time.Since(time.Unix(0, readAt)).Abs()
	isDue := readAt == 0 || trustFor/3 < age && age <= trustFor
	if isDue && e.isReading.CompareAndSwap(false, true) {
		go c.readWhole(st, e)
	}
	if age <= trustFor {
		return c.Open(ctx, id, log, ByStat)
	}
	if readAt != 0 { // reading it again is much quicker than the first time
		return c.Open(ctx, id, log, ByContent)
	}
	t, err = readPart(ctx, log, part)
	return t, func() {}, err
}

func (c *Cache) readWhole(st *store.Store, e *entry) {
	defer c.finished.Add(1)
	defer e.isReading.Store(false)
	if log, err := st.Open(e.id); err == nil { // the next request meets any error
		defer log.Close()
		e.mu.Lock()
		defer e.mu.Unlock()
		_ = e.read(context.Background(), log, ByContent)
	}
}

// Stamp changes when Peek has more to show of some log.
func (c *Cache) Stamp() int64 { return c.finished.Load() }

func readPart(ctx context.Context, log *store.Log, part Part) (*Transcript, error) {
	text, offset := make([]byte, peeked), int64(0)
	if part == End {
		offset = log.Info.Size() - peeked
	}
	if _, err := log.Reader().ReadAt(text, offset); err != nil {
		return nil, err
	}
	if part == End { // only whole lines count
		_, text, _ = bytes.Cut(text, []byte("\n"))
	} else {
		text = text[:bytes.LastIndexByte(text, '\n')+1]
	}
	lines := io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))
	t, err := newIndex().read(ctx, lines, false)
	if err != nil {
		return nil, err
	}
	t.Part, t.file, t.Verdict = part, lines, eventlog.Verdict{Problem: "it has not been verified yet"}
	if session, err := log.Session(); err == nil {
		t.Summary = session.Summary
	}
	return t, nil
}
