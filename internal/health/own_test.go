package health

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/store"
	"herma/internal/view/viewtest"
)

func (r *rig) furnish() {
	r.db.Turn("question", "answer")
	r.write("config.yaml", "model: m\n")
	r.write("memories/MEMORY.md", "one\n§\ntwo\n§\nthree\n§\nfour")
	for i := range 8 {
		r.write(fmt.Sprintf("skills/kind/s%d/SKILL.md", i), "skill")
	}
	r.jobs(r.job("a", nil), r.job("b", nil), r.job("once", fields{"repeat": fields{"times": 1}}))
	r.backup = backup.Status{Last: &backup.Info{Path: "/backups/before.tar.zst"}, CurrentAt: r.now.Add(100 * day)}
	r.expect("")
}

func TestOrdinaryTidyingIsNoLoss(t *testing.T) {
	r := newRig(t)
	r.furnish()
	r.write("memories/MEMORY.md", "one\n§\ntwo and three\n§\nfour")
	r.jobs(r.job("a", nil))
	r.remove("skills/kind/s0")
	r.must(os.Rename(filepath.Join(r.Root, "skills/kind"), filepath.Join(r.Root, "skills/.archive")))
	r.expect("")
	r.later(200 * day)
	r.backup.CurrentAt = r.now
	r.jobs(r.job("a", nil))
	r.db.Exec("UPDATE sessions SET title = 'a write'")
	r.expect("")
	r.db.Exec("DELETE FROM messages")
	r.db.Exec("INSERT INTO state_meta VALUES ('last_auto_prune', '1')")
	r.expect("")
}

func TestWhatVanishesIsReportedUntilItIsBackOrAccepted(t *testing.T) {
	r := newRig(t)
	r.furnish()
	r.write("profiles/work/config.yaml", "model: m\n")
	r.expect("")
	for _, name := range []string{"memories", "skills", "cron", "config.yaml", "profiles"} {
		r.remove(name)
	}
	r.db.Exec("DELETE FROM messages")
	r.db.Exec("INSERT INTO state_meta VALUES ('last_auto_prune', '1')") // as a new database has too
	const all = "lost:jobs lost:memories lost:messages lost:profile.work lost:settings lost:skills"
	r.expect(all)
	r.later(3 * day)
	r.backup.Last.Path = "/backups/after.tar.zst"
	for _, f := range r.expect(all) {
		if f.Severity != finding.Serious || !strings.Contains(f.Fix, "herma restore /backups/before.tar.zst --home ") {
			t.Errorf("%+v", f)
		}
	}
	r.write("config.yaml", "model: m\n")
	r.expect(strings.Replace(all, " lost:settings", "", 1))
	r.must(r.Accept())
	r.expect("")
}

func TestAHomeThatIsGoneClearsNothing(t *testing.T) {
	r := newRig(t)
	r.furnish()
	r.jobs(r.job("a", fields{"last_status": "error"}), r.job("b", nil))
	r.expect("cron-failed:a")
	r.db.Close()
	r.remove("")
	f := r.expect("cron-failed:a home-gone")[0]
	if !strings.HasSuffix(f.Fix, "herma restore /backups/before.tar.zst --home "+r.Root) {
		t.Error(f.Fix)
	}
	r.write("config.yaml", "model: m\n") // as Hermes does at its next start
	r.expect("lost:jobs lost:memories lost:messages lost:skills")
	r.expectUnknown(true, "home-gone")
}

func TestTheRestoreCommandSurvivesAShell(t *testing.T) {
	if got := shellWord("/a/$HOME's"); runtime.GOOS != "windows" && got != `'/a/$HOME'\''s'` {
		t.Error(got)
	}
}

func TestOneProfileIsCheckedAndAcceptedAlone(t *testing.T) {
	r := newRig(t)
	r.write("profiles/work/config.yaml", "model: m\n")
	r.expect("")
	onlyDefault := func() {
		r.Only, r.Homes = "default", func() ([]hermes.Home, error) { return []hermes.Home{hermes.At(r.Root)}, nil }
	}
	onlyDefault()
	r.expect("")
	r.remove("profiles/work")
	r.must(r.Accept())
	r.expect("")
	r.expectUnknown(true, "lost:profile.work")
	r.later(0)
	if f := r.expect("lost:profile.work")[0]; !f.Until.Equal(r.now.Add(lossLasts)) {
		t.Errorf("it lapses at %v", f.Until)
	}
}

