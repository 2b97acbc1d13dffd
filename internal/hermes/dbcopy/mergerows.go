package dbcopy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"herma/internal/hermes/sqlite"
)

var (
	// carriedTables hold rows that travel with a session.
	carriedTables = []string{"sessions", "messages", "session_model_usage", "telegram_dm_topic_bindings"}
	// ownTables describe one file or one running Hermes, or travel in another way.
	ownTables = []string{"schema_version", "state_meta", "system_prompts", "compression_locks", "gateway_routing",
		"async_delegations", "delivery_obligations"}
)

// findDropped names what the source holds and the target has no place for.
func (m *merger) findDropped() {
	for _, table := range slices.Sorted(maps.Keys(m.theirs.tables)) {
		from := "SELECT 1 FROM theirs." + sqlite.Ident(table)
		switch {
		case slices.Contains(ownTables, table):
		case !slices.Contains(carriedTables, table) || !m.ours.hasTable(table):
			if len(m.ours.tables[table]) == len(m.theirs.tables[table]) {
				from = "SELECT * FROM theirs." + sqlite.Ident(table) + " EXCEPT SELECT * FROM main." + sqlite.Ident(table)
			}
			if m.Any(from) {
				m.Dropped = append(m.Dropped, table)
			}
		default:
			for _, c := range m.theirs.tables[table] {
				hasNoPlace := !m.ours.has(table, c.name) && c.name != "system_prompt_hash" && !isHandoff(c.name)
				if hasNoPlace &&
					m.Any(fmt.Sprintf("%s WHERE %s IS NOT NULL AND %[2]s IS NOT (%s)", from, sqlite.Ident(c.name), c.fallback)) {
					m.Dropped = append(m.Dropped, table+"."+c.name)
				}
			}
		}
	}
	if m.Any("SELECT 1 FROM theirs.messages WHERE session_id NOT IN (SELECT id FROM theirs.sessions)") {
		m.Dropped = append(m.Dropped, "messages without a session")
	}
}

// shared lists the columns that both sides have, and the SQL that reads each from the source.
// Special replaces that SQL, or with "" leaves the column out.
func (m *merger) shared(table string, special map[string]string) (names, values string) {
	var left, right []string
	for _, c := range m.ours.tables[table] {
		value, isSpecial := special[c.name]
		if !isSpecial && m.theirs.has(table, c.name) && !isHandoff(c.name) {
			value = "t." + sqlite.Ident(c.name)
			if c.required {
				value = fmt.Sprintf("coalesce(%s, %s)", value, c.fallback)
			}
		}
		if value != "" {
			left = append(left, sqlite.Ident(c.name))
			right = append(right, value)
		}
	}
	return strings.Join(left, ", "), strings.Join(right, ", ")
}

// prompt carries a session's system prompt over, and returns the special columns that it takes.
func (m *merger) prompt(id string) map[string]string {
	switch hashed := m.ours.has("sessions", "system_prompt_hash"); {
	case !m.theirs.hasTable("system_prompts") || !m.theirs.has("sessions", "system_prompt_hash"):
		return map[string]string{"system_prompt_hash": "NULL"}
	case hashed && m.ours.hasTable("system_prompts"):
		m.Run("INSERT OR IGNORE INTO main.system_prompts(hash, prompt) SELECT hash, prompt FROM theirs.system_prompts "+
			"WHERE hash = (SELECT system_prompt_hash FROM theirs.sessions WHERE id = ?)", id)
		return map[string]string{}
	}
	return map[string]string{
		"system_prompt_hash": "NULL",
		"system_prompt": "coalesce((SELECT prompt FROM theirs.system_prompts WHERE hash = " +
			"t.system_prompt_hash), t.system_prompt)",
	}
}

// add copies the source's session id under the id as.
func (m *merger) add(id, as string) {
	if m.options.Preview {
		return
	}
	special := m.prompt(id)
	special["id"], special["title"], special["parent_session_id"] = "?2", "", "(SELECT id FROM main.sessions WHERE id = ?3)"
	if as != id {
		special["session_key"] = "" // the chat goes on in the local side
	}
	names, values := m.shared("sessions", special)
	m.Run("INSERT INTO main.sessions("+names+") SELECT "+values+" FROM theirs.sessions t WHERE t.id = ?1",
		id, as, cmp.Or(m.placed[m.parents[id]], m.parents[id]))
	m.copyContent(id, as, 0)
	if as == id {
		m.copyRows("telegram_dm_topic_bindings", id, as)
	}
}

