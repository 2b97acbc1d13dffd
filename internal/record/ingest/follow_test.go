package ingest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"herma/internal/base/lists"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// follow does one round as a running herma does.
func (r rig) follow(im *Importer, path string) *Report {
	r.Helper()
	databases := []Database{DatabaseAt(path)}
	result, err := im.Follow(r.Context(), databases, nil, "")
	if errors.Is(err, ErrNotFollowable) {
		result, err = im.Import(r.Context(), databases, nil, Options{})
	}
	r.check(err)
	return result
}

// all is every log and revision, with what herma.json says of it.
func (r rig) all() string {
	r.Helper()
	var text strings.Builder
	ids, _ := r.IDs()
	for _, id := range ids {
		for _, version := range append(r.Revisions(id), id) {
			log := r.open(version)
			session, err := log.Session()
			r.check(errors.Join(err, log.Verify().Err()))
			fmt.Fprintln(
				&text,
				version,
				r.text(version),
				session.Summary,
				session.Log,
				*session.Origin,
				log.Meta.Skipped,
				log.Meta.Redactions,
			)
			log.Close()
		}
	}
	return text.String()
}

func linesBeyond(text, other string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return strings.Contains(other, line) })
}

// step changes a session in one of the ways in which Hermes does.
func step(db *hermestest.DB, rng *rand.Rand, name string) {
	live := len(db.Active())
	switch action := rng.IntN(16); {
	case action == 0 && live > 5:
		head := rng.IntN(3)
		db.Compress(head, 1+rng.IntN(live-head-2))
	case action == 1 && live > 0:
		ids := db.Active()
		db.Child(name, `{"_branched_from": "PARENT"}`)
		db.Carry(ids...)
	case action == 2 && live > 2:
		db.Undo(1 + rng.IntN(2))
	case action == 3:
		db.Set("title = ?, input_tokens = input_tokens + 7", name)
	case action == 4:
		db.Row("assistant", "", hermestest.JSON([]fields{{"id": "late", "function": fields{"name": "t", "arguments": "{}"}}}), "")
	case action == 5:
		db.Row("tool", "{}", "", "late")
	case action < 9:
		text := fmt.Sprintln("text", rng.IntN(3))
		db.Tool(
			"c",
			"write_file",
			fields{"path": "/p/a", "content": text},
			fields{"bytes_written": len(text), "resolved_path": "/p/a"},
		)
	default:
		db.Row(
			[]string{"user", "assistant"}[rng.IntN(2)],
			fmt.Sprint("text ", rng.IntN(2), " ghp_", strings.Repeat("a1B", 12)),
			"",
			"",
		)
	}
}

func TestFollowingGivesWhatConvertingTheWholeGives(t *testing.T) {
	t.Parallel()
	for seed := range uint64(hermestest.Rounds(6)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { followAtRandom(t, seed) })
	}
}

func followAtRandom(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	db, followed, whole := hermestest.New(t, "0.19.0"), newRig(t), newRig(t)
	importer := followed.importer()
	followed.run(db.Path, Options{})
	whole.run(db.Path, Options{})
	for i := range 30 {
		for n := range 1 + rng.IntN(2) {
			step(db, rng, fmt.Sprint("s", i, "-", n))
		}
		switch rng.IntN(12) {
		case 0: // it was killed
			importer = followed.importer()
		case 1: // another herma came first
			followed.run(db.Path, Options{})
		}
		followed.follow(importer, db.Path)
		whole.run(db.Path, Options{Recheck: true})
		if got, want := followed.all(), whole.all(); got != want {
			t.Fatalf("step %d:\n%s\nis not\n%s", i, linesBeyond(got, want), linesBeyond(want, got))
		}
	}
	fresh := newRig(t)
	fresh.run(db.Path, Options{})
	if len(followed.Revisions(db.Session)) == 0 && followed.text(db.Session) != fresh.text(db.Session) {
		t.Fatal("an import from nothing differs")
	}
}

// Once a long session is followed, its old rows are not read: an edit of one shows only in a look at all sessions.
func TestANewRowReadsNoOldOneAndKeepsTheFile(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Exec("BEGIN")
	for i := range 1400 {
		db.Turn(fmt.Sprint("question ", i), "answer")
	}
	db.Exec("COMMIT")
	importer := r.importer()
	r.run(db.Path, Options{})
	r.follow(importer, db.Path)
	before, _ := os.Stat(r.logPath())
	db.Exec("UPDATE messages SET content = 'edited' WHERE id = 5")
	for _, role := range []string{"user", "assistant", "user", "assistant"} {
		db.Row(role, "the same again", "", "")
		if got := r.follow(importer, db.Path).Statuses; got[Extended] != 1 {
			t.Fatal(got)
		}
	}
	if after, _ := os.Stat(r.logPath()); !os.SameFile(before, after) {
		t.Error("the log was copied")
	}
	r.expect(db.Path, "revised:1")
	r.follow(importer, db.Path)
	db.Undo(2)
	r.follow(importer, db.Path)
	if session, _ := r.Describe("s"); len(session.Summary.Undone) == 0 {
		t.Error("an undo went unnoticed")
	}
}

