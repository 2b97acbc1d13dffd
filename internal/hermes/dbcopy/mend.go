package dbcopy

import (
	"fmt"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

// mend gives a session back what was cleared in it, as far as its messages are the source's.
// It overwrites no value.
func (m *merger) mend(id string) {
	ours, theirs := m.ours.thread(id, false), m.theirs.thread(id, false)
	shared := 0
	for shared < min(len(ours), len(theirs)) && ours[shared].sum == theirs[shared].sum {
		shared++
	}
	is, was := m.ours.mark(id, ours[:shared]), m.theirs.mark(id, theirs[:shared])
	pairs := fmt.Sprintf(pairedMessages, shared)
	mended := false
	for _, name := range is.Lacks(was) {
		var sql string
		switch {
		case name == heldUsage && m.ours.hasTable("session_model_usage"):
			columns, values := m.shared("session_model_usage", nil)
			sql = "INSERT OR IGNORE INTO main.session_model_usage(" + columns + ") " +
				"SELECT " + values + " FROM theirs.session_model_usage t WHERE t.session_id = ?1"
		case name == heldVisible, name == heldContext:
			sql = m.unhiding(id, name, pairs, ours[shared:])
		case slices.Contains(strings.Fields(lastingOfMessages), name) && m.ours.has("messages", name):
			sql = fmt.Sprintf("UPDATE main.messages AS m SET %s = t.%[1]s FROM %s WHERE m.id = t.mine AND NOT %s AND %s",
				name, pairs, filled("m."+name), filled("t."+name))
		case slices.Contains(strings.Fields(lastingOfSessions), name) && m.ours.has("sessions", name):
			// A title may have been given to another session since.
			sql = fmt.Sprintf("UPDATE OR IGNORE main.sessions SET %s = (SELECT %[1]s FROM theirs.sessions WHERE id = ?1) "+
				"WHERE id = ?1", name)
		default:
			continue
		}
		mended = true
		if !m.options.Preview {
			m.Run(sql, id)
		}
	}
	if mended {
		m.Mended = append(m.Mended, id)
	}
}

// pairedMessages is a table t of the source's first so many messages of the session ?1. Its column "mine" is the id of
// the target's message in the same position.
const pairedMessages = `(SELECT o.id AS mine, t.* FROM
	(SELECT id, row_number() OVER (ORDER BY id) AS n FROM main.messages WHERE session_id = ?1) o JOIN
	(SELECT *, row_number() OVER (ORDER BY id) AS n FROM theirs.messages WHERE session_id = ?1) t USING (n) WHERE n <= %d) t`

// unhiding is the statement that shows those of the paired messages again that the source shows.
// later are the target's messages after the pairs.
func (m *merger) unhiding(id, lacked, pairs string, later thread) string {
	wasActive := m.theirs.messageTest("active", "t.active IS NOT 0", "1")
	wasCompacted := m.theirs.messageTest("compacted", "t.compacted IS 1", "0")
	set, hidden := "active = ("+wasActive+")", "m.active IS 0"
	if m.ours.has("messages", "compacted") {
		// Rows that a later compaction has left behind return to the history, and not to the context.
		const compactedFrom = "SELECT 1 FROM main.messages WHERE session_id = ? AND compacted IS 1 AND id >= "
		live := wasActive
		if len(later) > 0 && m.Any(compactedFrom+later[0].id, id) {
			live = "0"
		}
		set = fmt.Sprintf("active = (%s), compacted = NOT (%[1]s)", live)
		if lacked == heldVisible {
			hidden += " AND m.compacted IS NOT 1"
		}
	}
	return fmt.Sprintf("UPDATE main.messages AS m SET %s FROM %s WHERE m.id = t.mine AND %s AND (%s OR %s)",
		set, pairs, hidden, wasActive, wasCompacted)
}

// mendIndex fills the indexes that lack messages. Hermes's triggers fail on such a row, so it must
// precede other writes.
func (m *merger) mendIndex() {
	for _, table := range unindexed(m.Conn) {
		m.Reindexed = lists.AppendNew(m.Reindexed, table)
		if m.options.Preview {
			continue
		}
		for _, statement := range m.Run("SELECT sql FROM main.sqlite_schema WHERE name = ?", table) {
			if !externalContent().MatchString(statement) {
				m.Run("DELETE FROM main." + table)
			}
			fillIndex(m.Conn, table, statement)
		}
	}
}

// mendTable gives a table the source's rows back, and makes it again if it is gone. Rows added since stay.
func (m *merger) mendTable(table string) {
	if !m.theirs.hasTable(table) {
		return
	}
	m.Tables = append(m.Tables, table)
	m.Dropped = slices.DeleteFunc(m.Dropped, func(dropped string) bool { return dropped == table })
	if m.options.Preview {
		return
	}
	if !m.ours.hasTable(table) {
		const schema = "SELECT sql FROM theirs.sqlite_schema WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type != 'table'"
		for _, statement := range m.Run(schema, table) {
			m.Run(statement)
		}
		m.ours.tables[table] = m.theirs.tables[table]
	}
	if names, values := m.shared(table, nil); names != "" {
		m.Run(fmt.Sprintf("INSERT OR REPLACE INTO main.%[1]s(%[2]s) SELECT %[3]s FROM theirs.%[1]s t WHERE %[4]s "+
			"EXCEPT SELECT %[2]s FROM main.%[1]s", sqlite.Ident(table), names, values, lastingRows(table)))
	}
}
