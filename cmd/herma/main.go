// Command herma records and proves what Hermes Agent did, backs its home up, and guards it.
//
// Each command has a file here, with its flags, its printing and its exit code. The work is done
// in internal/.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/hermes"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
)

// app is what a command needs from the world.
type app struct {
	in        *os.File
	out, err  *printer
	getenv    func(string) string
	now       func() time.Time
	selection hermes.Selection
	// logging is held by the goroutines of "up" while they print.
	logging sync.Mutex
	// warned holds the warnings that warnOnce has printed.
	warned sync.Map
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported ends a command with exit code 1 once it has said why.
var errReported = errors.New("reported")

func main() {
	a := &app{
		in: os.Stdin, out: newPrinter(os.Stdout, os.Getenv), err: newPrinter(os.Stderr, os.Getenv),
		getenv: os.Getenv, now: time.Now,
	}
	os.Exit(a.run(os.Args[1:]))
}

func (a *app) run(args []string) int {
	// The guard runs before each of Hermes's tool calls, so it pays for no other command.
	root := a.newRoot()
	if len(args) > 0 && args[0] == "guard" {
		root.AddCommand(a.newGuard())
	} else {
		a.addCommands(root)
		root.Version = version()
		// herma's live heap is small and it allocates a lot, so by default Go would collect garbage all the time.
		// The memory limit brings collection back when a very long session needs a large heap.
		if a.getenv("GOGC")+a.getenv("GOMEMLIMIT") == "" {
			debug.SetGCPercent(500)
			debug.SetMemoryLimit(400 << 20)
		}
	}
	root.SetArgs(args)
	// Whatever cobra refuses before a command starts is wrong usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteC()
	if flushErr := a.out.flush(); err == nil {
		err = flushErr
	}
	defer func() { _ = a.err.flush() }()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
	case errors.Is(err, context.Canceled):
		a.err.line("herma: interrupted")
	case !started || errors.As(err, new(usageError)):
		a.err.line("herma: %s\nSee '%s --help'.", block(err.Error()), cmd.CommandPath())
		return 2
	default:
		a.err.line("herma: %s", block(err.Error()))
	}
	return 1
}

func (a *app) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "herma",
		Short: "herma lets you leave Hermes Agent running unattended: it records, backs up and guards it",
		Example: `  herma up --demo   look around a sample
  herma up          record your Hermes, and serve the page
  herma status      what happened since yesterday`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.out.w)
	root.SetErr(a.err.w)
	root.PersistentFlags().StringVar(&a.selection.Dir, "home", "", "the Hermes home `DIR` (default: $HERMES_HOME, or ~/.hermes)")
	root.PersistentFlags().StringVar(&a.selection.Profile, "profile", "", "only the Hermes profile of this `NAME`")
	cobra.EnableCommandSorting = false
	return root
}

func (a *app) addCommands(root *cobra.Command) {
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Record:", []*cobra.Command{a.newUp(), a.newImport()}},
		{"Read:", []*cobra.Command{a.newStatus(), a.newLs(), a.newShow(), a.newReplay(), a.newGrep(), a.newStats()}},
		{"Share:", []*cobra.Command{a.newShare(), a.newRelay(), a.newPush(), a.newPull()}},
		{"Prove:", []*cobra.Command{a.newSign(), a.newExport()}},
		{"Take back:", []*cobra.Command{a.newBlame(), a.newWhy(), a.newFork(), a.newDiff(), a.newUndo()}},
		{"Keep safe:", []*cobra.Command{a.newBackup(), a.newRestore()}},
		{"Guard:", []*cobra.Command{a.newGuard(), a.newAudit(), a.newRedact()}},
		{"Keep sharp:", []*cobra.Command{a.newCompress(), a.newEngine()}},
		{"Mend and upgrade:", []*cobra.Command{a.newDebug(), a.newUpdate()}},
		{"Manage a team:", []*cobra.Command{a.newPaperclip()}},
		{"Check and tidy:", []*cobra.Command{a.newVerify(), a.newRm(), a.newGc()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
}

// interruptible returns a context that Ctrl-C ends, so that the command can clean up. A second Ctrl-C kills herma.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (a *app) store() (*store.Store, error) {
	dir, err := settings.Dir(a.getenv)
	return store.New(dir), err
}

// settings reads herma's config.yaml, and warns of each mistake in it once.
func (a *app) settings(dir string) settings.Settings {
	config := settings.Load(dir)
	for _, warning := range config.Warnings() {
		a.warnOnce(warning)
	}
	return config
}

// warn prints a warning. Any goroutine may call it.
func (a *app) warn(warning string) {
	a.logging.Lock()
	defer a.logging.Unlock()
	a.err.say("herma: warning: %s", warning)
}

// warnOnce prints a warning, unless this run has printed it already.
func (a *app) warnOnce(warning string) {
	if _, told := a.warned.LoadOrStore(warning, true); !told {
		a.warn(warning)
	}
}

// log prints a line after the time of day. Any goroutine may call it.
func (a *app) log(format string, args ...any) {
	a.logging.Lock()
	defer a.logging.Unlock()
	a.err.say("%s %s", a.err.paint(dim, a.now().Format(time.TimeOnly)), sprintf(format, args...))
}

func (a *app) homes() ([]hermes.Home, error) { return hermes.FindAll(a.selection, a.getenv) }

func (a *app) importer(st *store.Store) *ingest.Importer {
	return &ingest.Importer{Store: st, Now: a.now}
}

// resolve finds the session that the user named.
func resolve(st *store.Store, name string) (string, error) {
	id, err := st.Resolve(name)
	return id, explainNoSession(st, err)
}

// explainNoSession adds what to do next to the error for a name that matches no session.
func explainNoSession(st *store.Store, err error) error {
	if errors.Is(err, store.ErrNoSession) {
		return fmt.Errorf("%w in %s: 'herma ls' lists them", err, st.Dir())
	}
	return err
}

// open opens the log of the session that the user named.
func (a *app) open(name string) (*store.Store, *store.Log, error) {
	st, err := a.currentStore()
	if err != nil {
		return nil, nil, err
	}
	id, err := resolve(st, name)
	if err != nil {
		return nil, nil, err
	}
	log, err := st.Open(id)
	return st, log, err
}

// takes accepts between least and most arguments, and names the missing one.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return usagef("%s needs %s", cmd.Name(), what)
		}
		if len(args) > most {
			cmd.SuggestionsMinimumDistance = 2
			if near := cmd.SuggestionsFor(args[most]); len(near) > 0 {
				return usagef("%s does not take the argument %q: did you mean %s?", cmd.Name(), args[most], near[0])
			}
			return usagef("%s does not take the argument %q", cmd.Name(), args[most])
		}
		return nil
	}
}
