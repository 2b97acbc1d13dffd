package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/view/report"
	"herma/internal/view/timeline"
)

type replayOptions struct {
	at                     int
	hasAt, timeline, state bool
}

func (a *app) newReplay() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay ID",
		Short: "Step through a session",
		Long: `Step through a session's events with the keyboard. Without a terminal it prints them all,
or with --at just that one.`,
		Example: `  herma replay 22726f
  herma replay 22726f --timeline
  herma replay 22726f --at 12 --state`,
		Args: takes(1, 1, "the id of a session"),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.hasAt = cmd.Flags().Changed("at")
			if o.timeline && o.state {
				return usagef("--timeline and --state do not go together")
			}
			return a.runReplay(args[0], o)
		},
	}
	cmd.Flags().BoolVar(&o.timeline, "timeline", false, "print one line an event")
	cmd.Flags().IntVar(&o.at, "at", 0, "go to event `N`, counted from 0")
	cmd.Flags().BoolVar(&o.state, "state", false, "print the files as they stood at --at, or at the end")
	return a.withJSON(cmd)
}

func (a *app) runReplay(name string, o replayOptions) error {
	log, err := a.open(name)
	if err != nil {
		return err
	}
	defer log.Close()
	verdict := log.Verify()
	if !verdict.OK {
		a.err.say("herma: this log does not verify: %s", verdict.Problem)
	}
	unsound := failIf(!verdict.OK)
	steps, err := timeline.NewSteps(log.Reader())
	if err != nil || steps.Len() == 0 {
		return cmp.Or(err, unsound)
	}
	from, last := o.at, steps.Len()-1
	if o.at < 0 || o.at > last {
		return usagef("--at %d is outside the session, whose events are 0 to %d", o.at, last)
	}
	if o.hasAt && !o.timeline {
		last = o.at
	}
	switch {
	case o.state && a.json:
		err = a.out.json(struct {
			At    int            `json:"at"`
			Files []summary.File `json:"files"`
		}{last, steps.Files(last)})
	case o.state:
		a.out.state(steps, last)
	case a.json:
		var list []timeline.Step
		for i := from; i <= last; i++ {
			step := steps.At(i)
			if o.timeline {
				step.Text = ""
			}
			step.Payload = nil
			list = append(list, step)
		}
		err = a.out.json(list)
	case !o.timeline && a.out.terminal && a.canAsk():
		err = a.stepThrough(steps, from)
	default:
		for i := from; i <= last; i++ {
			a.out.step(steps.At(i), o.timeline)
		}
		if session, err := log.Session(); err == nil && last == steps.Len()-1 {
			a.out.outcome(report.Sessions([]*store.Session{session}, nil, a.now())[0])
		}
	}
	return cmp.Or(err, unsound)
}

func (p *printer) state(steps *timeline.Steps, at int) {
	files := steps.Files(at)
	p.lineIn(bold, fmt.Sprintf("After event %d: %s changed", at, words.Plural(len(files), "file")))
	p.files(files)
}

var eventColours = map[eventlog.Type]style{
	eventlog.TypeUser: bold, eventlog.TypeAssistant: bold, eventlog.TypeCall: cyan,
	eventlog.TypeDiff: green, eventlog.TypeDelete: green,
}

// step prints an event, on one line if brief.
func (p *printer) step(s timeline.Step, brief bool) {
	at, _ := time.Parse(time.RFC3339, s.TS)
	colour := cmp.Or(eventColours[s.Type], dim)
	if s.Failed {
		colour = red
	}
	var marks safe
	if s.Undone {
		marks += p.paint(yellow, "[undone] ")
	}
	if eventlog.RowOf(s.Payload).Summary {
		marks += p.paint(dim, "[compression summary] ")
	}
	place := fmt.Sprintf("%4d %s", s.Seq, at.Local().Format(time.TimeOnly))
	head := sprintf("%s %s %s", p.paint(dim, place), p.paint(colour, fmt.Sprintf("%-17s", s.Type)), marks)
	if brief {
		if width := p.width(); width > 0 {
			s.Headline = words.Clip(s.Headline, max(30, width-43))
		}
		p.line("%s%s", head, s.Headline)
		return
	}
	p.line("%s", head)
	switch payload := s.Payload.(type) {
	case *eventlog.Assistant:
		for _, b := range payload.Blocks {
			if b.Type == "thinking" {
				p.body("(thinking) "+b.Text, func(string) style { return dim })
			} else {
				p.body(b.Text, nil)
			}
		}
	case *eventlog.Result:
		p.body(s.Text, nil)
		for _, edit := range payload.Native.Unproven {
			p.line("     %s", p.paint(yellow, fmt.Sprintf("unproven %s of %s: %s", edit.Kind, edit.Path, edit.Reason)))
		}
	case *eventlog.Diff:
		p.body(s.Text, func(line string) style { return diffColours[line[0]] })
		p.line("     %s", p.paint(dim, "SHA-256 "+payload.AfterHash))
	default:
		p.body(cmp.Or(s.Text, s.Headline), nil)
	}
	p.line("")
}

// body prints text indented, so that it cannot pass for a heading.
func (p *printer) body(text string, colourOf func(line string) style) {
	p.lines("     ", strings.ReplaceAll(text, "\r\n", "\n"), colourOf)
}

// stepThrough shows one event for each key.
func (a *app) stepThrough(steps *timeline.Steps, at int) error {
	a.out.step(steps.At(at), false)
	for {
		a.out.overwrite(fmt.Sprintf("%d/%d  Enter next, p back, s files, q quit", at, steps.Len()-1))
		key, err := a.readKey()
		a.out.overwrite("")
		switch key {
		case "\r", "\n", " ", "n", "j", "\x1b[C", "\x1b[B":
			at++
			if at == steps.Len() {
				return nil
			}
			a.out.step(steps.At(at), false)
		case "p", "k", "b", "\x1b[D", "\x1b[A":
			at = max(0, at-1)
			a.out.step(steps.At(at), false)
		case "s":
			a.out.state(steps, at)
			a.out.line("")
		case "q", "\x03", "\x04", "":
			return err
		}
	}
}

// readKey waits for one key. An arrow arrives as three bytes.
func (a *app) readKey() (string, error) {
	before, err := term.MakeRaw(int(a.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(a.in.Fd()), before) }()
	key := make([]byte, 3)
	n, err := a.in.Read(key[:1])
	if err == nil && key[0] == '\x1b' {
		n, err = a.in.Read(key[1:])
		n++
	}
	return string(key[:n]), err
}
