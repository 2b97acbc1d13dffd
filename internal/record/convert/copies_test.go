package convert

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
)

func TestUndoAfterCompressionMarksTheOriginal(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	for range 3 {
		db.Turn("go", "ok")
	}
	db.Compress(2, 2)
	db.Undo(2)
	db.Turn("go", "ok")
	expect(t, db, "a A go ok go ok -go -ok S go ok")
}

func TestBranchFromTheMiddleMayRepeatItsParent(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	db.Turn("b", "B")
	db.Child("branch", `{"_branched_from": "PARENT"}`)
	db.Carry("1", "2")
	db.Turn("b", "B")
	expect(t, db, "b B")
}

func TestCopiesThatHermesJoinedOrMoved(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	db.Turn("b", "B")
	db.Row("assistant", "C", "", "")
	db.Exec("UPDATE messages SET active = 0, compacted = 1")
	db.Step = 1e-6
	db.Row("user", hermestest.SummaryText+"\n\n--- END OF CONTEXT SUMMARY — respond below ---\n\nb", "", "")
	db.Row("assistant", "B\nC", "", "")
	db.Row("user", "a", "", "")
	db.Row("user", "todo", "", "")
	db.Now += 0.2
	db.Row("assistant", "C", "", "")
	expect(t, db, "a A b B C S todo C")
}

// Hermes 0.19 does both of these.
func TestBlocksThatHoldAnEarlierSummary(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("a", "A")
	db.Turn("b", "B")
	db.Compress(0, 2)
	db.Step = 0.01
	for _, id := range db.Active() {
		db.Carry(id)
	}
	db.Now++
	db.Row("user", "c", "", "")
	db.Tool("id", "t", nil, nil)
	db.Exec("UPDATE messages SET active = 0, compacted = 1")
	db.Step = 1e-6
	db.Row("user", "c", "", "")
	db.Carry("5")
	db.Row("user", "[PRIOR CONTEXT — for reference]\nc\n\n[END OF PRIOR CONTEXT — BELOW]\n\n"+hermestest.SummaryText, "", "")
	db.Carry("12", "13")
	expect(t, db, "a A b B S c t:id =id S")
}

func TestContinuationOfAResumedParent(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.16.0")
	db.Turn("a", "A")
	db.Tool("c", "t", nil, nil)
	db.Child("next", "")
	db.Step = 0.02
	db.Turn("a", "A")
	db.Row("assistant", hermestest.SummaryText, "", "")
	db.Tool("c", "t", nil, nil)
	db.Tool("c", "t", fields{"saved": "only here"}, nil)
	db.Session = "s"
	db.Turn("later", "L")
	db.Session = "next"
	expect(t, db, "S t:c =c")
}

func TestLaterSchemaGoesByUID(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.20.0")
	db.Exec("ALTER TABLE messages ADD COLUMN message_uid TEXT")
	db.Exec("ALTER TABLE messages ADD COLUMN _compressed_summary INTEGER")
	for _, text := range []string{"a", "b", "c"} {
		db.Turn(text, "ok")
	}
	db.Row("user", "in other words", "", "")
	db.Turn("c", "ok")
	db.Turn("b", "ok")
	db.Exec(
		"UPDATE messages SET message_uid = iif(id IN (8, 9), id - 3, id), _compressed_summary = id = 7, active = id > 6, compacted = id < 3",
	)
	expect(t, db, "a ok -b -ok c ok S b ok")
}

func TestFilesAreForgottenAcrossMissingTurns(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Tool("", "write_file", fields{"path": "f", "content": "a\n"}, fields{"bytes_written": 2})
	db.Row("user", hermestest.SummaryText, "", "")
	db.Tool("", "patch", fields{"path": "f"}, fields{"success": true, "diff": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"})
	events, _ := convert(t, db.Path, "s")
	if last, ok := events[len(events)-2].(*eventlog.Result); !ok || len(last.Native.Unproven) != 1 {
		t.Errorf("got %+v", events[len(events)-2])
	}
}

// In conversations of very few different messages and one call id, every real turn appears once.
func TestRandomConversations(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	for seed := range uint64(hermestest.Rounds(30)) {
		rng := rand.New(rand.NewPCG(seed, 0))
		db.Start(fmt.Sprint(seed))
		db.Step = []float64{0.2, 3}[seed%2]
		var want []string
		calls := 0
		for i := range 25 {
			live := len(db.Active())
			switch action := rng.IntN(12); {
			case action == 0 && live > 5:
				head := rng.IntN(3)
				db.Compress(head, 1+rng.IntN(live-head-2))
				want = append(want, "S")
			case action == 1 && live > 0:
				ids := db.Active()
				db.Child(fmt.Sprint(seed, "-", i), `{"_branched_from": "PARENT"}`)
				db.Carry(ids...)
				want, calls = nil, 0
			case action < 5 && live > 0:
				db.Tool("c", "t", fields{"n": rng.IntN(2)}, nil)
				id := "c"
				calls++
				if calls > 1 {
					id = fmt.Sprint("c~", calls)
				}
				want = append(want, "t:"+id, "="+id)
			default:
				message, answer := fmt.Sprint("u", rng.IntN(2)), fmt.Sprint("a", rng.IntN(2))
				db.Turn(message, answer)
				want = append(want, message, answer)
			}
		}
		if got := story(t, db); got != strings.Join(want, " ") {
			t.Fatalf("seed %d:\ngot  %s\nwant %s\n%s", seed, got, strings.Join(want, " "), strings.Join(db.Exec(
				"SELECT printf('%s %d %.6f %d %.12s %s', session_id, id, timestamp, active, content, substr(tool_calls, 28, 10)) FROM messages WHERE session_id = ?1 OR session_id LIKE ?1 || '-%'",
				fmt.Sprint(seed),
			), "\n"))
		}
	}
}