// extend brings the local session as up to the source's session id.
func (m *merger) extend(id, as string, local, incoming thread) {
	if m.options.Preview {
		return
	}
	special := m.prompt(id)
	for _, name := range []string{"id", "title", "parent_session_id", "pinned", "archived", "session_key"} {
		special[name] = ""
	}
	names, values := m.shared("sessions", special)
	m.Run("UPDATE main.sessions SET ("+names+") = (SELECT "+values+" FROM theirs.sessions t WHERE t.id = ?1) WHERE id = ?2",
		id, as)
	for i, turn := range local {
		if turn.inactive == incoming[i].inactive {
			continue
		}
		m.Run("UPDATE main.messages SET active = 0 WHERE id = ?", turn.id)
		if m.bothHave("messages", "compacted") {
			m.Run("UPDATE main.messages SET compacted = (SELECT compacted IS 1 FROM theirs.messages WHERE id = ?) "+
				"WHERE id = ?", incoming[i].id, turn.id)
		}
	}
	m.copyContent(id, as, len(local))
}

// copyContent copies what belongs to a session: its messages but the first few, usage, goal and title.
func (m *merger) copyContent(id, as string, skip int) {
	names, values := m.shared("messages", map[string]string{"id": "", "session_id": "?2"})
	m.Run(fmt.Sprintf("INSERT INTO main.messages(%s) SELECT %s FROM theirs.messages t WHERE t.id IN "+
		"(SELECT id FROM theirs.messages WHERE session_id = ?1 ORDER BY id LIMIT -1 OFFSET "+
		"%d) ORDER BY t.id", names, values, skip), id, as)
	if m.ours.hasTable("session_model_usage") && m.theirs.hasTable("session_model_usage") {
		m.Run("DELETE FROM main.session_model_usage WHERE session_id = ?", as)
		m.copyRows("session_model_usage", id, as)
	}
	if m.ours.hasTable("state_meta") && m.theirs.hasTable("state_meta") {
		m.Run("INSERT OR REPLACE INTO main.state_meta(key, value) "+
			"SELECT 'goal:' || ?2, value FROM theirs.state_meta WHERE key = 'goal:' || ?1", id, as)
	}
	if m.bothHave("sessions", "title") {
		m.copyTitle(id, as)
	}
}

// copyTitle gives an untitled session the source's title, with "(restored)" after it if another session has that.
func (m *merger) copyTitle(id, as string) {
	if m.Any("SELECT 1 FROM main.sessions WHERE id = ? AND title IS NOT NULL", as) {
		return
	}
	for _, wanted := range m.Run("SELECT title FROM theirs.sessions WHERE id = ? AND title IS NOT NULL", id) {
		title := wanted
		for n := 1; m.Any("SELECT 1 FROM main.sessions WHERE title = ?", title); n++ {
			title = wanted + " (restored)"
			if n > 1 {
				title = fmt.Sprintf("%s (restored %d)", wanted, n)
			}
			m.Retitled[as] = title
		}
		m.Run("UPDATE main.sessions SET title = ? WHERE id = ?", title, as)
	}
}

func (m *merger) copyRows(table, id, as string) {
	if m.bothHave(table, "session_id") {
		names, values := m.shared(table, map[string]string{"session_id": "?2"})
		m.Run("INSERT OR IGNORE INTO main."+table+"("+names+") "+
			"SELECT "+values+" FROM theirs."+table+" t WHERE t.session_id = ?1", id, as)
	}
}

func (m *merger) bothHave(table, column string) bool {
	return m.ours.has(table, column) && m.theirs.has(table, column)
}

// isHandoff reports whether a column describes a hand-over between two running Hermes processes.
func isHandoff(column string) bool { return strings.HasPrefix(column, "handoff_") }
