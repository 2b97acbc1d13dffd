package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"herma/internal/base/jsonobj"
	"herma/internal/paperclip"
)

func (a *app) newPaperclip() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "paperclip",
		Short:   "Run Hermes as a Paperclip employee, with true costs",
		Example: "  herma paperclip install\n  herma paperclip runs --issue ACM-12",
		Args:    takes(0, 0, ""),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.newPaperclipInstall(), a.newPaperclipUninstall(), a.newPaperclipPackage(), a.newPaperclipRuns(), a.newPaperclipVerify(), a.newPaperclipCall())
	return cmd
}

func (a *app) adapter() (*paperclip.Adapter, error) {
	st, err := a.store()
	return &paperclip.Adapter{Store: st, Environ: os.Environ(), Now: a.now}, err
}

// writePackage returns the folder's whole path. An empty one is herma's own.
func (a *app) writePackage(dir string) (string, error) {
	adapter, err := a.adapter()
	if err != nil {
		return "", err
	}
	self, err := program()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(cmp.Or(dir, adapter.PackageDir())); err != nil {
		return "", err
	}
	return dir, adapter.WritePackage(dir, self)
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

// onServer makes a command that talks to a running Paperclip.
func (a *app) onServer(cmd *cobra.Command, do func(context.Context, paperclip.Server) error) *cobra.Command {
	var address string
	cmd.Flags().StringVar(&address, "url", "", "Paperclip's `URL` (default: $PAPERCLIP_API_URL, or http://127.0.0.1:3100)")
	cmd.Args = takes(0, 0, "")
	cmd.RunE = func(*cobra.Command, []string) error {
		server := paperclip.Server{URL: cmp.Or(address, a.getenv("PAPERCLIP_API_URL"), "http://127.0.0.1:3100"), Token: a.getenv("PAPERCLIP_API_KEY")}
		if parsed, err := url.Parse(server.URL); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
			return usagef("--url takes an address such as http://127.0.0.1:3100, not %q", server.URL)
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		err := do(ctx, server)
		if refusal, ok := errors.AsType[*paperclip.Refusal](err); ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden) {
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
		Example: "  herma paperclip install\n  herma paperclip install --url http://127.0.0.1:3200",
	}, func(ctx context.Context, server paperclip.Server) (err error) {
		if _, err := server.Installed(ctx); err != nil {
			return err
		}
		dir, err = a.writePackage(dir)
		if err == nil {
			err = server.Install(ctx, dir)
		}
		if err == nil {
			a.out.line("Installed as %s, from %s.\nHermes agents use it from their next run; 'herma paperclip runs' lists the runs.", paperclip.AdapterType, dir)
		}
		return err
	})
	cmd.Flags().StringVar(&dir, "dir", "", "keep the package in this `DIR`, which Paperclip's user can read (default: in herma's own folder)")
	return cmd
}

func (a *app) newPaperclipUninstall() *cobra.Command {
	return a.onServer(&cobra.Command{Use: "uninstall", Short: "Bring Paperclip's own Hermes adapter back", Example: "  herma paperclip uninstall"},
		func(ctx context.Context, server paperclip.Server) error {
			was, err := server.Uninstall(ctx)
			if err == nil {
				a.out.line("%s", map[bool]string{true: "Uninstalled. Hermes agents use Paperclip's own adapter again.", false: "It was not installed."}[was])
			}
			return err
		})
}

// newPaperclipCall answers the JavaScript package: one line of JSON in, and lines of JSON out, of
// which the last has the result. The end of the input cancels a run.
func (a *app) newPaperclipCall() *cobra.Command {
	return &cobra.Command{
		Use: "call METHOD", Hidden: true, Args: takes(1, 1, "a method"),
		RunE: func(_ *cobra.Command, args []string) error {
			adapter, err := a.adapter()
			if err != nil {
				return err
			}
			in := bufio.NewReader(a.in)
			line, _ := in.ReadBytes('\n')
			var call paperclip.Call
			if err := json.Unmarshal(line, &call, jsonobj.Loose); err != nil {
				return fmt.Errorf("the adapter's request is not understood: %w", err)
			}
			ctx, stop := interruptible()
			defer stop()
			var result any
			if args[0] == "execute" {
				signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the run is recorded even if Paperclip is gone
				ctx, cancel := context.WithCancel(ctx)
				go func() {
					_, _ = io.Copy(io.Discard, in)
					cancel()
				}()
				result = adapter.Execute(ctx, &call.Request, func(message paperclip.Message) { _ = a.out.jsonLine(message) })
			} else if result, err = adapter.Answer(ctx, args[0], &call); err != nil {
				return err
			}
			return a.out.jsonLine(map[string]any{"result": result})
		},
	}
}
