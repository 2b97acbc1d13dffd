package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/undo"
)

// acrossSessions stands for the session in the place where an undo keeps what it replaced.
const acrossSessions = "+since"

type undoOptions struct {
	scope                            undo.Scope
	redo, yes, dryRun, continuations bool
}

// undoReport is what undo prints.
type undoReport struct {
	*undo.Plan
	// Children edited files too, and are undone on their own.
	Children []string `json:"children"`
	// Problems are the sessions and notes that could not be read, so that the plan may lack changes.
	Problems []string `json:"problems"`
	Redo     bool     `json:"redo"`
	DryRun   bool     `json:"dryRun"`
	Changed  int      `json:"changed"`
	Left     int      `json:"left"`
	// Missed counts the places and calls whose changes tracking did not see.
	Missed int `json:"missed"`
}

func (a *app) newUndo() *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Take back what a session did to files",
		Long: `Put files back as they were before a session changed them. With 'herma track on' that covers shell
commands, scripts and subagents; without it, only the edits that the record proves.

undo shows its plan and asks. It touches a path only if that still stands as the session left it.
It lists what it leaves and why, and exits 1 if that includes a file, or a write that tracking missed.
--redo takes an undo back.`,
		Example: `  herma undo 22726f --dry-run
  herma undo 22726f --to 12
  herma undo 22726f --redo
  herma undo --since 2h --dry-run`,
		Args: takes(0, 1, "the id of a session"),
		RunE: func(cmd *cobra.Command, args []string) error {
			changed := cmd.Flags().Changed
			switch {
			case o.redo && slices.ContainsFunc([]string{"to", "dir", "only", "since", "continuations"}, changed):
				return usagef("--redo does not go with --to or --dir, nor with --only, --since or --continuations")
			case len(args) == 0 && !o.redo && !changed("since"):
				return usagef("undo takes the id of a session, or --since")
			case len(args) == 0 && (changed("to") || changed("dir")):
				return usagef("--to and --dir need the id of a session")
			}
			for i, path := range o.scope.Only {
				path, err := filepath.Abs(path)
				if err != nil {
					return err
				}
				o.scope.Only[i] = fsutil.RealParent(path)
			}
			defer a.keepBrakes()()
			return a.runUndo(args, o)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.scope.To, "to", 0, "keep the edits up to event `N`, as 'herma replay --timeline' counts them")
	flags.Var(moment{&o.scope.Since, a.now}, "since", "only the changes since then; without an ID, those of every session")
	flags.StringArrayVar(&o.scope.Only, "only", nil, "only this `PATH` and what is below it; may be repeated")
	flags.BoolVar(&o.continuations, "continuations", false, "also the sessions in which it went on after a compression")
	flags.StringVar(&o.scope.Dir, "dir", "", "take this `DIR` for the session's working directory, and touch nothing outside it")
	flags.BoolVar(&o.redo, "redo", false, "take back the session's last undo; without an ID, the last one across sessions")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only show the plan")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask, and leave what is uncertain")
	return a.withJSON(cmd)
}

// chooser brings the record up to date, also with tracked sessions that were never imported.
func (a *app) chooser(ctx context.Context) (*undo.Chooser, error) {
	if err := a.tracker().FinishAbandoned(ctx); err != nil {
		a.warn(err.Error())
	}
	homes, _ := a.homes() // with none, no log is local
	chooser, err := undo.NewChooser(a.store, homes)
	if err != nil {
		return nil, err
	}
	if since := chooser.UnrecordedSince(); !since.IsZero() {
		// What fails here, the catch-up reports. Tracking's own notes are enough for the plan.
		_, _ = a.importer().Import(ctx, ingest.DatabasesOf(homes), homes, ingest.Options{Since: since})
	}
	a.catchUp(ingest.Unsigned)
	return undo.NewChooser(a.store, homes)
}

