package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/health"
	"herma/internal/view/report"
)

const apportionedRemark = "Hermes keeps one total for a session, so that of a longer one is split by its activity."

func (a *app) newStats() *cobra.Command {
	var v view
	var by string
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Add up tokens and cost by day, model, source, project, host, job or profile",
		Example: `  herma stats --since 30d
  herma stats --by model --price prices.yaml`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.runStats(&v, by) },
	}
	cmd.Flags().StringVar(&by, "by", "day", "group by this `KEY`: "+strings.Join(report.Groupings, ", "))
	a.filterFlags(cmd, &v.filter)
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runStats(v *view, by string) error {
	if !slices.Contains(report.Groupings, by) {
		return usagef("--by takes one of %s, not %q", strings.Join(report.Groupings, ", "), by)
	}
	l, err := a.list(v)
	if err != nil {
		return err
	}
	stats := report.StatsOf(l.sessions, v.filter, by, time.Local)
	unnamed := "(unknown)"
	if by == "job" {
		unnamed = "(no job)"
		a.nameJobs(stats.Groups)
	}
	if a.json {
		return cmp.Or(a.out.json(stats), l.incomplete)
	}
	if stats.Total.Sessions == 0 {
		a.sayEmpty(l)
		return l.incomplete
	}
	var rows [][]any
	groups := slices.Concat(stats.Groups, []report.Group{{Key: "total", Totals: stats.Total}})
	for _, g := range groups {
		key := cmp.Or(g.Key, unnamed)
		if g.Name != "" {
			key += " " + words.Clip(g.Name, 30)
		}
		if g.Apportioned {
			key += " *"
		}
		rows = append(rows, append([]any{key, words.Grouped(g.Sessions)}, spendCells(g.Spend)...))
	}
	a.out.table(append([]string{strings.ToUpper(by), ">SESSIONS"}, spendHeadings...), rows)
	if slices.ContainsFunc(groups, func(g report.Group) bool { return g.Apportioned }) {
		a.out.lineIn(dim, "* "+apportionedRemark)
	}
	if stats.Total.UnpricedTokens > 0 {
		unpriced := words.Plural(stats.Total.UnpricedTokens, "token")
		a.out.lineIn(dim, "The cost leaves out "+unpriced+" of unknown price; see --price.")
	}
	return l.incomplete
}

func (a *app) nameJobs(groups []report.Group) {
	checker, _, err := a.checker(a.settings().Prices)
	if err != nil {
		return // the record outlives its home
	}
	jobs, _ := checker.Jobs()
	for i, group := range groups {
		if j := slices.IndexFunc(jobs, func(job health.Job) bool { return job.ID == group.Key }); j >= 0 {
			groups[i].Name = jobs[j].Name
		}
	}
}
