package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/report"
)

func (a *app) newGc() *cobra.Command {
	var r removal
	var before time.Time
	cmd := &cobra.Command{
		Use:     "gc --older-than WHEN",
		Short:   "Remove old sessions from the record",
		Long:    "Remove, as 'herma rm' does, every session that was last active before a time.",
		Example: "  herma gc --older-than 90d --dry-run\n  herma gc --older-than 90d",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			if before.IsZero() {
				return usagef("gc needs --older-than, such as --older-than 90d")
			}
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
	cmd.Flags().Var(moment{&before, a.now}, "older-than", "last active before then: 90d or 2026-03-01")
	r.flags(cmd)
	return cmd
}
