package store

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"herma/internal/record/eventlog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// grow adds a message to the session "s", whose title has some length.
func grow(t *testing.T, w *Writer, title int, afterStep func()) {
	t.Helper()
	draft, err := w.Draft()
	must(t, err)
	defer draft.Discard()
	var body eventlog.Position
	var payload eventlog.Payload = &eventlog.Start{NativeSessionID: "s"}
	if log, err := w.Open("s"); err == nil {
		defer log.Close()
		body, payload = log.Body(), &eventlog.User{Text: "more"}
		must(t, draft.Continue(log, body.Bytes))
	}
	draft.afterStep = afterStep
	events := eventlog.NewWriter(draft, "s", body)
	end := &eventlog.End{Native: eventlog.EndNative{Title: strings.Repeat("t", title)}}
	must(t, cmp.Or(events.Append(time.Unix(1, 0), payload), events.Append(time.Unix(1, 0), end)))
	meta := &eventlog.Meta{Schema: eventlog.MetaSchema, SessionID: "s", EventCount: events.Events, HeadHash: events.Head}
	must(t, draft.Commit(&Session{ID: "s", Log: events.Position}, meta))
}

func lock(t *testing.T, st *Store) *Writer {
	t.Helper()
	w, err := st.Lock(t.Context())
	must(t, err)
	t.Cleanup(w.Unlock)
	return w
}

// sound returns the number of events of "s", which must verify and be listed as it is.
func sound(st *Store) (int, error) {
	log, err := st.Open("s")
	if err != nil {
		return 0, err
	}
	defer log.Close()
	verdict := log.Verify()
	if sessions, problems := st.List(); len(problems) > 0 || sessions[0].Resized {
		return 0, fmt.Errorf("it is listed as damaged: %v", problems)
	}
	return verdict.Events, verdict.Err()
}

func TestACrashAtAnyStepOfAnAppendLeavesOneWholeVersion(t *testing.T) {
	t.Parallel()
	for _, titles := range [][2]int{{0, 2000}, {2000, 0}} { // the file grows, or shrinks
		w := lock(t, New(t.TempDir()))
		grow(t, w, titles[0], nil)
		var crashed []*Store
		crash := func() *Store {
			crashed = append(crashed, New(t.TempDir()))
			must(t, os.CopyFS(crashed[len(crashed)-1].Dir(), os.DirFS(w.Dir())))
			return crashed[len(crashed)-1]
		}
		grow(t, w, titles[1], func() {
			if crash(); len(crashed) == 2 { // the write may also be torn
				path := crash().path("sessions", "s", LogFile)
				must(t, os.Truncate(path, stateOf(path).size-100))
			}
		})
		var got []int
		for _, st := range crashed {
			before, err := sound(st)
			must(t, err)
			next := lock(t, st)
			file, _ := os.Open(st.path("sessions", "s", LogFile))
			if plain := eventlog.Verify(file, nil); !plain.OK || plain.Events != before {
				t.Errorf("after the next lock, another program reads %+v", plain)
			}
			must(t, file.Close())
			grow(t, next, 1, nil)
			after, err := sound(st)
			must(t, err)
			got = append(got, before, after)
		}
		if want := []int{2, 3, 2, 3, 2, 3, 2, 3, 3, 4}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestReadersBesideAnAppender(t *testing.T) {
	t.Parallel()
	w := lock(t, New(t.TempDir()))
	grow(t, w, 0, nil)
	held, err := w.Open("s")
	must(t, err)
	defer held.Close()
	before, _ := io.ReadAll(held.Reader())
	done := make(chan struct{})
	var readers sync.WaitGroup
	readers.Go(func() {
		for st := New(w.Dir()); ; {
			select {
			case <-done:
				return
			default:
			}
			if _, err := sound(st); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for i := range 60 {
		grow(t, w, i%2*2000, nil)
	}
	close(done)
	readers.Wait()
	if after, _ := io.ReadAll(held.Reader()); string(after) != string(before) {
		t.Error("an open log changed")
	}
}

func TestChangesAreListedUnlessSomethingElseMadeOne(t *testing.T) {
	t.Parallel()
	w := lock(t, New(t.TempDir()))
	grow(t, w, 0, nil)
	_, mark, _ := w.ChangesSince(0)
	grow(t, w, 0, nil)
	if ids, _, isComplete := w.ChangesSince(mark); !isComplete || !slices.Equal(ids, []string{"s"}) {
		t.Errorf("got %v, %v", ids, isComplete)
	}
	must(t, os.Chtimes(w.path("sessions"), time.Time{}, time.Now().Add(time.Second)))
	grow(t, w, 0, nil)
	if _, _, isComplete := w.ChangesSince(mark); isComplete {
		t.Error("a change by another program went unnoticed")
	}
}

func TestTagsOfVersion1(t *testing.T) {
	t.Parallel()
	w := lock(t, New(t.TempDir()))
	must(t, os.WriteFile(w.path(tagsFile), []byte(`{"version":1,"tags":{"s":["Keep","old"]}}`), 0o600))
	if tags, err := w.SetTags("s", []string{"keep", "new"}, []string{"OLD"}); err != nil || fmt.Sprint(tags) != "[keep new]" {
		t.Errorf("got %v, %v", tags, err)
	}
}

func TestAnUnfinishedAppendOfVersion1(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sample := `{"version":1,"own":"` + string(eventlog.Sum([]byte("own"))) + `","body":7,"closing":"ZW5k","meta":"e30="}`
	must(t, os.WriteFile(dir+"/"+appendFile, []byte(sample), 0o600))
	if got := unfinishedAppend(
		dir,
		[]byte("own"),
	); got == nil || got.Body != 7 ||
		string(got.Closing)+string(got.Meta) != "end{}" {
		t.Errorf("got %+v", got)
	}
}
