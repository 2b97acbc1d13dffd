package index

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/search"
)

const (
	chunkSize = 64 << 10
	// batchSize is how much of the logs one transaction takes in.
	batchSize = 8 << 20
	// Logs that are smaller than leastLogs in all have no index.
	leastLogs = 128 << 10
	// A background job leaves a session in use alone until it has gained looseEnd bytes, or has been idle for idleTime.
	looseEnd, idleTime = 256 << 10, 10 * time.Minute
)

// ErrNoRoom says that the index would outgrow the logs, or fill the disk.
var ErrNoRoom = errors.New("the index has no room: it may be no larger than the logs, and leaves some of the disk free")

// Options choose what one update does.
type Options struct {
	// Most, unless it is 0, leaves the text alone if more bytes than this are waiting.
	Most int64
	// SpareActive leaves out the few new events of sessions that are in use.
	SpareActive bool
	// Progress is told how many of the waiting bytes are done. It may be nil.
	Progress func(done, total int64)
}

// Job keeps the index current in the background.
func (x *Index) Job() *jobs.Job {
	return &jobs.Job{Name: "indexing", Every: time.Minute, Retry: 5 * time.Second, MaxRetry: time.Hour,
		Do: func(ctx context.Context) error { return x.Update(ctx, Options{SpareActive: true}) },
	}
}

// Update brings the index up to date with the store, the latest sessions first. What it has done stays if it is cut off.
func (x *Index) Update(ctx context.Context, o Options) error {
	if err := x.UpdateOutline(); err != nil {
		return err
	}
	sessions, _ := x.store.List() // one that cannot be listed is not searched either
	var logs map[string]covered
	_ = x.read(func(c *sqlite.Conn) { logs = x.loadLogs(c) }) // without it, all are waiting
	var all, total, done int64
	sessions = slices.DeleteFunc(sessions, func(s *store.Session) bool {
		size, modified := s.LogStamp()
		known, isKnown := logs[s.ID]
		isActive := time.Since(time.Unix(0, modified)).Abs() < idleTime
		isDone := known.describes(size, modified) || o.SpareActive && isActive && isKnown && size-known.size < looseEnd
		if all += size; !isDone {
			total += max(1, size-known.size)
		}
		return isDone
	})
	if all < leastLogs || o.Most > 0 && total > o.Most {
		return nil
	}
	for ids := lists.Map(sessions, func(s *store.Session) string { return s.ID }); len(ids) > 0 && ctx.Err() == nil; {
		if !fsutil.HasRoom(x.store.Dir(), 2*batchSize) {
			return ErrNoRoom
		}
		var b batch
		err := x.write(func(c *sqlite.Conn) { b = x.addBatch(c, ids, all) })
		if sqlite.IsDiskFull(err) {
			return ErrNoRoom
		} else if err != nil {
			return err
		}
		if ids, done = ids[b.finished:], done+b.bytes; o.Progress != nil {
			o.Progress(min(done, total), total)
		}
	}
	return ctx.Err()
}

// A batch is one transaction of text.
type batch struct {
	conn  *sqlite.Conn
	grams *gramSet
	// lastRow is that of the latest chunk, and dead counts the bytes of the chunks that no log has any more.
	lastRow, dead int64
	// bytes counts what it has taken in, and finished the logs that it has taken to their end.
	bytes    int64
	finished int
}

// addBatch takes in the first of some logs. room is the size of all the store's logs.
func (x *Index) addBatch(c *sqlite.Conn, ids []string, room int64) batch {
	b := batch{conn: c, grams: new(gramSet)}
	c.Each("SELECT chunks, dead FROM state", func(row *sqlite.Row) { b.lastRow, b.dead = row.ColumnInt64(0), row.ColumnInt64(1) })
	if b.dead > room { // FTS5 cannot delete a chunk without its text
		c.Fail(errUnusable)
	}
	c.Run(fmt.Sprintf("PRAGMA max_page_count = %d", room/int64(max(1, c.Float("PRAGMA page_size")))))
	for _, id := range ids {
		if c.Err != nil || b.bytes >= batchSize {
			break
		}
		log, err := x.store.Open(id)
		if err == nil {
			err = b.addLog(id, log)
			log.Close()
		}
		if !errors.Is(err, errBatchFull) { // a log that cannot be opened fails in a search too
			b.finished++
		}
	}
	c.Run("UPDATE state SET chunks = ?, dead = ?", b.lastRow, b.dead)
	return b
}

