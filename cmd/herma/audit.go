package main

import (
	"context"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/health"
	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/settings"
)

func (a *app) newAudit() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "audit",
		Short: "Is this home fit to run unattended?",
		Long: `Check the guard, approvals, webhook secrets, allowlists, file modes, stray secrets, settings that
Hermes ignores, and the last backup, and name the serious findings of 'herma health'.
It changes nothing, and exits 1 on a serious finding.`,
		Example: `  herma audit
  herma audit --profile work --json`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			r, err := a.audit(func(home hermes.Home) error { return plugin.Try(context.Background(), home) })
			if err != nil {
				return err
			}
			if checker, _, err := a.checker(settings.Load(a.store.Dir()).Prices); err == nil {
				checker.ReadOnly = true
				checker.Refresh(context.Background(), health.WhenAsked)
				r.Include(checker.Check(context.Background()).Findings)
			}
			return a.result(r, r.OK, func() { a.out.audit(r) })
		},
	})
}

func (a *app) audit(guard func(hermes.Home) error) (audit.Report, error) {
	homes, err := a.homes()
	if err != nil {
		return audit.Report{}, err
	}
	if !fsutil.Reachable(homes[0].Dir) {
		return audit.Report{}, a.noDatabase(homes[0])
	}
	audit := audit.Audit{Getenv: a.getenv, Now: a.now(), Guard: guard}
	if b, err := a.backups(); err == nil {
		if last := b.Status().Last; last != nil {
			audit.LastBackup = last.Created
		}
	}
	return audit.Run(homes), nil
}

func (p *printer) audit(r audit.Report) {
	p.findings(r.Findings, nil)
	if r.OK {
		p.lineIn(green, "Nothing serious was found.")
	} else {
		p.lineIn(red, "This home is not fit to run unattended.")
	}
}
