package dbcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/base/blob"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

const (
	// A read transaction ends once it has lasted mirrorHold, or read mirrorBytes.
	mirrorHold  = 200 * time.Millisecond
	mirrorBytes = 8 << 20
	// smallTable is the size up to which a table is read whole at each refresh.
	smallTable = 256 << 10
	// leastRolled is the fewest chunks that a refresh adds to the rolling pass.
	leastRolled = 4
	// mostSurveys bounds the attempts to catch up with a writer.
	mostSurveys = 100
)

// A Mirror follows a session database that Hermes is writing, and reads mostly what is new.
//
// It works in short read transactions. A refresh ends with one in which it has read the new rows, found no row
// missing, and compared the flags of each session that changed. So a compression or an undo is in the image whole or
// not at all. An edit of any other old row is found by the rolling pass, which rereads a share of the chunks each time.
type Mirror struct {
	path string
	// earlier gives the bounds of the first chunks, so that unchanged rows make the same blobs as before.
	earlier *Image
	image   Image
	tables  []*mirroredTable
	file    os.FileInfo
	cookie  float64
	// epoch rises whenever the database may have been written. state and isStill are what statedb.State said last.
	epoch   int
	state   string
	isStill bool
	// unsettled has the sessions that changed, and whose rows and flags are yet to be compared.
	unsettled map[string]bool
	// pruned is when Hermes last deleted old sessions by itself.
	pruned float64

	// The rest is of the open transaction. unstored has the blobs that it has read.
	conn     *sqlite.Conn
	unstored []unstoredChunk
	buffer   []byte
	read     int
	deadline time.Time
}

type unstoredChunk struct {
	chunk *mirroredChunk
	data  []byte
}

// NewMirror returns a mirror of the database at a path without links. earlier is its last image, or nil.
func NewMirror(path string, earlier *Image) *Mirror {
	return &Mirror{path: path, earlier: cmp.Or(earlier, &Image{}), unsettled: map[string]bool{}}
}

// Refresh returns the image of the database as it is now. It gives each chunk that it has read to put. share is the
// part of the rolling pass to do, where 1 is all. After an error the mirror is of no more use.
func (m *Mirror) Refresh(ctx context.Context, share float64, put func([]byte) (blob.Sum, error)) (*Image, error) {
	state, _ := statedb.State(m.path, time.Now())
	if isCurrent := m.isStill && state == m.state; isCurrent && len(m.unrolled(m.epoch)) == 0 {
		return m.current(), nil
	}
	file, err := os.Stat(m.path)
	if err != nil {
		return nil, err
	}
	if !os.SameFile(file, m.file) {
		m.file, m.cookie = file, -1
	}
	err = sqlite.With(ctx, m.path, sqlite.ReadOnly, func(c *sqlite.Conn) {
		m.conn = c
		c.Fail(c.Raw.BusyTimeout(5 * time.Second))
		for surveys, isDone := 0, false; !isDone && c.Err == nil; share = -1 {
			m.begin(share)
			if m.drain() {
				surveys++
				isDone = m.survey()
			}
			c.Run("COMMIT")
			c.Fail(m.store(put))
			if surveys > mostSurveys {
				c.Fail(errors.New("it is written faster than it can be read"))
			}
		}
	})
	m.conn, m.buffer = nil, nil
	return m.current(), err
}

// begin opens a transaction. Unless share is negative, it queues that much of the rolling pass.
func (m *Mirror) begin(share float64) {
	m.conn.Run("BEGIN")
	cookie := m.conn.Float("PRAGMA schema_version") // which takes the lock
	state, isStill := statedb.State(m.path, time.Now())
	if state != m.state || !m.isStill || cookie != m.cookie {
		m.epoch++
	}
	m.state, m.isStill = state, isStill
	if cookie != m.cookie && m.conn.Err == nil { // a migration or a VACUUM may have changed any row
		m.cookie = cookie
		m.start()
	}
	if share >= 0 {
		m.roll(share)
	}
	m.read, m.deadline = 0, time.Now().Add(mirrorHold)
}

// start reads the schema, and queues every row.
func (m *Mirror) start() {
	if m.tables != nil {
		m.earlier = m.current()
	}
	m.image, m.tables = readImage(m.conn), nil
	for _, t := range m.image.Tables {
		m.tables = append(m.tables, newMirroredTable(t, m.earlier.Table(t.Name).Chunks))
	}
	m.earlier = nil
}

// unrolled returns the chunks that were last read before an epoch.
func (m *Mirror) unrolled(epoch int) (chunks []*mirroredChunk) {
	for _, t := range m.tables {
		for _, chunk := range t.chunks {
			if chunk.readIn < epoch {
				chunks = append(chunks, chunk)
			}
		}
	}
	return chunks
}

