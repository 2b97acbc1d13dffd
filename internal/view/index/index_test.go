package index

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/lists"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/search"
	"herma/internal/view/viewtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*testing.T
	*Index
	long viewtest.Session
	path string // of the long session's log
}

// newRig indexes a long session of several chunks, and a short one.
func newRig(t *testing.T) *rig {
	r := &rig{
		T:     t,
		Index: Of(store.New(t.TempDir())),
		long:  viewtest.Session{ID: "long", At: time.Unix(2000, 0), Body: viewtest.Turns(30)},
	}
	r.path = r.long.Write(t, r.store.Dir())
	viewtest.Session{ID: "short", At: time.Unix(1000, 0), Body: []eventlog.Payload{
		viewtest.User("東京の天気 Straße question 7."), viewtest.Reply("It used `split()` rounded\n**ea**ch"),
	}}.Write(t, r.store.Dir())
	must(t, r.Update(t.Context(), Options{}))
	return r
}

// find searches with the index, and fails if that differs from a search without it.
func (r *rig) find(q search.Query) (places string, read int64) {
	r.Helper()
	stored, _ := r.store.List()
	sessions := report.Sessions(stored, nil, time.Now())
	ids := lists.Map(sessions, func(s report.Session) string { return s.ID })
	var found [2]string
	narrowed := r.Narrow(q, sessions)
	for i, query := range []search.Query{q, narrowed} {
		for m, err := range search.Search(r.store, ids, query) {
			if found[i] += fmt.Sprint(m.Session, "#", m.Seq, " "); err != nil {
				found[i] += "damaged "
			}
		}
	}
	if found[0] != found[1] {
		r.Fatalf("%v: the index gives %q, and the logs %q", q.Patterns, found[1], found[0])
	}
	for _, id := range ids {
		log, err := r.store.Open(id)
		must(r.T, err)
		if narrowed.Index == nil {
			read += log.Info.Size()
		} else if !narrowed.Index.Excludes(id) {
			for _, span := range narrowed.Index.Spans(id, log) {
				read += span.To - span.From
			}
		}
		log.Close()
	}
	return strings.TrimSpace(found[0]), read
}

func (r *rig) expect(text, want string, isNarrowed bool) {
	r.Helper()
	q, err := search.Words(text)
	must(r.T, err)
	if got, read := r.find(q); got != want || isNarrowed != (read < 3*chunkSize) {
		r.Errorf("%s: got %q from %d bytes, want %q", text, got, read, want)
	}
}

func TestItFindsWhatIsOnTheScreenAndReadsLittle(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.expect(`"split() rounded each"`, "short#2", true)
	r.expect("ROUNDED used", "short#2", true)
	r.expect("天気", "short#1", true)
	r.expect("京", "short#1", true)
	r.expect(`"question 17."`, "long#69", true)
	r.expect("nowhere", "", true)
	if info, _ := os.Stat(r.path); r.Size() == 0 || r.Size() > info.Size() {
		t.Errorf("it takes %d bytes", r.Size())
	}
}

func TestAnyPatternMatchesAsWithoutIt(t *testing.T) {
	t.Parallel()
	r, rng := newRig(t), rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"question",
		" 1",
		`\d+`,
		"(answer|step-2)",
		"(?i)STRAßE",
		"(?i)makE ſtep",
		".*",
		"|",
		`\.`,
		"(build)?",
		"天",
		"^",
		"not closed",
		"x{0}",
	}
	for range hermestest.Rounds(25) {
		var pattern string
		for range 1 + rng.IntN(3) {
			pattern += pieces[rng.IntN(len(pieces))]
		}
		r.find(search.Query{Patterns: []*regexp.Regexp{regexp.MustCompile(pattern)}, Limit: 5})
	}
	deep := strings.Repeat("(question|aaaa", 300) + strings.Repeat(")", 300)
	if r.find(search.Query{Patterns: []*regexp.Regexp{regexp.MustCompile(deep)}, Limit: 1}); r.Size() == 0 {
		t.Error("a deep pattern cost the index")
	}
}

func TestALogThatChangedIsReadAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.long.Body = append(r.long.Body, viewtest.User("a newcomer"))
	r.long.Write(t, r.store.Dir())
	r.expect("newcomer", "long#121", true)
	must(t, r.Update(t.Context(), Options{}))
	r.expect("newcomer", "long#121", true)

	r.long.Body[0] = viewtest.User("rewritten")
	r.long.Write(t, r.store.Dir())
	r.expect("rewritten", "long#1", false)
	must(t, r.Update(t.Context(), Options{}))
	r.expect("rewritten", "long#1", true)

	viewtest.Tamper(t, r.path, "question 3.", "forgeries 3")
	r.expect("forgeries", "long#13", false)
	viewtest.Tamper(t, r.path, `forgeries 3"`, "forgeries 3")
	must(t, r.Update(t.Context(), Options{}))
	r.expect("forgeries", "#0 damaged", false)
}

func TestDamageToAnyPageCostsNoAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sound, err := os.ReadFile(r.Index.path())
	must(t, err)
	q := search.Query{Patterns: []*regexp.Regexp{regexp.MustCompile("question 7")}}
	for page := 0; page < len(sound); page += 4096 {
		flipped := bytes.Clone(sound)
		flipped[page+4000] ^= 1
		zeroed := slices.Concat(sound[:page], make([]byte, 4096), sound[page+4096:])
		for _, damaged := range [][]byte{flipped, sound[:page], zeroed} {
			must(t, os.RemoveAll(r.Index.path()))
			must(t, os.WriteFile(r.Index.path(), damaged, 0o600))
			r.Index = Of(r.store)
			r.find(q)
		}
	}
	must(t, os.WriteFile(r.Index.path(), []byte("not a database"), 0o600))
	must(t, r.Update(t.Context(), Options{}))
	r.expect("天気", "short#1", true)
	must(t, sqlite.With(t.Context(), r.Index.path(), sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.Run("BEGIN EXCLUSIVE")
		r.expect("天気", "short#1", false)
	}))
}

func TestRemovingASessionLeavesNothingOfItInTheIndex(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	w, err := r.store.Lock(t.Context())
	must(t, err)
	defer w.Unlock()
	must(t, w.Remove([]string{"short"}, time.Time{}))
	if r.Size() > 0 {
		t.Error("the index is still there")
	}
	must(t, r.Update(t.Context(), Options{}))
	r.expect(`"question 7."`, "long#29", true)
}

func TestALongLogIsIndexedInBatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.long.Body = viewtest.Turns(batchSize / 11_000)
	r.long.Write(t, r.store.Dir())
	batches := 0
	must(t, r.Update(t.Context(), Options{Progress: func(int64, int64) {
		batches++
		r.find(search.Query{Patterns: []*regexp.Regexp{regexp.MustCompile(`question (70|750)\.`)}})
	}}))
	if r.expect(`"question 750."`, "long#3001", true); batches != 2 {
		t.Errorf("%d batches", batches)
	}
}

// Any part of a text has only grams that the text has, in any case.
func FuzzGrams(f *testing.F) {
	f.Add("ab, \u212aelvin 東京都\xff x", 2, 14)
	f.Fuzz(func(t *testing.T, text string, from, to int) {
		runes := []rune(text)
		if from < 0 || from > to || to > len(runes) {
			return
		}
		has := map[gram]bool{}
		eachGram(text, func(g gram) { has[g] = true })
		part := strings.ToUpper(string(runes[from:to]))
		eachGram(part, func(g gram) {
			if !has[g] && strings.EqualFold(part, string(runes[from:to])) {
				t.Fatalf("%q has a gram that %q lacks", part, text)
			}
		})
	})
}

func TestAWindowOfALargeStoreIsAsInTheWholeList(t *testing.T) {
	t.Parallel()
	st := store.New(t.TempDir())
	for i := range store.Large + 10 {
		session := store.Session{Version: 1, Log: eventlog.Position{Bytes: 1}}
		session.Summary.NativeID, session.Summary.LastAt = fmt.Sprint("s", i), time.Unix(int64(i), 0)
		session.Summary.Parent = map[int]string{store.Large + 8: "s7", 7: "s3"}[i]
		dir := filepath.Join(st.Dir(), "sessions", session.Summary.NativeID)
		must(
			t,
			errors.Join(
				os.MkdirAll(dir, 0o700),
				os.WriteFile(filepath.Join(dir, "herma.json"), []byte(hermestest.JSON(session)), 0o600),
				os.WriteFile(
					filepath.Join(dir, store.LogFile),
					[]byte("\n"),
					0o600,
				),
				os.WriteFile(filepath.Join(dir, store.MetaFile), nil, 0o600),
			),
		)
	}
	list := func(w Window) string {
		sessions, others, problems := Of(store.New(st.Dir())).List(w)
		return fmt.Sprint(
			lists.Map(sessions[:min(6, len(sessions))], func(s *store.Session) string { return s.ID }),
			others,
			problems,
		)
	}
	got := []string{list(Window{Latest: 2}), list(Window{Latest: 2}), list(Window{Since: time.Unix(store.Large+9, 0)})}
	w, err := st.Lock(t.Context())
	must(t, err)
	defer w.Unlock()
	resumed, _ := st.Describe("s1")
	resumed.Summary.LastAt = time.Unix(9999, 0)
	must(t, w.Update(resumed))
	got = append(got, list(Window{Since: time.Unix(store.Large+9, 0)}))
	must(t, os.RemoveAll(filepath.Join(st.Dir(), "sessions", "s5009")))
	got = append(got, list(Window{Latest: 1}))
	want := []string{
		"[s5009 s5008 s5007 s5006 s5005 s5004] 0 []",
		"[s5009 s5008 s7 s3] 5006 []",
		"[s5009] 5009 []",
		"[s1 s5009] 5008 []",
		"[s1 s5008 s5007 s5006 s5005 s5004] 0 []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
