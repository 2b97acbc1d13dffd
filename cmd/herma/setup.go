package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/daemon"
	"herma/internal/hermes"
	"herma/internal/settings"
)

type setupOptions struct {
	yes, dryRun, uninstall                bool
	noGuard, noTrack, noLimits, noService bool

	every, dayUSD, chat, heartbeat, upload, listen string
	routes, owners, recipients                     []string
}

// setup is one run of 'herma setup'. It first makes a plan, and changes nothing before the last question is answered.
type setup struct {
	*app
	setupOptions
	ctx       context.Context
	questions *questions
	// unanswered is why the questions were broken off.
	unanswered error
	// shellGetenv stays the shell's while the proofs run with the service's variables.
	shellGetenv func(string) string
	chosen      []hermes.Home
	draft       *settings.Draft
	// steps carry the plan out.
	steps []func() error
	// manager is nil unless 'herma up' is to run as a service.
	manager *daemon.Manager
	// unwatched says that the installed service watches another home.
	unwatched error
	// startsService says that the service is to be started, or started anew.
	startsService bool
	// isUpByHand says that a 'herma up' runs which is not the service.
	isUpByHand bool
	report     setupReport
}

// setupReport is the JSON of 'herma setup'.
type setupReport struct {
	// OK says that nothing failed, and Ready that nothing is left to do either.
	OK      bool        `json:"ok"`
	Ready   bool        `json:"ready"`
	DryRun  bool        `json:"dryRun"`
	Changes []setupLine `json:"changes"`
	Kept    []setupLine `json:"kept"`
	Proofs  []proof     `json:"proofs"`
	ToDo    []string    `json:"todo"`
}

// A setupLine says something about one part, such as the guard.
type setupLine struct {
	Part string `json:"part"`
	Text string `json:"text"`
}

func (a *app) newSetup() *cobra.Command {
	var o setupOptions
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Turn everything on, and prove that it works",
		Long: `Ask a few questions, and then turn on the guard, tracking, restore points, limits, alerts and the service.
It ends with a test alert, a refused call and a trial restore, and says what is left to do.
It keeps the settings that you have made, unless a flag names them. It exits 1 if a step or a proof failed.`,
		Example: `  herma setup
  herma setup --dry-run
  herma setup --yes --notify ntfy://ntfy.example.org/my-topic --day-usd 10
  herma setup --remove`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.runSetup(o) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&o.yes, "yes", "y", false, "take the default for each question that no flag answers")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what --yes would change")
	flags.BoolVar(&o.uninstall, "remove", false, "take herma out of Hermes and remove the service; the data stays")
	flags.BoolVar(&o.noGuard, "no-guard", false, "do not install the guard")
	flags.BoolVar(&o.noTrack, "no-track", false, "do not turn tracking on")
	flags.StringVar(&o.every, "every", "", "the `TIME` between restore points, or off (default 1m)")
	flags.BoolVar(&o.noLimits, "no-limits", false, "do not set the proposed limits")
	flags.StringVar(&o.dayUSD, "day-usd", "", "allow this many `DOLLARS` a day")
	flags.StringVar(&o.chat, "chat", "", "send alerts through Hermes to this `PLATFORM`, or none (default: its home channel)")
	flags.StringArrayVar(&o.owners, "owner", nil, "let this `PLATFORM:ID` approve and pause from a chat")
	flags.StringArrayVar(&o.routes, "notify", nil, "send alerts to this `ADDRESS` too, such as ntfy://HOST/TOPIC")
	flags.StringVar(&o.heartbeat, "heartbeat", "", "call this `URL` each minute, for a dead-man's switch")
	flags.StringVar(&o.upload, "upload", "", "upload the daily backup, encrypted, to this `s3://BUCKET/FOLDER`")
	flags.StringArrayVar(&o.recipients, "recipient", nil, "encrypt the upload to this age `KEY` (default: a new one)")
	flags.BoolVar(&o.noService, "no-service", false, "do not install or start the service")
	flags.StringVar(&o.listen, "listen", "", "have the service serve the page on this `ADDR`")
	return a.withJSON(cmd)
}

