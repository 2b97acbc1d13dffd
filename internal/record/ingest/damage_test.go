package ingest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
)

const pageSize = 4096

// tenSessions returns a closed database whose every row fills a page.
func tenSessions(t *testing.T) (path string, data []byte) {
	db := hermestest.New(t, "0.9.0")
	for s := range 10 {
		db.Start(fmt.Sprint("s", s))
		for turn := range 3 {
			db.Turn(fmt.Sprintf("<%d.%d>%3000s", s, turn, ""), "ok")
		}
	}
	db.Exec("DELETE FROM sessions WHERE id = 's'")
	db.Exec("INSERT INTO messages_fts(messages_fts) VALUES('delete-all')")
	db.Exec("VACUUM")
	db.Close()
	data, _ = os.ReadFile(db.Path)
	return db.Path, data
}

func (r rig) turnsRecorded() int {
	ids, _ := r.IDs()
	turns := 0
	for _, id := range ids {
		r.check(r.open(id).Verify().Err())
		turns += strings.Count(r.text(id), `"text":"<`)
	}
	return turns
}

func TestDamagedRowCostsOnlyItself(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path, data := tenSessions(t)
	damaged := bytes.Clone(data)
	page := bytes.Index(data, []byte("<4.1>")) / pageSize
	clear(damaged[page*pageSize:][:pageSize])
	r.write(path, string(damaged))
	for range 2 {
		if report := r.run(
			path,
			Options{},
		); len(report.Problems) != 1 || !strings.Contains(report.Problems[0], "session s4: row") ||
			r.turnsRecorded() != 29 {
			t.Fatalf("%d turns; %+v", r.turnsRecorded(), report.Problems)
		}
	}
	r.write(path, string(data))
	r.expect(path, "revised:1 unchanged:9")
	r.write(path, string(damaged))
	if report := r.run(path, Options{}); len(report.Problems) != 1 || r.turnsRecorded() != 30 {
		t.Errorf("damage replaced a whole log: %+v", report)
	}
}

// Whichever page is lost, what is missing is reported and the rest is recorded.
func TestEachPageDamagedInTurn(t *testing.T) {
	t.Parallel()
	path, data := tenSessions(t)
	lostAll := 0
	for page := 1; page < len(data)/pageSize; page++ {
		r, damaged := newRig(t), bytes.Clone(data)
		_, _ = rand.NewChaCha8([32]byte{byte(page)}).Read(damaged[page*pageSize:][:pageSize])
		r.write(path, string(damaged))
		report := r.run(path, Options{})
		if turns := r.turnsRecorded(); turns < 30 && len(report.Problems) == 0 {
			t.Errorf("page %d: %d turns, and no word of it", page, turns)
		} else if turns < 29 {
			lostAll++
		}
	}
	if lostAll > 2 { // the root of the messages, and the schema
		t.Errorf("%d pages each cost more than their own row", lostAll)
	}
}

func TestTruncatedDatabase(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path, data := tenSessions(t)
	start, _, _ := strings.Cut(string(data), "<8.0>")
	r.write(path, start)
	if report := r.run(path, Options{}); len(report.Problems) == 0 || r.turnsRecorded() < 20 {
		t.Errorf("%d turns; %+v", r.turnsRecorded(), report.Problems)
	}
	r.write(path, "not a database at all, but long enough to have a header")
	r.holds(r.run(path, Options{}).Problems[0], "not a database")
}

// Two importers follow a writer that keeps saving its rows anew, in both journal modes.
func TestImportersBesideAWriter(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"wal", "delete"} {
		r, db := newRig(t), hermestest.New(t, "0.19.0")
		db.Exec("PRAGMA journal_mode=" + mode)
		done := make(chan struct{})
		var importers sync.WaitGroup
		for range 2 {
			importers.Go(func() {
				for {
					select {
					case <-done:
						return
					case <-time.After(time.Millisecond):
						r.run(db.Path, Options{})
					}
				}
			})
		}
		for turn := range 60 {
			db.Turn(fmt.Sprint("<", turn), "ok")
			db.Exec("UPDATE messages SET id = id + 200")
			if log, err := r.Open("s"); err == nil {
				if v := log.Verify(); !v.OK {
					t.Error(v.Problem)
				}
				log.Close()
			}
			time.Sleep(5 * time.Millisecond)
		}
		close(done)
		importers.Wait()
		r.run(db.Path, Options{})
		if r.turnsRecorded() != 60 || len(r.Revisions("s")) > 0 {
			t.Errorf("%s: %d turns, revisions %v", mode, r.turnsRecorded(), r.Revisions("s"))
		}
	}
}
