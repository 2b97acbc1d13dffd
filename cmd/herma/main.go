// Command herma records and proves what Hermes Agent did, backs its home up, and guards it.
//
// Each command has a file here, with its flags, its printing and its exit code. The work is done
// in internal/.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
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
	// json is the flag --json.
	json bool
	// store is herma's own folder. It must not be used if storeErr says that there is none.
	store         *store.Store
	storeErr      error
	backupsByHome lazy.Cache[*backup.Backups]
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

// failIf returns errReported if the command has failed, and otherwise nil.
func failIf(failed bool) error {
	if failed {
		return errReported
	}
	return nil
}

func main() {
	a := &app{
		in: os.Stdin, out: newPrinter(os.Stdout, os.Getenv), err: newPrinter(os.Stderr, os.Getenv),
		getenv: os.Getenv, now: time.Now,
	}
	os.Exit(a.run(os.Args[1:]))
}

func (a *app) run(args []string) int {
	// An older plugin starts the guard before each tool call, so the guard pays for no other command.
	root := a.newRoot()
	if len(args) > 0 && args[0] == "guard" {
		root.AddCommand(a.newGuard())
	} else {
		a.addCommands(root)
		root.Version = version()
		if a.getenv("GOGC")+a.getenv("GOMEMLIMIT") == "" {
			tuneCollector()
		}
	}
	root.SetArgs(args)
	// Whatever cobra refuses before a command starts is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		started = true
		return a.findStore(cmd)
	}
	cmd, err := root.ExecuteC()
	err = cmp.Or(err, a.out.flush())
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
		Short: "herma lets you leave Hermes Agent running unattended: it alerts you, stops the agent and puts things back",
		Example: `  herma up --demo   look around a sample
  herma setup       turn everything on for your Hermes
  herma open        see how it is doing`,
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
		{"Start here:", []*cobra.Command{
			a.newSetup(), a.newOpen(), a.newStatus(), a.newHealth(), a.newPause(), a.newResume(), a.newUndo(), a.newRestore(),
		}},
		{"Run and configure:", []*cobra.Command{a.newUp(), a.newImport(), a.newConfig()}},
		{"Watch:", []*cobra.Command{a.newJobs(), a.newNotify()}},
		{"Read:", []*cobra.Command{a.newLs(), a.newShow(), a.newReplay(), a.newSearch(), a.newGrep(), a.newStats()}},
		{"Share:", []*cobra.Command{a.newShare(), a.newRelay(), a.newPush(), a.newPull()}},
		{"Prove:", []*cobra.Command{a.newSign(), a.newExport()}},
		{"Take back:", []*cobra.Command{a.newTrack(), a.newBlame(), a.newWhy(), a.newFork(), a.newDiff()}},
		{"Keep safe:", []*cobra.Command{a.newBackup(), a.newHistory()}},
		{"Guard:", []*cobra.Command{a.newGuard(), a.newApprovals(), a.newApprove(), a.newDeny(), a.newAudit(), a.newRedact()}},
		{"Brake:", []*cobra.Command{a.newLimits(), a.newStop()}},
		{"Keep sharp:", []*cobra.Command{a.newCompress(), a.newEngine()}},
		{"Mend and upgrade:", []*cobra.Command{a.newDebug(), a.newUpdate()}},
		{"Manage a team:", []*cobra.Command{a.newPaperclip()}},
		{"Check and tidy:", []*cobra.Command{a.newVerify(), a.newIndex(), a.newTag(), a.newRm(), a.newGc()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
}

// interruptible returns a context that Ctrl-C ends, so that the command can clean up. A second Ctrl-C kills herma.
func interruptible() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// withoutStore are the commands that can work where herma has no folder of its own. Those that may want one after
// all look at storeErr.
var withoutStore = []string{
	"help", "completion", cobra.ShellCompRequestCmd, "audit", "debug show", "engine", "paperclip", "paperclip uninstall",
	"relay", "up", "guard", "guard check", "guard rules", "guard proxy", "guard install", "guard uninstall", "guard status",
}

// findStore sets the store, and fails if there is none and the command needs it.
func (a *app) findStore(cmd *cobra.Command) error {
	dir, err := settings.Dir(a.getenv)
	a.store, a.storeErr = store.New(dir), err
	name := strings.TrimPrefix(cmd.CommandPath(), "herma ")
	if (name == "up" || name == "setup") && fsutil.BelongsToAnother(dir) {
		a.warn(dir + " belongs to another account, which cannot read what this one writes there: run herma as that account")
	}
	if slices.Contains(withoutStore, name) || strings.HasPrefix(name, "completion ") {
		return nil
	}
	return err
}

// settings reads herma's config.yaml, and warns of each mistake in it once.
func (a *app) settings() settings.Settings {
	config := settings.Load(a.store.Dir())
	for _, warning := range config.Warnings() {
		a.warnOnce(warning)
	}
	return config
}

// sayLocked prints a line on stderr. Any goroutine may call it, and so too warn and log.
func (a *app) sayLocked(format string, args ...any) {
	a.logging.Lock()
	defer a.logging.Unlock()
	a.err.say(format, args...)
}

func (a *app) warn(warning string) { a.sayLocked("herma: warning: %s", warning) }

// warnOnce prints a warning, unless this run has printed it already.
func (a *app) warnOnce(warning string) {
	if _, told := a.warned.LoadOrStore(warning, true); !told {
		a.warn(warning)
	}
}

// log prints a line after the time of day.
func (a *app) log(format string, args ...any) {
	a.sayLocked("%s %s", a.err.paint(dim, a.now().Format(time.TimeOnly)), sprintf(format, args...))
}

func (a *app) homes() ([]hermes.Home, error) { return hermes.FindAll(a.selection, a.getenv) }

func (a *app) importer() *ingest.Importer {
	return &ingest.Importer{Store: a.store, Now: a.now}
}

// resolve finds the session that the user named.
func (a *app) resolve(name string) (string, error) {
	id, err := a.store.Resolve(name)
	return id, a.explainNoSession(err)
}

// explainNoSession adds what to do next to the error for a name that matches no session.
func (a *app) explainNoSession(err error) error {
	if errors.Is(err, store.ErrNoSession) {
		return fmt.Errorf("%w in %s: 'herma ls' lists them", err, a.store.Dir())
	}
	return err
}

// open catches up with Hermes, and opens the log of the session that the user named.
func (a *app) open(name string) (*store.Log, error) {
	a.catchUp(ingest.Unsigned)
	id, err := a.resolve(name)
	if err != nil {
		return nil, err
	}
	return a.store.Open(id)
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
