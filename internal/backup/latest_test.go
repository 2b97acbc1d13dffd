package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
)

// talk adds sessions to the home.
func (s *saving) talk(ids ...string) {
	db := hermestest.Open(s.t, s.path("state.db"))
	defer db.Close()
	for _, id := range ids {
		db.Start(id)
		db.Turn("a question in "+id, "an answer")
	}
}

func (s *saving) deleteMessages(where string) {
	db := hermestest.Open(s.t, s.path("state.db"))
	defer db.Close()
	db.Exec("DELETE FROM messages WHERE " + where)
}

func (s *saving) restoreArchive(path string) {
	f := must(os.Open(path))
	defer f.Close()
	target := restore.Target{Selection: hermes.Selection{Dir: s.Home.Dir}, Getenv: s.Getenv, Store: s.Store, Now: s.Now}
	must(restore.Run(s.t.Context(), f, restore.Options{Target: target}))
}

// expectLatest checks where the sessions come from and that this point is pinned, and returns the notes.
func (s *saving) expectLatest(want *points.Point) string {
	s.t.Helper()
	c := s.latest()
	if got := contentsOf(c.Point).Messages; c.Name != want.Name() || got != want.Messages || s.Points().Pinned(c.Name) == "" {
		s.t.Fatalf("latest is %s with %d messages, and should be %s with %d, pinned: %q",
			c.Name, got, want.Name(), want.Messages, c.Notes)
	}
	return strings.Join(c.Notes, "\n")
}

func TestAnOlderArchiveDoesNotHideAWipe(t *testing.T) {
	for name, wipe := range map[string]func(*saving){
		"emptied":         func(s *saving) { s.deleteMessages("1"); s.save() },
		"gone":            func(s *saving) { s.check(os.RemoveAll(s.Home.Dir)); s.save() },
		"gone and unseen": func(s *saving) { s.check(os.RemoveAll(s.Home.Dir)); s.check(s.PinIfGone()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSaving(t)
			old := must(s.Create(t.Context(), Options{Secrets: true, Output: t.TempDir()}))
			s.talk("today")
			good := s.save()
			wipe(s)
			s.expectLatest(good)
			s.check(os.RemoveAll(s.path("state.db")))
			s.restoreArchive(old.Path)
			s.save()
			s.expectLatest(good)
			s.check(s.restorer(t.Context(), s.latest().Point, s.Home.Dir, s.Store))
			if p := s.save(); len(p.Wipes) > 0 || p.Messages != good.Messages {
				t.Errorf("after the restore: %d messages, %+v", p.Messages, p.Wipes)
			}
		})
	}
}

func TestLatestNamesThePointWithTheKeysThatAnArchiveLacks(t *testing.T) {
	s := newSaving(t)
	const env = "OPENAI_API_KEY=a-key-without-a-shape\n"
	s.put(".env", env)
	p := s.save()
	s.now = s.now.Add(5 * time.Second)
	must(s.Create(t.Context(), Options{}))
	s.check(os.RemoveAll(s.Home.Dir))
	c := s.latest()
	if !strings.Contains(fmt.Sprint(c.Notes), "restore "+p.Name()+" too") {
		t.Fatalf("%+v", c)
	}
	s.restoreArchive(c.Name)
	s.check(s.restorer(t.Context(), must(s.Points().Open(p.Name())), s.Home.Dir, s.Store))
	if got := fsutil.ReadOrEmpty(s.path(".env")); !strings.HasSuffix(got, env) {
		t.Errorf("following the advice gave %q", got)
	}
}

func TestANewWriteDoesNotCancelTheWipeOfAFile(t *testing.T) {
	s := newSaving(t)
	memories, jobs := "one\n§\ntwo\n§\nthree\n§\nfour", `{"jobs": [{"id": "a"}, {"id": "b"}, {"id": "c"}]}`
	s.put("memories/MEMORY.md", memories)
	s.put("cron/jobs.json", jobs)
	s.save()
	s.put("memories/MEMORY.md", "new")
	s.put("cron/jobs.json", `{"jobs": []}`)
	s.save()
	s.check(s.restorer(t.Context(), s.latest().Point, s.Home.Dir, s.Store))
	got := fsutil.ReadOrEmpty(s.path("memories/MEMORY.md"))
	if got != "new\n§\n"+memories || strings.Count(fsutil.ReadOrEmpty(s.path("cron/jobs.json")), `"id"`) != 3 {
		t.Errorf("%q and %s", got, fsutil.ReadOrEmpty(s.path("cron/jobs.json")))
	}
	if p := s.save(); len(p.Wipes) > 0 {
		t.Errorf("still wiped: %+v", p.Wipes)
	}
}

