package main

import (
	"os"

	"github.com/spf13/cobra"

	"herma/internal/record/secrets"
)

func (a *app) newRedact() *cobra.Command {
	return &cobra.Command{
		Use:   "redact [FILE]",
		Short: "Print a file or a pipe without its secrets",
		Long: `Print text with the values of the home's secrets as <redacted:NAME>, and whatever else the record
would redact as [REDACTED:label]. The file itself is not changed.`,
		Example: `  herma redact ~/.hermes/logs/agent.log
  hermes logs | herma redact`,
		Args: takes(0, 1, ""),
		RunE: a.runRedact,
	}
}

func (a *app) runRedact(_ *cobra.Command, args []string) error {
	// The redactor would go on without the user's patterns.
	if err := a.settings().Redact.Err; err != nil {
		return err
	}
	homes, err := a.homes()
	if err != nil {
		return err
	}
	in := a.in
	if len(args) > 0 && args[0] != "-" {
		if in, err = os.Open(args[0]); err != nil {
			return err
		}
		defer in.Close()
	}
	known, problems := secrets.Of(homes...)
	if len(known) == 0 {
		a.err.say("herma: warning: no secrets are known from %s, so only shapes are redacted", homes[0].Dir)
	}
	sayEach(a.err, "herma: warning: %s", problems)
	return known.Copy(passThrough{a.out}, in, a.store)
}

// passThrough writes bytes at once, and as they are unless they go to a terminal.
type passThrough struct{ *printer }

func (p passThrough) Write(data []byte) (int, error) {
	if p.terminal {
		_, _ = p.w.WriteString(plainText(string(data)))
	} else {
		_, _ = p.w.Write(data)
	}
	return len(data), p.flush()
}
