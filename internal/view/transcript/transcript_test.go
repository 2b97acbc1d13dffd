package transcript

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"herma/internal/base/unidiff"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/view/viewtest"
)

type body = []eventlog.Payload

func open(tb testing.TB, cache *Cache, dir string) (*Transcript, *store.Log) {
	tb.Helper()
	log, err := store.New(dir).Open("s")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(log.Close)
	t, release, err := cache.Open(tb.Context(), "s", log, ByContent)
	if err != nil {
		tb.Fatal(err)
	}
	release()
	return t, log
}

func all(tb testing.TB, t *Transcript) []Item {
	tb.Helper()
	items, err := t.Page(0, t.Len())
	if err != nil {
		tb.Fatal(err)
	}
	return items
}

func transcriptOf(tb testing.TB, s viewtest.Session) *Transcript {
	tb.Helper()
	dir := tb.TempDir()
	s.ID = "s"
	s.Write(tb, dir)
	t, _ := open(tb, new(Cache), dir)
	return t
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestCallsMeetTheirResults(t *testing.T) {
	tr := transcriptOf(t, viewtest.Session{Body: body{
		viewtest.Command(
			"a",
			"first",
		),
		viewtest.Command("b", "second"),
		viewtest.Output("b", "boom\nlast", 2),
		viewtest.Output("a", "1", 0),
		&eventlog.Diff{ToolUseID: "a", Path: "/x", Kind: "create"},
		&eventlog.Delete{ToolUseID: "a", Path: "/y"},
		viewtest.Command("c", "interrupted"),
		viewtest.User("again"),
		viewtest.Reply(""),
		viewtest.Command(
			"c",
			"twin 1",
		),
		viewtest.Command("c", "twin 2"),
		viewtest.Output("c", "3", 0),
		viewtest.Output("c", "4", 0),
		viewtest.Output("z", "5", 0),
		&eventlog.Diff{ToolUseID: "other", Path: "/z", Kind: "modify"},
	}})
	var got []string
	for _, item := range all(t, tr) {
		line := item.Kind
		if tool := item.Tool; tool != nil {
			line = tool.Subject + " " + tool.State
			if i := slices.IndexFunc(tool.Output, func(f Field) bool { return f.Name == "output" }); i >= 0 {
				line += " " + strings.TrimSpace(tool.Output[i].Value+" "+tool.Failure)
			}
		}
		for _, edit := range item.Edits {
			line += ", " + edit.Verb + " " + edit.Path
		}
		got = append(got, line)
	}
	equal(t, got, []string{"first ok 1, wrote /x, deleted /y", "second failed boom\nlast last", "interrupted unanswered", "user",
		"twin 1 ok 3", "twin 2 ok 4", "(its call is not in this log) ok 5", "edit, changed /z"})
	for seq, index := range map[int]int{0: 0, 3: 1, 4: 0, 6: 0, 9: 4, 13: 5, 16: 7, 99: 7} {
		equal(t, tr.Locate(seq), index)
	}
}

func TestUndoneSummariesAndUnprovenEdits(t *testing.T) {
	unproven := func(id, kind, output string) *eventlog.Result {
		return &eventlog.Result{
			ToolUseID: id,
			Output:    output,
			Native:    eventlog.Row{Unproven: []eventlog.Unproven{{Path: "/f", Kind: kind, Reason: "why"}}},
		}
	}
	items := all(t, transcriptOf(t, viewtest.Session{End: eventlog.EndNative{Undone: eventlog.Ranges{{2, 2}}}, Body: body{
		&eventlog.User{Text: "so far", Native: eventlog.Row{Position: 1, Summary: true}},
		&eventlog.User{Text: "*oops*", Native: eventlog.Row{Position: 2}},
		&eventlog.Call{ToolUseID: "w", Input: []byte(`{"content":"new\n"}`)},
		unproven("w", "write", `{"bytes_written":9}`),
		&eventlog.Call{
			ToolUseID: "p",
			Input:     []byte(`{}`),
		},
		unproven("p", "patch", `{"diff":"--- a/f\n+++ b/f\n-1+2"}`+"\n[Hint]"),
	}}))
	equal(t, []any{items[0].Kind, items[0].Undone, items[1].Undone, items[1].Text}, []any{"summary", false, true, "*oops*"})
	equal(t, items[2].Edits, []Edit{{Path: "/f", Verb: "wrote", Reason: "why"}})
	equal(t, items[2].Tool.ReportedContent, "new\n")
	equal(t, items[3].Tool.ReportedDiff, []Run{{"note", []string{"--- a/f", "+++ b/f"}, 0}, {"removed", []string{"1+2"}, 0}})
	equal(t, items[3].Tool.Output[1], Field{Value: "[Hint]"})
}

func TestDiffLinesAreNumbered(t *testing.T) {
	equal(
		t,
		provenRuns(
			unidiff.Hunks("--- a/f\n+++ b/f\n@@ -4,3 +7,3 @@\n a\n--- b\n+++ c\n+@@ d\n-e\n\\ No newline at end of file\n"),
		),
		[]Run{
			{"note", []string{"@@ -4,3 +7,3 @@"}, 0},
			{"kept", []string{"a"}, 7},
			{"removed", []string{"-- b"}, 5},
			{
				"added",
				[]string{"++ c", "@@ d"},
				8,
			},
			{"removed", []string{"e"}, 6},
			{"note", []string{`\ No newline at end of file`}, 0},
		},
	)
}

func TestLongTextsAreClippedUntilAskedFor(t *testing.T) {
	long := strings.Repeat("語", 100_000)
	tr := transcriptOf(
		t,
		viewtest.Session{
			Body: body{
				viewtest.User(long),
				viewtest.Command("a", long),
				viewtest.Output("a", strings.Repeat("\n", 5000)+"end", 0),
			},
		},
	)
	for i, item := range all(t, tr) {
		brief, err := json.Marshal(item)
		if err != nil || !item.Clipped || len(brief) > 40<<10 || strings.Contains(string(brief), `\nend`) {
			t.Errorf("item %d: clipped %v, %d bytes, %v", i, item.Clipped, len(brief), err)
		}
		whole, err := tr.Whole(i)
		if data, _ := json.Marshal(whole); err != nil || whole.Clipped || !strings.Contains(string(data), long) {
			t.Errorf("whole item %d: clipped %v, %v", i, whole.Clipped, err)
		}
	}
	if _, err := tr.Whole(2); !errors.Is(err, ErrNoItem) {
		t.Errorf("past the end: %v", err)
	}
}

func TestDamageCostsOnlyItsLine(t *testing.T) {
	dir := t.TempDir()
	path := viewtest.Session{
		ID:   "s",
		Body: body{viewtest.User("one"), viewtest.User("two"), viewtest.User("three")},
	}.Write(
		t,
		dir,
	)
	viewtest.Tamper(t, path, `"two"`, `two`)
	tr, _ := open(t, new(Cache), dir)
	var got []string
	for _, item := range all(t, tr) {
		got = append(got, fmt.Sprint(item.Seq, " ", item.Kind, " ", item.Unverified))
	}
	equal(t, got, []string{"1 user false", "2 damaged true", "3 user true"})
}

// However a log grows, is replaced or is damaged, what is kept from before changes nothing.
func TestCacheEqualsReadingAfresh(t *testing.T) {
	steps := body{viewtest.User("hi"), viewtest.Reply("ho"), viewtest.Command("a", "ls"), viewtest.Output("a", "x", 1),
		&eventlog.Diff{ToolUseID: "a", Path: "/f"}, &eventlog.Cost{Model: "m", Usage: eventlog.Usage{Input: 1}}}
	change := rapid.Custom(func(r *rapid.T) [3]int {
		return [3]int{
			rapid.IntRange(0, 6).Draw(r, "kind"),
			rapid.IntRange(0, 1<<20).Draw(r, "where"),
			rapid.IntRange(0, 255).Draw(r, "byte"),
		}
	})
	for seed := range hermestest.Rounds(4) {
		dir, cache, s := t.TempDir(), new(Cache), viewtest.Session{ID: "s"}
		for i, c := range rapid.SliceOfN(change, 15, 15).Example(seed) {
			s.Body = append(s.Body, steps[c[1]%len(steps)])
			s.Costs = body{&eventlog.Cost{Model: "m", Usage: eventlog.Usage{Output: int64(i)}}}
			if c[0] == 3 {
				s.Body = s.Body[1:]
			}
			damage(t, s.Write(t, dir), c)
			kept, log := open(t, cache, dir)
			fresh, _ := open(t, new(Cache), dir)
			equal(t, kept.Verdict, log.Verify())
			equal(t, all(t, kept), all(t, fresh))
			equal(t, summaryText(kept.Summary), summaryText(summary.Of(log.Reader())))
		}
	}
}

func summaryText(s summary.Summary) string {
	data, _ := json.Marshal(s)
	return string(data)
}

func damage(t *testing.T, path string, c [3]int) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	switch at := len(data) - 1 - c[1]%len(data); c[0] {
	case 4:
		data[at] = byte(c[2])
	case 5:
		data = data[:at]
	case 6:
		data = []byte("\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n") + "\r\n")
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAGrownLogKeepsItsIndex(t *testing.T) {
	dir, cache := t.TempDir(), new(Cache)
	viewtest.Session{ID: "s", Body: viewtest.Turns(2), Costs: body{&eventlog.Cost{Model: "a"}}}.Write(t, dir)
	before, _ := open(t, cache, dir)
	viewtest.Session{ID: "s", Body: viewtest.Turns(3), Costs: body{&eventlog.Cost{Model: "b"}}}.Write(t, dir)
	after, log := open(t, cache, dir)
	equal(t, []any{after.index == before.index, after.Len(), after.Verdict.OK}, []any{true, 9, true})

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := cache.Open(ctx, "s", log, ByContent); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read: %v", err)
	}
}