func TestADamagedBaselineIsReported(t *testing.T) {
	r := newRig(t)
	r.furnish()
	for _, damage := range []string{"", "{}", `{"version":1,"res`} {
		before := r.report.RemembersSince
		r.must(os.WriteFile(r.shared().Path, []byte(damage), 0o600))
		r.later(time.Minute)
		r.expect("baseline")
		r.later(time.Minute)
		r.expect("baseline")
		if r.report.RemembersSince.Equal(before) {
			t.Error("the report does not say that the checks have forgotten")
		}
		r.must(r.Accept())
		r.expect("")
	}
}

func TestARootHasOneStateUnderAllItsNames(t *testing.T) {
	r := newRig(t)
	r.furnish()
	link := filepath.Join(t.TempDir(), "link")
	if os.Symlink(r.Root, link) != nil {
		t.Skip("this system has no links")
	}
	r.remove("memories")
	r.restart(r.Store, link)
	r.expect("lost:memories")
	r.must(os.Remove(link))
	r.backup = backup.Status{}
	r.later(0)
	r.expect("home-gone lost:memories")
}

func TestAWatcherNeedsNoHermes(t *testing.T) {
	r := newRig(t)
	r.restart(r.Store, filepath.Join(r.Root, "none"))
	r.expect("home-missing")
	r.WatchesFleet = true
	r.expect("")
	r.later(0)
	r.expect("")
}

func TestTheRecordTellsOfALossBeforeTheFirstCheck(t *testing.T) {
	r := newRig(t)
	r.db.Turn("question", "answer")
	r.record()
	r.db.Close()
	r.remove("state.db")
	r.expect("lost:messages")
}

func TestBackups(t *testing.T) {
	r := newRig(t)
	r.expect("")
	r.backup = backup.Status{Last: &backup.Info{}, CurrentAt: r.now.Add(-47 * time.Hour)}
	r.expect("")
	r.later(2 * time.Hour)
	r.backup.Failure, r.backup.Damaged, r.backup.Emptied = &backup.Failure{At: r.now}, "it is cut", true
	r.expect("backup-damaged backup-failed backup-old backup-shrunk")
}

func TestATamperedLogIsFoundAndCostlyChecksAreCached(t *testing.T) {
	r := newRig(t)
	r.db.Turn("the question", "the answer")
	r.record()
	r.expect("")
	checkedAt := r.now
	viewtest.Tamper(t, filepath.Join(r.Store.Dir(), "sessions", "s", store.LogFile), "the answer", "the ANSWER")
	r.later(time.Hour)
	for _, cached := range r.Check(t.Context()).Cached {
		if !cached.CheckedAt.Equal(checkedAt) {
			t.Errorf("%+v", cached)
		}
	}
	r.expect("record-damaged")
}

func TestGuardAndSettings(t *testing.T) {
	r := newRig(t)
	self, err := os.Executable()
	r.must(err)
	r.must(plugin.Install(hermes.At(r.Root), self, r.Store.Dir()))
	r.expect("")
	entry := `{"id":"%s","at":"` + r.ago(time.Minute) + `","session":"s","profile":"default","verdict":"%s","rule":"wipe"}`
	for id, verdict := range map[string]string{"1": "block", "2": "block", "3": "ask"} {
		r.must(r.Store.AppendGuardLog(fmt.Appendf(nil, entry, id, verdict)))
	}
	r.gateway(nil)
	r.must(os.WriteFile(filepath.Join(r.Store.Dir(), "config.yaml"), []byte("prices: 3\n"), 0o600))
	r.expect("guard-block:wipe:s guard-loaded settings")
	r.remove("plugins")
	r.later(day)
	r.expect("guard settings")
}

func TestAConfigThatCannotBeReadIsNotBlamedOnItsQuotes(t *testing.T) {
	r := newRig(t)
	r.write("config.yaml/in-the-way", "")
	if f := r.expect("hermes-settings")[0]; strings.Contains(f.Detail, "quotes") {
		t.Error(f.Detail)
	}
}

func TestOneCheckThatFailsCostsOnlyItself(t *testing.T) {
	r := newRig(t)
	r.Lag = func() []string { return []string{"the disk is full"} }
	r.jobs(r.job("a", fields{"last_status": "error"}))
	r.expect("cron-failed:a record-lag")
	r.Lag = func() []string { panic("a bug") }
	r.expect("cron-failed:a record-lag unchecked:record")
}

