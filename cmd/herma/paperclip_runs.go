package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/paperclip"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/verify"
)

// runs lists the recorded runs. The error is errReported if some could not be read.
func (a *app) runs() ([]*paperclip.Run, error) {
	runs, problems := a.adapter().Runs()
	sayEach(a.err, "herma: %s", problems)
	return runs, failIf(len(problems) > 0)
}

// selects reports whether the user's text is empty, a thing's name, its id, or a start or an end of that.
func selects(text, name, id string) bool {
	const shortestPart = 4
	isPartOfID := len(text) >= shortestPart && (strings.HasPrefix(id, text) || strings.HasSuffix(id, text))
	return text == "" || text == id || isPartOfID || strings.EqualFold(text, name)
}

func (a *app) newPaperclipRuns() *cobra.Command {
	var issue, agent string
	cmd := &cobra.Command{
		Use:   "runs [RUN]",
		Short: "List Paperclip's runs, with their sessions in the record",
		Example: `  herma paperclip runs
  herma paperclip runs --issue ACM-12
  herma paperclip runs --agent Ada --json`,
		Args: takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			all, incomplete := a.runs()
			var rows [][]any
			runs := slices.DeleteFunc(slices.Clone(all), func(r *paperclip.Run) bool {
				return !selects(cmp.Or(args...), "", r.ID) || !selects(issue, r.Issue, r.IssueID) ||
					!selects(agent, r.Agent, r.AgentID)
			})
			for _, r := range runs {
				session := "-"
				for i := range r.Logs {
					session = r.Logs[0].ID
					r.Logs[i].Closing = nil // only verify needs it
				}
				rows = append(rows, []any{
					fmt.Sprintf("%.8s", r.ID), minute(r.StartedAt), cmp.Or(r.Agent, r.AgentID), cmp.Or(r.Issue, r.IssueID, "-"),
					r.Outcome, compact(r.Tokens), money(r.Spend), session,
				})
			}
			switch {
			case a.json:
				return cmp.Or(a.out.json(runs), incomplete)
			case len(all) == 0:
				a.err.say("No Paperclip run is recorded in %s yet. 'herma paperclip install' sets the adapter up.",
					a.store.Dir())
			case len(runs) == 0:
				a.err.say("None of the %s matches.", words.Plural(len(all), "recorded run"))
			default:
				a.out.table([]string{"RUN", "STARTED", "AGENT", "ISSUE", "OUTCOME", ">TOKENS", ">COST", "SESSION"}, rows)
			}
			return incomplete
		},
	}
	cmd.Flags().StringVar(&issue, "issue", "", "only runs on this `ISSUE`: its identifier, such as ACM-12, or its id")
	cmd.Flags().StringVar(&agent, "agent", "", "only runs of this `AGENT`: its name or its id")
	return a.withJSON(cmd)
}

func (a *app) newPaperclipVerify() *cobra.Command {
	var head string
	cmd := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that the record still leads to a run's head hash",
		Long: `Work out again the head hash that each of the run's sessions had when the run ended. That holds after
later runs have added to the session. With --head, it must also be the hash that Paperclip shows for
the run, which somebody who can write only to herma's folder cannot change.`,
		Example: `  herma paperclip verify 06835516
  herma paperclip verify 06835516 --head HASH`,
		Args: takes(1, 1, "a run's id"),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.verifyRun(args[0], eventlog.Hash(strings.ToLower(head)))
		},
	}
	cmd.Flags().StringVar(&head, "head", "", "the `HASH` in the run's result in Paperclip")
	return a.withJSON(cmd)
}

func (a *app) verifyRun(name string, head eventlog.Hash) error {
	runs, _ := a.runs()
	ids := lists.Map(runs, func(run *paperclip.Run) string { return run.ID })
	id, err := store.Match(name, ids)
	if errors.Is(err, store.ErrNoSession) {
		return fmt.Errorf("no run matches %q: 'herma paperclip runs' lists them", name)
	}
	if err != nil {
		return err
	}
	run := runs[slices.Index(ids, id)]
	if len(run.Logs) == 0 {
		return fmt.Errorf("run %s has no session in the record, so there is nothing to verify", id)
	}
	var results []verify.Result
	for i, log := range run.Logs {
		problem := a.adapter().Verify(log)
		if i == 0 && head != "" && head != log.Head {
			problem = fmt.Errorf("the run's head is %s, not %s", log.Head, head)
		}
		result := verify.Result{ID: log.ID}
		result.OK, result.Events, result.Head = problem == nil, log.Events, log.Head
		if problem != nil {
			result.Problem = problem.Error()
			err = errReported
		}
		results = append(results, result)
	}
	if a.json {
		return cmp.Or(a.out.json(map[string]any{"ok": err == nil, "runId": id, "logs": results}), err)
	}
	a.out.verdicts(results, false)
	return err
}
