// Package daemon is "herma up": the background jobs, the page beside them, and the service that starts it all.
//
// Every job runs on base/jobs, so one that fails, panics or hangs stops neither the others nor the page.
package daemon

import (
	"context"
	"errors"
	"sync"

	"herma/internal/base/jobs"
	"herma/internal/base/serve"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/share/fleet"
	"herma/internal/web"
)

// A Daemon is the work that "herma up" keeps doing.
type Daemon struct {
	Watcher *follow.Watcher
	// Backups is nil if no daily backup is made.
	Backups *Keeper
	// Remotes push to or pull from one place each.
	Remotes []*fleet.Keeper
	// Crashed is told of a job that panicked or overran its deadline.
	Crashed func(error)
}

// Serve runs the jobs, and the page with these options, until the context ends. It fills in what the jobs know.
func (d *Daemon) Serve(ctx context.Context, endpoint *serve.Endpoint, page web.Options) error {
	all := d.jobs()
	page.Addr, page.Homes = endpoint.Addr(), d.Watcher.Databases
	page.Problems = func() []string { return d.problems(all) }
	if d.Backups != nil {
		page.Backup = d.Backups.Status
	}
	server := serve.Start(web.New(page), endpoint)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(server.Running, cancel)
	jobs.Run(ctx, all...)
	return server.Stop()
}

// jobs lists the background jobs. A new kind of job is added here.
func (d *Daemon) jobs() []*jobs.Job {
	var syncing []*jobs.Job
	for _, remote := range d.Remotes {
		syncing = append(syncing, remote.Job())
	}
	// Nothing is pushed before the first import, because that takes new secrets out of the record.
	startSyncing := sync.OnceFunc(func() {
		for _, job := range syncing {
			job.Wake()
		}
	})
	tell := d.Watcher.Done
	d.Watcher.Done = func(report *ingest.Report, err error) {
		tell(report, err)
		if err == nil {
			startSyncing()
		}
	}
	all := append([]*jobs.Job{d.Watcher.Job()}, syncing...)
	if d.Backups != nil {
		all = append(all, d.Backups.Job())
	}
	for _, job := range all {
		job.Crashed = d.Crashed
	}
	return all
}

// problems is what the page shows of the jobs. The backup has a line of its own there.
func (d *Daemon) problems(all []*jobs.Job) (problems []string) {
	problems = append(problems, d.Watcher.Problems()...)
	for _, remote := range d.Remotes {
		problems = append(problems, remote.Problems()...)
	}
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
