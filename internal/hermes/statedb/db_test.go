package statedb

import (
	"errors"
	"testing"

	"herma/internal/hermes/hermestest"
)

func TestALongSessionIsConfirmedAsOneState(t *testing.T) {
	t.Parallel()
	for change, want := range map[string]error{
		"INSERT INTO messages(session_id, role, timestamp) VALUES('s', 'user', 1)": nil,
		"UPDATE messages SET active = 0 WHERE id = 2":                              ErrChanged,
		"UPDATE messages SET content = 'edited in place' WHERE id = 2":             ErrChanged,
		"DELETE FROM messages WHERE id = 2":                                        ErrChanged,
	} {
		writer := hermestest.New(t, "0.20.0")
		writer.Exec("PRAGMA journal_mode=DELETE")
		writer.Exec("BEGIN")
		for range batchRows {
			writer.Turn("question", "answer")
		}
		writer.Exec("COMMIT")
		writer.Exec("PRAGMA busy_timeout=0") // so the write below fails if the reader holds a lock
		db, err := Open(writer.Path)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		s, err := db.Session("s", WithRows)
		if err != nil {
			t.Fatal(err)
		}
		if whole, _ := db.measure(db.queries.thorough, "s"); digest(whole) != digest(s.lengths) {
			t.Errorf("measured in batches: %v, at once: %v", s.lengths, whole)
		}
		for row, err := range db.Rows(s.RowIDs) {
			if err != nil {
				t.Fatal(err)
			} else if row.ID == 3 {
				writer.Exec(change)
			}
		}
		if err := db.Confirm(s); !errors.Is(err, want) {
			t.Errorf("after %s: %v, want %v", change, err, want)
		}
	}
}
