package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/guard"
	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

// guarded is how the guard stands in one home.
type guarded struct {
	Profile string        `json:"profile"`
	Home    string        `json:"home"`
	OK      bool          `json:"ok"`
	Problem string        `json:"problem,omitempty"`
	Posture guard.Posture `json:"posture,omitempty"`
	// Warnings are faults of the settings, and why the gateway would not start.
	Warnings []string `json:"warnings"`
	// Running says which Hermes processes have the guard.
	Running *guard.Coverage `json:"running,omitempty"`

	done string // what to say if it is OK
}

// eachHome makes a command that does something to the root and every profile.
func (a *app) eachHome(cmd *cobra.Command, do func(hermes.Home, *guarded) error) *cobra.Command {
	cmd.Args = takes(0, 0, "")
	cmd.Example = "  herma guard " + cmd.Use + "\n  herma guard " + cmd.Use + " --profile work"
	cmd.RunE = func(*cobra.Command, []string) (outcome error) {
		homes, err := a.homes()
		if err != nil {
			return err
		}
		var results []guarded
		for _, home := range homes {
			g := guarded{Profile: home.Profile, Home: home.Dir, OK: true}
			if err := do(home, &g); err != nil {
				g.OK = false
				g.Problem = err.Error()
				outcome = errReported
			}
			results = append(results, g)
			if !a.json && g.OK {
				a.out.say("%s: %s", g.Home, a.out.paint(green, g.done))
			} else if !a.json {
				a.out.say("%s: %s", g.Home, a.out.paint(red, g.Problem))
			}
			for _, warning := range g.Warnings {
				a.err.say("herma: warning: %s", block(warning))
			}
		}
		if a.json {
			return errors.Join(a.out.json(results), outcome)
		}
		return outcome
	}
	return a.withJSON(cmd)
}

func (a *app) noteSettings(home hermes.Home, g *guarded) {
	settings := guard.Load(home, a.getenv)
	g.Posture = settings.Posture(false, false)
	g.Warnings = settings.Problems
	for _, weakness := range settings.Weaknesses() {
		g.Warnings = append(g.Warnings, weakness.Problem+": "+weakness.Fix)
	}
	if exempt := settings.Policy.Exempt; len(exempt) > 0 {
		g.Warnings = append(g.Warnings, "security.approval.exempt switches these rules off: "+strings.Join(exempt, ", "))
	}
	if refusal := audit.GatewayRefusal(home, a.getenv); refusal != "" {
		g.Warnings = append(g.Warnings, refusal)
	}
}

// noteRunning checks the running Hermes processes. The error names those that lack the guard.
func (g *guarded) noteRunning(home hermes.Home) error {
	coverage := guard.CoverageOf(home)
	g.Running = &coverage
	g.Warnings = append(g.Warnings, coverage.Warnings()...)
	if problem := coverage.Problem(); problem != "" {
		return errors.New(problem + ": restart it")
	}
	return nil
}

func (a *app) installGuard(home hermes.Home) error {
	self, err := fsutil.OwnProgram()
	if err := errors.Join(a.storeErr, err); err != nil {
		return err
	}
	if err := plugin.Install(home, self, a.store.Dir()); err != nil {
		return err
	}
	return a.brakes().Prepare()
}

func (a *app) newGuardInstall() *cobra.Command {
	return a.eachHome(&cobra.Command{
		Use:   "install",
		Short: "Put the guard into the Hermes home and its profiles",
		Long:  "Write the plugin and enable it in config.yaml, whose comments stay. A Hermes that is running must be restarted.",
	}, func(home hermes.Home, g *guarded) error {
		if err := a.installGuard(home); err != nil {
			return err
		}
		g.done = "installed; it holds from Hermes's next start"
		a.noteSettings(home, g)
		if mistake := a.brakes().Mistake(); mistake != nil {
			g.Warnings = append(g.Warnings, "your limits are not in force as you wrote them: "+mistake.Error())
		}
		if unguarded := g.noteRunning(home); unguarded != nil {
			g.Warnings = append(g.Warnings, unguarded.Error())
		}
		return nil
	})
}

func (a *app) newGuardUninstall() *cobra.Command {
	return a.eachHome(&cobra.Command{
		Use:   "uninstall",
		Short: "Take the guard out, and leave config.yaml as it was",
	}, func(home hermes.Home, g *guarded) error {
		was, err := plugin.Uninstall(home)
		g.done = "it was not installed"
		if was {
			g.done = "uninstalled; restart a Hermes that is running"
		}
		if was && a.storeErr == nil && a.brakes().AreOn() && plugin.InspectBrakes(home) != nil {
			g.Warnings = append(g.Warnings, "your limits and pauses need the plugin, and no longer hold")
		}
		return err
	})
}

func (a *app) newGuardStatus() *cobra.Command {
	return a.eachHome(&cobra.Command{
		Use:   "status",
		Short: "Try the installed guard, and check that each running Hermes has loaded it",
	}, func(home hermes.Home, g *guarded) error {
		a.noteSettings(home, g)
		if plugin.Inspect(home) == nil && guard.Load(home, a.getenv).Policy.Broken != "" {
			return errors.New("the guard refuses every command until its settings are mended")
		}
		if err := plugin.Try(context.Background(), home); err != nil {
			return errors.New("the guard is not in order: " + err.Error())
		}
		if plugin.IsOlder(home) {
			g.Warnings = append(g.Warnings, "the installed plugin is an older herma's: run 'herma guard install'")
		}
		if err := g.noteRunning(home); err != nil {
			return err
		}
		g.done = "the guard holds, with the posture " + string(g.Posture)
		switch running := len(g.Running.Guarded); {
		case g.Running.Unseen:
			g.done = "the guard is installed and works, with the posture " + string(g.Posture)
		case running == 0:
			g.done += ", from Hermes's next start; none is running"
		default:
			g.done += fmt.Sprintf(", in each running Hermes (%d)", running)
		}
		return nil
	})
}