var errBatchFull = errors.New("the batch is full")

// addLog takes in what the index lacks of a log, or as much of that as the batch has room for.
func (b *batch) addLog(id string, log *store.Log) error {
	var before covered
	b.conn.Each("SELECT size, modified, edge, chunks FROM logs WHERE id = ?", func(row *sqlite.Row) {
		before = covered{row.ColumnInt64(0), row.ColumnInt64(1), row.ColumnText(2), row.ColumnText(3)}
	}, id)
	now := covered{size: log.Info.Size(), modified: log.Info.ModTime().UnixNano()}
	if before.describes(now.size, now.modified) {
		return nil
	}
	cut := cutter{batch: b, log: log, chunks: before.valid(log)}
	b.dead += max(0, before.size-cut.end())
	if len(cut.chunks) > 0 {
		_, _ = fmt.Sscan(before.edge, &cut.lastLine)
	}
	err := cut.rest()
	head := eventlog.Hash("unknown")
	if errors.Is(err, errBatchFull) { // it then looks like a log that has grown
		now.size, now.modified = cut.end(), 0
	} else if log.Meta != nil {
		head = log.Meta.HeadHash
	}
	if err == nil || errors.Is(err, errBatchFull) {
		body := cut.chunks[len(cut.chunks)-1].From
		now.edge = fmt.Sprint(cut.lastLine, " ", hashOf(log, search.Span{From: cut.lastLine, To: body}), " ", head)
		now.chunks = strings.Join(lists.Map(cut.chunks, func(c chunk) string { return fmt.Sprint(c.row, ":", c.To) }), " ")
	}
	b.conn.Run("INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?, ?)", id, now.size, now.modified, now.edge, now.chunks)
	return err
}

// A cutter cuts one log into chunks.
type cutter struct {
	*batch
	log    *store.Log
	chunks []chunk
	// lastLine is where the latest line of the body begins.
	lastLine int64
}

func (c *cutter) end() int64 {
	if len(c.chunks) == 0 {
		return 0
	}
	return c.chunks[len(c.chunks)-1].To
}

// rest adds the chunks that follow those which the cutter has. It fails on a line that is no event.
func (c *cutter) rest() error {
	start, size := c.end(), c.log.Info.Size()
	isClosing := false
	for line, err := range eventlog.Lines(io.NewSectionReader(c.log.Reader(), start, size-start)) {
		if err == nil && line.Blank() {
			continue
		}
		e, parseErr := eventlog.Parse(line.Bytes)
		if err := errors.Join(err, parseErr); err != nil {
			clear(c.grams[:])
			return err
		}
		at := start + line.Offset
		// In logs that were made elsewhere, costs stand between the messages. Only the last ones are replaced.
		if at > c.end() && (at-c.end() >= chunkSize || e.Type.IsClosing() && !isClosing && size-at < chunkSize/8) {
			c.cut(at)
			if c.bytes >= batchSize && c.log.Meta != nil && size-at > chunkSize {
				c.cut(at)
				return errBatchFull
			}
		}
		if isClosing = e.Type.IsClosing(); !isClosing {
			c.lastLine = at
		}
		for _, text := range search.Searchable(e.Decode()) {
			eachGram(text, c.grams.add)
		}
	}
	if c.cut(size); c.lastLine >= c.chunks[len(c.chunks)-1].From {
		c.cut(size) // no chunk holds the closing events alone
	}
	return nil
}

// cut ends a chunk.
func (c *cutter) cut(end int64) {
	span := search.Span{From: c.end(), To: end}
	c.lastRow++
	c.bytes += span.To - span.From
	c.conn.Run("INSERT INTO grams (rowid, text) VALUES (?, ?)", c.lastRow, c.grams.take(span.To-span.From))
	c.chunks = append(c.chunks, chunk{c.lastRow, span})
}
