package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/record/ledger"
	"herma/internal/settings"
)

func (a *app) newLimits() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "limits",
		Short: "Show what is used and left of each spending limit",
		Long: `Show what is used and left of each limit, and exit 1 if the limits do not hold. Set them in herma's config.yaml:

    limits:
      day: {usd: 10, tokens: 5000000}
      month: {usd: 150}
      run: {tokens: 500000, minutes: 30}
      jobs: {morning-brief: {run: {usd: 0.50}}}
      profiles: {work: {day: {usd: 5}}}
      repeats: 8

A limit stops the model call itself. It cannot stop side calls such as titles and summaries, which it counts if Hermes
saves them, nor back ends that bypass Hermes's middleware, script jobs or background processes.`,
		Example: "  herma limits suggest\n  herma limits",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runLimits() },
	}
	cmd.AddCommand(a.newLimitsSuggest(), a.newLimitsReplay(), a.newLimitsLift())
	return a.withJSON(cmd)
}

type limitsResult struct {
	OK bool `json:"ok"`
	limits.Status
}

func (a *app) limitsResult(brakes *limits.Brakes) (result limitsResult, err error) {
	homes, err := a.brakedHomes()
	if err != nil {
		return result, err
	}
	result.Status = brakes.Status(homes)
	if brakes.AreOn() {
		result.Findings = append(guard.CheckBrakes(homes, a.store), result.Findings...)
	}
	result.OK = hold(result.Findings) && !slices.ContainsFunc(result.Limits, func(u limits.Use) bool { return u.Incomplete })
	return result, nil
}

func (a *app) runLimits() error {
	brakes := a.brakes()
	result, err := a.limitsResult(brakes)
	if err != nil {
		return err
	}
	return a.result(result, result.OK, func() {
		switch {
		case len(result.Limits) > 0:
			a.printUses(result.Status)
		case brakes.Mistake() != nil:
			a.out.lineIn(red, "No limit could be read from "+a.configPath()+".")
		default:
			a.out.line("No limits are set in %s. 'herma limits suggest' proposes some.", a.configPath())
		}
		for _, pause := range a.pausesInWords(result.Pauses) {
			a.out.field("paused", pause)
		}
		var stops []string
		for _, stop := range result.Stops {
			stops = append(stops, fmt.Sprintf("%s  %s: %s", minute(stop.At), cmp.Or(stop.JobName, stop.Session), stop.Reason))
		}
		a.out.fields("stopped", stops)
		// The lines above have told the rest.
		a.sayFindings(slices.DeleteFunc(result.Findings, func(f finding.Finding) bool { return f.Check != limits.Check }))
	})
}

func (a *app) configPath() string { return settings.Path(a.store.Dir()) }

func (a *app) printUses(s limits.Status) {
	var rows [][]any
	for _, use := range s.Limits {
		used, left, state := limits.Amount(use.Unit, use.Used), limits.Amount(use.Unit, use.Left), ""
		switch {
		case !use.LiftedUntil.IsZero():
			state = "lifted until " + minute(use.LiftedUntil)
		case use.Session != "":
			state = "latest runs: most in " + use.Session
		case use.Period == settings.Run:
			state = "for each run"
		case use.Reached:
			state = "reached, until " + minute(use.Resets)
		}
		if use.Incomplete && !use.Reached {
			used, left = used+"+", "unknown"
		}
		if use.Period == settings.Run && use.Session == "" {
			used, left = "-", "-"
		}
		rows = append(rows, []any{use.Name, limits.Amount(use.Unit, use.Max), used, left, state})
	}
	a.out.table([]string{"LIMIT", ">MAX", ">USED", ">LEFT", ""}, rows)
	a.out.line("")
	a.out.field("today", spendInWords(*s.Today, s.Unpriced))
	a.out.field("month", spendInWords(*s.Month, s.Unpriced))
	a.out.field("timezone", s.Timezone)
}

// spendInWords takes whether some tokens may lack a price, which then is not called zero.
func spendInWords(s ledger.Spend, unpriced bool) string {
	dollars := limits.Amount(settings.USD, s.USD)
	if unpriced && s.USD == 0 {
		dollars = "cost unknown"
	} else if unpriced {
		dollars = "at least " + dollars
	}
	return fmt.Sprintf("%s, %s tokens, %s", words.Plural(s.Calls, "model call"), compact(s.Tokens), dollars)
}

func (a *app) newLimitsLift() *cobra.Command {
	duration, end := time.Hour, false
	cmd := &cobra.Command{
		Use:   "lift [NAME]",
		Short: "Make an exception from one limit, or from all, for a while",
		Long: `Make an exception for a while. Spending is still counted. NAME is a limit as 'herma limits' lists it, a beginning
of one such as day, or a job or profile that has limits. Without NAME, all limits are lifted.`,
		Example: "  herma limits lift day.usd --for 2h\n  herma limits lift --end",
		Args:    takes(0, 1, ""),
		RunE:    func(_ *cobra.Command, args []string) error { return a.runLift(cmp.Or(args...), duration, end) },
	}
	cmd.Flags().Var(length{&duration}, "for", "how long the exception lasts (default 1h)")
	cmd.Flags().BoolVar(&end, "end", false, "end the exception now")
	cmd.MarkFlagsMutuallyExclusive("for", "end")
	return a.withJSON(cmd)
}

func (a *app) runLift(name string, duration time.Duration, end bool) error {
	brakes := a.brakes()
	var ended []limits.Mark
	var err error
	if name != "" || !end {
		name, _, err = limits.LiftName(brakes.Limits(), name)
	}
	if err == nil && end {
		ended, _, err = brakes.Remove(limits.Lift, name)
	} else if err == nil {
		_, err = brakes.Set(limits.Lift, name, duration)
	}
	if err != nil {
		return err
	}
	lifts := brakes.Marks(limits.Lift)
	return a.result(lifts, true, func() {
		if len(ended) > 0 {
			a.out.line("The lift is ended.")
		} else if end {
			a.out.line("There was no such lift.")
		}
		for _, lift := range lifts {
			_, lifted, _ := limits.LiftName(brakes.Limits(), lift.Name) // its limits may have been taken out
			a.out.line("Lifted until %s: %s.", minute(lift.Until), cmp.Or(strings.Join(lifted, ", "), lift.Name))
		}
		for _, pause := range a.pausesInWords(brakes.Marks(limits.Pause)) {
			a.out.line("Still, %s.", pause)
		}
	})
}
