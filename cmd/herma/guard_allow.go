package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/guard/rules"
	"herma/internal/hermes"
)

func (a *app) exceptions() guard.Exceptions {
	return guard.Exceptions{Store: a.store.Dir(), Now: a.now}
}

func (a *app) newGuardAllow() *cobra.Command {
	var scope rules.Exception
	var duration time.Duration
	var remove string
	cmd := &cobra.Command{
		Use:   "allow",
		Short: "Make a narrow exception to what the guard asks about",
		Long: `Let calls pass that the guard would ask about. All the flags that you give must fit. An exception holds at once,
in every profile or that of --profile. It lifts no block, except that --host opens one private address to the web tools.

'herma guard log' and 'herma guard replay' print the narrowest exception for each call.`,
		Example: `  herma guard allow --command 'git push --force origin preview-*' --for 7d
  herma guard allow --folder ~/exports --rule delete
  herma guard exceptions`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"command", "folder", "job", "host", "rule", "remove"} {
				// An empty variable in a script must not widen the exception.
				if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
					return usagef("--%s is empty", name)
				}
			}
			if remove == "" {
				return a.addException(scope, duration)
			}
			if scope != (rules.Exception{}) || duration > 0 {
				return usagef("--remove takes only the id of an exception")
			}
			removed, err := a.exceptions().Remove(remove)
			if err != nil {
				return err
			}
			return a.result(removed, true, func() { a.out.line("Removed: %s", removed.Line()) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&scope.Command, "command", "", "only this command; in a `SHAPE`, * stands for part of a word")
	flags.StringVar(&scope.Folder, "folder", "", "only files in this `DIR`, and commands that run in it")
	flags.StringVar(&scope.Job, "job", "", "only in the cron job with this `NAME` or id")
	flags.StringVar(&scope.Host, "host", "", "only requests to, and commands on, the `HOST`")
	flags.StringVar(&scope.Rule, "rule", "", "only under the rule of this `NAME`")
	flags.Var(length{&duration}, "for", "end it after this long, such as 2h or 30d")
	flags.StringVar(&remove, "remove", "", "end the exception with this `ID`")
	return a.withJSON(cmd)
}

func (a *app) addException(scope rules.Exception, duration time.Duration) (err error) {
	scope.Host = strings.ToLower(scope.Host)
	if rest, isInHome := strings.CutPrefix(scope.Folder+"/", "~/"); isInHome {
		scope.Folder = filepath.Join(hermes.UserHome(a.getenv), rest)
	}
	if scope.Folder != "" {
		if scope.Folder, err = filepath.Abs(scope.Folder); err != nil {
			return err
		}
	}
	if err := scope.Check(); err != nil {
		return usageError{err}
	}
	if scope.Job != "" || a.selection.Profile != "" {
		homes, err := a.homes()
		if err == nil && scope.Job != "" {
			job, findErr := limits.FindJob(homes, scope.Job)
			scope.Job, err = job.ID, findErr
		}
		if err != nil {
			return err
		}
	}
	if err := a.refuseHardline(scope); err != nil {
		return err
	}
	added, err := a.exceptions().Add(scope, a.selection.Profile, duration)
	if err != nil {
		return err
	}
	return a.result(added, true, func() {
		a.out.line(
			"Added the exception %s, %s. 'herma guard allow --remove %s' ends it.",
			added.ID,
			expiry(added.Until),
			added.ID,
		)
	})
}

// refuseHardline fails for a command that would be blocked all the same.
func (a *app) refuseHardline(scope rules.Exception) error {
	policy := rules.Policy{}
	if settings, err := a.guardSettings(); err == nil && settings.Policy.Broken == "" {
		policy = settings.Policy
	}
	if j := policy.Command(scope.Command, "").Except([]rules.Exception{scope}, scope.Job); j.Level == rules.Block {
		return fmt.Errorf("no exception lifts the rule %s: %s", j.Rule, j.Reason)
	}
	return nil
}

func expiry(until time.Time) string {
	if until.IsZero() {
		return "with no end"
	}
	return "until " + minute(until)
}

func (a *app) newGuardExceptions() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "exceptions",
		Short:   "List the exceptions that 'herma guard allow' has made",
		Example: "  herma guard exceptions",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			all, err := a.exceptions().List()
			if err != nil {
				return err
			}
			return a.result(all, true, func() {
				if len(all) == 0 {
					a.err.say("There are no exceptions. 'herma guard allow' makes one.")
				}
				for _, e := range all {
					a.out.line("%s  %s, in %s", a.out.paint(bold, e.ID), expiry(e.Until), cmp.Or(e.Profile, "every profile"))
					a.out.line("  %s", e.Line())
				}
			})
		},
	})
}
