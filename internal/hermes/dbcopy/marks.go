package dbcopy

import (
	"maps"
	"slices"
	"strings"

	"herma/internal/hermes/sqlite"
)

// A Mark stands for the first so many messages of a session.
type Mark struct {
	Messages int    `json:"messages"`
	Print    string `json:"print"`
	// Held counts the lasting values in those messages and in the session, and Rewinds the user's undos.
	Held    map[string]int `json:"held,omitempty"`
	Rewinds int            `json:"rewinds,omitzero"`
	// IdleSince is the last activity, in epoch seconds, of a session that Hermes may prune. It is 0 for any other.
	IdleSince float64 `json:"idleSince,omitzero"`
}

// The columns that Hermes fills and does not clear again. The system prompt is not one: Hermes
// clears it to build it anew, and migrations move it.
const (
	lastingOfSessions = "title source user_id model parent_session_id cwd git_branch started_at input_tokens output_tokens " +
		"cache_read_tokens cache_write_tokens reasoning_tokens"
	lastingOfMessages = "timestamp tool_name reasoning reasoning_content " +
		"reasoning_details codex_reasoning_items codex_message_items"
)

// What a session holds beside those columns.
const (
	heldVisible = "visible messages"
	heldContext = "live context"
	heldUsage   = "usage"
)

// filled is the SQL test that a column holds a value.
func filled(column string) string { return "coalesce(" + column + ", '') NOT IN ('', 0)" }

// Lacks names what the session holds less of than at an earlier mark of the same messages.
func (m Mark) Lacks(earlier Mark) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(earlier.Held)) {
		undone := m.Rewinds > earlier.Rewinds && (name == heldVisible || name == heldContext)
		if m.Held[name] < earlier.Held[name] && !undone {
			names = append(names, name)
		}
	}
	return names
}

// Marks returns a mark for each session. It goes no further than the session's earlier mark, so the
// two have one Print unless a message was lost or changed.
func Marks(path string, earlier map[string]Mark) (map[string]Mark, error) {
	return look(path, func(s schema) map[string]Mark {
		marks := map[string]Mark{}
		for _, id := range s.Run("SELECT id FROM sessions") {
			t := s.thread(id, false)
			if mark, ok := earlier[id]; ok {
				t = t[:max(0, min(len(t), mark.Messages))]
			}
			mark := s.mark(id, t)
			mark.IdleSince = s.Float("SELECT idle_since FROM ("+s.prunable()+") WHERE id = ?", id)
			marks[id] = mark
		}
		return marks
	})
}

// mark describes the messages t, which are a session's first, and the session's own row.
func (s schema) mark(id string, t thread) Mark {
	mark := Mark{Messages: len(t), Print: t.print(id), Held: map[string]int{}}
	// count adds to Held how many of a table's rows pass each test.
	count := func(table, where string, tests map[string]string) {
		names, totals := slices.Sorted(maps.Keys(tests)), "0"
		for _, name := range names {
			totals += ", total(" + tests[name] + ")"
		}
		s.Each("SELECT "+totals+" FROM "+s.name+"."+table+" WHERE "+where, func(row *sqlite.Row) {
			for i, name := range names {
				if n := row.ColumnInt(i + 1); n > 0 {
					mark.Held[name] = n
				}
			}
		}, id)
	}
	count("sessions", "id = ?", s.filledTests("sessions", lastingOfSessions))
	if s.has("session_model_usage", "session_id") {
		count("session_model_usage", "session_id = ?", map[string]string{heldUsage: "1"})
	}
	if s.has("sessions", "rewind_count") {
		mark.Rewinds = int(s.Float("SELECT rewind_count FROM "+s.name+".sessions WHERE id = ?", id))
	}
	if len(t) == 0 {
		return mark
	}
	active := s.messageTest("active", "active IS NOT 0", "1")
	tests := s.filledTests("messages", lastingOfMessages)
	tests[heldVisible] = active + " OR " + s.messageTest("compacted", "compacted IS 1", "0")
	count("messages", "session_id = ? AND id <= "+t[len(t)-1].id, tests)
	// A compaction puts every row away, but adds live ones.
	if s.Any("SELECT 1 FROM "+s.name+".messages WHERE session_id = ? AND "+active, id) {
		mark.Held[heldContext] = 1
	}
	return mark
}

// filledTests has a test for each of the columns that the table has.
func (s schema) filledTests(table, columns string) map[string]string {
	tests := map[string]string{}
	for name := range strings.FieldsSeq(columns) {
		if s.has(table, name) {
			tests[name] = filled(name)
		}
	}
	return tests
}
