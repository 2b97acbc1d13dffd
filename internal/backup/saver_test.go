package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/statedb"
	"herma/internal/settings"
)

func init() { settleTime = time.Millisecond }

type saving struct {
	*fixture
	saver  *Saver
	config settings.Backup
}

func newSaving(t *testing.T) *saving {
	s := &saving{fixture: newFixture(t, "0.19.0"), config: settings.Backup{Keep: settings.Keep{Days: 7, Weeks: 4, Months: 6}}}
	s.saver = &Saver{Backups: s.Backups}
	s.check(os.WriteFile(filepath.Join(s.Store, "config.yaml"), []byte("backup: {every: 1m}\n"), 0o600))
	for _, name := range []string{"config.yaml", ".env", "memories/MEMORY.md", "skills/a/SKILL.md", "skills/b/SKILL.md"} {
		s.put(name, "# "+name+"\n")
	}
	return s
}

// save lets a minute pass, and returns the new point or nil.
func (s *saving) save() *points.Point {
	s.t.Helper()
	s.now = s.now.Add(time.Minute)
	p, err := s.saver.Save(s.t.Context(), s.config)
	s.check(err)
	return p
}

func (s *saving) restorer(ctx context.Context, state *points.State, home, store string) error {
	target := restore.Target{Selection: hermes.Selection{Dir: home}, Getenv: s.Getenv, Store: store, Now: s.Now}
	report, err := restore.Run(ctx, nil, restore.Options{Target: target, Unpack: state.Unpack})
	if err == nil && len(report.Problems) > 0 {
		err = errors.New(report.Problems[0])
	}
	return err
}

// unpack returns what a point holds, by path. A database is the sum of its rows.
func (s *saving) unpack(state *points.State) map[string]string {
	dir := s.t.TempDir()
	return holdings(dir, must(state.Unpack(s.t.Context(), dir, nil)))
}

func holdings(dir string, m *archive.Manifest) map[string]string {
	held := map[string]string{}
	for _, e := range m.Entries {
		content := fsutil.ReadOrEmpty(filepath.Join(dir, e.Path))
		if e.Database != nil {
			content = fmt.Sprint(must(statedb.Survey(filepath.Join(dir, e.Path))), e.Database.Index, e.Database.WAL)
		} else if e.Type != archive.File {
			content = e.Link
		}
		held[e.Path] = fmt.Sprint(e.Type, e.Mode, " ", content)
	}
	return held
}

func (s *saving) holdingsOf(path string) map[string]string {
	dir := s.t.TempDir()
	return holdings(dir, must(archive.Unpack(s.t.Context(), bytes.NewReader(must(os.ReadFile(path))), archive.Keys{}, dir)))
}

func (s *saving) latest() *Choice {
	s.t.Helper()
	c, err := s.Choose(time.Time{})
	s.check(err)
	return c
}

func (s *saving) expectSame(what string, got, want map[string]string) {
	s.t.Helper()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[name] != want[name] {
			s.t.Fatalf("%s: %s is %.80q, and should be %.80q", what, name, got[name], want[name])
		}
	}
}

func TestAPointEqualsAPlainBackupOfTheSameMoment(t *testing.T) {
	for seed := range uint64(hermestest.Rounds(1)) {
		s, random := newSaving(t), rand.New(rand.NewPCG(seed, 18))
		db := hermestest.Open(t, s.path("state.db"))
		s.put("board.sqlite", "")
		board := hermestest.Open(t, s.path("board.sqlite"))
		board.Exec("PRAGMA journal_mode=" + []string{"wal", "delete"}[seed%2])
		board.Exec("CREATE TABLE tasks(text)")
		work, _ := hermestest.Corpus(t, "0.20.0")
		s.put("profiles/work/state.db", fsutil.ReadOrEmpty(work))
		file := func() string { return fmt.Sprintf("skills/s%d/\xff%d.md", random.IntN(2), random.IntN(2)) }
		changes := []func(){
			func() { db.Start(fmt.Sprint(random.Int())); db.Turn("a", "b"); db.Turn("c", "d"); db.Compress(1, 1) },
			func() {
				db.Exec("UPDATE messages SET content = 'edited' WHERE id % 9 = ?", random.IntN(9))
				s.now = s.now.Add(rollingPass)
			},
			func() { board.Exec("INSERT INTO tasks VALUES(hex(randomblob(50000)))") },
			func() { s.put(file(), strings.Repeat("text", random.IntN(60_000))) },
			func() { s.put(file(), "") },
			func() { _ = os.RemoveAll(s.path(filepath.Dir(file()))) },
			func() { _ = os.Chmod(s.path(".env"), fs.FileMode(0o600+random.IntN(8))) },
			func() { _ = os.Symlink("../.env", s.path(fmt.Sprint("skills/link", random.Int()))) },
			func() { s.saver = &Saver{Backups: s.Backups} },
		}
		s.save()
		for _, i := range random.Perm(len(changes)) {
			changes[i]()
			s.save()
			plain := must(s.Create(t.Context(), Options{Secrets: true, Output: filepath.Join(t.TempDir(), "plain.tar.zst")}))
			s.expectSame(fmt.Sprint("change ", i, " of seed ", seed), s.unpack(s.saver.last), s.holdingsOf(plain.Path))
		}
	}
}

