package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/health"
	"herma/internal/health/notify"
	"herma/internal/hermes"
	"herma/internal/record/ingest"
	"herma/internal/settings"
)

type healthOptions struct {
	view
	recheck, accept, metrics bool
}

func (a *app) newHealth() *cobra.Command {
	var o healthOptions
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Is anything wrong right now?",
		Long: `Check cron jobs, the gateway, runs, the database, the home and herma itself, in every profile.
It exits 1 on a warning or a serious finding. 'herma up' makes the same checks, and sends alerts.`,
		Example: `  herma health
  herma health --recheck --json
  herma health --accept`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			if o.metrics && a.json {
				return usagef("--metrics and --json do not go together")
			}
			return a.runHealth(&o)
		},
	}
	cmd.Flags().BoolVar(&o.recheck, "recheck", false, "run the costly checks again, however fresh their results are")
	cmd.Flags().BoolVar(&o.accept, "accept", false, "take what is gone from the home, and each silent host, as meant")
	cmd.Flags().BoolVar(&o.metrics, "metrics", false, "print metrics for Prometheus, and exit 0 whatever they say")
	o.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runHealth(o *healthOptions) error {
	ctx := interruptible()
	prices, err := o.prices(settings.Load(a.store.Dir()))
	if err != nil {
		return err
	}
	checker, notifier, err := a.checker(prices)
	if err != nil {
		return err
	}
	if o.accept {
		if err := checker.Accept(); err != nil {
			return err
		}
	}
	lag := lagInWords(a.lag(ingest.Unsigned))
	checker.Lag = func() []string { return lag }
	urgency := health.WhenAsked
	if o.recheck {
		urgency = health.Regardless
	}
	checker.Refresh(ctx, urgency)
	r := checker.Check(ctx)
	r.Muted = notifier.Muted(r.Findings)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if o.metrics {
		_, err := unbuffered{a.out}.Write([]byte(checker.Metrics(r)))
		return err
	}
	return a.result(r, r.OK, func() {
		a.out.findings(r.Findings, r.Muted)
		a.out.healthVerdict(r)
	})
}

// checker returns the checker of the selected homes, and their notifier.
func (a *app) checker(prices settings.Prices) (*health.Checker, *notify.Notifier, error) {
	chosen, root, err := hermes.Locate(a.selection, a.getenv)
	if err := cmp.Or(a.storeErr, err); err != nil {
		return nil, nil, err
	}
	// A profile that does not exist is a mistake on the command line. A root that does not is a finding.
	homes, err := a.homes()
	if len(homes) == 0 {
		return nil, nil, err
	}
	if !chosen.IsProfile() && a.selection.Profile == "" {
		root = chosen.Dir
	}
	backups, err := a.backups()
	if err != nil {
		return nil, nil, err
	}
	var only string
	if chosen.IsProfile() || a.selection.Profile != "" {
		only = homes[0].Profile
	}
	notifier := notify.New(a.store.Dir(), health.Dir(a.store, root), homes[0], a.getenv, a.now)
	notifier.Link = a.pageLink
	return &health.Checker{
		Store: a.store, Root: root, Only: only, Homes: a.homes, Getenv: a.getenv, Now: a.now,
		Backups: func() *backup.Status { return new(backups.Status()) },
		Prices:  func() settings.Prices { return prices },
		Alerts:  func() []finding.Finding { return notifier.Findings(false) },
	}, notifier, nil
}

// glanceAtHealth is for the commands that show health beside their own work. It runs no costly check.
// lag is what they found of the record. A command that has not caught up passes nil, and then nothing is saved.
// The report is nil if there is no home to check.
func (a *app) glanceAtHealth(prices settings.Prices, lag func() []string) *health.Report {
	checker, notifier, err := a.checker(prices)
	if err != nil {
		return nil
	}
	checker.Lag, checker.ReadOnly = lag, lag == nil || a.store.ChangedAt().IsZero()
	r := checker.Check(context.Background())
	r.Muted = notifier.Muted(r.Findings)
	return &r
}

var severityColours = map[finding.Severity]style{finding.Serious: red, finding.Warning: yellow, finding.Note: dim}

// findings prints those of health or of an audit.
func (p *printer) findings(findings []finding.Finding, muted map[string]time.Time) {
	for _, f := range findings {
		if f.Profile != "" && f.Profile != "default" {
			f.Problem = "profile " + f.Profile + ": " + f.Problem
		}
		p.line("%s %s", p.paint(severityColours[f.Severity], fmt.Sprintf("%-7s", f.Severity)), f.Problem)
		if f.Detail != "" {
			p.line("        %s", f.Detail)
		}
		p.line("        %s", p.paint(dim, "fix: "+f.Fix))
		if f.ID == "" || !f.IsProblem() {
			continue
		}
		facts := "since " + minute(f.Since) + ", id " + f.ID
		if until, isMuted := muted[f.ID]; isMuted {
			facts += ", muted until " + minute(until)
		}
		p.line("        %s", p.paint(dim, facts))
	}
}

// healthVerdict also says how old the costly checks are, since the verdict rests on them.
func (p *printer) healthVerdict(r health.Report) {
	switch {
	case !r.OK:
		p.lineIn(red, words.Plural(len(r.Problems()), "problem")+" found.")
	case slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Check == "record-none" }):
		p.lineIn(yellow, "The runs were not checked, since nothing is recorded yet. No problem was found in the rest.")
	default:
		p.lineIn(green, "No problem was found.")
	}
	var oldest time.Duration
	for _, cached := range r.Cached {
		if cached.CheckedAt.IsZero() {
			p.lineIn(dim, "The database and the record have not been read through yet: 'herma health' does that.")
			return
		}
		oldest = max(oldest, r.CheckedAt.Sub(cached.CheckedAt))
	}
	if oldest >= time.Minute {
		age := strings.TrimSuffix(oldest.Round(time.Minute).String(), "0s")
		p.lineIn(dim, "The database and the record were read through up to "+age+" ago: 'herma health --recheck' does it now.")
	}
}
