package dbcopy

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

const (
	// New rows join the last chunk while it is below leastChunk, and a chunk of new rows ends at usualChunk.
	leastChunk, usualChunk = 32 << 10, 128 << 10
	// watchedSessions is how many of the newest sessions are looked at in each refresh, and watchedChunks from how
	// many of the newest chunks of messages the sessions are too.
	watchedSessions, watchedChunks = 1000, 50
	// longSession is the number of rows from which only the flag that is in an index is compared. Hermes changes
	// "compacted" together with "active".
	longSession = 2000
	// watchedColumns are those of a session that change without a new message.
	watchedColumns = "id ended_at message_count rewind_count title archived pinned hidden model output_tokens"
)

// A mirroredTable is a table's chunks, and the work that is queued on them.
type mirroredTable struct {
	TableImage
	chunks []*mirroredChunk
	// holders has, for each session, the chunks with its rows.
	holders map[string][]*mirroredChunk
	// selectRows gives a range of rows: the rowid, the columns, the session and the two numbers or the text of a mark.
	selectRows string
	// queue is to be read again, and uncounted to be counted.
	queue, uncounted []*mirroredChunk
	mayHaveGrown     bool
}

type mirroredChunk struct {
	Chunk
	table *mirroredTable
	// readIn is the epoch in which it was read.
	readIn   int
	isQueued bool
	marks    map[string]rowsMark
}

// A rowsMark sums up one session's rows in a chunk: their flags if they are messages, or else the watched columns.
type rowsMark struct {
	rows             int
	flags, compacted uint64
}

var markSeed = maphash.MakeSeed()

func (r *rowsMark) addMessage(id, active, compacted int64) {
	r.rows++
	r.flags += maphash.Comparable(markSeed, [2]int64{id, active})
	r.compacted += maphash.Comparable(markSeed, [2]int64{id, compacted})
}

func sessionMark(watched []byte) rowsMark {
	return rowsMark{rows: 1, flags: maphash.Bytes(markSeed, watched)}
}

// newMirroredTable queues every row, within the bounds of earlier chunks.
func newMirroredTable(image TableImage, earlier []Chunk) *mirroredTable {
	t := &mirroredTable{TableImage: image, holders: map[string][]*mirroredChunk{}, mayHaveGrown: true}
	marked := t.column("session_id", "NULL")
	switch t.Name {
	case "messages":
		marked += ", " + t.column("active", "1") + ", " + t.column("compacted", "0")
	case "sessions":
		marked = "id, " + t.watched()
	}
	rest := fmt.Sprintf("%s, %s FROM %s", strings.Join(lists.Map(t.Columns, sqlite.Ident), ", "), marked, sqlite.Ident(t.Name))
	if t.WithoutRowid {
		t.selectRows = "SELECT 0, " + rest
		return t
	}
	t.selectRows = "SELECT _rowid_, " + rest + " WHERE _rowid_ BETWEEN ? AND ? ORDER BY _rowid_"
	for _, chunk := range earlier {
		t.chunks = append(t.chunks, &mirroredChunk{Chunk: chunk, table: t, isQueued: true})
	}
	t.queue = slices.Clone(t.chunks)
	return t
}

// column returns the name of a column, or what stands for it in a table without one.
func (t *mirroredTable) column(name, otherwise string) string {
	if slices.Contains(t.Columns, name) {
		return name
	}
	return otherwise
}

// watched is the SQL for the watched columns of a session, as one text.
func (t *mirroredTable) watched() string {
	values := lists.Map(strings.Fields(watchedColumns), func(name string) string { return t.column(name, "NULL") })
	return "concat(" + strings.Join(values, ", '|', ") + ")"
}

func (t *mirroredTable) totals() (rows, size int64) {
	for _, chunk := range t.chunks {
		rows, size = rows+chunk.Rows, size+int64(chunk.Size)
	}
	return rows, size
}

// find returns the place of the chunk that a rowid belongs in, or the number of chunks if it lies beyond them.
func (t *mirroredTable) find(rowid int64) int {
	at, _ := slices.BinarySearchFunc(t.chunks, rowid, func(c *mirroredChunk, id int64) int { return cmp.Compare(c.Last, id) })
	return at
}

// first returns the lowest rowid that belongs at a place.
func (t *mirroredTable) first(at int) int64 {
	if at == 0 {
		return math.MinInt64
	}
	return t.chunks[at-1].Last + 1
}

// readChunk reads a chunk again, or if that is nil, the next chunk of new rows.
func (m *Mirror) readChunk(t *mirroredTable, old *mirroredChunk) {
	at, last, limit := len(t.chunks), int64(math.MaxInt64), usualChunk
	isTail := old == nil
	switch {
	case !isTail:
		at, last, limit = t.find(old.Last), old.Last, 4*usualChunk
	case at > 0 && (t.WithoutRowid || t.chunks[at-1].Size < leastChunk || t.chunks[at-1].Last == math.MaxInt64):
		at--
		old = t.chunks[at]
	}
	if t.WithoutRowid {
		limit = math.MaxInt
	}
	fresh, isCut := m.readRows(t, t.first(at), last, limit)
	if isTail {
		t.mayHaveGrown = isCut
	}
	var replacement []*mirroredChunk
	if fresh.Rows > 0 {
		replacement = append(replacement, fresh)
	}
	if isCut && !isTail && fresh.Last < old.Last { // the chunk has grown, and the rest of it becomes another
		rest := &mirroredChunk{Chunk: Chunk{Last: old.Last}, table: t}
		replacement = append(replacement, rest)
		m.reread(rest)
	}
	if old == nil {
		old = &mirroredChunk{}
		t.chunks = append(t.chunks, old)
	}
	t.chunks = slices.Replace(t.chunks, at, at+1, replacement...)
	m.compareMarks(t, old, fresh)
}