func FuzzToolText(f *testing.F) {
	f.Add(`{"a":"\ud83d","b":[1,{"c":null}],"d":null} rest`)
	f.Add("--- a\n+++ b\n@@ -1 +1 @@\n-é\n+b\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, size := budget{bytes: 20, perText: 7, lines: 2, parts: 3}, 0
		for _, field := range r.fields(text) {
			size += len(field.Value)
			if size > 20 || utf8.ValidString(text) && !utf8.ValidString(field.Value) {
				t.Fatalf("%q gives %q", text, field)
			}
		}
		lines := 0
		for _, run := range slices.Concat(provenRuns(text+"\n"), DiffRuns(text+"\n")) {
			lines += len(run.Lines)
		}
		equal(t, lines, 2*(strings.Count(text, "\n")+1))
	})
}

// BenchmarkOpen reads 20,000 events (60 MB), beside verifying them alone.
func BenchmarkOpen(b *testing.B) {
	dir, cache := b.TempDir(), new(Cache)
	viewtest.Session{ID: "s", Body: viewtest.Turns(5000)}.Write(b, dir)
	_, log := open(b, cache, dir)
	for name, run := range map[string]func(){
		"first":  func() { open(b, new(Cache), dir) },
		"again":  func() { open(b, cache, dir) },
		"verify": func() { log.Verify() },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(log.Info.Size())
			for b.Loop() {
				run()
			}
		})
	}
}
