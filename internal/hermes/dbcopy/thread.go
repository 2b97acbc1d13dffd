package dbcopy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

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

// thread reads a session's messages. Without withFlags, it takes them all for active.
func (s schema) thread(id string, withFlags bool) (t thread) {
	inactive := "0"
	if withFlags {
		inactive = "active IS 0"
	}
	query := fmt.Sprintf("SELECT role, content, tool_calls, tool_call_id, id, %s FROM %s.messages "+
		"WHERE id IN (SELECT id FROM %[2]s.messages WHERE session_id = ?) ORDER BY id", inactive, s.name)
	sum := sha256.New()
	s.Each(query, func(row *sqlite.Row) {
		sum.Reset()
		sqlite.HashColumns(sum, row, 4)
		t = append(t, turn{id: row.ColumnText(4), sum: [sha256.Size]byte(sum.Sum(nil)), inactive: row.ColumnBool(5)})
	}, id)
	return t
}

// Prints returns a fingerprint of each session's messages.
func Prints(path string) ([]string, error) {
	return look(path, func(s schema) []string {
		return lists.Map(s.Run("SELECT id FROM sessions"), func(id string) string { return s.thread(id, false).print(id) })
	})
}
