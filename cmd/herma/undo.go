package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/record/ingest"
	"herma/internal/undo"
	"herma/internal/undo/filehistory"
)

type undoOptions struct {
	scope             undo.Scope
	redo, yes, dryRun bool
}

// undoReport is what undo prints.
type undoReport struct {
	*undo.Plan
	// Children edited files too, and are undone on their own.
	Children []string `json:"children"`
	Redo     bool     `json:"redo"`
	DryRun   bool     `json:"dryRun"`
	Changed  int      `json:"changed"`
	Left     int      `json:"left"`
}

func (a *app) newUndo() *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Revert a session's file edits on disk",
		Long: `Put files back as they were before a session edited them. undo shows its plan and asks.
It touches a file only if that still has the recorded hash and its earlier content is proven.
It lists what it leaves and why, and exits 1 if that includes a file. --redo takes an undo back.`,
		Example: `  herma undo 22726f --dry-run
  herma undo 22726f --to 12
  herma undo 22726f --redo`,
		Args: takes(1, 1, "the id of a session"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.redo && (cmd.Flags().Changed("to") || o.scope.Dir != "") {
				return usagef("--redo does not go with --to or --dir")
			}
			defer a.keepBrakes()()
			return a.runUndo(args[0], o)
		},
	}
	cmd.Flags().IntVar(&o.scope.To, "to", 0, "keep the edits up to event `N`, as 'herma replay --timeline' counts them")
	cmd.Flags().StringVar(&o.scope.Dir, "dir", "",
		"take this `DIR` for the session's working directory, and touch nothing outside it")
	cmd.Flags().BoolVar(&o.redo, "redo", false, "take back the session's last undo")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return a.withJSON(cmd)
}

func (a *app) planUndo(id string, o undoOptions) (r undoReport, err error) {
	r.Redo, r.DryRun = o.redo, o.dryRun
	if o.redo {
		r.Plan, err = undo.PlanRedo(id, a.store.UndoDir(id))
		return r, err
	}
	library := filehistory.NewLibrary(a.store)
	h, err := library.History(id)
	if err != nil {
		return r, err
	}
	r.Children = library.Children(h)
	homes, _ := a.homes() // with none, no log is local
	o.scope.Local = hermes.OwnDatabase(homes, h.Database())
	r.Plan, err = undo.NewPlan(h, o.scope)
	if errors.Is(err, undo.ErrNeedsDir) {
		err = usageError{err}
	}
	return r, err
}

func (a *app) runUndo(name string, o undoOptions) error {
	a.catchUp(ingest.Unsigned)
	id, err := a.resolve(name)
	if err != nil {
		return err
	}
	r, err := a.planUndo(id, o)
	if err != nil {
		return err
	}
	if !o.dryRun {
		if err := a.applyUndo(r, o.yes); err != nil {
			return err
		}
	}
	r.Changed, r.Left = r.Pending(), r.Count(undo.Leave)
	return a.result(r, r.Left == 0 || o.dryRun, func() {
		a.out.undo(r)
		a.out.undoOutcome(r)
	})
}

func (a *app) applyUndo(r undoReport, yes bool) error {
	ctx := interruptible()
	if count := words.Plural(r.Pending(), "file"); r.Pending() > 0 && !yes {
		a.err.undo(r)
		if err := a.confirm(ctx, "change "+count, "no file was changed"); err != nil {
			return err
		}
	}
	w, err := a.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer w.Unlock()
	return r.Apply(a.store.UndoDir(r.Session))
}

func (p *printer) undo(r undoReport) {
	const mostCommands = 20
	colours := map[string]style{undo.Leave: yellow, undo.Already: dim, undo.Remove: red}
	for _, c := range r.Files {
		if c.Action == undo.Leave {
			c.Path += ": " + c.Reason
		}
		p.line("  %s  %s", p.paint(cmp.Or(colours[c.Action], green), fmt.Sprintf("%-8s", c.Action)), c.Path)
	}
	if len(r.Commands) > 0 {
		p.line("Not reverted, because the log does not show what these changed, if anything:")
	}
	for _, c := range r.Commands[:min(mostCommands, len(r.Commands))] {
		p.line("  event %d  %s  %s", c.Seq, c.Tool, c.Text)
	}
	if more := len(r.Commands) - mostCommands; more > 0 {
		p.line("  and %s more, which --json lists", words.Grouped(more))
	}
	for _, child := range r.Children {
		p.line("Not reverted: the edits of its child session %s, which has its own undo.", child)
	}
}

func (p *printer) undoOutcome(r undoReport) {
	switch changed, left := words.Plural(r.Changed, "file"), words.Grouped(r.Left); {
	case len(r.Files) == 0:
		p.line("There is no file edit to undo.")
	case r.DryRun:
		p.line("Would change %s, and leave %s.", changed, left)
	case r.Changed > 0 && !r.Redo:
		p.line("Changed %s, and left %s. 'herma undo %s --redo' takes this back.", changed, left, r.Session)
	default:
		p.line("Changed %s, and left %s.", changed, left)
	}
}