func (a *app) runSetup(o setupOptions) (err error) {
	s := &setup{
		app:          a,
		setupOptions: o,
		ctx:          interruptible(),
		shellGetenv:  a.getenv,
		report:       setupReport{OK: true, DryRun: o.dryRun},
	}
	if !o.yes && !o.dryRun {
		if a.json || !a.canAsk() {
			return usagef("there is no terminal to ask on: add --yes to take the defaults, or --dry-run to see them")
		}
		s.questions = newQuestions(s.ctx, a, nil)
	}
	if s.chosen, err = a.homes(); err != nil {
		return err
	}
	switch {
	case o.uninstall:
		err = s.planRemoval()
	case !fsutil.IsDir(s.chosen[0].Dir):
		err = fmt.Errorf("there is no Hermes home at %s: run Hermes once, or name the home with --home", s.chosen[0].Dir)
	default:
		err = s.plan()
	}
	if s.unanswered != nil || err != nil {
		return fmt.Errorf("nothing was set up: %w", errors.Join(s.unanswered, err))
	}
	s.sayPlan()
	if !o.dryRun {
		for _, step := range s.steps {
			if err := step(); err != nil {
				return fmt.Errorf("%w\nThat is not done, nor what follows it. Mend it, and run this again", err)
			}
		}
	}
	if !o.dryRun && !o.uninstall {
		s.prove()
	}
	if s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	s.report.Ready = s.report.OK && len(s.report.ToDo) == 0 && !o.dryRun && !o.uninstall
	return a.result(s.report, s.report.OK, s.sayEnd)
}

// say prints a line, unless the output is JSON.
func (s *setup) say(format string, args ...any) {
	if !s.json {
		s.out.say(format, args...)
	}
}

// input asks for a line. Without a terminal, and for an empty line, it gives the default.
func (s *setup) input(question string) string {
	if s.questions == nil || s.unanswered != nil {
		return ""
	}
	var answer string
	answer, s.unanswered = s.questions.ask(question + " ")
	return answer
}

// agrees asks a question whose default is yes.
func (s *setup) agrees(question string) bool {
	for {
		answer := s.input(question + " [Y/n]")
		if answer == "" || isYes(answer) {
			return true
		}
		if strings.EqualFold(answer, "n") || strings.EqualFold(answer, "no") {
			return false
		}
	}
}

// change adds a line to the plan, and the steps that make it true.
func (s *setup) change(part, text string, steps ...func() error) {
	s.report.Changes, s.steps = append(s.report.Changes, setupLine{part, text}), append(s.steps, steps...)
}

func (s *setup) keep(part, text string) { s.report.Kept = append(s.report.Kept, setupLine{part, text}) }

func (s *setup) toDo(format string, args ...any) {
	s.report.ToDo = lists.AppendNew(s.report.ToDo, fmt.Sprintf(format, args...))
}

// homesWhere returns the chosen homes of which something is true.
func (s *setup) homesWhere(is func(hermes.Home) bool) []hermes.Home {
	return slices.DeleteFunc(slices.Clone(s.chosen), func(home hermes.Home) bool { return !is(home) })
}

// changeHomes plans the same step for each of some homes.
func (s *setup) changeHomes(part, text string, homes []hermes.Home, do func(hermes.Home) error) {
	for _, home := range homes {
		s.change(part, text+" "+home.Dir, func() error {
			if err := do(home); err != nil {
				return fmt.Errorf("%s: %s %s: %w", part, text, home.Dir, err)
			}
			return nil
		})
	}
}

func (s *setup) sayPlan() {
	list := func(title string, lines []setupLine) {
		if len(lines) > 0 && !s.json {
			s.out.line("")
			s.out.lineIn(bold, title)
			for _, line := range lines {
				s.out.field(line.Part, line.Text)
			}
		}
	}
	list("Kept as it is", s.report.Kept)
	list(map[bool]string{true: "Would change", false: "Changing"}[s.dryRun], s.report.Changes)
	if len(s.report.Changes) == 0 {
		s.say("\nThere is nothing to change.")
	}
	_ = s.out.flush() // the next write reports the error
}

func (s *setup) sayEnd() {
	if len(s.report.ToDo) > 0 {
		s.out.line("")
		s.out.lineIn(bold, "Still to do")
		sayEach(s.out, "  - %s", s.report.ToDo)
	}
	s.out.line("")
	switch {
	case s.dryRun:
		s.out.line("This was a dry run: nothing was changed.")
	case s.uninstall:
		s.out.line("The record, the backups and the settings stay in %s.", s.store.Dir())
	case !s.report.OK:
		s.out.lineIn(red, "Do not leave Hermes alone yet: mend what failed, and run 'herma setup' again.")
	case !s.report.Ready:
		s.out.line("Run 'herma setup' again to check what you have done. 'herma open' opens the page.")
	default:
		s.out.lineIn(green, "What you chose is on. 'herma open' opens the page.")
	}
}
