package statedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// The columns that Hermes fills and does not clear again. The system prompt is not one: Hermes
// clears it to build it anew, and migrations move it.
const (
	lastingOfSessions = "title source user_id model parent_session_id cwd git_branch started_at input_tokens output_tokens " +
		"cache_read_tokens cache_write_tokens reasoning_tokens"
	lastingOfMessages = "timestamp tool_name reasoning reasoning_content reasoning_details codex_reasoning_items codex_message_items"
)

// What a session holds beside those columns.
const (
	heldVisible = "visible messages"
	heldContext = "live context"
	heldUsage   = "usage"
)

func filled(column string) string { return "coalesce(" + column + ", '') NOT IN ('', 0)" }

// mark describes the messages t, which are a session's first, and the session's own row.
func (l *link) mark(schema string, tables map[string][]column, id string, t thread) Mark {
	mark := Mark{Messages: len(t), Print: t.print(id), Held: map[string]int{}}
	count := func(table, columns, where string, tests map[string]string) {
		for name := range strings.FieldsSeq(columns) {
			if hasColumn(tables[table], name) {
				tests[name] = filled(name)
			}
		}
		names, totals := []string{}, "0"
		for name, test := range tests {
			names = append(names, name)
			totals = totals + ", total(" + test + ")"
		}
		l.visit(func(s *sqlite3.Stmt) {
			for i, name := range names {
				if n := s.ColumnInt(i + 1); n > 0 {
					mark.Held[name] = n
				}
			}
		}, "SELECT "+totals+" FROM "+schema+"."+table+" WHERE "+where, id)
	}
	count("sessions", lastingOfSessions, "id = ?", map[string]string{})
	if hasColumn(tables["session_model_usage"], "session_id") {
		count("session_model_usage", "", "session_id = ?", map[string]string{heldUsage: "1"})
	}
	if hasColumn(tables["sessions"], "rewind_count") {
		l.visit(func(s *sqlite3.Stmt) { mark.Rewinds = s.ColumnInt(0) }, "SELECT rewind_count FROM "+schema+".sessions WHERE id = ?", id)
	}
	if len(t) == 0 {
		return mark
	}
	active := flag(tables, "active", "active IS NOT 0", "1")
	count("messages", lastingOfMessages, "session_id = ? AND id <= "+t[len(t)-1].id,
		map[string]string{heldVisible: active + " OR " + flag(tables, "compacted", "compacted IS 1", "0")})
	// A compaction puts every row away, but adds live ones.
	if l.any("SELECT 1 FROM "+schema+".messages WHERE session_id = ? AND "+active, id) {
		mark.Held[heldContext] = 1
	}
	return mark
}

// flag returns a test of a column of messages, or what stands for it in a schema without that.
func flag(tables map[string][]column, name, test, otherwise string) string {
	if hasColumn(tables["messages"], name) {
		return test
	}
	return otherwise
}

