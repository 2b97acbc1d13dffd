package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/share/fleet"
	"herma/internal/share/relay"
)

// upFleet is the part of "up" that pushes and pulls.
type upFleet struct {
	push, pull []string
	host       string
	every      time.Duration
	keepers    []*fleet.Keeper
}

func (f *upFleet) flags(cmd *cobra.Command) {
	f.every = 10 * time.Second
	cmd.Flags().StringArrayVar(&f.push, "push", nil, "keep pushing the record to this `REMOTE`, as 'herma push' does")
	cmd.Flags().StringArrayVar(&f.pull, "pull", nil, "keep pulling from this `REMOTE`, so that the page shows the fleet")
	hostFlag(cmd, &f.host)
	cmd.Flags().Var(span{&f.every}, "sync-every", "the pause between two pushes or pulls")
}

func (f *upFleet) wanted() bool { return len(f.push)+len(f.pull) > 0 }

// args repeats the flags for the service of --install.
func (f *upFleet) args() (args []string, err error) {
	for _, address := range f.push {
		args = append(args, "--push", address)
	}
	for _, address := range f.pull {
		args = append(args, "--pull", address)
	}
	if len(f.push) > 0 { // a laptop's name changes with its network
		if f.host, err = hostName(f.host); err != nil {
			return nil, err
		}
		args = append(args, "--host", f.host)
	}
	if f.wanted() {
		args = append(args, "--sync-every", f.every.String())
	}
	return args, nil
}

// open checks the remotes, without connecting.
func (f *upFleet) open(a *app, st *store.Store) error {
	for i, address := range slices.Concat(f.push, f.pull) {
		remote, err := a.remote(st, address, relay.MaxTTL)
		if err != nil {
			return err
		}
		if remote.IsLink {
			return usagef("--push and --pull take a bucket or a relay, not a link")
		}
		keeper := &fleet.Keeper{Remote: remote, Every: f.every, Done: a.moveLogger(remote.Name)}
		if i < len(f.push) {
			if keeper.Host, err = hostName(f.host); err != nil {
				return err
			}
		}
		f.keepers = append(f.keepers, keeper)
	}
	return nil
}

func (f *upFleet) round(ctx context.Context) (err error) {
	for _, keeper := range f.keepers {
		if !keeper.Round(ctx) {
			err = errReported
		}
	}
	return err
}

// start sets the keepers going after the watcher's first round, which takes out any secret that is new.
func (f *upFleet) start(ctx context.Context, running *sync.WaitGroup, watcher *follow.Watcher) {
	done := watcher.Done
	begin := sync.OnceFunc(func() {
		for _, keeper := range f.keepers {
			running.Go(func() { keeper.Run(ctx) })
		}
	})
	watcher.Done = func(report *ingest.Report, err error) {
		done(report, err)
		if err == nil {
			begin()
		}
	}
}

func (f *upFleet) problems() (problems []string) {
	for _, keeper := range f.keepers {
		problems = append(problems, keeper.Problems()...)
	}
	return problems
}

// moveLogger tells of the first round, and after it of new sessions, notes and new problems.
func (a *app) moveLogger(remote string) func(*fleet.Report, []string) {
	var told []string
	first := true
	return func(r *fleet.Report, problems []string) {
		a.logging.Lock()
		defer a.logging.Unlock()
		clock, news := a.err.paint(dim, a.now().Format(time.TimeOnly)), slices.Clone(problems)
		if r != nil {
			if first || r.Statuses[fleet.Pulled] > 0 {
				a.err.say("%s %s: %s", clock, remote, moved(r))
			}
			for _, session := range r.Sessions {
				if session.Note != "" && session.Status != ingest.Failed {
					news = append(news, session.ID+": "+session.Note)
				}
			}
			first = false
		}
		for _, line := range news {
			if !slices.Contains(told, line) {
				a.err.say("%s %s", clock, line)
			}
		}
		told = news
	}
}
