package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/finding"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
)

const goesOn = "Calls in flight, side calls such as titles and summaries, script jobs and background processes go on."

// marked is the result of a command that sets a mark.
type marked struct {
	// OK says that the mark reaches each Hermes that herma can see.
	OK bool `json:"ok"`
	limits.Mark
	Findings []finding.Finding `json:"findings"`
}

// setMark sets a pause or a stop, and calls it done only if Hermes will heed it.
func (a *app) setMark(homes []hermes.Home, kind limits.Kind, name string, length time.Duration, done func(limits.Mark)) error {
	mark, err := a.brakes().Set(kind, name, length)
	if err != nil {
		return fmt.Errorf("the %s is not set: %w", kind, err)
	}
	findings := guard.CheckBrakes(homes, a.store)
	return a.result(marked{OK: hold(findings), Mark: mark, Findings: findings}, hold(findings), func() {
		if hold(findings) {
			done(mark)
		} else {
			a.out.lineIn(red, fmt.Sprintf("The %s is set, but Hermes may go on.", kind))
		}
		a.sayFindings(findings)
	})
}

// pausesInWords says of each pause what it holds, and how to end it.
func (a *app) pausesInWords(pauses []limits.Mark) (lines []string) {
	homes, _ := a.brakedHomes() // without them a job goes by its id
	for _, pause := range pauses {
		lines = append(lines, a.brakes().PauseInWords(pause, homes...)+": '"+limits.ResumeCommand(pause)+"' ends that")
	}
	return lines
}

// pauseName is the name of the pause that the flags choose, and the homes that it concerns.
func (a *app) pauseName(cmd *cobra.Command, job string) (string, []hermes.Home, error) {
	homes, err := a.brakedHomes()
	if a.selection.Profile != "" {
		homes, err = a.homes()
	}
	switch {
	case err != nil:
		return "", nil, err
	case cmd.Flags().Changed("job"):
		found, err := limits.FindJob(homes, job)
		if found.Script && cmd.Name() == "pause" {
			err = fmt.Errorf("%s is a script job, which no plugin sees: run 'hermes cron pause %s'", job, found.ID)
		}
		return limits.JobMark(found.ID), homes, err
	case a.selection.Profile != "":
		return limits.ProfileMark(homes[0].Profile), homes, nil
	}
	return "", homes, nil
}

func (a *app) newPause() *cobra.Command {
	var job string
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Refuse all model and tool calls until 'herma resume'",
		Long: `Refuse all model and tool calls, in every profile and across restarts. Each turn ends at its next call, with a
reply that names the pause.

` + goesOn,
		Example: "  herma pause\n  herma pause --for 1h\n  herma pause --profile work",
		Args:    takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, homes, err := a.pauseName(cmd, job)
			if err != nil {
				return err
			}
			return a.setMark(homes, limits.Pause, name, duration, func(pause limits.Mark) {
				until := "until '" + limits.ResumeCommand(pause) + "'"
				if duration > 0 {
					until = "until " + minute(pause.Until)
				}
				a.out.line("Paused %s %s.", cmp.Or(job, a.selection.Profile, "Hermes"), until)
				a.out.line(goesOn)
			})
		},
	}
	cmd.Flags().Var(length{&duration}, "for", "resume by itself after this long, such as 30m or 2d")
	cmd.Flags().StringVar(&job, "job", "", "pause only the cron job with this `NAME` or id")
	return a.withJSON(cmd)
}

func (a *app) newResume() *cobra.Command {
	var job string
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End every pause, or that of one job or profile",
		Example: "  herma resume\n  herma resume --profile work",
		Args:    takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			brakes, name := a.brakes(), limits.JobMark(job)
			// A job that was paused and then deleted is known only by the id in its pause.
			if !slices.ContainsFunc(brakes.Marks(limits.Pause), func(m limits.Mark) bool { return m.Name == name }) {
				name, _, err = a.pauseName(cmd, job)
			}
			if err != nil {
				return err
			}
			var result struct {
				Ended []limits.Mark `json:"ended"`
				Left  []limits.Mark `json:"left"`
			}
			result.Ended, result.Left, err = brakes.Remove(limits.Pause, name)
			if err != nil {
				return err
			}
			return a.result(result, true, func() {
				if len(result.Ended) > 0 {
					a.out.line("The pause is ended.")
				} else {
					a.out.line("There was no such pause.")
				}
				for _, pause := range a.pausesInWords(result.Left) {
					a.out.line("Still, %s.", pause)
				}
			})
		},
	}
	cmd.Flags().StringVar(&job, "job", "", "resume only the cron job with this `NAME` or id")
	return a.withJSON(cmd)
}

func (a *app) newStop() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "stop ID",
		Short: "End one run and its subagents at their next call",
		Long: `End the run that is under way in a session, and its subagents, at their next model or tool call. The session
can be resumed. ID is a session, as in 'herma ls', or a cron job that is running. Without it, the open sessions are listed.`,
		Example: "  herma stop 22726f",
		Args:    takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			homes, err := a.brakedHomes()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.askWhichRun(homes)
			}
			id, isOpen, err := limits.FindRun(homes, args[0])
			if err != nil {
				return err
			}
			return a.setMark(homes, limits.Stop, id, limits.StopLength, func(limits.Mark) {
				if isOpen {
					a.out.line("Any run under way in %s ends at its next call, and so do its subagents.", id)
				} else {
					a.out.line("Hermes has closed %s already. Any subagent that it left ends at its next call.", id)
				}
			})
		},
	})
}

// askWhichRun lists the open sessions that were last active, and fails.
func (a *app) askWhichRun(homes []hermes.Home) error {
	const most = 10
	open, _, _ := limits.OpenSessions(homes) // the list is only a hint
	var rows [][]any
	for _, s := range open[:min(most, len(open))] {
		rows = append(rows, []any{s.ID, minute(s.LastActive()), s.Source})
	}
	if len(rows) > 0 {
		a.err.table([]string{"OPEN SESSION", "ACTIVE", "SOURCE"}, rows)
	}
	return usagef("stop needs the id of a session; 'herma pause' stops them all")
}
