package statedb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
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

// A thread is a session's messages, as far as they tell one from another. Ids and times do not:
// Hermes deletes rows and inserts them again.
type thread []turn

type turn struct {
	id       string
	sum      [sha256.Size]byte
	inactive bool
}

// leadsTo reports whether other is the thread, or what became of it by adding, rewinding and compacting.
func (t thread) leadsTo(other thread) bool {
	return len(t) <= len(other) && slices.EqualFunc(t, other[:len(t)], func(a, b turn) bool {
		return a.sum == b.sum && (b.inactive || !a.inactive)
	})
}

func (t thread) print(id string) string {
	sum := sha256.New()
	if len(t) == 0 {
		sum.Write([]byte(id))
	}
	for _, turn := range t {
		sum.Write(turn.sum[:])
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

func (l *link) thread(schema, id string, withFlags bool) (t thread) {
	inactive := "0"
	if withFlags {
		inactive = "active IS 0"
	}
	sum := sha256.New()
	l.visit(func(s *sqlite3.Stmt) {
		sum.Reset()
		hashColumns(sum, s, 4)
		t = append(t, turn{s.ColumnText(4), [sha256.Size]byte(sum.Sum(nil)), s.ColumnBool(5)})
	}, "SELECT role, content, tool_calls, tool_call_id, id, "+inactive+" FROM "+schema+".messages WHERE id IN "+
		"(SELECT id FROM "+schema+".messages WHERE session_id = ?) ORDER BY id", id)
	return t
}

// Prints returns a fingerprint of each session's messages.
func Prints(path string) ([]string, error) {
	return viewed(path, func(l *link) (prints []string) {
		for _, id := range l.run("SELECT id FROM sessions") {
			prints = append(prints, l.thread("main", id, false).print(id))
		}
		return prints
	})
}

type merger struct {
	*link
	Merged
	options      MergeOptions
	ours, theirs map[string][]column // by table
	parents      map[string]string
	// placed maps each incoming id that has been dealt with to its id in the target.
	placed map[string]string
}

// Merge adds the sessions of source to target, through SQLite and the target's own triggers.
// No message of the target is removed, each session arrives whole or not at all, and a second
// merge of the same source changes nothing.
func Merge(ctx context.Context, target, source string, options MergeOptions) (*Merged, error) {
	var merged *Merged
	run := func(l *link) { merged = merge(ctx, l, source, options) }
	var err error
	if options.Preview {
		err = view(target, run)
	} else {
		err = with(target, "mode=rw", run)
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return merged, err
}

// merge takes a connection to the target. The source is a private copy, which nobody writes.
func merge(ctx context.Context, l *link, source string, options MergeOptions) *Merged {
	begin := "BEGIN IMMEDIATE"
	if options.Preview {
		begin = "BEGIN"
	}
	l.conn.SetInterrupt(ctx)
	l.err = fts5.Register(l.conn)
	m := &merger{link: l, options: options, parents: map[string]string{}, placed: map[string]string{},
		Merged: Merged{Forked: map[string]string{}, Retitled: map[string]string{}}}
	m.run("PRAGMA foreign_keys=OFF") // the target may hold orphans already
	m.run("PRAGMA cache_size=-16000")
	m.run("ATTACH ? AS theirs", fileURI(source, privateAccess(source)))
	m.ours, m.theirs = m.tableColumns("main"), m.tableColumns("theirs")
	m.findDropped()
	var ids []string
	m.visit(func(s *sqlite3.Stmt) {
		ids = append(ids, s.ColumnText(0))
		m.parents[s.ColumnText(0)] = s.ColumnText(1)
	}, "SELECT id, parent_session_id FROM theirs.sessions WHERE id IS NOT NULL ORDER BY started_at, id")
	m.run(begin)
	if options.Mend {
		m.mendIndex()
	}
	for _, table := range options.MendTables {
		m.mendTable(table)
	}
	began := time.Now()
	for i, id := range ids {
		m.place(id)
		if m.err != nil {
			break
		}
		if options.Progress != nil {
			options.Progress(i+1, len(ids))
		}
		// Hermes waits about a second for the lock, and tries again after at most 150 ms.
		if options.Live && time.Since(began) > 400*time.Millisecond {
			m.run("COMMIT")
			time.Sleep(160 * time.Millisecond)
			m.run(begin)
			began = time.Now()
		}
	}
	if options.Mend && !options.Preview && m.Changes() > 0 { // the triggers may be gone too
		m.mendIndex()
	}
	m.run("COMMIT")
	return &m.Merged
}

// privateAccess returns the options for reading a file that nobody writes. Only a WAL needs side files.
func privateAccess(path string) string {
	if hasWAL(path) {
		return "mode=ro"
	}
	return immutable
}

// forkMark lies between a session's id and the digits that tell its other side apart.
const forkMark = "_restored_"

func (m *merger) place(id string) {
	if _, done := m.placed[id]; done {
		return
	}
	m.placed[id] = id
	if _, known := m.parents[m.parents[id]]; known {
		m.place(m.parents[id])
	}
	flags := hasColumn(m.ours["messages"], "active")
	incoming := m.thread("theirs", id, flags && hasColumn(m.theirs["messages"], "active"))
	if slices.Contains(m.options.Except, incoming.print(id)) {
		return
	}
	if !m.any("SELECT 1 FROM main.sessions WHERE id = ?", id) {
		m.Added = append(m.Added, id)
		m.add(id, id)
		return
	}
	if m.options.Mend {
		m.mend(id)
	}
	// An earlier restore may have put this side under another id. A fork that the source has too
	// is a session of its own, and is not grown from this one.
	sides := m.run("SELECT id FROM main.sessions WHERE id = ?1 OR id > ?2 AND id < ?2 || 'g' ORDER BY id", id, id+forkMark)
	threads := make([]thread, len(sides))
	for i, side := range sides {
		threads[i] = m.thread("main", side, flags)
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
	fork := id + forkMark + incoming.print(id)[:6]
	for _, theirs := m.parents[fork]; theirs || slices.Contains(sides, fork); _, theirs = m.parents[fork] {
		fork += "0"
	}
	m.placed[id], m.Forked[id] = fork, fork
	m.add(id, fork)
}
