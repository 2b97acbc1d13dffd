package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"herma/internal/base/lists"
	"herma/internal/guard"
	"herma/internal/health/notify"
	"herma/internal/settings"
)

const dottedNames = `A KEY joins names with dots. Put a name that has a dot into double quotes: 'prices."gpt-4.1".input'.`

func (a *app) newConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Read, change and check herma's settings",
		Long: `Read, change and check config.yaml in herma's own folder. An edit keeps your comments, and 'herma up' needs no restart.
` + dottedNames,
		Example: `  herma config set backup.every 1m
  herma config get backup.every
  herma config check`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	add := func(sub *cobra.Command, run func(*settings.Draft, []string) error) {
		sub.RunE = func(_ *cobra.Command, args []string) error {
			draft, err := settings.Edit(a.store.Dir())
			if err != nil {
				return err
			}
			return run(draft, args)
		}
		cmd.AddCommand(a.withJSON(sub))
	}
	add(&cobra.Command{
		Use: "get [KEY]", Short: "Print a setting or its default, or the whole file",
		Example: "  herma config get backup.keep", Args: takes(0, 1, ""),
	}, a.getSetting)
	add(&cobra.Command{
		Use: "set KEY VALUE", Short: "Change a setting, unless that would be a mistake",
		Long:    "Change a setting. VALUE is written as in YAML, so [a, b] is a list.\n" + dottedNames,
		Example: "  herma config set limits.day.usd 10\n  herma config set track.exclude '[build, \"*.log\"]'",
		Args:    takes(2, 2, "a key and a value, such as backup.every 1m"),
	}, func(d *settings.Draft, args []string) error {
		return a.saveSetting(d, args[0], a.keepRoutesSound(d, func() error { return d.Set(args[0], args[1]) }))
	})
	add(&cobra.Command{
		Use: "unset KEY", Short: "Take a setting out, so that its default holds",
		Example: "  herma config unset limits.day.usd", Args: takes(1, 1, "a key, such as backup.every"),
	}, func(d *settings.Draft, args []string) error { return a.saveSetting(d, args[0], d.Unset(args[0])) })
	cmd.AddCommand(a.withJSON(&cobra.Command{
		Use: "check", Short: "Name each mistake in herma's settings, and in the guard's part of Hermes's",
		Example: "  herma config check", Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.checkSettings() },
	}))
	return cmd
}

// setting is the JSON of get, set and unset.
type setting struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
	// IsDefault says that the file does not set it.
	IsDefault bool `json:"default"`
}

func (a *app) getSetting(d *settings.Draft, args []string) (err error) {
	if len(args) == 0 {
		var whole setting
		if err := yaml.Unmarshal([]byte(d.Text()), &whole.Value); err != nil && a.json {
			return err
		}
		return a.result(whole, true, func() {
			a.err.say("# %s", a.configPath())
			a.out.line("%s", block(strings.TrimSuffix(d.Text(), "\n")))
		})
	}
	s := setting{Key: args[0]}
	if s.Value, s.IsDefault, err = d.Get(s.Key); err != nil {
		return err
	}
	a.settings() // warns of mistakes, under which the value may not be in force
	text, isText := s.Value.(string)
	if !isText {
		encoded, _ := yaml.Marshal(s.Value) // it was decoded from YAML
		text = strings.TrimSpace(string(encoded))
	}
	return a.result(s, true, func() {
		if s.Value == nil {
			a.err.say("%s is not set.", s.Key)
		} else {
			a.out.line("%s", block(text))
		}
	})
}

// keepRoutesSound makes an edit, and fails if that brings in a route that is written wrongly.
func (a *app) keepRoutesSound(d *settings.Draft, edit func() error) error {
	before := notify.Misspelt(d.Settings().Notify, a.getenv)
	if err := edit(); err != nil {
		return err
	}
	for _, mistake := range notify.Misspelt(d.Settings().Notify, a.getenv) {
		if !slices.Contains(before, mistake) {
			return errors.New(mistake)
		}
	}
	return nil
}

func (a *app) saveSetting(d *settings.Draft, key string, refusal error) (err error) {
	if refusal != nil {
		return fmt.Errorf("nothing was changed: %w", refusal)
	}
	isChanged := d.IsChanged()
	if err := d.Save(); err != nil {
		return err
	}
	s := setting{Key: key}
	s.Value, s.IsDefault, _ = d.Get(key) // a key that was taken out may be a misspelt one
	if len(a.settings().Limits.List) > 0 && strings.HasPrefix(strings.ToLower(key), "limits") {
		status, _ := a.limitsResult(a.brakes()) // without a home there is nothing to brake
		defer a.sayFindings(status.Findings)
	}
	return a.result(s, true, func() {
		if isChanged {
			a.out.line("Changed %s in %s.", key, a.configPath())
		} else {
			a.out.line("%s is so already.", key)
		}
	})
}

func (a *app) checkSettings() error {
	mistakes := lists.Map(settings.Load(a.store.Dir()).Faults, error.Error)
	if _, notifier, err := a.checker(nil); err == nil {
		mistakes = append(mistakes, notifier.Mistakes()...)
	}
	homes, _ := a.homes() // herma's own settings can be checked without Hermes
	for _, home := range homes {
		mistakes = append(mistakes, guard.Load(home, a.getenv).Problems...)
	}
	result := struct {
		OK       bool     `json:"ok"`
		Path     string   `json:"path"`
		Mistakes []string `json:"mistakes"`
	}{len(mistakes) == 0, a.configPath(), mistakes}
	return a.result(result, result.OK, func() {
		sayEach(a.out, "%s", mistakes)
		if result.OK && a.settings().IsBlank {
			a.out.line("%s sets nothing, so the defaults hold.", result.Path)
		} else if result.OK {
			a.out.line("%s has no mistake.", result.Path)
		}
	})
}
