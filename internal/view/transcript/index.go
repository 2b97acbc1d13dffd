// Package transcript turns a log into the items that a person reads: messages, and tool calls
// joined with their results and edits.
//
// It keeps a few words for each event and reads the text again when it is wanted, so memory does
// not grow with a log's bytes. The verdict always comes from those bytes: earlier work is reused
// only for lines that hash as they did before, or did so a moment ago. A damaged log is still shown, as far as it can be.
package transcript

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"slices"
	"sync"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// maxTail bounds the lines held back as a log's ending. Real endings have one for each model.
const maxTail = 256

var errRewritten = errors.New("the log no longer starts with the lines that were indexed")

// place is where an event lies, and how it joins others.
type place struct {
	offset int64
	size   int32
	seq    int
	item   int32 // that shows the event, or for a hidden one the next item
	next   int32 // the item's next event; 0 for none
}

// index describes the body of a log: all but the costs and the end, which are replaced when it grows.
type index struct {
	lines  int // blank ones too
	digest hash.Hash
	// beforeLast is the digest without the last line, which begins at lastOffset.
	beforeLast hash.Hash
	lastOffset int64
	verifier   eventlog.Verifier
	summary    summary.Summary
	places     []place
	items      []int32 // each one's first event
	failures   []int32 // the items whose call failed
	calls      eventlog.Joiner[int32]
	// answered is the latest result or edit, which an edit with its id continues.
	answered   int32
	answeredID string
}

func newIndex() *index { return &index{digest: sha256.New()} }

type parsedLine struct {
	line  eventlog.Line
	event eventlog.Event
}

// read extends the index over a log that starts with what it has seen, and judges the whole.
// With isTrusted it reads the last of those lines again, and not all of them.
func (x *index) read(ctx context.Context, log *io.SectionReader, isTrusted bool) (*Transcript, error) {
	var tail []parsedLine // the costs and ends that nothing else has followed yet
	var readErr error
	known, seen, whole, start := x.lines, 0, sha256.New(), int64(0)
	if isTrusted && x.lines > 0 {
		seen, whole, start = x.lines-1, clone(x.beforeLast), x.lastOffset
	}
	verify, verified := x.verifyAlongside()
	defer verified()
	for line, err := range eventlog.Lines(io.NewSectionReader(log, start, log.Size()-start)) {
		readErr = err
		if err != nil {
			break
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		line.Offset += start
		digestLine(whole, line)
		seen++
		if seen == known && !bytes.Equal(whole.Sum(nil), x.digest.Sum(nil)) {
			return nil, errRewritten
		}
		if seen <= known {
			continue
		}
		line.Bytes = bytes.Clone(line.Bytes)
		event, err := eventlog.Parse(line.Bytes)
		if err != nil {
			event = eventlog.Event{}
		}
		if event.Type.IsClosing() && len(tail) < maxTail {
			tail = append(tail, parsedLine{line, event})
			continue
		}
		for _, held := range append(tail, parsedLine{line, event}) {
			verify <- held.line
			x.add(held.line, held.event)
		}
		tail = tail[:0]
	}
	if seen < known {
		return nil, errRewritten
	}
	verified()
	t := &Transcript{Summary: x.summary, Digest: eventlog.Hash(hex.EncodeToString(whole.Sum(nil))), index: x}
	t.Summary.Activity = slices.Clone(x.summary.Activity)
	t.Summary.Files = slices.Clone(x.summary.Files)
	t.Summary.Models = slices.Clone(x.summary.Models)
	t.verifier = x.verifier
	for _, held := range tail {
		t.verifier.Add(held.line, nil)
		t.Summary.Add(held.event.Seq, held.event.Time(), held.event.Decode())
	}
	if readErr != nil {
		t.verifier.Add(eventlog.Line{}, readErr)
	}
	return t, nil
}

// verifyAlongside checks lines on another core, which is half the work of a first read.
func (x *index) verifyAlongside() (lines chan<- eventlog.Line, wait func()) {
	queue := make(chan eventlog.Line, 64)
	var worker sync.WaitGroup
	worker.Go(func() {
		for line := range queue {
			x.verifier.Add(line, nil)
		}
	})
	return queue, sync.OnceFunc(func() {
		close(queue)
		worker.Wait()
	})
}

func clone(h hash.Hash) hash.Hash {
	cloned, _ := h.(hash.Cloner).Clone() // SHA-256 always can
	return cloned
}

// digestLine covers the line's place too, since the index points into the file.
func digestLine(h hash.Hash, line eventlog.Line) {
	h.Write(binary.AppendVarint(binary.AppendVarint(nil, line.Offset), int64(len(line.Bytes))))
	h.Write(line.Bytes)
}

// add takes the next line, with the zero Event if it holds none.
func (x *index) add(line eventlog.Line, event eventlog.Event) {
	x.lines++
	x.beforeLast, x.lastOffset = clone(x.digest), line.Offset
	digestLine(x.digest, line)
	if line.Blank() {
		return
	}
	payload, self := event.Decode(), int32(len(x.places))
	if payload == nil {
		event.Seq = int(self)
	}
	x.summary.Add(event.Seq, event.Time(), payload)
	x.places = append(x.places, place{
		offset: line.Offset, size: int32(len(line.Bytes)), seq: event.Seq, item: int32(len(x.items)),
	})
	if before, joins := x.joins(payload, self); joins {
		x.places[before].next, x.places[self].item = self, x.places[before].item
	} else if shown(payload) {
		x.items = append(x.items, self)
	}
	if result, isResult := payload.(*eventlog.Result); isResult && result.IsError {
		x.failures = append(x.failures, x.places[self].item)
	}
}

// joins finds the earlier event whose item this one continues.
func (x *index) joins(payload eventlog.Payload, self int32) (before int32, joins bool) {
	if call, ok := payload.(*eventlog.Call); ok {
		x.calls.Call(call.ToolUseID, self)
		return 0, false
	}
	call, found := x.calls.Answer(payload)
	var id string
	switch p := payload.(type) {
	case *eventlog.Result:
		x.answered, x.answeredID = self, p.ToolUseID
		return call, found
	case *eventlog.Diff:
		id = p.ToolUseID
	case *eventlog.Delete:
		id = p.ToolUseID
	}
	if id == "" || id != x.answeredID {
		return 0, false
	}
	before, x.answered = x.answered, self
	return before, true
}

// shown reports whether an event is part of the conversation. A line that is no event is.
func shown(payload eventlog.Payload) bool {
	switch p := payload.(type) {
	case *eventlog.Start, *eventlog.Cost, *eventlog.End:
		return false
	case *eventlog.Assistant:
		return slices.ContainsFunc(p.Blocks, func(b eventlog.Block) bool { return b.Text != "" })
	}
	return true
}