func TestHeartbeatsLocksAndRestartsAreNoChange(t *testing.T) {
	s := newSaving(t)
	s.put("cron/jobs.json", `{"jobs": []}`)
	db := hermestest.Open(t, s.path("state.db"))
	if s.save() == nil {
		t.Fatal("there is no first point")
	}
	for _, name := range []string{"cron/ticker_heartbeat", "memories/MEMORY.md.lock", "gateway_state.json", "logs/agent.log", ".gateway_state_x.tmp"} {
		s.put(name, "now")
	}
	s.put("cron/jobs.json", `{"jobs": []}`)
	db.Exec("INSERT INTO compression_locks(session_id, holder, acquired_at, expires_at) VALUES('s', 'me', 1, 2)")
	first := s.save()
	if s.saver = (&Saver{Backups: s.Backups}); first != nil || s.save() != nil {
		t.Error("a point was saved")
	}
	if status := s.Status().Points; !status.CurrentAt.Equal(s.now) || status.IsLate(s.now) ||
		!status.IsLate(s.now.Add(time.Hour)) {
		t.Errorf("%+v", status)
	}
}

func TestLatestIsNeverTheStateAfterAWipe(t *testing.T) {
	s := newSaving(t)
	s.save()
	s.put("memories/MEMORY.md", "the last thing learnt")
	before := s.save()
	want := s.unpack(s.saver.last)

	s.check(os.RemoveAll(s.path("skills"))) // a point falls in the middle of the wipe
	s.save()
	s.check(os.RemoveAll(s.Home.Dir))
	if s.save() != nil {
		t.Fatal("a home that is gone has a point")
	}
	s.expectSame("with the home gone", s.unpack(s.latest().Point), want)

	// A gateway that is still running makes a database for its queues alone, which must not stop the restore.
	s.put("state.db", "")
	queues := hermestest.Open(t, s.path("state.db"))
	queues.Exec("CREATE TABLE delivery_obligations AS SELECT 1")
	queues.Close()
	s.check(s.restorer(t.Context(), s.latest().Point, s.Home.Dir, s.Store))
	s.check(os.RemoveAll(s.Home.Dir))

	// Hermes starts afresh, and soon has more messages than before.
	s.put("config.yaml", "# a stock one, and no shorter\n")
	fresh := hermestest.New(t, "0.19.0")
	for range before.Messages {
		fresh.Turn("hello", "hi")
	}
	fresh.Close()
	s.put("state.db", fsutil.ReadOrEmpty(fresh.Path))
	s.save()
	s.saver = &Saver{Backups: s.Backups}
	s.put("SOUL.md", "stock")
	after := s.save()
	s.now = s.now.Add(-time.Second)
	must(s.Create(t.Context(), Options{Secrets: true}))
	s.now = s.now.Add(time.Second)
	choice := s.latest()
	s.expectSame("after a fresh start", s.unpack(choice.Point), want)
	if notes := strings.Join(
		choice.Notes,
		"\n",
	); !strings.Contains(notes, after.Name()) ||
		s.Points().Pinned(before.Name()) == "" {
		t.Errorf("the later point is not named, or the earlier not pinned: %s", notes)
	}
	if exact := must(s.Choose(s.now)); exact.Name != after.Name() || len(exact.Notes) == 0 {
		t.Errorf("--at gave %+v", exact)
	}

	// Once the home is restored, the newest point is the one to take.
	s.check(s.restorer(t.Context(), choice.Point, s.Home.Dir, s.Store))
	if restored := s.save(); len(restored.Wipes) > 0 || s.latest().Name != restored.Name() {
		t.Errorf("still wiped: %+v", restored.Wipes)
	}
}

