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
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/running"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
)

// A rig is a home with a real database, a store, and a clock that the test moves.
type rig struct {
	*Checker
	t      *testing.T
	db     *hermestest.DB
	now    time.Time
	backup backup.Status
	// runner is the process of the runs that are added, and report the last that expect saw.
	runner running.Process
	report Report
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, db: hermestest.New(t, "0.20.0"), now: time.Date(2026, 3, 20, 12, 0, 0, 0, time.Local)}
	r.db.Now, r.db.Step = float64(r.now.Unix()-60), 0.01
	r.runner.PID = os.Getpid()
	r.restart(store.New(t.TempDir()), filepath.Dir(r.db.Path))
	return r
}

// restart forgets all that is not on the disk.
func (r *rig) restart(st *store.Store, root string) {
	getenv := func(string) string { return "" }
	r.Checker = &Checker{
		Store: st, Root: root, Getenv: getenv, Now: func() time.Time { return r.now },
		Homes:   func() ([]hermes.Home, error) { return hermes.FindAll(hermes.Selection{Dir: root}, getenv) },
		Backups: func() *backup.Status { return &r.backup },
		Prices:  func() settings.Prices { return nil },
		Alerts:  func() []finding.Finding { return nil },
	}
}

// later moves the clock, and asks again as a new command would.
func (r *rig) later(span time.Duration) {
	r.now = r.now.Add(span)
	r.restart(r.Store, r.Root)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.Root, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o600))
}

func (r *rig) remove(name string) { r.must(os.RemoveAll(filepath.Join(r.Root, name))) }

func (r *rig) ago(span time.Duration) string { return r.now.Add(-span).Format(time.RFC3339) }

func (r *rig) epochAgo(span time.Duration) string { return fmt.Sprintln(r.now.Add(-span).Unix()) }

// job is an hourly job that is in order, unless the changes say otherwise.
func (r *rig) job(id string, changes hermestest.Fields) hermestest.Fields {
	job := hermestest.Fields{
		"id": id, "name": "name of " + id, "enabled": true, "state": "scheduled", "last_status": "ok",
		"schedule": hermestest.Fields{"kind": "interval"}, "last_run_at": r.ago(time.Minute), "next_run_at": r.ago(-100 * day),
	}
	for key, value := range changes {
		job[key] = value
	}
	return job
}

func (r *rig) jobs(jobs ...hermestest.Fields) {
	r.write("cron/jobs.json", hermestest.JSON(hermestest.Fields{"jobs": jobs}))
}

// run adds to the scheduler's list a run that took a minute, or goes on.
func (r *rig) run(job, status string, startedAgo time.Duration) {
	r.must(os.MkdirAll(filepath.Join(r.Root, "cron"), 0o700))
	path := filepath.Join(r.Root, "cron", "executions.db")
	if _, err := os.Stat(path); err != nil {
		r.write("cron/executions.db", "")
	}
	db := hermestest.Open(r.t, path)
	defer db.Close()
	end := r.ago(startedAgo - time.Minute)
	if status == "running" {
		end = ""
	}
	db.Exec("CREATE TABLE IF NOT EXISTS executions(job_id, status, error, claimed_at, finished_at, pid, process_started_at)")
	db.Exec("INSERT INTO executions VALUES (?, ?, ?, ?, ?, ?, ?)", job, status, "error of "+job, r.ago(startedAgo), end,
		r.runner.PID, int64(r.runner.Start))
}

// gateway has the test's own process stand for a gateway that started an hour ago.
func (r *rig) gateway(platforms hermestest.Fields) {
	if runtime.GOOS != "linux" {
		r.t.Skip("only on Linux does a pid file prove that its process runs")
	}
	self, _ := running.ProcessOf(os.Getpid())
	r.write("gateway.pid", hermestest.JSON(hermestest.Fields{"pid": os.Getpid(), "start_time": self.Start}))
	r.write("gateway_state.json", hermestest.JSON(hermestest.Fields{
		"gateway_state": "running", "platforms": platforms, "pid": os.Getpid(), "start_time": self.Start,
	}))
	r.write("gateway-starts.log", r.epochAgo(time.Hour))
}

func (r *rig) killGateway() {
	const dead = `{"gateway_state": "running", "pid": 1, "start_time": 123456789}`
	r.write("gateway.pid", dead)
	r.write("gateway_state.json", dead)
}

// expectUnknown says whether the last check could not judge these problems.
func (r *rig) expectUnknown(want bool, ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		if r.report.CannotTell(id) != want {
			r.t.Errorf("%s: want unknown to be %v, and these are: %v", id, want, r.report.Unknown)
		}
	}
}

// expectNote says whether the last check made this note.
func (r *rig) expectNote(want bool, id string) {
	r.t.Helper()
	if slices.ContainsFunc(r.report.Findings, func(f finding.Finding) bool { return f.ID == id && !f.IsProblem() }) != want {
		r.t.Errorf("%s: want noted to be %v, in %+v", id, want, r.report.Findings)
	}
}

func (r *rig) record() {
	homes, _ := r.Homes()
	importer := ingest.Importer{Store: r.Store, Now: r.Now}
	_, err := importer.Import(r.t.Context(), ingest.DatabasesOf(homes), homes, ingest.Options{})
	r.must(err)
}

// expect checks, and compares the ids of the problems. The machine's own disk does not count.
func (r *rig) expect(ids string) []finding.Finding {
	r.t.Helper()
	r.Refresh(r.t.Context(), WhenAsked)
	report := r.Check(r.t.Context())
	r.report = report
	problems := slices.DeleteFunc(report.Problems(), func(f finding.Finding) bool { return f.Check == "disk" })
	got := lists.Map(problems, func(f finding.Finding) string { return f.ID })
	slices.Sort(got)
	if strings.Join(got, " ") != ids {
		r.t.Fatalf("want [%s], got %v\n%+v", ids, got, problems)
	}
	for _, f := range report.Findings {
		quotesTheAgent := strings.Contains(f.Anonymous+f.Fix, "name of")
		if !slices.Contains(Kinds(), f.Check) || f.Since.IsZero() || f.Fix == "" || quotesTheAgent {
			r.t.Errorf("this finding breaks a promise: %+v", f)
		}
	}
	return problems
}