func (a *app) runUndo(args []string, o undoOptions) error {
	ctx := interruptible()
	chooser, err := a.chooser(ctx)
	if err != nil {
		return err
	}
	var id string
	if len(args) > 0 {
		if id, err = chooser.Resolve(args[0]); err != nil {
			return a.explainNoSession(err)
		}
	}
	r, err := a.planUndo(chooser, id, o)
	if err == nil && !o.dryRun && !o.yes {
		r, err = a.confirmUndo(ctx, r, func(confirmed []string) (undoReport, error) {
			o.scope.Confirmed = confirmed
			return a.planUndo(chooser, id, o)
		})
	}
	if err == nil && !o.dryRun {
		err = a.applyUndo(ctx, r)
	}
	if err != nil {
		return err
	}
	r.Changed, r.Left, r.Missed = r.Pending(), r.Count(undo.Leave), r.Plan.Missed()
	return a.result(r, r.Left+r.Missed+len(r.Problems) == 0 || o.dryRun, func() {
		a.out.undo(r)
		a.out.undoOutcome(r)
	})
}

func (a *app) undoDir(id string) string {
	if id == "" {
		id = acrossSessions
	}
	return a.store.UndoDir(id)
}

func (a *app) planUndo(chooser *undo.Chooser, id string, o undoOptions) (r undoReport, err error) {
	r.Redo, r.DryRun = o.redo, o.dryRun
	if o.redo {
		r.Plan, err = undo.PlanRedo(id, a.undoDir(id))
		return r, err
	}
	var chosen undo.Chosen
	if id == "" {
		chosen = chooser.Since(o.scope.Since)
	} else if chosen, err = chooser.Session(id, o.continuations); err != nil {
		return r, err
	}
	o.scope.Local, r.Children, r.Problems = chosen.Local, chosen.Children, chooser.Problems
	o.scope.Store = a.store.Dir()
	r.Plan, err = undo.NewPlan(chosen.Sessions, blob.Open(a.store.Dir()), o.scope)
	if errors.Is(err, undo.ErrNeedsDir) {
		err = usageError{err}
	}
	if err != nil {
		return r, err
	}
	r.Session = id
	for _, running := range a.tracker().Running() {
		if slices.ContainsFunc(chosen.Sessions, func(s undo.Session) bool { return s.NativeID == running }) {
			r.Warnings = append(r.Warnings, "session "+running+" has a call under way, whose changes are not in this plan")
		}
	}
	return r, nil
}

// undoQuestions say what a yes does to an uncertain path.
var undoQuestions = map[string]string{
	undo.Remove:   "Delete it all the same?",
	undo.Restore:  "Replace it with its earlier version all the same?",
	undo.Recreate: "Bring it back all the same?",
}

// confirmUndo shows the plan, asks about each uncertain change, and then about the whole.
func (a *app) confirmUndo(ctx context.Context, r undoReport, planWith func([]string) (undoReport, error)) (undoReport, error) {
	uncertain := slices.DeleteFunc(slices.Clone(r.Files), func(c *undo.Change) bool { return !c.Uncertain || !a.canAsk() })
	if r.Pending()+len(uncertain) == 0 {
		return r, nil
	}
	a.err.undo(r)
	var confirmed []string
	questions := newQuestions(ctx, a, nil)
	for _, c := range uncertain {
		a.err.line("%s is uncertain: %s.", c.Path, c.Reason)
		answer, err := questions.ask(undoQuestions[c.IfConfirmed] + " [y/N, or q to leave all the rest] ")
		if errors.Is(err, context.Canceled) {
			return r, err
		}
		if isYes(answer) {
			confirmed = append(confirmed, c.Path)
		} else if err != nil || strings.EqualFold(answer, "q") {
			break
		}
	}
	if len(confirmed) > 0 {
		shown := r
		var err error
		if r, err = planWith(confirmed); err != nil {
			return shown, err
		}
	}
	if r.Pending() == 0 {
		return r, nil
	}
	return r, a.confirm(ctx, "change "+words.Plural(r.Pending(), "file"), "no file was changed")
}

func (a *app) applyUndo(ctx context.Context, r undoReport) error {
	w, err := a.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer w.Unlock()
	return r.Apply(a.undoDir(r.Session))
}
