package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/guard/approvals"
	"herma/internal/hermes"
)

func (a *app) approvals() approvals.Queue { return approvals.Queue{Store: a.store.Dir(), Now: a.now} }

// chatFlag is given by the plugin, for /herma.
func chatFlag(cmd *cobra.Command, inChat *bool) {
	cmd.Flags().BoolVar(inChat, "chat", false, "write for a chat")
	_ = cmd.Flags().MarkHidden("chat") // it has just been added
}

func (a *app) newApprovals() *cobra.Command {
	var inChat bool
	cmd := &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the calls that wait for your approval",
		Long: `List the calls that were refused because nobody could be asked, as in a cron job, and your answers that still hold.
'herma approve ID' and 'herma deny ID' answer one.`,
		Example: "  herma approvals",
		Args:    takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			all, err := a.approvals().List()
			if len(args) == 1 {
				var one approvals.Request
				one, err = a.approvals().Find(args[0])
				all = []approvals.Request{one}
			}
			if err != nil {
				return err
			}
			all = slices.DeleteFunc(
				all,
				func(r approvals.Request) bool { return cmp.Or(a.selection.Profile, r.Profile) != r.Profile },
			)
			return a.result(all, true, func() { a.printRequests(all, inChat) })
		},
	}
	chatFlag(cmd, &inChat)
	return a.withJSON(cmd)
}

func (a *app) printRequests(all []approvals.Request, inChat bool) {
	const mostInChat = 3
	if len(all) == 0 {
		a.err.say("Nothing waits for approval.")
		return
	}
	isAnswered := func(r approvals.Request) int { return map[bool]int{true: 1}[r.State != approvals.Waiting] }
	slices.SortStableFunc(all, func(x, y approvals.Request) int { return isAnswered(x) - isAnswered(y) })
	for i, r := range all {
		if i > 0 && (!inChat || i <= mostInChat) {
			a.out.line("")
		}
		if inChat && i >= mostInChat {
			a.out.line("%s is %s: /herma approvals %s", r.ID, r.State, r.ID)
			continue
		}
		a.out.lineIn(bold, fmt.Sprintf("%s  %s, %s; tried %s, last at %s", r.ID, r.State, expiry(r.Until),
			words.Plural(r.Attempts, "time"), minute(r.LastAt)))
		a.printDetails(r, inChat)
	}
	if all[0].State == approvals.Waiting {
		program := map[bool]string{true: "/herma", false: "herma"}[inChat]
		a.out.line("")
		a.out.line("Answer with '%s approve ID' or '%s deny ID'.", program, program)
	}
}

func (a *app) printDetails(r approvals.Request, inChat bool) {
	if !inChat {
		for _, line := range r.Details() {
			a.out.line("  %s", line)
		}
		return
	}
	text, isWhole := r.ForChat()
	a.out.line("%s", safe(text))
	if !isWhole {
		a.out.line("It is too long for a chat, so it can be approved only in a terminal.")
	}
}

// answered is the result of 'herma approve'.
type answered struct {
	approvals.Request
	// HermesRefuses says that Hermes's own check will stop the call all the same.
	HermesRefuses bool `json:"hermesRefuses"`
	// Ran says that the job was run again, and Used that this run made the call.
	Ran  bool `json:"ran"`
	Used bool `json:"used"`
}

const hermesRefusesToo = `But Hermes's own check flags this call too, and refuses it in cron. herma cannot lift that.
To leave such calls to herma, set approvals.cron_mode to approve and security.approval.mode to ask in Hermes's config.yaml.`

func (a *app) newApprove() *cobra.Command {
	var always, run, inChat bool
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a call that waits run once, at its next attempt",
		Long: `Let a call that 'herma approvals' lists run once, at its next attempt. The approval covers exactly that command, folder
and job, and the scripts that it runs as they were. It lapses a day after the job's next run is due.`,
		Example: "  herma approvals",
		Args:    takes(1, 1, "the id of a request, as in 'herma approvals'"),
		RunE: func(_ *cobra.Command, args []string) error {
			state := map[bool]approvals.State{true: approvals.Always, false: approvals.Approved}[always]
			return a.approve(interruptible(), args[0], state, run, inChat)
		},
	}
	cmd.Flags().BoolVar(&always, "always", false, "approve every such attempt, until 'herma deny ID'")
	cmd.Flags().BoolVar(&run, "run", false, "run the cron job again now")
	chatFlag(cmd, &inChat)
	return a.withJSON(cmd)
}

func (a *app) approve(ctx context.Context, id string, state approvals.State, run, inChat bool) error {
	r, err := a.approvals().Find(id)
	if err != nil {
		return err
	}
	if _, isWhole := r.ForChat(); inChat && !isWhole {
		return fmt.Errorf("nothing was approved: a chat cannot show all of it. Run 'herma approvals %s' in a terminal", r.ID)
	}
	job, hasJob := r.CronJob()
	if run && !hasJob {
		return errors.New("nothing was approved: there is no cron job to run again. Leave --run out")
	}
	if r, err = a.approvals().Answer(r.ID, state, job.NextRun); err != nil {
		return err
	}
	result := answered{Request: r, HermesRefuses: guard.Load(hermes.At(r.Home), a.getenv).HermesRefuses(r)}
	if !a.json {
		a.sayApproved(result, inChat)
	}
	mayRun := hasJob && !result.HermesRefuses
	if mayRun && !run && !a.json && a.canAsk() {
		run = a.confirm(ctx, "run the job again now", "no") == nil
	} else if mayRun && !run && !a.json {
		a.out.line("To run the job again now: %sherma approve %s --run%s", map[bool]string{true: "/"}[inChat], r.ID,
			map[bool]string{true: " --always"}[state == approvals.Always])
	}
	if mayRun && run {
		result.Ran = true
		if result.Used, err = a.approvals().RunJob(ctx, r, a.getenv); err != nil {
			return fmt.Errorf("it is approved, but: %w", err)
		}
	}
	return a.result(result, !result.HermesRefuses && result.Ran == result.Used, func() {
		if result.Used {
			a.out.line("The job ran again, and the guard let the call through. 'herma jobs' says how the run ended.")
		} else if result.Ran {
			a.out.line("Hermes was told to run the job, but the call has not been made again. The approval still holds.")
		}
	})
}

func (a *app) sayApproved(result answered, inChat bool) {
	if result.State == approvals.Always {
		a.out.line("Approved %s for every attempt, until you deny it.", result.ID)
	} else {
		a.out.line("Approved %s for one attempt, until %s.", result.ID, minute(result.Until))
	}
	a.printDetails(result.Request, inChat)
	if result.HermesRefuses {
		a.out.lineIn(red, block(hermesRefusesToo))
	}
	_ = a.out.flush() // the next write reports the error
}

func (a *app) newDeny() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a call that waits, or take an approval back",
		Long:    "Refuse a call that 'herma approvals' lists, or take its approval back. For a week it is not queued again.",
		Example: "  herma approvals",
		Args:    takes(1, 1, "the id of a request, as in 'herma approvals'"),
		RunE: func(_ *cobra.Command, args []string) error {
			r, err := a.approvals().Answer(args[0], approvals.Denied, time.Time{})
			if err != nil {
				return err
			}
			return a.result(r, true, func() { a.out.line("Denied %s. It is not queued again until %s.", r.ID, minute(r.Until)) })
		},
	})
}
