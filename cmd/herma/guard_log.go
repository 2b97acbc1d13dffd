package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/view/report"
)

func (a *app) newGuardLog() *cobra.Command {
	var since time.Time
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "List the calls that were blocked or asked about",
		Example: "  herma guard log --since 7d",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			activity, err := guard.ReadLog(a.store, since, a.selection.Profile)
			if activity.Unreadable > 0 {
				a.err.say("herma: warning: %s of %s cannot be read", words.Plural(activity.Unreadable, "line"),
					a.store.GuardLogPath())
			}
			switch {
			case err != nil:
				return err
			case a.json:
				return a.out.json(activity)
			case len(activity.Entries) == 0:
				a.err.say("The guard has stopped nothing. 'herma guard status' says whether it is installed.")
			default:
				a.out.guardLog(activity.Entries)
			}
			return nil
		},
	}
	cmd.Flags().Var(moment{&since, a.now}, "since", "only since then: 7d, 12h or 2026-03-01")
	return a.withJSON(cmd)
}

var guardHeadings = []string{"WHEN", "SESSION", "OUTCOME", "RULE", "CALL"}

func guardRow(e guard.Entry) []any {
	return []any{minute(e.At), cmp.Or(e.Session, "-"), e.Outcome, e.Rule, words.Clip(e.Subject, 200)}
}

// guardLog prints the entries, and how each refused call could be allowed. A terminal would cut that off the table,
// while a script expects one line for each entry.
func (p *printer) guardLog(entries []guard.Entry) {
	var allowLines []string
	var rows [][]any
	for _, e := range entries {
		row := guardRow(e)
		if e.Allow != "" && e.Outcome != guard.Approved && p.terminal {
			allowLines = lists.AppendNew(allowLines, e.Allow)
		} else if e.Allow != "" && e.Outcome != guard.Approved {
			row[len(row)-1] = fmt.Sprintf("%s  # to allow it: %s", row[len(row)-1], e.Allow)
		}
		rows = append(rows, row)
	}
	p.table(guardHeadings, rows)
	if len(allowLines) > 0 {
		p.line("")
		p.line("To allow one of them from now on:")
	}
	sayEach(p, "  %s", allowLines)
}

// guardStatus is the guard's part of the morning view.
func (p *printer) guardStatus(a guard.Activity) {
	if len(a.Entries) > 0 {
		p.line("")
		p.lineIn(bold, fmt.Sprintf("The guard stopped %s, of %s that it did not simply allow",
			words.Plural(a.Stopped, "call"), words.Grouped(a.Stopped+a.Flagged)))
		p.table(guardHeadings, lists.Map(a.Entries[:min(5, len(a.Entries))], guardRow))
	}
}

func (a *app) newGuardReplay() *cobra.Command {
	var v view
	cmd := &cobra.Command{
		Use:     "replay",
		Short:   "Show what the guard would have stopped in the record",
		Example: "  herma guard replay --since 30d",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runGuardReplay(&v) },
	}
	a.filterFlags(cmd, &v.filter)
	return a.withJSON(cmd)
}

// replayGuard judges the calls of the listed sessions.
func (a *app) replayGuard(l *listing, since time.Time) (r guard.Replayed, err error) {
	by, err := a.guardRules()
	if err != nil {
		return r, err
	}
	for _, s := range slices.Backward(report.WithoutLost(l.sessions)) {
		if err := r.Add(by, a.store, s, since); err != nil {
			a.err.say("herma: session %s: %s", s.ID, err)
			l.incomplete = errReported
		}
	}
	r.Propose()
	return r, nil
}

func replayInWords(r guard.Replayed) string {
	return fmt.Sprintf("Of %s, the guard would have blocked %s and asked about %s.", words.Plural(r.Calls, "tool call"),
		words.Grouped(r.Blocks), words.Grouped(r.Asks))
}

func (a *app) runGuardReplay(v *view) error {
	l, err := a.list(v)
	if err != nil {
		return err
	}
	r, err := a.replayGuard(l, v.filter.Since)
	if err != nil {
		return err
	}
	if a.json {
		return cmp.Or(a.out.json(r), l.incomplete)
	}
	if len(l.sessions) == 0 {
		a.sayEmpty(l)
		return l.incomplete
	}
	rows := lists.Map(r.Flagged, func(f guard.Flagged) []any {
		return []any{minute(f.At), f.Session, f.Seq, f.Level, f.Rule, words.Clip(f.Subject, 200)}
	})
	if len(rows) > 0 {
		a.out.table([]string{"WHEN", "SESSION", ">EVENT", "VERDICT", "RULE", "CALL"}, rows)
	}
	a.out.line("%s", replayInWords(r))
	if len(r.Proposals) > 0 {
		a.out.line("")
		a.out.line("To allow those that were meant:")
	}
	const mostProposals = 20
	for _, proposal := range r.Proposals[:min(mostProposals, len(r.Proposals))] {
		a.out.line("  %s  # %s", proposal.Line, words.Plural(proposal.Calls, "call"))
	}
	if len(r.Proposals) > mostProposals {
		a.out.line("--json has all %d.", len(r.Proposals))
	}
	return l.incomplete
}