// Lacks names what the session holds less of than at an earlier mark of the same messages.
func (m Mark) Lacks(earlier Mark) (names []string) {
	for name, n := range earlier.Held {
		undone := m.Rewinds > earlier.Rewinds && (name == heldVisible || name == heldContext)
		if m.Held[name] < n && !undone {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// mend gives a session back what was cleared in it, as far as its messages are the source's.
// It overwrites no value.
func (m *merger) mend(id string) {
	ours, theirs := m.thread("main", id, false), m.thread("theirs", id, false)
	n := 0
	for n < min(len(ours), len(theirs)) && ours[n].sum == theirs[n].sum {
		n++
	}
	is, was := m.mark("main", m.ours, id, ours[:n]), m.mark("theirs", m.theirs, id, theirs[:n])
	pairs := fmt.Sprintf("(SELECT o.id AS mine, t.* FROM "+
		"(SELECT id, row_number() OVER (ORDER BY id) AS n FROM main.messages WHERE session_id = ?1) o JOIN "+
		"(SELECT *, row_number() OVER (ORDER BY id) AS n FROM theirs.messages WHERE session_id = ?1) t USING (n) WHERE n <= %d) t", n)
	wasActive, wasCompacted := flag(m.theirs, "active", "t.active IS NOT 0", "1"), flag(m.theirs, "compacted", "t.compacted IS 1", "0")
	mended := false
	for _, name := range is.Lacks(was) {
		var sql string
		switch {
		case name == heldUsage && m.ours["session_model_usage"] != nil:
			columns, values := m.shared("session_model_usage", nil)
			sql = "INSERT OR IGNORE INTO main.session_model_usage(" + columns + ") SELECT " + values + " FROM theirs.session_model_usage t WHERE t.session_id = ?1"
		case name == heldVisible, name == heldContext:
			set, hidden := "active = ("+wasActive+")", "m.active IS 0"
			if hasColumn(m.ours["messages"], "compacted") {
				// Rows that a later compaction has left behind return to the history, and not to the context.
				live := wasActive
				if n < len(ours) && m.any("SELECT 1 FROM main.messages WHERE session_id = ? AND compacted IS 1 AND id >= "+ours[n].id, id) {
					live = "0"
				}
				set = "active = (" + live + "), compacted = NOT (" + live + ")"
				if name == heldVisible {
					hidden += " AND m.compacted IS NOT 1"
				}
			}
			sql = "UPDATE main.messages AS m SET " + set + " FROM " + pairs + " WHERE m.id = t.mine AND " + hidden + " AND (" + wasActive + " OR " + wasCompacted + ")"
		case slices.Contains(strings.Fields(lastingOfMessages), name) && hasColumn(m.ours["messages"], name):
			sql = fmt.Sprintf("UPDATE main.messages AS m SET %s = t.%[1]s FROM %s WHERE m.id = t.mine AND NOT %s AND %s", name, pairs, filled("m."+name), filled("t."+name))
		case slices.Contains(strings.Fields(lastingOfSessions), name) && hasColumn(m.ours["sessions"], name):
			// A title may have been given to another session since.
			sql = fmt.Sprintf("UPDATE OR IGNORE main.sessions SET %s = (SELECT %[1]s FROM theirs.sessions WHERE id = ?1) WHERE id = ?1", name)
		default:
			continue
		}
		mended = true
		if !m.options.Preview {
			m.run(sql, id)
		}
	}
	if mended {
		m.Mended = append(m.Mended, id)
	}
}

// Unindexed names the search indexes of a database that lack messages.
func Unindexed(path string) ([]string, error) { return viewed(path, (*link).unindexed) }

// unindexed leaves out an index that Hermes is building or has yet to make.
func (l *link) unindexed() (tables []string) {
	has := func(table string) bool { return l.any("SELECT 1 FROM main.sqlite_schema WHERE name = ?", table) }
	if has("state_meta") && l.any("SELECT 1 FROM main.state_meta WHERE key = 'fts_rebuild_high_water'") {
		return nil
	}
	for _, index := range [][2]string{
		{"messages_fts", "id NOT IN (SELECT id FROM main.messages_fts_docsize)"},
		// Releases differ in which messages this one takes.
		{"messages_fts_trigram", "role = 'user' AND NOT EXISTS (SELECT 1 FROM main.messages_fts_trigram_docsize)"},
	} {
		if has(index[0]+"_docsize") && l.any("SELECT 1 FROM main.messages WHERE "+index[1]) {
			tables = append(tables, index[0])
		}
	}
	return tables
}

// mendIndex fills the indexes that lack messages. Hermes's triggers fail on such a row, so it must
// precede other writes.
func (m *merger) mendIndex() {
	for _, table := range m.unindexed() {
		if !slices.Contains(m.Reindexed, table) {
			m.Reindexed = append(m.Reindexed, table)
		}
		if m.options.Preview {
			continue
		}
		for _, statement := range m.run("SELECT sql FROM main.sqlite_schema WHERE name = ?", table) {
			if !externalContent().MatchString(statement) {
				m.run("DELETE FROM main." + table)
			}
			m.fill(table, statement)
		}
	}
}