func TestLossesAddUpAcrossPoints(t *testing.T) {
	s := newSaving(t)
	s.deleteMessages("1")
	for i := range 16 {
		s.talk(fmt.Sprint("s", i))
	}
	good := s.save()
	for i := range 16 {
		s.deleteMessages(fmt.Sprintf("session_id = 's%d'", i))
		if i == 2 {
			s.put("SOUL.md", "written meanwhile")
			s.saver = &Saver{Backups: s.Backups}
		}
		if p := s.save(); (len(p.Wipes) > 0) != (i >= 7) {
			t.Fatalf("after %d of 16 sessions: %+v", i+1, p.Wipes)
		}
	}
	if notes := s.expectLatest(good); strings.Contains(notes, "To add") || s.latest().Point.Find("SOUL.md").Size == 0 {
		t.Errorf("SOUL.md is left out, or an empty point is named: %s", notes)
	}
}

func TestAnEarlierDeletionDoesNotCostTheWorkAfterIt(t *testing.T) {
	s := newSaving(t)
	s.talk("a", "b", "c")
	first := s.save()
	s.deleteMessages("session_id IN ('a', 'b', 'c')")
	s.save()
	s.now = s.now.Add(time.Hour)
	s.talk("later")
	good := s.save()
	s.deleteMessages("1")
	s.save()
	if notes := s.expectLatest(good); !strings.Contains(notes, "deleted before that is in "+first.Name()) {
		t.Error(notes)
	}
}

func TestLatestNamesWhatWasWrittenBetweenTwoWipes(t *testing.T) {
	s := newSaving(t)
	good := s.save()
	s.put("state.db", "")
	s.save()
	fresh := hermestest.New(t, "0.19.0")
	fresh.Turn("hello", "hi")
	fresh.Close()
	s.put("state.db", fsutil.ReadOrEmpty(fresh.Path))
	between := s.save()
	s.put("state.db", "")
	s.save()
	if notes := s.expectLatest(good); !strings.HasSuffix(notes, "restore "+between.Name()+" too") ||
		s.Points().Pinned(between.Name()) == "" {
		t.Error(notes)
	}
}

func TestThePointAfterLostBlobsIsWhole(t *testing.T) {
	s := newSaving(t)
	s.save()
	blobs := must(filepath.Glob(filepath.Join(s.Store, "blobs", "v1", "??", "*")))
	for i, lost := range append(blobs, filepath.Join(s.Store, "blobs")) {
		s.check(os.RemoveAll(lost))
		s.put("SOUL.md", fmt.Sprint(i))
		if s.saver.checkAt = s.now; i == len(blobs) {
			s.saver.checkAt = s.now.Add(time.Hour) // the loss of all is seen at once
		}
		s.save()
		if last := s.Status().Points.Last; last.Trouble() != "" {
			t.Fatalf("without %s the next point %s", lost, last.Trouble())
		}
	}
	if damage := s.Status().Points.Damage; damage == nil || !damage.At.Equal(s.now) {
		t.Errorf("the loss is told as %+v", damage)
	}
}

func TestTheFirstPointAfterARestartIsWhole(t *testing.T) {
	s := newSaving(t)
	s.save()
	for i, lost := range must(filepath.Glob(filepath.Join(s.Store, "blobs", "v1", "??", "*"))) {
		s.check(os.Remove(lost))
		s.put("SOUL.md", fmt.Sprint(i))
		s.saver = &Saver{Backups: s.saver.Backups}
		s.save()
		if last := s.Status().Points.Last; last.Trouble() != "" {
			t.Fatalf("without %s the next point %s", lost, last.Trouble())
		}
	}
}

func TestATimeBetweenTwoPointsFindsTheArchiveBetweenThem(t *testing.T) {
	s := newSaving(t)
	s.save()
	s.talk("while no points were saved")
	s.now = s.now.Add(day)
	made, at := must(s.Create(t.Context(), Options{Secrets: true})), s.now.Add(time.Hour)
	s.now = s.now.Add(day)
	s.save()
	if c := must(s.Choose(at)); c.Name != made.Path {
		t.Errorf("chose %s, not %s", c.Name, made.Path)
	}
}

func TestAPartialPointDoesNotHideANewerArchive(t *testing.T) {
	s := newSaving(t)
	s.save()
	sound := fsutil.ReadOrEmpty(s.path("state.db"))
	s.put("state.db", "garbage")
	s.save()
	s.put("state.db", sound)
	s.talk("between two faults")
	s.now = s.now.Add(time.Second)
	made := must(s.Create(t.Context(), Options{Secrets: true}))
	s.put("state.db", "garbage")
	s.save()
	if c := s.latest(); c.Name != made.Path {
		t.Errorf("chose %s, not %s", c.Name, made.Path)
	}
}

func TestADamagedNewestPointIsReplacedThoughNothingChanged(t *testing.T) {
	s := newSaving(t)
	s.save()
	s.put("notes.md", "for a moment")
	s.check(os.WriteFile(s.Points().Path(s.save().Name()), []byte("garbage"), 0o600))
	s.check(os.Remove(s.path("notes.md")))
	s.saver = &Saver{Backups: s.Backups}
	s.save()
	if trouble := s.Status().Points.Last.Trouble(); trouble != "" {
		t.Errorf("the newest point still %s", trouble)
	}
}
