package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/guard"
	"herma/internal/guard/child"
	"herma/internal/guard/rules"
	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
)

func (a *app) newGuard() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Stop harmful tool calls, even under --yolo",
		Long: `Stop harmful tool calls, even under --yolo. To forbid more commands, list patterns under
security.approval.denylist in Hermes's config.yaml.`,
		Example: `  herma guard check 'git push --force'
  herma guard replay
  herma guard install`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.newGuardCheck(), a.newGuardRules(), a.newGuardReplay(), a.newGuardInstall(), a.newGuardUninstall(),
		a.newGuardStatus(), a.newGuardLog(), a.newGuardAllow(), a.newGuardExceptions(), a.newGuardProxy(), a.newGuardHook())
	return cmd
}

func (a *app) home() (hermes.Home, error) { return hermes.Find(a.selection, a.getenv) }

// guardSettings reads a home's settings, and tells what is wrong with them.
func (a *app) guardSettings() (*guard.Settings, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	settings := guard.Load(home, a.getenv)
	sayEach(a.err, "herma: %s", settings.Problems)
	return settings, nil
}

// guardRules are those of a home with the user's exceptions. They follow a command's links, and read the scripts that it runs.
func (a *app) guardRules() (guard.Rules, error) {
	settings, err := a.guardSettings()
	if err != nil {
		return guard.Rules{}, err
	}
	exceptions, err := a.exceptions().For(settings.Profile())
	if err != nil {
		a.warn(err.Error())
	}
	return guard.Rules{Policy: settings.FollowingLinks(), Exceptions: exceptions}, nil
}

func (p *printer) level(level rules.Level) safe {
	return p.paint(map[rules.Level]style{rules.Allow: green, rules.Ask: yellow, rules.Block: red}[level], level)
}

func (a *app) newGuardCheck() *cobra.Command {
	var batch bool
	var cwd string
	cmd := &cobra.Command{
		Use:   "check COMMAND | --batch",
		Short: "Say whether a command would be allowed, without running it",
		Long: `Print allow, ask or block for a shell command, and exit 1 unless it is allow. Nothing is run.
With --batch, read JSON lines with a "command" and perhaps a "cwd", and write one verdict a line.`,
		Example: "  herma guard check 'rm -rf build'\n  echo '{\"command\": \"git reset --hard\"}' | herma guard check --batch",
		RunE: func(_ *cobra.Command, args []string) error {
			if batch == (len(args) == 1) || len(args) > 1 {
				return usagef("check needs either one command, in quotes, or --batch")
			}
			by, err := a.guardRules()
			if err != nil {
				return err
			}
			judge := func(command, cwd string) rules.Verdict {
				if cwd != "" && !strings.HasPrefix(cwd, "~") && !strings.HasPrefix(cwd, "/") {
					cwd, _ = filepath.Abs(cwd) // without it, the folder is not known
				}
				return by.Policy.Command(command, cwd).Except(by.Exceptions, "").Verdict
			}
			if batch {
				return a.checkBatch(judge, cwd)
			}
			return a.printVerdict(judge(args[0], cwd))
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usagef("%w: put the command in quotes", err) })
	cmd.Flags().BoolVar(&batch, "batch", false, "judge JSON lines from standard input")
	cmd.Flags().StringVar(&cwd, "cwd", "", "the `DIR` that the command would run in (default: some project)")
	return a.withJSON(cmd)
}

func (a *app) printVerdict(v rules.Verdict) error {
	return a.result(v, v.Level == rules.Allow, func() {
		a.out.line("%s", a.out.level(v.Level))
		a.out.field("rule", v.Rule)
		a.out.field("reason", v.Reason)
		a.out.field("safer", v.Safer)
	})
}

func (a *app) checkBatch(judge func(command, cwd string) rules.Verdict, cwd string) (outcome error) {
	number := 0
	for line, err := range eventlog.Lines(a.in) {
		number++
		if err != nil {
			return err
		}
		if line.Blank() {
			continue
		}
		// Every line gets an answer, so that the two streams stay in step.
		v := rules.Verdict{Level: rules.Ask, Rule: "unparsed", Reason: `the line is not a JSON object with a "command"`}
		if row := jsonobj.Parse(line.Bytes); row.Get("command").Kind() == '"' {
			v = judge(row.String("command"), cmp.Or(row.String("cwd"), cwd))
		} else {
			a.err.say("herma: line %d: %s", number, v.Reason)
			outcome = errReported
		}
		if err := a.out.jsonLine(v); err != nil {
			return err
		}
	}
	return outcome
}

func (a *app) newGuardRules() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "rules",
		Short:   "List the rules, by the names that security.approval.exempt takes",
		Example: "  herma guard rules",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			return a.result(rules.Rules, true, func() {
				rows := lists.Map(rules.Rules, func(rule rules.Verdict) []any {
					return []any{rule.Rule, rule.Level, rule.Reason}
				})
				a.out.table([]string{"RULE", "VERDICT", "APPLIES WHEN"}, rows)
			})
		},
	})
}

// newGuardHook is what the plugin talks to. The plugin keeps "serve" running. That of an earlier release starts herma for
// each event, with one JSON object in and one out.
func (a *app) newGuardHook() *cobra.Command {
	return &cobra.Command{
		Use: "hook serve|start|loaded|unloaded|call|answer", Hidden: true, Args: takes(1, 1, "an event"),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] == "serve" {
				return a.servePlugin()
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			home = hermes.At(cmp.Or(a.selection.Dir, home.Dir)) // the plugin's own, whichever profile is active
			h := guard.Guard{Home: home, Store: a.store, Getenv: a.getenv, Now: a.now}
			answer, err := h.Serve(args[0], a.in, func() string { return audit.GatewayRefusal(h.Home, a.getenv) })
			switch {
			case errors.Is(err, guard.ErrNoSuchEvent):
				return usageError{err}
			case answer == nil:
				return err
			case err != nil:
				a.err.say("herma: %s", err)
			}
			return a.out.jsonLine(answer)
		},
	}
}

func (a *app) servePlugin() error {
	g := guard.Guard{Store: a.store, Getenv: a.getenv, Now: a.now, Cache: new(lazy.Cache[*guard.Settings])}
	g.Written = new(guard.Written)
	gatewayRefusal := func(home hermes.Home) string { return audit.GatewayRefusal(home, a.getenv) }
	tracker := a.tracker()
	defer tracker.Close()
	return child.Serve(a.in, unbuffered{a.out}, child.Handlers(g, tracker, gatewayRefusal))
}
