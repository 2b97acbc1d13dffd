package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/guard/limits"
	"herma/internal/view/report"
)

// withHistory makes a command that works on the recorded model calls of the last 30 days.
func (a *app) withHistory(cmd *cobra.Command, run func([]limits.PastCall) error) *cobra.Command {
	var v view
	var since time.Time
	cmd.Args = takes(0, 0, "")
	cmd.RunE = func(*cobra.Command, []string) error {
		homes, err := a.brakedHomes()
		if err != nil {
			return err
		}
		l, err := a.list(&v)
		if err != nil {
			return err
		}
		from := cmp.Or(since, a.now().AddDate(0, 0, -30))
		calls, err := a.brakes().History(a.store, report.WithoutLost(l.sessions), homes, from)
		return cmp.Or(run(calls), err, l.incomplete)
	}
	cmd.Flags().Var(moment{&since, a.now}, "since", "look at the calls since then: 7d or 2026-03-01 (default 30d)")
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) newLimitsSuggest() *cobra.Command {
	return a.withHistory(&cobra.Command{
		Use:   "suggest",
		Short: "Propose limits from the record",
		Long: `Print a limits section for herma's config.yaml. It allows twice a busy day, twice an average month and twice a
large run. Runs that looped are left out. Nothing is changed.`,
		Example: "  herma limits suggest --since 90d",
	}, func(calls []limits.PastCall) error {
		s := limits.Suggest(calls, a.now(), a.brakes().Zone())
		return a.result(s, true, func() {
			a.out.line("# From %s on %s. For %s:", words.Plural(s.Runs, "run"), words.Plural(s.Days, "day"), a.configPath())
			if s.Looping > 0 {
				a.out.line("# Left out as loops: %s.", words.Plural(s.Looping, "run"))
			}
			if s.Unpriced {
				a.out.line("# Some tokens have no price, so there is no limit in dollars.")
			}
			sayEach(a.out, "%s", s.YAML())
		})
	})
}

func (a *app) newLimitsReplay() *cobra.Command {
	return a.withHistory(&cobra.Command{
		Use:   "replay",
		Short: "Show what the limits would have stopped in the record",
		Long: `Show which recorded runs the limits would have stopped. If none are set, the suggested ones are tried. Hermes keeps
only a session's totals, so each of its calls is given an equal share, and the figures are estimates.`,
		Example: "  herma limits replay --since 30d",
	}, func(calls []limits.PastCall) error {
		tried := a.brakes().Limits()
		if len(tried) == 0 {
			a.err.say("No limits are set, so these are the ones that 'herma limits suggest' proposes.")
			tried = limits.Suggest(calls, a.now(), a.brakes().Zone()).Limits
		}
		r := limits.Replay(calls, tried, a.brakes().Zone())
		return a.result(r, true, func() {
			var rows [][]any
			for _, stop := range r.Stops {
				rows = append(rows, []any{minute(stop.At), stop.Session, stop.Brake, spendInWords(stop.Saved, r.Unpriced)})
			}
			if len(rows) > 0 {
				a.out.table([]string{"STOPPED AT", "SESSION", "LIMIT", "SAVED, ABOUT"}, rows)
				a.out.line("")
			}
			a.out.line("%s in %s.", words.Plural(len(r.Stops), "stop"), words.Plural(r.Runs, "run"))
			a.out.field("spent", spendInWords(r.Spent, r.Unpriced))
			a.out.field("saved", spendInWords(r.Saved, r.Unpriced))
		})
	})
}
