package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/compress/engine"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

func (a *app) newEngine() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "engine",
		Short: "Show or choose the context engine that compresses Hermes's conversations",
		Example: `  herma engine
  herma engine use herma`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.runEngine(nil) },
	}
	use := &cobra.Command{
		Use:   "use [herma|PROGRAM|default]",
		Short: "Choose the context engine",
		Long: `Set context.engine in Hermes's config.yaml, and install herma's plugin if need be. That does not switch
the guard on. PROGRAM is an engine of your own: a path, or a name on the PATH. Without a choice, the one
under a top-level context_engine is taken. A Hermes that is running must be restarted.`,
		Example: `  herma engine use herma
  herma engine use examples/keep_recent.py
  herma engine use default`,
		Args: takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.runEngine(func(home hermes.Home) error { return a.useEngine(home, cmp.Or(args...)) })
		},
	}
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	cmd.AddCommand(use, a.newEngineHook())
	return cmd
}

func (a *app) useEngine(home hermes.Home, word string) error {
	config, err := home.Config()
	word = cmp.Or(word, config.Get("context_engine").String())
	if err != nil {
		return err
	}
	if word == "" {
		return usagef("use needs an engine: herma, default, or a program of your own")
	}
	chosen, err := plugin.FindEngine(word)
	if err != nil {
		return err
	}
	self, err := fsutil.OwnProgram()
	if err != nil {
		return err
	}
	return plugin.UseEngine(home, chosen, self, a.store.Dir())
}

// runEngine reports on the home that Hermes would use, after any change to it.
func (a *app) runEngine(change func(hermes.Home) error) error {
	home, err := a.home()
	if err == nil && change != nil {
		putBack := a.keepBrakes()
		err = change(home)
		putBack()
	}
	if err != nil {
		return err
	}
	var state struct {
		Home string `json:"home"`
		plugin.Engine
		Problem string `json:"problem,omitempty"`
	}
	if state.Engine, err = plugin.EngineOf(home); err != nil {
		return err
	}
	state.Home = home.Dir
	if state.Served {
		if problem := plugin.InspectEngine(home); problem != nil {
			state.Problem = fmt.Sprintf("herma's plugin is needed for it, but %v. Run 'herma engine use %s'.", problem,
				cmp.Or(state.Program, state.Name))
		} else if _, gone := plugin.FindEngine(state.Program); gone != nil {
			state.Problem = "Its program is gone."
		}
	}
	err = failIf(state.Problem != "")
	if a.json {
		return cmp.Or(a.out.json(state), err)
	}
	builtIn := map[string]string{plugin.OwnEngine: "herma's own", plugin.DefaultEngine: "Hermes's own"}
	what := cmp.Or(state.Program, builtIn[state.Name], "not one that herma runs")
	a.out.line("%s: the context engine is %s (%s)", home.Dir, state.Name, what)
	if state.Problem != "" {
		a.out.lineIn(red, state.Problem)
	} else if change != nil {
		a.out.line("It holds from Hermes's next start.")
	}
	if state.Ignored != "" {
		a.warn("context.engine overrides the top-level context_engine: " + state.Ignored +
			". 'herma engine use' chooses that one.")
	}
	return err
}

// newEngineHook is the plugin's end of the engine: one JSON object in, one out.
func (a *app) newEngineHook() *cobra.Command {
	return &cobra.Command{
		Use: "hook start|compress|turn|recall", Hidden: true, Args: takes(1, 1, "an event"),
		RunE: func(_ *cobra.Command, args []string) error {
			home := hermes.At(a.selection.Dir) // the plugin's own, whichever profile is active
			answer, warning, err := engine.Serve(home, a.importer(), args[0], a.in)
			if errors.Is(err, engine.ErrNoSuchEvent) {
				return usageError{err}
			}
			if err != nil {
				return err
			}
			if warning != "" {
				a.err.say("herma: %s", warning)
			}
			return a.out.jsonLine(answer)
		},
	}
}
