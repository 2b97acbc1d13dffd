package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/record/ingest"
	"herma/internal/share/fleet"
	"herma/internal/share/relay"
)

// upFleet is the part of "up" that pushes and pulls.
type upFleet struct {
	push, pull []string
	host       string
	every      time.Duration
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
	args = slices.Concat(flagArgs("--push", f.push...), flagArgs("--pull", f.pull...))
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
func (f *upFleet) open(a *app) (keepers []*fleet.Keeper, err error) {
	for i, address := range slices.Concat(f.push, f.pull) {
		remote, err := a.remote(address, relay.MaxTTL)
		if err != nil {
			return nil, err
		}
		if remote.IsLink {
			return nil, usagef("--push and --pull take a bucket or a relay, not a link")
		}
		keeper := &fleet.Keeper{Remote: remote, Every: f.every, Done: a.syncLogger(remote.Name)}
		if i < len(f.push) {
			if keeper.Host, err = hostName(f.host); err != nil {
				return nil, err
			}
		}
		keepers = append(keepers, keeper)
	}
	return keepers, nil
}

// syncLogger tells of the first round with a remote, and after it of new sessions, notes and new problems.
func (a *app) syncLogger(remote string) func(*fleet.Report, []string) {
	var told news
	first := true
	return func(r *fleet.Report, problems []string) {
		lines := slices.Clone(problems)
		if r != nil {
			if first || r.Statuses[fleet.Pulled] > 0 {
				a.log("%s: %s", remote, moved(r))
			}
			first = false
			for _, session := range r.Sessions {
				if session.Note != "" && session.Status != ingest.Failed {
					lines = append(lines, session.ID+": "+session.Note)
				}
			}
		}
		for _, line := range told.of(lines) {
			a.log("%s", line)
		}
	}
}