func TestLatestKeepsTheNewSessionsWhenOnlyTheMemoriesWereWiped(t *testing.T) {
	s := newSaving(t)
	s.save()
	s.put("memories/MEMORY.md", "")
	s.save()
	db := hermestest.Open(t, s.path("state.db"))
	db.Start("later")
	db.Turn("a", "b")
	newest := s.save()
	choice := s.latest()
	if !strings.HasSuffix(s.unpack(choice.Point)["memories/MEMORY.md"], "MEMORY.md\n") || choice.Name != newest.Name() {
		t.Errorf("%+v", choice)
	}
}

func TestLatestAmongArchivesPassesOverEmptiedAndDamagedOnes(t *testing.T) {
	s := newSaving(t)
	backUp := func() string {
		s.now = s.now.Add(time.Hour)
		return must(s.Create(t.Context(), Options{Secrets: true})).Path
	}
	s.save()
	s.put("SOUL.md", "newer than the point")
	good, damaged := backUp(), backUp()
	s.check(os.Truncate(damaged, must(os.Stat(damaged)).Size()-100))
	s.check(os.Remove(s.path("state.db")))
	emptied := backUp()
	if c := s.latest(); c.Name != good || !strings.Contains(fmt.Sprint(c.Notes), damaged) ||
		!strings.Contains(fmt.Sprint(c.Notes), emptied) {
		t.Errorf("%+v", c)
	}
	if _, err := s.Choose(s.now.Add(-day)); err == nil {
		t.Error("something is from before everything")
	}
}

func TestADamagedDatabaseStaysAsItWasLastRead(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"cut":     func(data []byte) []byte { return data[:len(data)/3] },
		"garbage": func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
		"zeroed":  func(data []byte) []byte { clear(data[8192:]); return data },
	} {
		s := newSaving(t)
		good := s.save()
		want := s.unpack(s.saver.last)["state.db"]
		s.put("state.db", string(spoil(must(os.ReadFile(s.path("state.db"))))))
		for i := range 2 {
			s.put("memories/USER.md", fmt.Sprint("still saved ", i))
			p := s.save()
			held := s.unpack(s.latest().Point)
			if p.IsGood() || held["state.db"] != want || !strings.HasSuffix(held["memories/USER.md"], fmt.Sprint(i)) {
				t.Fatalf("%s: %+v", name, p)
			}
			s.saver = &Saver{Backups: s.Backups}
		}
		if s.Points().Pinned(good.Name()) == "" || !strings.Contains(s.Status().Points.Last.Trouble(), "state.db") {
			t.Errorf("%s: the good point is not pinned, or the damage not told", name)
		}
	}
}