func (r rig) spent() int64 {
	stored, _ := r.List()
	sessions := report.Sessions(store.WithLostTurns(stored), nil, r.importer().Now())
	return report.StatsOf(sessions, report.Filter{}, "source", r.importer().Now().Location()).Total.Tokens
}

func TestWhatWasSpentIsCountedOnceAfterARestore(t *testing.T) {
	t.Parallel()
	// A number is a turn that costs so much. After "?" herma does not look.
	for story, want := range map[string]string{
		"100 save:a 5000 restore:a 7 9000":                               "14107 [s@1]",
		"100 save:a 5000 save:b restore:a 9000 restore:a 20 restore:b 1": "14121 [s@2 s@3]",
		"100 save:a 1000 save:b 4000 restore:a 7 restore:b 2":            "5109 [s@1 s@2]",
		"100 save:a 5000 save:b restore:a 7 restore:a restore:b":         "5107 [s@2]",
		"100 save:a 5000 save:b restore:a restore:b 7":                   "5107 []",
		"100 save:a 5000 sign save:b restore:a ?restore:b 7":             "5107 []",
		"100 save:a model 5000 restore:a 7":                              "5107 [s@1]",
		"1000000 save:a title restore:a rewrite 5":                       "1000055 [s@1]",
		"100 save:a 500 ?restore:a 600":                                  "700 [s@1]", // too low, but in view
		"100 save:a 5000 save:b restore:a 7 restore:b forget":            "5107 [s@2]",
		"100 save:a 5000 restore:a 7 forget":                             "5107 [s@1]",
		"100 save:a 5000 save:b restore:a 7 merge:b 3":                   "5110 [s@1]",
	} {
		t.Run(story, func(t *testing.T) {
			r, db := newRig(t), hermestest.New(t, "0.19.0")
			for i, act := range strings.Fields(story) {
				r.play(db, i, strings.TrimPrefix(act, "?"))
				if act[0] != '?' {
					r.run(db.Path, Options{})
				}
			}
			session, err := r.Describe("s")
			r.check(err)
			revisions := lists.Map(session.Lost, func(l store.LostTurns) string { return l.Revision })
			if got := fmt.Sprint(r.spent(), revisions); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func (r rig) play(db *hermestest.DB, number int, act string) {
	switch verb, name, _ := strings.Cut(act, ":"); verb {
	case "save":
		db.Exec("CREATE TABLE " + name + "_messages AS SELECT * FROM messages")
		db.Exec("CREATE TABLE " + name + "_sessions AS SELECT * FROM sessions")
	case "restore":
		for _, table := range []string{"messages", "sessions"} {
			db.Exec("DELETE FROM " + table)
			db.Exec("INSERT INTO " + table + " SELECT * FROM " + name + "_" + table)
		}
	case "merge":
		db.Start("s_restored_abc123")
		db.Set("(started_at, input_tokens) = (SELECT started_at, input_tokens FROM " + name + "_sessions)")
		db.Exec(
			"INSERT INTO messages(session_id, role, content, timestamp) SELECT ?, role, content, timestamp FROM "+name+"_messages",
			db.Session,
		)
	case "sign":
		r.sign(newKey())
	case "model":
		db.Set("model = 'other'")
	case "title":
		db.Set("input_tokens = input_tokens + 50")
	case "rewrite":
		db.Exec("UPDATE messages SET content = 'rewritten' WHERE id = 1")
	case "forget": // as the first release does when it writes herma.json
		w, err := r.Lock(r.Context())
		r.check(err)
		defer w.Unlock()
		session, _ := r.Describe("s")
		session.Lost, session.LostChecked = nil, false
		r.check(w.Update(session))
	default:
		db.Turn(fmt.Sprint("turn ", number), "ok")
		db.Set("input_tokens = input_tokens + ?", act)
	}
}

func TestRowsThatReuseIDsAreFollowed(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		db.Start(id)
	}
	db.Turn("lost", "ok")
	importer := r.importer()
	r.follow(importer, db.Path)
	r.follow(importer, db.Path)
	db.Exec("UPDATE messages SET session_id = 's', content = 'after a restore'")
	r.follow(importer, db.Path)
	r.holds(r.text("s"), "after a restore")
}
