package dbcopy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
)

func TestHermesMayChangeAnyRowWhileTheIndexIsFilled(t *testing.T) {
	for _, release := range hermestest.Releases {
		t.Run(release, func(t *testing.T) {
			source, _ := hermestest.Corpus(t, release)
			path := filepath.Join(t.TempDir(), "state.db")
			s, err := TakeSnapshot(t.Context(), source, path, SnapshotOptions{DropIndex: true})
			if err == nil {
				_, err = DeferIndex(t.Context(), path, s.Index, s.WAL)
			}
			filled, _ := IndexFilled(path)
			if isSafe := release != "0.9.0"; err != nil || filled.IsComplete() == isSafe {
				t.Fatal(filled, err)
			}
			db := hermestest.Open(t, path)
			for _, statement := range s.Index { // Open has dropped the triggers
				if strings.HasPrefix(statement, "CREATE TRIGGER") {
					db.Exec(statement)
				}
			}
			db.Start("new")
			change := func(n int) {
				db.Turn("fresh", "words")
				db.Exec(fmt.Sprintf("UPDATE messages SET content = 'edited' WHERE id %% 7 = %d", n))
				db.Exec(fmt.Sprintf("DELETE FROM messages WHERE id %% 11 = %d", n))
			}
			change(1)
			if !filled.IsComplete() { // as after a kill half way
				keys := db.Exec("SELECT replace(key, 'high_water', '') FROM state_meta WHERE key GLOB 'fts_*high_water'")[0]
				db.Exec("UPDATE state_meta SET value = ? WHERE key = ?", filled.Total/2, keys+highWater)
				_, _ = FillIndex(t.Context(), path, time.Minute)
				db.Exec(
					"INSERT OR REPLACE INTO state_meta VALUES(?, ?), (?, ?)",
					keys+highWater,
					filled.Total,
					keys+fillLevel,
					filled.Total/2,
				)
				change(2)
			}
			for filled.Done = 0; !filled.IsComplete(); {
				if filled, err = FillIndex(t.Context(), path, 0); err != nil {
					t.Fatal(err)
				}
			}
			change(3)
			for _, table := range db.Exec("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%'") {
				db.Exec(fmt.Sprintf("INSERT INTO %s(%[1]s, rank) VALUES('integrity-check', 1)", table))
			}
			if !slices.Equal(
				db.Exec("SELECT id FROM messages_fts_docsize ORDER BY 1"),
				db.Exec("SELECT id FROM messages ORDER BY 1"),
			) {
				t.Error("the index lacks messages")
			}
			if release != "0.9.0" && len(db.Exec("SELECT key FROM state_meta WHERE key GLOB 'fts_rebuild*'")) > 0 {
				t.Error("the marks are still there")
			}
		})
	}
}