func TestHosts(t *testing.T) {
	r := newRig(t)
	pulse := func(host string, at time.Time, problems ...finding.Finding) store.Pulse {
		return store.Pulse{Host: host, CheckedAt: at, EverySeconds: 60, Problems: problems}
	}
	quiet := pulse("quiet", r.now)
	// The clock of "behind" is ten minutes slow, and "old" stopped before this machine first asked.
	ask := func() {
		r.must(r.Store.NotePulses([]store.Pulse{
			quiet, pulse("behind", r.now.Add(-10*time.Minute)), pulse("ill", r.now, finding.Finding{ID: "x"}),
			pulse("old", time.Unix(1e9, 0)),
		}, r.now))
	}
	ask()
	r.later(time.Hour) // in which this machine did not ask
	ill := "host-unwell:ill:" + hashOf("x")
	r.expect("host-silent:old " + ill)
	r.expectUnknown(true, "host-unwell:old:any")
	ask()
	r.expect("host-silent:old host-silent:quiet " + ill)
	r.must(r.Accept())
	ask()
	r.expect(ill)
}

func TestEachProblemOfAHostIsAFindingAsGraveAsThere(t *testing.T) {
	r := newRig(t)
	there := Report{CheckedAt: r.now, Findings: []finding.Finding{
		{ID: "disk:home", Check: "disk", Severity: finding.Warning},
		{ID: "cron-failed:a", Check: "cron-failed", Severity: finding.Serious, Anonymous: "a failed", Until: r.now.Add(day)},
	}}.Pulse()
	there.Host = "web"
	r.must(r.Store.NotePulses([]store.Pulse{there}, r.now))
	ids := []string{"host-unwell:web:" + hashOf("disk:home"), "host-unwell:web:" + hashOf("cron-failed:a")}
	slices.Sort(ids)
	found := r.expect(strings.Join(ids, " "))
	if f := found[0]; f.Severity != finding.Serious || f.Detail != "a failed" || !f.Until.Equal(r.now.Add(day)) ||
		found[1].Severity != finding.Warning {
		t.Errorf("%+v", found)
	}
}

func TestTheFirstVersionOfTheStateOpens(t *testing.T) {
	r := newRig(t)
	r.must(os.CopyFS(Dir(r.Store, r.Root), os.DirFS("testdata/v1")))
	r.must(os.Rename(filepath.Join(Dir(r.Store, r.Root), "hosts.json"), filepath.Join(r.Store.Dir(), "hosts.json")))
	r.expect("host-silent:vps lost:skills sync")
}

func TestALossIsMendedFromThePointsIfThereAreAny(t *testing.T) {
	r := newRig(t)
	r.furnish()
	r.backup.Points = &backup.PointsStatus{Last: &backup.PointInfo{}}
	r.backup.Emptied = true
	r.remove("memories")
	r.remove("skills")
	for _, f := range r.expect("backup-shrunk lost:memories lost:skills") {
		if !strings.HasSuffix(f.Fix, "herma restore latest --home "+r.Root) {
			t.Errorf("%s: %s", f.ID, f.Fix)
		}
	}
}

func TestDamageToPointsIsToldAtOnce(t *testing.T) {
	r := newRig(t)
	r.furnish()
	r.backup.Points = &backup.PointsStatus{Every: 1, CurrentAt: r.now, Last: &backup.PointInfo{Problem: "a blob is gone"}}
	r.expect("points-failed")
	r.backup.Points.Last.Problem, r.backup.Points.Damage = "", &backup.Failure{At: r.now, Message: "a blob is gone"}
	if f := r.expect("points-damaged")[0]; f.Severity != finding.Serious {
		t.Errorf("%+v", f)
	}
}

func TestOldBackupsAreNoProblemWhileUpMakesItsFirst(t *testing.T) {
	r := newRig(t)
	old := r.now.Add(-3 * day)
	r.backup.Last, r.backup.CurrentAt = &backup.Info{}, old
	r.backup.Points = &backup.PointsStatus{Every: 60, Last: &backup.PointInfo{}, CurrentAt: old}
	isCatchingUp := true
	r.IsCatchingUp = func() bool { return isCatchingUp }
	r.Backups = func() *backup.Status {
		isCatchingUp = false // the work ends just after its status was read
		return &r.backup
	}
	r.expect("")
	r.expectNote(false, "points-old")
	r.expect("backup-old points-old")
	isCatchingUp = true // a restart does not end them
	r.expect("backup-old points-old")
}
