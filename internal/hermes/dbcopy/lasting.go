package dbcopy

import (
	"fmt"
	"slices"
	"strings"

	"herma/internal/hermes/sqlite"
)

// lastingColumns are those, beside the messages' text, that Hermes fills and does not clear.
var lastingColumns = []string{"messages.tool_calls", "messages.reasoning", "messages.reasoning_content", "sessions.title"}

// isLasting reports whether a table of state.db, other than sessions and messages, keeps its rows in ordinary work.
func isLasting(table string) bool {
	return !slices.Contains(uncomparedTables, table) && !slices.Contains(queueTables, table) &&
		!strings.HasPrefix(table, "messages_fts") && !strings.HasPrefix(table, "hosted_room_")
}

// lastingQueries has a query for each lasting table and column. It gives the session, or NULL, of each row that counts.
func (s schema) lastingQueries() map[string]string {
	// Hermes clears away sessions in which nothing was said.
	queries := map[string]string{"sessions": "SELECT id FROM sessions WHERE id IN (SELECT session_id FROM messages)"}
	owner := func(table string) string {
		switch {
		case table == "sessions":
			return "id"
		case s.has(table, "session_id"):
			return "session_id"
		}
		return "NULL"
	}
	for table := range s.tables {
		if isLasting(table) {
			queries[table] = fmt.Sprintf("SELECT %s FROM %s WHERE %s", owner(table), sqlite.Ident(table), lastingRows(table))
		}
	}
	if s.hasTable(promptsTable) { // a prompt goes with the last session that uses it
		queries[promptsTable] = "SELECT id FROM sessions WHERE system_prompt_hash IN (SELECT hash FROM " + promptsTable + ")"
	}
	for _, name := range lastingColumns {
		if table, column, _ := strings.Cut(name, "."); s.has(table, column) {
			queries[name] = fmt.Sprintf("SELECT %s FROM %s WHERE octet_length(%s) > length('[]')", owner(table), table, column)
		}
	}
	return queries
}

// countLasting fills in Rows and PrunableRows. days has the date from which each prunable session's age counts.
func (c *Counts) countLasting(s schema, days map[string]string) {
	c.Rows, c.PrunableRows = map[string]int64{}, map[string]map[string]int64{}
	for name, query := range s.lastingQueries() {
		name = strings.ToValidUTF8(name, "?")
		byDay := map[string]int64{}
		_ = s.Query(query, func(row *sqlite.Row) { // what cannot be read counts as lost
			c.Rows[name]++
			if day := days[row.ColumnText(0)]; day != "" {
				byDay[day]++
			}
		})
		if len(byDay) > 0 {
			c.PrunableRows[name] = byDay
		}
	}
}
