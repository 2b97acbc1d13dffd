package dbcopy

import (
	"context"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3/ext/fts5"

	"herma/internal/hermes"
	"herma/internal/hermes/sqlite"
)

// MergeOptions steer Merge.
type MergeOptions struct {
	// Preview only reports, and leaves no trace.
	Preview bool
	// Live commits every few sessions and pauses, so that a running Hermes gets its turn.
	// Otherwise the merge is one transaction.
	Live bool
	// Mend also brings back what was cleared in the target's sessions, and fills its search index.
	Mend bool
	// MendTables names further tables whose rows are to return to what the source holds.
	MendTables []string
	// Except holds the Prints of sessions to leave out.
	Except   []string
	Progress func(done, total int)
}

// Merged says what a merge did to which sessions.
type Merged struct {
	Added    []string `json:"added"`
	Extended []string `json:"extended"`
	// Forked maps the id of a session that grew on both sides to the id of the incoming side.
	Forked map[string]string `json:"forked"`
	// Retitled maps an id to the title that it got because its own was taken.
	Retitled map[string]string `json:"retitled"`
	// Dropped names the tables and columns whose values the target has no place for.
	Dropped []string `json:"dropped"`
	// Mended are the sessions that got cleared values back, and Reindexed the indexes that were filled.
	Mended    []string `json:"mended,omitempty"`
	Reindexed []string `json:"reindexed,omitempty"`
	// Tables are the further tables that got their rows back.
	Tables []string `json:"tables,omitempty"`
}

// Changes counts the sessions and indexes that were written.
func (m *Merged) Changes() int {
	return len(m.Added) + len(m.Extended) + len(m.Forked) + len(m.Mended) + len(m.Reindexed) + len(m.Tables)
}

type merger struct {
	*sqlite.Conn
	Merged
	options MergeOptions
	// ours is the target, and theirs the source.
	ours, theirs schema
	// parents maps each of the source's sessions to its parent.
	parents map[string]string
	// placed maps each incoming id that has been dealt with to its id in the target.
	placed map[string]string
}

// Merge adds the sessions of source to target, through SQLite and the target's own triggers.
// No message of the target is removed, each session arrives whole or not at all, and a second
// merge of the same source changes nothing.
func Merge(ctx context.Context, target, source string, options MergeOptions) (merged *Merged, err error) {
	run := func(c *sqlite.Conn) { merged = merge(c, source, options) }
	if options.Preview {
		err = sqlite.View(ctx, target, run)
	} else {
		err = sqlite.With(ctx, target, sqlite.ReadWrite, run)
	}
	return merged, err
}

// merge takes a connection to the target. The source is a private copy, which nobody writes.
func merge(c *sqlite.Conn, source string, options MergeOptions) *Merged {
	begin := "BEGIN IMMEDIATE"
	if options.Preview {
		begin = "BEGIN"
	}
	c.Fail(fts5.Register(c.Raw))
	m := &merger{Conn: c, options: options, parents: map[string]string{}, placed: map[string]string{},
		Merged: Merged{Forked: map[string]string{}, Retitled: map[string]string{}}}
	m.Run("PRAGMA foreign_keys=OFF") // the target may hold orphans already
	m.Run("PRAGMA cache_size=-16000")
	m.Run("ATTACH ? AS theirs", sqlite.URI(source, privateAccess(source)))
	m.ours = readSchema(c, "main")
	m.theirs = readSchema(c, "theirs")
	m.findDropped()
	var ids []string
	m.Each("SELECT id, parent_session_id FROM theirs.sessions "+
		"WHERE id IS NOT NULL ORDER BY started_at, id", func(s *sqlite.Row) {
		ids = append(ids, s.ColumnText(0))
		m.parents[s.ColumnText(0)] = s.ColumnText(1)
	})
	m.Run(begin)
	if options.Mend {
		m.mendIndex()
	}
	for _, table := range options.MendTables {
		m.mendTable(table)
	}
	began := time.Now()
	for i, id := range ids {
		m.place(id)
		if m.Err != nil {
			break
		}
		if options.Progress != nil {
			options.Progress(i+1, len(ids))
		}
		// Hermes waits about a second for the lock, and tries again after at most 150 ms.
		if options.Live && time.Since(began) > 400*time.Millisecond {
			m.Run("COMMIT")
			time.Sleep(160 * time.Millisecond)
			m.Run(begin)
			began = time.Now()
		}
	}
	if options.Mend && !options.Preview && m.Changes() > 0 { // the triggers may be gone too
		m.mendIndex()
	}
	m.Run("COMMIT")
	return &m.Merged
}

// privateAccess is for reading a file that nobody writes. Only a WAL needs side files.
func privateAccess(path string) sqlite.Access {
	if sqlite.HasWAL(path) {
		return sqlite.ReadOnly
	}
	return sqlite.Immutable
}

// place brings one of the source's sessions into the target, after its parent: as a new session, by extending the
// target's, or as a fork if both have grown.
func (m *merger) place(id string) {
	if _, done := m.placed[id]; done {
		return
	}
	m.placed[id] = id
	if _, known := m.parents[m.parents[id]]; known {
		m.place(m.parents[id])
	}
	flags := m.ours.has("messages", "active")
	incoming := m.theirs.thread(id, flags && m.theirs.has("messages", "active"))
	if slices.Contains(m.options.Except, incoming.print(id)) {
		return
	}
	if !m.Any("SELECT 1 FROM main.sessions WHERE id = ?", id) {
		m.Added = append(m.Added, id)
		m.add(id, id)
		return
	}
	if m.options.Mend {
		m.mend(id)
	}
	// An earlier restore may have put this side under another id. A fork that the source has too
	// is a session of its own, and is not grown from this one.
	sides := m.Run("SELECT id FROM main.sessions WHERE id = ?1 OR id > ?2 AND id < ?2 || 'g' ORDER BY id", id, id+hermes.ForkMark)
	threads := make([]thread, len(sides))
	for i, side := range sides {
		threads[i] = m.ours.thread(side, flags)
		if incoming.leadsTo(threads[i]) {
			m.placed[id] = side
			return
		}
	}
	for i, side := range sides {
		if _, theirs := m.parents[side]; (side == id || !theirs) && threads[i].leadsTo(incoming) {
			m.placed[id] = side
			m.Extended = append(m.Extended, side)
			m.extend(id, side, threads[i], incoming)
			return
		}
	}
	fork := id + hermes.ForkMark + incoming.print(id)[:6]
	for _, theirs := m.parents[fork]; theirs || slices.Contains(sides, fork); _, theirs = m.parents[fork] {
		fork += "0"
	}
	m.placed[id], m.Forked[id] = fork, fork
	m.add(id, fork)
}