func TestPointsThinOutWithAge(t *testing.T) {
	now := time.Date(2026, 7, 15, 12, 0, 0, 0, time.Local)
	var listed []points.Listed
	for age := 400 * day; age >= 0; age -= 20 * time.Minute {
		listed = append(listed, points.Listed{Name: age.String(), Created: now.Add(-age), IsPinned: age == 300*day})
	}
	gone := map[points.Listed]bool{}
	for _, l := range surplusPoints(listed, now, settings.Keep{Days: 10, Months: 3}) {
		gone[l] = true
	}
	count := func(from, to time.Duration) (kept int) {
		for _, l := range listed {
			if age := now.Sub(l.Created); from <= age && age < to && !gone[l] {
				kept++
			}
		}
		return kept
	}
	got := []int{count(0, day), count(day, week), count(week, 10*day), count(10*day, 100*day), count(100*day, 500*day)}
	if want := []int{72, 6 * 24, 2, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}

func TestThinningFreesOnlyWhatNoPointNeeds(t *testing.T) {
	s := newSaving(t)
	s.config.Keep = settings.Keep{}
	for _, text := range []string{"pinned, and long enough", "thinned", "the last"} {
		s.put("memories/MEMORY.md", text)
		s.save()
	}
	s.now = s.now.Add(2 * week)
	s.save()
	for text, want := range map[string]bool{"pinned, and long enough": true, "thinned": false, "the last": true} {
		if _, has := s.Points().Blobs.Size(blob.Of([]byte(text))); has != want {
			t.Errorf("%q is stored: %v", text, has)
		}
	}
	s.put("memories/MEMORY.md", "thinned")
	s.save()
	listed := must(s.ListPoints(t.Context(), true))
	if len(listed) != 3 || slices.ContainsFunc(listed, func(p PointInfo) bool { return p.Problem != "" }) {
		t.Errorf("%+v", listed)
	}
}

func (s *saving) spoilBlob(content string) {
	name := blob.Of([]byte(content)).String()
	s.check(os.WriteFile(must(filepath.Glob(filepath.Join(s.Store, "blobs", "*", "*", name)))[0], []byte("rot"), 0o600))
}

func TestTheWeeklyProofFindsRotAndTheNextPointMendsIt(t *testing.T) {
	s := newSaving(t)
	first := s.save()
	s.put("SOUL.md", "kind")
	s.save()
	prove := func() string {
		tried, err := s.Prove(t.Context(), s.restorer)
		return fmt.Sprint(tried, err != nil, s.Status().Points.Proof.Failure != nil)
	}
	if got := prove() + ", " + prove(); got != "true false false, false false false" || !s.Status().Points.Proof.At.Equal(s.now) {
		t.Fatal(got)
	}
	s.spoilBlob("kind")
	s.now = s.now.Add(week)
	if got := prove(); got != "true true true" || s.latest().Name != first.Name() || s.Status().Points.Last.Problem == "" {
		t.Fatal(got)
	}
	s.save()
	s.save()
	s.now = s.now.Add(proofRetry)
	if got := prove(); got != "true false false" {
		t.Fatal(got)
	}
}

func TestAPointIsWrittenOutAsAnOrdinaryArchive(t *testing.T) {
	s := newSaving(t)
	s.put(".env", "TOKEN=an-old-key-without-a-shape\n")
	s.put("scripts/run.sh", "curl -H an-old-key-without-a-shape\n")
	s.put("sessions/dump.json", "{}")
	p := s.save()
	output := func() string { return filepath.Join(t.TempDir(), "out.tar.zst") }
	plain := must(s.Create(t.Context(), Options{Secrets: true, Output: output()}))
	s.put(".env", "TOKEN=the-new-key-of-the-home\n")
	s.now = s.now.Add(day)
	whole := must(s.Export(t.Context(), s.saver.last, Options{Secrets: true, Output: output()}))
	s.expectSame("written out", s.holdingsOf(whole.Path), s.holdingsOf(plain.Path))
	shared := fmt.Sprint(
		s.holdingsOf(must(s.Export(t.Context(), s.saver.last, Options{NoSessions: true, Output: output()})).Path),
	)
	if !whole.Created.Equal(p.Manifest.Created) || strings.Contains(shared, "an-old-key") ||
		strings.Contains(shared, "sessions/") {
		t.Errorf("made %s, and shared: %s", whole.Created, shared)
	}
}

func TestOnlyTheListedPartsOfHermasFolderGoAlong(t *testing.T) {
	s := newSaving(t)
	s.Store, s.config.IncludeHerma = s.path("herma"), true // where it would otherwise go in as part of the home
	taken := []string{"config.yaml", "ledger/2026-03.jsonl", "removed.json", "revisions/s/1/meta.json", "sessions/s/events.jsonl"}
	for _, name := range append([]string{"track/x", "approvals.json", "keys/x", "service.env", "ledger/totals.json"}, taken...) {
		s.put("herma/"+name, "x")
	}
	s.save()
	archived := s.holdingsOf(must(s.Create(t.Context(), Options{Secrets: true, Own: true, Output: t.TempDir()})).Path)
	for i, held := range []map[string]string{s.unpack(s.saver.last), archived} {
		var own []string
		for _, name := range slices.Sorted(maps.Keys(held)) {
			if rest, isOwn := strings.CutPrefix(name, archive.OwnFolder+"/"); isOwn {
				own = append(own, rest)
			}
			if top := strings.Split(name+"/", "/"); top[0] == "herma" && (i == 0 || slices.Contains(neverBackedUp, top[1])) {
				t.Errorf("%s went along", name)
			}
		}
		if !slices.Equal(own, taken) {
			t.Errorf("took %v", own)
		}
	}
}
