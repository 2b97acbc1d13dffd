package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/report"
)

func (a *app) newGc() *cobra.Command {
	var r removal
	var age string
	cmd := &cobra.Command{
		Use:     "gc --older-than WHEN",
		Short:   "Remove old sessions from the record",
		Long:    "Remove, as 'herma rm' does, every session that was last active before a time.",
		Example: "  herma gc --older-than 90d --dry-run\n  herma gc --older-than 90d",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			var before time.Time
			// Elsewhere "3m" is three minutes. Someone who meant months would lose everything.
			if (moment{&before, a.now}).Set(age) != nil || strings.HasSuffix(age, "m") {
				return usagef("gc needs --older-than with hours, days, weeks, years or a date, such as 90d or 2026-03-01")
			}
			a.err.say("Sessions last active before %s:", minute(before))
			l, err := a.list(&view{})
			if err != nil {
				return err
			}
			// A log whose times cannot be read is not known to be old.
			l.sessions = slices.DeleteFunc(l.sessions, func(s report.Session) bool {
				return !s.LastActiveAt.Before(before) || s.LastActiveAt.Unix() <= 0
			})
			return a.remove(l, r)
		},
	}
	cmd.Flags().StringVar(&age, "older-than", "", "last active before `WHEN`: 90d or 2026-03-01")
	r.flags(cmd)
	return cmd
}