// roll queues the chunks that were read longest ago.
func (m *Mirror) roll(share float64) {
	total := 0
	for _, t := range m.tables {
		total += len(t.chunks)
	}
	due := m.unrolled(m.epoch)
	slices.SortStableFunc(due, func(a, b *mirroredChunk) int { return a.readIn - b.readIn })
	for _, chunk := range due[:min(len(due), max(leastRolled, int(math.Ceil(min(share, 1)*float64(total)))))] {
		m.reread(chunk)
	}
}

// reread queues a chunk, unless it is known to be as in the database.
func (m *Mirror) reread(chunk *mirroredChunk) {
	if chunk.readIn < m.epoch && !chunk.isQueued {
		chunk.isQueued = true
		chunk.table.queue = append(chunk.table.queue, chunk)
	}
}

// drain does the queued work, and reports whether the transaction had time for all of it.
func (m *Mirror) drain() bool {
	for m.conn.Err == nil && m.read < mirrorBytes && time.Now().Before(m.deadline) {
		if !m.step() {
			return true
		}
	}
	return false
}

// step does one piece of work, and reports whether there was any.
func (m *Mirror) step() bool {
	for _, t := range m.tables {
		switch {
		case len(t.queue) > 0:
			chunk := t.queue[0]
			t.queue = t.queue[1:]
			m.readChunk(t, chunk)
		case t.mayHaveGrown:
			m.readChunk(t, nil)
		case len(t.uncounted) > 0:
			m.countChunk(t.uncounted[0])
			t.uncounted = t.uncounted[1:]
		default:
			continue
		}
		return true
	}
	for session := range m.unsettled {
		delete(m.unsettled, session)
		m.settle(session)
		return true
	}
	return false
}

// survey looks for what has changed, and reports whether the mirror has caught up with it in this transaction.
func (m *Mirror) survey() bool {
	for _, t := range m.tables {
		t.mayHaveGrown = true
		watched := t.chunks
		if _, size := t.totals(); size > smallTable {
			watched = t.chunks[len(t.chunks)-1:] // where a rowid may be used again
		}
		for _, chunk := range watched {
			m.reread(chunk)
		}
	}
	m.watchSessions()
	m.image.WAL = slices.Equal(m.conn.Run("PRAGMA journal_mode"), []string{"wal"})
	if m.table("state_meta") != nil {
		m.pruned = m.conn.Float("SELECT value FROM state_meta WHERE key = 'last_auto_prune'")
	}
	m.deadline = time.Now().Add(mirrorHold)
	return m.drain() && !slices.ContainsFunc(m.tables, func(t *mirroredTable) bool { return !m.findDeleted(t) })
}

// findDeleted rereads the chunks of a table that have lost or gained rows, and reports whether it had the time.
func (m *Mirror) findDeleted(t *mirroredTable) bool {
	count := int64(m.conn.Float("SELECT count(*) FROM " + sqlite.Ident(t.Name)))
	if rows, _ := t.totals(); rows == count {
		return true
	}
	t.uncounted = slices.Clone(t.chunks)
	if !m.drain() {
		return false
	}
	if rows, _ := t.totals(); rows != count { // count(*) reads an index
		m.conn.Fail(fmt.Errorf("%w: the table %s has %d rows, and its index %d", sqlite3.CORRUPT, t.Name, rows, count))
	}
	return true
}

// store runs between transactions, so that a slow disk holds no lock.
func (m *Mirror) store(put func([]byte) (blob.Sum, error)) (err error) {
	for _, u := range m.unstored {
		if err == nil && m.conn.Err == nil {
			u.chunk.Sum, err = put(u.data)
		}
	}
	m.unstored = nil
	return err
}

func (m *Mirror) table(name string) *mirroredTable {
	if i := slices.IndexFunc(m.tables, func(t *mirroredTable) bool { return t.Name == name }); i >= 0 {
		return m.tables[i]
	}
	return nil
}

func (m *Mirror) current() *Image {
	im := m.image
	im.Tables = make([]TableImage, len(m.tables))
	for i, t := range m.tables {
		im.Tables[i] = t.TableImage
		im.Tables[i].Chunks = make([]Chunk, len(t.chunks))
		for j, chunk := range t.chunks {
			im.Tables[i].Chunks[j] = chunk.Chunk
		}
	}
	return &im
}

// Blobs returns those of all chunks.
func (m *Mirror) Blobs() (sums []blob.Sum) {
	for _, t := range m.tables {
		for _, chunk := range t.chunks {
			sums = append(sums, chunk.Sum)
		}
	}
	return sums
}

// Sessions returns the ids of the sessions that had messages at the last refresh, in no order.
func (m *Mirror) Sessions() []string { return slices.Collect(maps.Keys(m.table("messages").holders)) }

// HasSession reports whether a session had messages at the last refresh.
func (m *Mirror) HasSession(id string) bool { return m.table("messages").holders[id] != nil }

// Pruned returns when Hermes last deleted old sessions by itself, in epoch seconds, or 0.
func (m *Mirror) Pruned() float64 { return m.pruned }
