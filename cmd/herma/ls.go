package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

func (a *app) newLs() *cobra.Command {
	var v view
	var limit uint
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the recorded sessions, the latest first",
		Example: `  herma ls --since 7d --source cron
  herma ls --failed
  herma ls --project billing --json`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("limit") && a.out.terminal && !a.json {
				limit = 30
			}
			return a.runLs(&v, int(limit))
		},
	}
	a.filterFlags(cmd, &v.filter)
	cmd.Flags().StringVar(&v.filter.Job, "job", "", "only the runs of the cron job with this `NAME` or id")
	cmd.Flags().BoolVar(&v.filter.Failed, "failed", false, "only sessions whose last turn died on an error or got no reply")
	cmd.Flags().UintVarP(&limit, "limit", "n", 0, "list at most `N`; 0 lists all (default: 30 on a terminal, else all)")
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runLs(v *view, limit int) error {
	v.window.Latest, v.filter.Job = limit, a.jobID(v.filter.Job)
	l, err := a.list(v)
	if err != nil {
		return err
	}
	shown := l.sessions
	if limit > 0 {
		shown = shown[:min(limit, len(shown))]
	}
	switch {
	case a.json:
		return cmp.Or(a.out.json(shown), l.incomplete)
	case len(shown) == 0:
		a.sayEmpty(l)
	default:
		a.out.sessions(withHosts(shown))
		_ = a.out.flush()
		more := len(l.sessions) - len(shown)
		if v.window.Latest > 0 {
			more += l.unread
		}
		if more > 0 {
			a.err.say("%s more: add --limit 0", words.Grouped(more))
		}
	}
	return l.incomplete
}

// withHosts puts its machine before the name of each session that was pulled.
func withHosts(sessions []report.Session) []report.Session {
	sessions = slices.Clone(sessions)
	for i, s := range sessions {
		if s.Host != store.LocalHost {
			sessions[i].Title = "[" + s.Host + "] " + s.Name()
		}
	}
	return sessions
}
