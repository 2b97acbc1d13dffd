package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/paperclip"
)

func (a *app) newPaperclip() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "paperclip",
		Short: "Run Hermes as a Paperclip employee, with true costs",
		Example: `  herma paperclip install
  herma paperclip runs --issue ACM-12`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.newPaperclipInstall(), a.newPaperclipUninstall(), a.newPaperclipPackage(), a.newPaperclipRuns(),
		a.newPaperclipVerify(), a.newPaperclipCall())
	return cmd
}

func (a *app) adapter() *paperclip.Adapter {
	return &paperclip.Adapter{Store: a.store, Environ: os.Environ(), Now: a.now}
}

// writePackage writes the adapter into a folder, by default inside herma's own, and returns its absolute path.
func (a *app) writePackage(dir string) (string, error) {
	self, err := fsutil.OwnProgram()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(cmp.Or(dir, a.adapter().PackageDir())); err != nil {
		return "", err
	}
	return dir, a.adapter().WritePackage(dir, self)
}

func (a *app) newPaperclipPackage() *cobra.Command {
	return &cobra.Command{
		Use:     "package DIR",
		Short:   "Write the adapter's JavaScript package into a folder",
		Long:    "Write the package, which has no dependencies. It runs this herma, or the one that HERMA_BIN names.",
		Example: "  herma paperclip package ./hermes-adapter",
		Args:    takes(1, 1, "a folder"),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := a.writePackage(args[0])
			if err == nil {
				a.out.line("%s", dir)
			}
			return err
		},
	}
}

func isWebAddress(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// onServer makes a command that talks to a running Paperclip.
func (a *app) onServer(cmd *cobra.Command, do func(context.Context, paperclip.Server) error) *cobra.Command {
	var address string
	cmd.Flags().StringVar(&address, "url", "", "Paperclip's `URL` (default: $PAPERCLIP_API_URL, or http://127.0.0.1:3100)")
	cmd.Args = takes(0, 0, "")
	cmd.RunE = func(*cobra.Command, []string) error {
		server := paperclip.Server{
			URL:   cmp.Or(address, a.getenv("PAPERCLIP_API_URL"), "http://127.0.0.1:3100"),
			Token: a.getenv("PAPERCLIP_API_KEY"),
		}
		if !isWebAddress(server.URL) {
			return usagef("--url takes an address such as http://127.0.0.1:3100, not %q", server.URL)
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		err := do(ctx, server)
		refusal, refused := errors.AsType[*paperclip.Refusal](err)
		if refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden) {
			return fmt.Errorf("%w\nPut the API key of an instance admin in PAPERCLIP_API_KEY", err)
		}
		if errors.As(err, new(*url.Error)) {
			return fmt.Errorf("%w\nStart it, or name it with --url", err)
		}
		return err
	}
	return cmd
}

func (a *app) newPaperclipInstall() *cobra.Command {
	var dir string
	cmd := a.onServer(&cobra.Command{
		Use:   "install",
		Short: "Make herma the Hermes adapter of a running Paperclip",
		Long: `Write the adapter's package, and install it as hermes_local. Existing Hermes agents use it from
their next run, unedited. Paperclip must run on this machine. If it needs a login, put the API key of
an instance admin in PAPERCLIP_API_KEY.`,
		Example: `  herma paperclip install
  herma paperclip install --url http://127.0.0.1:3200`,
	}, func(ctx context.Context, server paperclip.Server) error {
		if _, err := server.Installed(ctx); err != nil {
			return err
		}
		dir, err := a.writePackage(dir)
		if err == nil {
			err = server.Install(ctx, dir)
		}
		if err == nil {
			a.out.line("Installed as %s, from %s.", paperclip.AdapterType, dir)
			a.out.line("Hermes agents use it from their next run; 'herma paperclip runs' lists the runs.")
		}
		return err
	})
	cmd.Flags().StringVar(&dir, "dir", "",
		"keep the package in this `DIR`, which Paperclip's user can read (default: in herma's own folder)")
	return cmd
}

func (a *app) newPaperclipUninstall() *cobra.Command {
	return a.onServer(&cobra.Command{
		Use:     "uninstall",
		Short:   "Bring Paperclip's own Hermes adapter back",
		Example: "  herma paperclip uninstall",
	}, func(ctx context.Context, server paperclip.Server) error {
		was, err := server.Uninstall(ctx)
		if err == nil && was {
			a.out.line("Uninstalled. Hermes agents use Paperclip's own adapter again.")
		} else if err == nil {
			a.out.line("It was not installed.")
		}
		return err
	})
}

// newPaperclipCall answers the JavaScript package with lines of JSON, of which the last has the result.
func (a *app) newPaperclipCall() *cobra.Command {
	return &cobra.Command{
		Use: "call METHOD", Hidden: true, Args: takes(1, 1, "a method"),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := a.adapter().Serve(interruptible(), args[0], a.in, func(message paperclip.Message) {
				_ = a.out.jsonLine(message)
			})
			if err != nil {
				return err
			}
			return a.out.jsonLine(map[string]any{"result": result})
		},
	}
}
