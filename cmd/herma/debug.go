package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/s3"
	"herma/internal/base/words"
	"herma/internal/health/debugbundle"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

// savedBundle is what debug prints as JSON.
type savedBundle struct {
	Path string `json:"path"`
	*debugbundle.Bundle
	// Texts has the members that show was asked for, by name.
	Texts map[string]string `json:"texts,omitempty"`
}

func (a *app) newDebug() *cobra.Command {
	var lines int
	var full bool
	var session, output string
	cmd := &cobra.Command{
		Use:   "debug",
		Short: "Make a debug bundle that is safe to post",
		Long: `Write versions, settings, logs and the audit to debug/debug-DATE-TIME.tar.gz in the home. It holds
no secret and, without --full, no conversation. Nothing is uploaded.`,
		Example: `  herma debug
  herma debug --full --lines 1000 --output bug.tar.gz
  herma debug show bug.tar.gz`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			switch {
			case lines < 0 || lines > debugbundle.MaxLines:
				return usagef("--lines takes a number from 0 to %s", words.Grouped(debugbundle.MaxLines))
			case session != "" && !full:
				return usagef("--session goes with --full")
			case output == "-" || s3.IsURL(output):
				return usagef("--output takes a file or a folder")
			}
			saved, err := a.makeBundle(debugbundle.Options{
				Lines: lines, Full: full, Session: session,
				Store: a.store, Getenv: a.getenv, Environ: os.Environ(), Now: a.now(),
			}, output)
			if err != nil {
				return fmt.Errorf("no bundle was made: %w", err)
			}
			return a.result(saved, true, func() {
				a.out.checklist(saved)
				a.out.line("Nothing was uploaded. Read it first: herma debug show %s", saved.Path)
			})
		},
	}
	cmd.Flags().IntVar(&lines, "lines", 200, "take the last `N` lines of each log")
	cmd.Flags().BoolVar(&full, "full", false, "add the active session's messages, tool arguments and saved requests")
	cmd.Flags().StringVar(&session, "session", "", "with --full, take the session of this `ID` instead")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this file or folder (`PATH`) instead")
	cmd.AddCommand(a.newDebugShow(), a.newDebugShare())
	return a.withJSON(cmd)
}

func (a *app) makeBundle(o debugbundle.Options, output string) (saved savedBundle, err error) {
	ctx := interruptible()
	if o.Home, err = a.home(); err != nil {
		return saved, err
	}
	if o.Audit, err = a.audit(func(home hermes.Home) error { return plugin.Try(ctx, home) }); err != nil {
		return saved, err
	}
	if saved.Bundle, err = debugbundle.Make(ctx, o); err != nil {
		return saved, err
	}
	path, err := filepath.Abs(cmp.Or(output, filepath.Join(o.Home.Dir, "debug")))
	if err == nil {
		saved.Path, err = saved.Save(path, backup.IsFolder(output))
	}
	if err != nil {
		err = fmt.Errorf("%w: choose another place with --output", err)
	}
	return saved, err
}

func (p *printer) checklist(b savedBundle) {
	p.lineIn(bold, b.Path)
	for _, m := range b.Members {
		if m.Problem == "" {
			p.line("  %s %-22s %s", p.paint(green, "✓"), m.Name, m.About)
		} else {
			p.line("  %s %-22s %s", p.paint(yellow, "!"), m.Name, m.Problem)
		}
	}
	if b.Caught > 0 {
		p.line("The last scan took out %s.", words.Plural(b.Caught, "secret"))
	}
	if b.HoldsConversation() {
		p.lineIn(yellow, "It holds a conversation. Secrets that herma knows or recognises were taken out.")
	} else {
		p.line("It holds no secret and no conversation.")
	}
}

func (a *app) newDebugShow() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "show BUNDLE [MEMBER]",
		Short: "Check a bundle, and print all that it holds",
		Example: `  herma debug show bug.tar.gz | less
  herma debug show bug.tar.gz logs/errors.log`,
		Args: takes(1, 2, "a bundle, which 'herma debug' makes"),
		RunE: func(_ *cobra.Command, args []string) error {
			if strings.HasPrefix(args[0], "https://") || strings.HasPrefix(args[0], "http://") {
				return errors.New("show takes a file: download the link first, as with 'curl -fo bundle.tar.gz LINK'")
			}
			b, err := debugbundle.Open(args[0])
			if err != nil {
				return err
			}
			whole := len(args) == 1
			b.Members = slices.DeleteFunc(b.Members, func(m debugbundle.Member) bool { return !whole && m.Name != args[1] })
			if !whole && len(b.Members) == 0 {
				return fmt.Errorf("%s has no member %s: without a name, all are shown", args[0], args[1])
			}
			saved := savedBundle{args[0], b, map[string]string{}}
			if a.json {
				for _, m := range b.Members {
					saved.Texts[m.Name] = m.Text
				}
				return a.out.json(saved)
			}
			if whole {
				a.out.checklist(saved)
			}
			for _, m := range b.Members {
				if whole {
					a.out.line("\n%s", a.out.paint(bold, "==> "+m.Name+" <=="))
				}
				a.out.line("%s", block(strings.TrimSuffix(m.Text, "\n")))
			}
			return nil
		},
	})
}
