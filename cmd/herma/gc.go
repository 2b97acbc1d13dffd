package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/record/ingest"
	"herma/internal/view/report"
)

func (a *app) newGc() *cobra.Command {
	var r removal
	var age string
	cmd := &cobra.Command{
		Use:   "gc --older-than WHEN",
		Short: "Remove old sessions from the record",
		Long: `Remove, as 'herma rm' does, every session that was last active before a time, in the record and in Hermes.
A session that is used again afterwards is recorded again. One that has a tag is spared: see 'herma tag'.`,
		Example: `  herma gc --older-than 90d --dry-run
  herma gc --older-than 90d`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			var before time.Time
			// Elsewhere "3m" is three minutes. Someone who meant months would lose everything.
			if (moment{&before, a.now}).Set(age) != nil || strings.HasSuffix(age, "m") {
				return usagef("gc needs --older-than with hours, days, weeks, years or a date, such as 90d or 2026-03-01")
			}
			a.err.say("Sessions last active before %s:", minute(before))
			return a.runGc(before, r)
		},
	}
	cmd.Flags().StringVar(&age, "older-than", "", "last active before `WHEN`: 90d or 2026-03-01")
	r.flags(cmd)
	return a.withJSON(cmd)
}

func (a *app) runGc(before time.Time, r removal) error {
	r.idleSince = slices.MinFunc([]time.Time{a.now(), before}, time.Time.Compare)
	l, err := a.oldSessions(before)
	if err != nil {
		return err
	}
	if len(l.sessions) > 0 && !r.yes && !r.dryRun {
		if err := a.confirmRemoval(l.sessions); err != nil {
			return err
		}
		// A chat may have been used while the question stood.
		still, err := a.oldSessions(before)
		if err != nil {
			return err
		}
		l.sessions = slices.DeleteFunc(l.sessions, func(s report.Session) bool {
			return !slices.ContainsFunc(still.sessions, func(old report.Session) bool { return old.ID == s.ID })
		})
		r.yes = true
	}
	return a.remove(l, r)
}

// oldSessions lists the sessions that are known to have been idle since a time.
func (a *app) oldSessions(before time.Time) (*listing, error) {
	lag, err := a.lag(ingest.Unsigned)
	if err != nil {
		return nil, fmt.Errorf("nothing was removed, because the record could not catch up with Hermes: %w", err)
	}
	a.sayLag(lag)
	l, err := a.listStored()
	if err != nil {
		return nil, fmt.Errorf("nothing was removed, because the tags cannot be read: %w", err)
	}
	l.sessions = report.IdleSince(l.sessions, before, lag.Behind)
	return l, nil
}
