package transcript

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
	"herma/internal/view/markdown"
)

// ErrNoItem says that an index lies past the last item.
var ErrNoItem = errors.New("the session has no such item")

// Transcript is one state of a log.
type Transcript struct {
	Summary summary.Summary
	Verdict eventlog.Verdict
	// Digest changes whenever the log's lines do.
	Digest eventlog.Hash
	// Part is set by Peek while the transcript holds only a part of the log. Nothing is verified then.
	Part Part

	index    *index
	verifier eventlog.Verifier
	file     io.ReaderAt
}

// Len is the number of items.
func (t *Transcript) Len() int { return len(t.index.items) }

// Locate returns the item that shows an event, or else the nearest one.
func (t *Transcript) Locate(seq int) int {
	item := t.Len() - 1
	if i := slices.IndexFunc(t.index.places, func(p place) bool { return p.seq >= seq }); i >= 0 {
		item = min(item, int(t.index.places[i].item))
	}
	return max(0, item)
}

// Failure returns the first event of the nearest item after another whose call failed, or before it if isBack.
// It goes round at the ends, and returns -1 if no call failed.
func (t *Transcript) Failure(item int, isBack bool) (seq int) {
	failures := slices.Sorted(slices.Values(t.index.failures))
	if len(failures) == 0 {
		return -1
	}
	i, isOne := slices.BinarySearch(failures, int32(item))
	if isBack {
		i += len(failures) - 1
	} else if isOne {
		i++
	}
	return t.index.places[t.index.items[failures[i%len(failures)]]].seq
}

// Page returns up to limit items from an offset, with long texts clipped.
func (t *Transcript) Page(offset, limit int) ([]Item, error) {
	var items []Item
	var renderer markdown.Renderer
	for i := offset; i < min(offset+limit, t.Len()); i++ {
		item, err := t.item(i, pageBudget, &renderer)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Whole returns one item, clipped only where a browser could not hold it.
func (t *Transcript) Whole(index int) (Item, error) {
	if index >= t.Len() {
		return Item{}, ErrNoItem
	}
	return t.item(index, wholeBudget, new(markdown.Renderer))
}

func (t *Transcript) item(index int, budget budget, renderer *markdown.Renderer) (Item, error) {
	first := t.index.items[index]
	b := builder{Item: Item{Index: index, Seq: t.index.places[first].seq}, budget: budget, markdown: renderer}
	for n := first; ; n = t.index.places[n].next {
		at := t.index.places[n]
		line := make([]byte, at.size)
		if _, err := t.file.ReadAt(line, at.offset); err != nil {
			return Item{}, fmt.Errorf("event %d: %w", at.seq, err)
		}
		var payload eventlog.Payload
		event, err := eventlog.Parse(line)
		if err == nil {
			payload = event.Decode()
		}
		if n == first {
			b.TS = event.TS
			b.Undone = t.Summary.Undone.Has(eventlog.RowOf(payload).Position)
		}
		b.Unverified = !t.Verdict.OK && (t.Verdict.BadSeq == nil || int(n) >= *t.Verdict.BadSeq)
		b.add(payload, line)
		if at.next == 0 {
			b.Clipped = b.budget.clipped
			return b.Item, nil
		}
	}
}
