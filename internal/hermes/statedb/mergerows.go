package statedb

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

type column struct {
	name     string
	fallback string // the default, as SQL
	required bool
}

func hasColumn(columns []column, name string) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return c.name == name })
}

func (l *link) tableColumns(schema string) map[string][]column {
	tables := map[string][]column{}
	for _, table := range l.plainTables(schema) {
		l.visit(func(s *sqlite3.Stmt) {
			tables[table] = append(tables[table], column{s.ColumnText(0), cmp.Or(s.ColumnText(1), "NULL"), s.ColumnBool(2)})
		}, `SELECT name, dflt_value, "notnull" FROM pragma_table_info(?, ?)`, table, schema)
	}
	return tables
}

var (
	// carriedTables hold rows that travel with a session.
	carriedTables = []string{"sessions", "messages", "session_model_usage", "telegram_dm_topic_bindings"}
	// ownTables describe one file or one running Hermes, or travel in another way.
	ownTables = []string{"schema_version", "state_meta", "system_prompts", "compression_locks", "gateway_routing",
		"async_delegations", "delivery_obligations"}
)

func (m *merger) findDropped() {
	for _, table := range slices.Sorted(maps.Keys(m.theirs)) {
		from := "SELECT 1 FROM theirs." + ident(table)
		switch {
		case slices.Contains(ownTables, table):
		case !slices.Contains(carriedTables, table) || m.ours[table] == nil:
			if len(m.ours[table]) == len(m.theirs[table]) {
				from = "SELECT * FROM theirs." + ident(table) + " EXCEPT SELECT * FROM main." + ident(table)
			}
			if m.any(from) {
				m.Dropped = append(m.Dropped, table)
			}
		default:
			for _, c := range m.theirs[table] {
				if !hasColumn(m.ours[table], c.name) && c.name != "system_prompt_hash" && !strings.HasPrefix(c.name, "handoff_") &&
					m.any(fmt.Sprintf("%s WHERE %s IS NOT NULL AND %[2]s IS NOT (%s)", from, ident(c.name), c.fallback)) {
					m.Dropped = append(m.Dropped, table+"."+c.name)
				}
			}
		}
	}
	if m.any("SELECT 1 FROM theirs.messages WHERE session_id NOT IN (SELECT id FROM theirs.sessions)") {
		m.Dropped = append(m.Dropped, "messages without a session")
	}
}

// shared lists the columns that both sides have, and the SQL that reads each from the source.
// Special replaces that SQL, or with "" leaves the column out.
func (m *merger) shared(table string, special map[string]string) (names, values string) {
	var left, right []string
	for _, c := range m.ours[table] {
		value, isSpecial := special[c.name]
		if !isSpecial && hasColumn(m.theirs[table], c.name) && !strings.HasPrefix(c.name, "handoff_") {
			value = "t." + ident(c.name)
			if c.required {
				value = fmt.Sprintf("coalesce(%s, %s)", value, c.fallback)
			}
		}
		if value != "" {
			left = append(left, ident(c.name))
			right = append(right, value)
		}
	}
	return strings.Join(left, ", "), strings.Join(right, ", ")
}

// prompt carries a session's system prompt over, and returns the special columns that it takes.
func (m *merger) prompt(id string) map[string]string {
	switch hashed := hasColumn(m.ours["sessions"], "system_prompt_hash"); {
	case m.theirs["system_prompts"] == nil || !hasColumn(m.theirs["sessions"], "system_prompt_hash"):
		return map[string]string{"system_prompt_hash": "NULL"}
	case hashed && m.ours["system_prompts"] != nil:
		m.run("INSERT OR IGNORE INTO main.system_prompts(hash, prompt) SELECT hash, prompt FROM theirs.system_prompts "+
			"WHERE hash = (SELECT system_prompt_hash FROM theirs.sessions WHERE id = ?)", id)
		return map[string]string{}
	}
	return map[string]string{"system_prompt_hash": "NULL",
		"system_prompt": "coalesce((SELECT prompt FROM theirs.system_prompts WHERE hash = t.system_prompt_hash), t.system_prompt)"}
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
	m.run("INSERT INTO main.sessions("+names+") SELECT "+values+" FROM theirs.sessions t WHERE t.id = ?1",
		id, as, cmp.Or(m.placed[m.parents[id]], m.parents[id]))
	m.follow(id, as, 0)
	if as == id {
		m.copyRows("INSERT OR IGNORE", "telegram_dm_topic_bindings", id, as)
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
	m.run("UPDATE main.sessions SET ("+names+") = (SELECT "+values+" FROM theirs.sessions t WHERE t.id = ?1) WHERE id = ?2", id, as)
	for i, turn := range local {
		if turn.inactive == incoming[i].inactive {
			continue
		}
		m.run("UPDATE main.messages SET active = 0 WHERE id = ?", turn.id)
		if hasColumn(m.ours["messages"], "compacted") && hasColumn(m.theirs["messages"], "compacted") {
			m.run("UPDATE main.messages SET compacted = (SELECT compacted IS 1 FROM theirs.messages WHERE id = ?) WHERE id = ?", incoming[i].id, turn.id)
		}
	}
	m.follow(id, as, len(local))
}

// follow copies what belongs to a session: its messages but the first few, usage, goal and title.
func (m *merger) follow(id, as string, skip int) {
	names, values := m.shared("messages", map[string]string{"id": "", "session_id": "?2"})
	m.run(fmt.Sprintf("INSERT INTO main.messages(%s) SELECT %s FROM theirs.messages t WHERE t.id IN "+
		"(SELECT id FROM theirs.messages WHERE session_id = ?1 ORDER BY id LIMIT -1 OFFSET %d) ORDER BY t.id", names, values, skip), id, as)
	if m.ours["session_model_usage"] != nil && m.theirs["session_model_usage"] != nil {
		m.run("DELETE FROM main.session_model_usage WHERE session_id = ?", as)
		m.copyRows("INSERT OR IGNORE", "session_model_usage", id, as)
	}
	if m.ours["state_meta"] != nil && m.theirs["state_meta"] != nil {
		m.run("INSERT OR REPLACE INTO main.state_meta(key, value) SELECT 'goal:' || ?2, value FROM theirs.state_meta WHERE key = 'goal:' || ?1", id, as)
	}
	if !hasColumn(m.ours["sessions"], "title") || !hasColumn(m.theirs["sessions"], "title") ||
		m.any("SELECT 1 FROM main.sessions WHERE id = ? AND title IS NOT NULL", as) {
		return
	}
	for _, wanted := range m.run("SELECT title FROM theirs.sessions WHERE id = ? AND title IS NOT NULL", id) {
		title := wanted
		for n := 1; m.any("SELECT 1 FROM main.sessions WHERE title = ?", title); n++ {
			title = wanted + " (restored)"
			if n > 1 {
				title = fmt.Sprintf("%s (restored %d)", wanted, n)
			}
			m.Retitled[as] = title
		}
		m.run("UPDATE main.sessions SET title = ? WHERE id = ?", title, as)
	}
}

func (m *merger) copyRows(verb, table, id, as string) {
	if hasColumn(m.ours[table], "session_id") && hasColumn(m.theirs[table], "session_id") {
		names, values := m.shared(table, map[string]string{"session_id": "?2"})
		m.run(verb+" INTO main."+table+"("+names+") SELECT "+values+" FROM theirs."+table+" t WHERE t.session_id = ?1", id, as)
	}
}
