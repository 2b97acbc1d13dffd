package index

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"herma/internal/hermes/sqlite"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/search"
)

// covered is how the index knows a log: as a run of chunks, of which the last holds the closing events alone.
type covered struct {
	// size and modified are those of the log's file.
	size, modified int64
	// edge is the offset and the hash of the last line before the closing events, and the head that the log had.
	edge string
	// chunks lists the row of each in the table grams, and its end. It is empty if the log is damaged.
	chunks string
}

type chunk struct {
	row int64
	search.Span
}

func (c covered) eachChunk(visit func(chunk)) {
	var last chunk
	for text := range strings.FieldsSeq(c.chunks) {
		row, end, _ := strings.Cut(text, ":")
		last.From = last.To
		last.row, _ = strconv.ParseInt(row, 10, 64)
		last.To, _ = strconv.ParseInt(end, 10, 64)
		visit(last)
	}
}

// describes reports whether a log's file is as it was.
func (c covered) describes(size, modified int64) bool {
	return c.size == size && c.modified == modified
}

// valid returns the chunks that an open log still has: all of them, those of its body if herma has appended to it, or none.
func (c covered) valid(log *store.Log) (chunks []chunk) {
	c.eachChunk(func(next chunk) { chunks = append(chunks, next) })
	if len(chunks) == 0 || c.describes(log.Info.Size(), log.Info.ModTime().UnixNano()) {
		return chunks
	}
	var lastLine int64
	var hash, head eventlog.Hash
	_, _ = fmt.Sscan(c.edge, &lastLine, &hash, &head) // without them, nothing fits
	hasGrown := log.Meta != nil && log.Meta.HeadHash != head
	if !hasGrown || hashOf(log, search.Span{From: lastLine, To: chunks[len(chunks)-1].From}) != hash {
		return nil
	}
	return chunks[:len(chunks)-1]
}

func hashOf(log *store.Log, span search.Span) eventlog.Hash {
	text, _ := io.ReadAll(io.NewSectionReader(log.Reader(), span.From, span.To-span.From)) // a part has another hash
	return eventlog.Sum(text)
}

// loadLogs returns the table logs, which the caller must not change.
func (x *Index) loadLogs(c *sqlite.Conn) map[string]covered {
	x.mu.Lock()
	defer x.mu.Unlock()
	generation := strings.Join(c.Run("SELECT generation FROM state"), "")
	if generation == x.generation {
		return x.logs
	}
	logs := map[string]covered{}
	c.Each("SELECT id, size, modified, edge, chunks FROM logs", func(row *sqlite.Row) {
		logs[row.ColumnText(0)] = covered{row.ColumnInt64(1), row.ColumnInt64(2), row.ColumnText(3), row.ColumnText(4)}
	})
	if c.Err == nil {
		x.logs, x.generation = logs, generation
	}
	return logs
}

// narrower is the index's answer to one query.
type narrower struct {
	logs map[string]covered
	// candidates are the rows of the chunks that may match, or nil if any may.
	candidates map[int64]bool
	excluded   map[string]bool
}

// Narrow returns the query with what the index knows of it, for a search of these sessions.
func (x *Index) Narrow(q search.Query, sessions []report.Session) search.Query {
	n := &narrower{excluded: make(map[string]bool, len(sessions))}
	err := x.read(func(c *sqlite.Conn) {
		n.logs = x.loadLogs(c)
		needed := expression(q.Patterns)
		if needed == "" {
			return
		}
		n.candidates = map[int64]bool{}
		// A pattern that is too deep for FTS5 is no damage.
		if err := c.Query("SELECT rowid FROM grams WHERE grams MATCH ?", func(row *sqlite.Row) {
			n.candidates[row.ColumnInt64(0)] = true
		}, needed); sqlite.IsRefusal(err) {
			n.candidates = nil
		} else {
			c.Fail(err)
		}
	})
	if err != nil {
		return q
	}
	for _, session := range sessions {
		known := n.logs[session.ID]
		isExcluded := known.chunks != "" && known.describes(session.LogStamp())
		known.eachChunk(func(c chunk) { isExcluded = isExcluded && !n.mayMatch(c) })
		n.excluded[session.ID] = isExcluded
	}
	q.Index = n
	return q
}

func (n *narrower) mayMatch(c chunk) bool { return n.candidates == nil || n.candidates[c.row] }

func (n *narrower) Excludes(id string) bool { return n.excluded[id] }

func (n *narrower) Spans(id string, log *store.Log) (spans []search.Span) {
	var end int64
	for _, c := range n.logs[id].valid(log) {
		if end = c.To; n.mayMatch(c) {
			spans = append(spans, c.Span)
		}
	}
	if end < log.Info.Size() {
		spans = append(spans, search.Span{From: end, To: log.Info.Size()})
	}
	return spans
}
