package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/undo/track"
)

// trackReport is what the commands of track print.
type trackReport struct {
	// OK says that every home in which tracking is on is being tracked, as far as herma can check.
	OK    bool          `json:"ok"`
	Homes []trackedHome `json:"homes"`
	track.Status
	Findings []finding.Finding `json:"findings"`
}

type trackedHome struct {
	Profile string `json:"profile"`
	Home    string `json:"home"`
	On      bool   `json:"on"`
}

func (a *app) tracker() *track.Tracker { return track.Open(a.store.Dir(), a.getenv, a.now) }

func (a *app) newTrack() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "track",
		Short: "Keep copies of what the agent changes in files, so that any change can be undone",
		Long: `With tracking on, herma looks at the files before and after each tool call that may write, and keeps
what changed. 'herma undo' then takes back shell commands and scripts too. The copies are not redacted,
and stay in herma's own folder.`,
		Example: "  herma track on\n  herma track status",
	}
	add := func(use, short string, do func(hermes.Home) error) {
		cmd.AddCommand(a.withJSON(&cobra.Command{
			Use: use, Short: short, Example: "  herma track " + use, Args: takes(0, 0, ""),
			RunE: func(*cobra.Command, []string) error { return a.runTrack(use, do) },
		}))
	}
	add("on", "Start tracking, and install the plugin if need be", a.startTracking)
	add("off", "Stop tracking; what was kept can still be undone", a.endTracking)
	add("status", "Say whether tracking works, what it holds, and what it could not keep", func(hermes.Home) error { return nil })
	return cmd
}

func (a *app) startTracking(home hermes.Home) error {
	self, err := fsutil.OwnProgram()
	if err != nil {
		return err
	}
	if err := plugin.UseForTracking(home, self, a.store.Dir()); err != nil {
		return err
	}
	return errors.Join(a.brakes().Prepare(), a.tracker().Switch(home, true))
}

func (a *app) endTracking(home hermes.Home) error {
	return errors.Join(a.tracker().Switch(home, false), plugin.EndTracking(home))
}

func (a *app) runTrack(command string, do func(hermes.Home) error) error {
	homes, err := a.homes()
	if err != nil {
		return err
	}
	a.settings() // warns of mistakes
	tracker, r := a.tracker(), trackReport{}
	for _, home := range homes {
		if err := do(home); err != nil {
			return err
		}
		r.Homes = append(r.Homes, trackedHome{home.Profile, home.Dir, tracker.IsOn(home)})
	}
	if err := errors.Join(tracker.FinishAbandoned(context.Background()), tracker.PruneIfDue(context.Background())); err != nil {
		a.warn(err.Error())
	}
	r.Status, err = tracker.Status()
	if err != nil {
		a.warn(err.Error())
	}
	r.Findings = guard.CheckTracking(homes, a.store, tracker)
	r.OK = err == nil && !slices.ContainsFunc(r.Findings, finding.Finding.IsProblem)
	defer a.sayFindings(r.Findings)
	return a.result(r, r.OK || command != "status", func() {
		a.out.trackedHomes(r)
		if command == "status" {
			a.out.trackStatus(r.Status)
		}
	})
}

func (p *printer) trackedHomes(r trackReport) {
	for _, home := range r.Homes {
		state := p.paint(green, "tracking is on")
		isAbout := func(f finding.Finding) bool { return f.IsProblem() && f.Profile == home.Profile }
		if !home.On {
			state = "tracking is off"
		} else if slices.ContainsFunc(r.Findings, isAbout) {
			state = p.paint(yellow, "tracking is on, but calls are not tracked yet")
		}
		p.line("%s: %s", home.Home, state)
	}
}

func (p *printer) trackStatus(s track.Status) {
	const most = 20
	if s.Calls == 0 {
		p.line("No call has been tracked.")
	} else {
		p.line("%s in %s of %s, from %s to %s.", words.Plural(s.Changes, "change"), words.Plural(s.Calls, "call"),
			words.Plural(s.Sessions, "session"), minute(s.Oldest), minute(s.Latest))
	}
	p.line("The copies take %s of %s, and are kept for %s.",
		words.ByteSize(s.Bytes), words.ByteSize(s.MaxBytes), words.Plural(s.KeepDays, "day"))
	if len(s.NotKept) > 0 {
		p.line("Not kept, so undo cannot bring it back:")
	}
	p.firstOf(len(s.NotKept), most, func(i int) string { return placeAndReason(s.NotKept[i].Path, s.NotKept[i].Reason) })
}

func placeAndReason(path, reason string) string {
	if path == "" {
		return "a whole call: " + reason
	}
	return fmt.Sprintf("%s: %s", path, reason)
}

// firstOf prints the first lines of a list, indented.
func (p *printer) firstOf(count, most int, line func(i int) string) {
	for i := range min(count, most) {
		p.line("  %s", line(i))
	}
	if count > most {
		p.line("  and %s more, which --json lists", words.Grouped(count-most))
	}
}
