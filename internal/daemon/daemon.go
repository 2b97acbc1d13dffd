// Package daemon is "herma up": the background jobs, the page beside them, and the service that starts it all.
//
// Every job runs on base/jobs, so one that fails, panics or hangs stops neither the others nor the page.
package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/base/lists"
	"herma/internal/base/serve"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/share/fleet"
	"herma/internal/view/index"
	"herma/internal/web"
)

// A Daemon is the work that "herma up" keeps doing.
type Daemon struct {
	Watcher *follow.Watcher
	// Backups is nil if no daily backup is made.
	Backups *Keeper
	// Points is nil if no restore points are saved, whatever the settings say.
	Points *PointKeeper
	// Remotes push to or pull from one place each.
	Remotes []*fleet.Keeper
	// Monitor is nil if health is not checked.
	Monitor *Monitor
	// Crashed is told of a job that panicked or overran its deadline.
	Crashed func(error)
}

// Serve runs the jobs, and the page with these options, until the context ends. It fills in what the jobs know.
func (d *Daemon) Serve(ctx context.Context, endpoint *serve.Endpoint, page web.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	all := d.jobs(ctx)
	page.Addr, page.Homes = endpoint.Addr(), d.Watcher.Databases
	page.Problems = func() []string { return slices.Concat(d.Watcher.Problems(), d.syncProblems(), crashes(all)) }
	if d.Backups != nil {
		page.Backup = d.Backups.Status
	}
	if d.Monitor != nil {
		d.informChecker(all)
		page.Health, page.Metrics = d.Monitor.Report, d.Monitor.Metrics
		defer d.Monitor.Notifier.Wait()
	}
	server := serve.Start(web.New(page), endpoint)
	context.AfterFunc(server.Running, cancel)
	jobs.Run(ctx, all...)
	return server.Stop()
}

// informChecker lets the checks see how the other jobs fare.
func (d *Daemon) informChecker(all []*jobs.Job) {
	checker := d.Monitor.Checker
	checker.Lag, checker.Sync, checker.Crashes = d.Watcher.Lag, d.syncProblems, func() []string { return crashes(all) }
	if d.Backups != nil {
		checker.Backups = d.Backups.Status
	}
}

// jobs lists the background jobs. A new kind of job is added here.
func (d *Daemon) jobs(stop context.Context) []*jobs.Job {
	var syncing []*jobs.Job
	for _, remote := range d.Remotes {
		syncing = append(syncing, remote.Job())
	}
	indexing := index.Of(d.Watcher.Importer.Store).Job()
	indexing.Asleep = true
	// Nothing is pushed or indexed before the first import, because that takes new secrets out of the record.
	afterFirstImport := sync.OnceFunc(func() {
		indexing.Wake()
		for _, job := range syncing {
			job.Wake()
		}
	})
	tell := d.Watcher.Done
	d.Watcher.Done = func(report *ingest.Report, err error) {
		tell(report, err)
		if err == nil {
			afterFirstImport()
		}
	}
	all := append([]*jobs.Job{d.Watcher.Job(), indexing, indexingJob(d.Watcher.Importer.Store.Dir())}, syncing...)
	var keeping []*jobs.Job
	if d.Backups != nil {
		keeping = append(keeping, d.Backups.Job())
	}
	if d.Points != nil {
		keeping = append(keeping, d.Points.Jobs()...)
	}
	all = append(all, keeping...)
	if d.Monitor != nil {
		d.Monitor.Checker.IsCatchingUp = isAtFirstRun(keeping)
		pulses := lists.Map(d.Remotes, func(remote *fleet.Keeper) *jobs.Job { return remote.PulseJob(d.Monitor.pulse) })
		all = slices.Concat(all, pulses, d.Monitor.jobs(stop, pulses))
	}
	for _, job := range all {
		job.Crashed = d.Crashed
	}
	return all
}

// isAtFirstRun returns a test of whether one of these jobs, which start now, has yet to end once. One that hangs does not
// count for long.
func isAtFirstRun(all []*jobs.Job) func() bool {
	const longest = 10 * time.Minute
	began := time.Now()
	return func() bool {
		return time.Since(began) < longest && slices.ContainsFunc(all, func(job *jobs.Job) bool { return job.Last().At.IsZero() })
	}
}

func (d *Daemon) syncProblems() (problems []string) {
	for _, remote := range d.Remotes {
		problems = append(problems, remote.Problems()...)
	}
	return problems
}

// crashes tells of the jobs that could not report for themselves.
func crashes(all []*jobs.Job) (problems []string) {
	for _, job := range all {
		if err := job.Last().Err; errors.Is(err, jobs.ErrCrashed) {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

// Sync pushes and pulls once, and reports whether all went well.
func (d *Daemon) Sync(ctx context.Context) (ok bool) {
	ok = true
	for _, remote := range d.Remotes {
		if remote.Round(ctx) != nil || len(remote.Problems()) > 0 {
			ok = false
		}
	}
	return ok
}

// Check checks health once, sends the alerts, and exchanges health with the remotes.
// The error says which alert or heartbeat did not get out.
func (d *Daemon) Check(ctx context.Context) error {
	d.informChecker(nil)
	exchange := func(isPush bool) {
		for _, remote := range d.Remotes {
			if isPush == (remote.Host != "") {
				_ = remote.Pulse(ctx, d.Monitor.pulse, 0) // Problems has the error
			}
		}
	}
	exchange(false)
	err := d.Monitor.Round(ctx)
	exchange(true)
	return err
}
