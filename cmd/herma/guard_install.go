package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/doctor"
	"herma/internal/hermes"
	"herma/internal/hook"
	"herma/internal/plugin"
)

// guarded is how the guard stands in one home.
type guarded struct {
	Profile string       `json:"profile"`
	Home    string       `json:"home"`
	OK      bool         `json:"ok"`
	Problem string       `json:"problem,omitempty"`
	Posture hook.Posture `json:"posture,omitempty"`
	// Warnings are faults of the settings, and why the gateway would not start.
	Warnings []string `json:"warnings"`

	done string // what to say if it is OK
}

// eachHome makes a command that does something to the root and every profile.
func (a *app) eachHome(cmd *cobra.Command, do func(hermes.Home, *guarded) error) *cobra.Command {
	var asJSON bool
	jsonFlag(cmd, &asJSON)
	cmd.Args, cmd.Example = takes(0, 0, ""), "  herma guard "+cmd.Use+"\n  herma guard "+cmd.Use+" --profile work"
	cmd.RunE = func(*cobra.Command, []string) (outcome error) {
		homes, err := a.homes()
		if err != nil {
			return err
		}
		var results []guarded
		for _, home := range homes {
			g := guarded{Profile: home.Profile, Home: home.Dir, OK: true}
			if err := do(home, &g); err != nil {
				g.OK, g.Problem, outcome = false, err.Error(), errReported
			}
			if results = append(results, g); !asJSON && g.OK {
				a.out.say("%s: %s", g.Home, a.out.paint(green, g.done))
			} else if !asJSON {
				a.out.say("%s: %s", g.Home, a.out.paint(red, g.Problem))
			}
			for _, warning := range g.Warnings {
				a.err.say("herma: warning: %s", block(warning))
			}
		}
		if asJSON {
			return errors.Join(a.out.json(results), outcome)
		}
		return outcome
	}
	return cmd
}

func (a *app) noteSettings(home hermes.Home, g *guarded) {
	settings := hook.Load(home, a.getenv)
	g.Posture, g.Warnings = settings.Posture(false, false), settings.Problems
	if refusal := doctor.GatewayRefusal(home, a.getenv); refusal != "" {
		g.Warnings = append(g.Warnings, refusal)
	}
}

// program is where the plugin finds herma. A link on the PATH outlives an upgrade, so that is preferred.
func program() (string, error) {
	self, err := os.Executable()
	if err == nil && strings.Contains(self, "go-build") {
		return "", errors.New("this herma is a temporary build, which could not be found later: run 'go install ./cmd/herma', and use that")
	}
	onPath, _ := exec.LookPath("herma")
	linked, _ := os.Stat(onPath)
	if actual, _ := os.Stat(self); os.SameFile(linked, actual) {
		return filepath.Abs(onPath)
	}
	return self, err
}

func (a *app) newGuardInstall() *cobra.Command {
	return a.eachHome(&cobra.Command{
		Use:   "install",
		Short: "Put the guard into the Hermes home and its profiles",
		Long:  "Write the plugin and enable it in config.yaml, whose comments stay. A Hermes that is running must be restarted.",
	}, func(home hermes.Home, g *guarded) error {
		st, storeErr := a.store()
		self, err := program()
		dir, _ := filepath.Abs(st.Dir())
		if err = errors.Join(storeErr, err); err == nil {
			err = plugin.Install(home, self, dir)
		}
		if g.done = "installed; it holds from Hermes's next start"; err == nil {
			a.noteSettings(home, g)
		}
		return err
	})
}

func (a *app) newGuardUninstall() *cobra.Command {
	return a.eachHome(&cobra.Command{Use: "uninstall", Short: "Take the guard out, and leave config.yaml as it was"}, func(home hermes.Home, g *guarded) error {
		was, err := plugin.Uninstall(home)
		g.done = map[bool]string{true: "uninstalled; restart a Hermes that is running", false: "it was not installed"}[was]
		return err
	})
}

func (a *app) newGuardStatus() *cobra.Command {
	return a.eachHome(&cobra.Command{Use: "status", Short: "Try the installed guard"}, func(home hermes.Home, g *guarded) error {
		a.noteSettings(home, g)
		g.done = "the guard holds, with the posture " + string(g.Posture)
		if plugin.Inspect(home) == nil && hook.Load(home, a.getenv).Policy.Broken != "" {
			return errors.New("the guard refuses every command until its settings are mended")
		} else if err := plugin.Try(context.Background(), home); err != nil {
			return errors.New("the guard is not in order: " + err.Error())
		}
		return nil
	})
}