// readRows reads the rows from one rowid to another, until they reach a size. isCut says that it did.
func (m *Mirror) readRows(t *mirroredTable, first, last int64, limit int) (chunk *mirroredChunk, isCut bool) {
	chunk = &mirroredChunk{table: t, readIn: m.epoch, marks: map[string]rowsMark{}}
	data := m.buffer[:0]
	width := 1 + len(t.Columns)
	m.conn.EachWhile(t.selectRows, func(row *sqlite.Row) bool {
		chunk.Rows++
		chunk.Last = row.ColumnInt64(0)
		data = appendRow(data, row, width)
		session := row.ColumnText(width)
		mark := chunk.marks[session]
		switch t.Name {
		case "messages":
			mark.addMessage(chunk.Last, row.ColumnInt64(width+1), row.ColumnInt64(width+2))
		case "sessions":
			mark = sessionMark(row.ColumnRawBlob(width + 1))
		}
		chunk.marks[session] = mark
		return len(data) < limit
	}, first, last)
	chunk.Size, m.buffer = len(data), data
	m.read += len(data)
	if chunk.Rows > 0 {
		m.unstored = append(m.unstored, unstoredChunk{chunk, bytes.Clone(data)})
	}
	return chunk, len(data) >= limit
}

// compareMarks puts a chunk in the place of another among the holders, and notes the sessions that differ in them.
func (m *Mirror) compareMarks(t *mirroredTable, old, fresh *mirroredChunk) {
	for session, mark := range old.marks {
		t.holders[session] = slices.DeleteFunc(t.holders[session], func(c *mirroredChunk) bool { return c == old })
		if len(t.holders[session]) == 0 {
			delete(t.holders, session)
		}
		if mark != fresh.marks[session] {
			m.unsettled[session] = true
		}
	}
	for session, mark := range fresh.marks {
		t.holders[session] = append(t.holders[session], fresh)
		if mark != old.marks[session] {
			m.unsettled[session] = true
		}
	}
}

// countChunk queues a chunk whose range has another number of rows now.
func (m *Mirror) countChunk(chunk *mirroredChunk) {
	t := chunk.table
	at := t.find(chunk.Last)
	if chunk.readIn == m.epoch || at == len(t.chunks) || t.chunks[at] != chunk {
		return
	}
	count := "SELECT count(*) FROM " + sqlite.Ident(t.Name) + " WHERE _rowid_ BETWEEN ? AND ?"
	if t.WithoutRowid || int64(m.conn.Float(count, t.first(at), chunk.Last)) != chunk.Rows {
		m.reread(chunk)
	}
}

// watchSessions notes the recent sessions that have changed without a new message, as by an undo.
func (m *Mirror) watchSessions() {
	sessions, messages := m.table("sessions"), m.table("messages")
	seen := map[string]bool{}
	compare := func(row *sqlite.Row) {
		id := row.ColumnText(0)
		seen[id] = true
		holders := sessions.holders[id]
		if len(holders) == 0 || holders[0].marks[id] != sessionMark(row.ColumnRawBlob(1)) {
			m.unsettled[id] = true
		}
	}
	watch := "SELECT id, " + sessions.watched() + " FROM sessions "
	m.conn.Each(watch+"ORDER BY _rowid_ DESC LIMIT ?", compare, int64(watchedSessions))
	for _, chunk := range messages.chunks[max(0, len(messages.chunks)-watchedChunks):] {
		for id := range chunk.marks {
			if !seen[id] {
				m.conn.Each(watch+"WHERE id = ?", compare, id)
			}
		}
	}
}

// settle queues the chunks in which a session that has changed may differ from the database.
func (m *Mirror) settle(session string) {
	for _, t := range m.tables {
		if t.Name == "messages" {
			m.compareFlags(t, session)
			continue
		}
		for _, chunk := range t.holders[session] {
			m.reread(chunk)
		}
	}
}

func (m *Mirror) compareFlags(t *mirroredTable, session string) {
	rows, isCurrent := 0, true
	for _, chunk := range t.holders[session] {
		rows += chunk.marks[session].rows
		isCurrent = isCurrent && chunk.readIn == m.epoch
	}
	if isCurrent {
		return
	}
	compacted := t.column("compacted", "0")
	if rows > longSession {
		compacted = "0"
	}
	found := make([]rowsMark, len(t.chunks)+1)
	m.conn.Each("SELECT _rowid_, "+t.column("active", "1")+", "+compacted+" FROM messages WHERE session_id = ?",
		func(row *sqlite.Row) {
			id := row.ColumnInt64(0)
			found[t.find(id)].addMessage(id, row.ColumnInt64(1), row.ColumnInt64(2))
		}, session)
	for at, chunk := range t.chunks {
		was, is := chunk.marks[session], found[at]
		if was.flags != is.flags || rows <= longSession && was != is {
			m.reread(chunk)
		}
	}
}
