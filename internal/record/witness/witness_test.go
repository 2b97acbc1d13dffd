package witness

import (
	"errors"
	"os"
	"testing"
	"time"

	"herma/internal/base/fsutil"
)

func TestALineThatWasCutShortCostsOnlyItself(t *testing.T) {
	files := Files(t.TempDir())
	const session = "a/b: c"
	err := errors.Join(
		files.Append(&Call{ID: "1", Session: session}),
		fsutil.Append(files.path(session), []byte(`{"version":1,"id`)),
		files.Append(&Call{ID: "2", Session: session}),
		files.Append(&Call{ID: "2", Session: session}),
	)
	if err != nil {
		t.Fatal(err)
	}
	if calls, err := files.Read(session); len(calls) != 2 || !errors.Is(err, ErrDamaged) {
		t.Errorf("%d calls, %v", len(calls), err)
	}
	if sessions, err := files.Sessions(); err != nil || sessions[session].IsZero() {
		t.Errorf("%v, %v", sessions, err)
	}
}

func TestAResultFindsItsOwnCallWhereIdsRepeat(t *testing.T) {
	finder := Finder{Files: Files(t.TempDir())}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	_ = finder.Files.Append(&Call{ID: "first", Session: "s", ToolCallID: "c", Tool: "terminal", Began: at(10), Ended: at(11)})
	_ = finder.Files.Append(&Call{ID: "third", Session: "s", ToolCallID: "c", Tool: "terminal", Began: at(30), Ended: at(31)})
	for second, want := range map[int64]string{12: "first", 22: "", 32: "third"} {
		got := ""
		if seen, _ := finder.Find(
			Result{Session: "s", ToolCallID: "c", Tool: "terminal", At: at(second), NotBefore: at(second - 3)},
		); seen != nil {
			got = seen.ID
		}
		if got != want {
			t.Errorf("the result at %d s is of %q", second, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("../../undo/track/testdata/v1/calls/s.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		calls, _ := parse(data)
		for _, call := range calls {
			if changes := call.fileChanges(); len(changes) > len(call.Changes) {
				t.Errorf("%d changes became %d", len(call.Changes), len(changes))
			}
		}
	})
}
