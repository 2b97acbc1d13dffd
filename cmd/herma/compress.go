package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/compress"
	"herma/internal/compress/engine"
	"herma/internal/hermes/plugin"
	"herma/internal/record/secrets"
)

func (a *app) newCompress() *cobra.Command {
	var options compress.Options
	var engineName string
	cmd := &cobra.Command{
		Use:   "compress ID",
		Short: "Preview a compression of a recorded session",
		Long: `Show what the context engine would keep of a session, and what it would condense. Nothing is changed,
and no model is asked. Tokens are estimates.`,
		Example: `  herma compress 22726f --focus 'migration to Fly.io'
  herma compress 22726f --budget 4000 --json`,
		Args: takes(1, 1, "a session's id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("budget") && options.Budget <= 0 {
				return usagef("--budget takes a number of tokens above 0")
			}
			return a.runCompress(args[0], options, engineName)
		},
	}
	cmd.Flags().StringVar(&options.Topic, "focus", "", "keep what bears on this `TOPIC`")
	cmd.Flags().IntVar(&options.Budget, "budget", 0,
		"the most `TOKENS` of the result (default: half of the session, and at most 40,000)")
	cmd.Flags().StringVar(&engineName, "engine", plugin.OwnEngine, "try an engine of your own, this `PROGRAM`")
	return a.withJSON(cmd)
}

func (a *app) runCompress(name string, options compress.Options, engineName string) error {
	chosen, err := plugin.FindEngine(engineName)
	if err != nil {
		return err
	}
	if !chosen.Served {
		return usagef("Hermes's own engine cannot be previewed")
	}
	id, err := a.resolve(name)
	if err != nil {
		return err
	}
	messages, _, err := engine.Messages(a.store, id)
	if err != nil {
		return err
	}
	shorten := compress.Compress
	if options.Redactor, err = secrets.NewRedactor(a.store, secrets.Options{}); err != nil {
		return err
	}
	if options.Budget == 0 {
		const usualLimit = 100_000
		options.Budget = engine.Budget(messages, usualLimit)
		shorten = engine.Shorten
	}
	var r *compress.Result
	if chosen.Program == "" {
		r, err = shorten(messages, options)
	} else {
		r, err = engine.Run(interruptible(), chosen.Program, messages, options)
	}
	if err != nil {
		return fmt.Errorf("session %s: %w", id, err)
	}
	before, after := compress.Size(messages), compress.Size(r.Messages)
	options.Budget = max(options.Budget, after)
	if a.json {
		return a.out.json(map[string]any{
			"id": id, "focus": options.Topic, "budget": options.Budget, "tokensBefore": before, "tokensAfter": after,
			"total": len(messages), "kept": r.Kept, "cut": r.Cut, "condensed": r.Condensed, "messages": r.Messages,
		})
	}
	cut := ""
	if r.Cut > 0 {
		cut = words.Grouped(r.Cut) + " cut short, "
	}
	a.out.line("%s: %s kept verbatim, %s%s condensed", words.Plural(len(messages), "message"), words.Grouped(r.Kept), cut,
		words.Grouped(r.Condensed))
	a.out.line("About %s tokens become %s, within a budget of %s.", words.Grouped(before), words.Grouped(after),
		words.Grouped(options.Budget))
	for _, m := range r.Messages {
		text := m.Text
		for _, call := range m.Calls {
			text += "\n" + call.Name + " " + call.Arguments
		}
		a.out.line("\n%s\n%s", a.out.paint(bold, m.Role), block(strings.TrimSpace(text)))
	}
	return nil
}
