package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/backup/restore"
)

type restoreOptions struct {
	strategy                   string
	only, maps, identities     []string
	dryRun, rewritePaths, undo bool
}

// restoreFlagNames are the flags that import takes for a backup only.
var restoreFlagNames = []string{"dry-run", "strategy", "only", "rewrite-paths", "map", "undo", "identity"}

func (o *restoreOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what a restore would do, and touch nothing")
	cmd.Flags().StringVar(&o.strategy, "strategy", "", "`HOW` to settle conflicts, without asking: merge, replace or skip")
	cmd.Flags().StringArrayVar(&o.only, "only", nil, "restore only this `PATH` in the home, or this section (repeatable)")
	cmd.Flags().BoolVar(&o.rewritePaths, "rewrite-paths", false, "ask about each restored path that does not exist here")
	cmd.Flags().StringArrayVar(&o.maps, "map", nil,
		"move a folder or an address in the restored settings: `OLD=NEW` (repeatable)")
	cmd.Flags().BoolVar(&o.undo, "undo", false, "put the home back as it was before the last restore")
	identityFlag(cmd, &o.identities)
}

func (a *app) newRestore() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore ARCHIVE|s3://BUCKET/KEY",
		Short: "Merge a backup into the Hermes home",
		Long: `Merge a herma backup, or a zip from 'hermes backup', into the Hermes home.

The whole archive is verified before anything is written, and whatever is replaced is kept for
--undo. On a terminal, herma asks about each section that differs; elsewhere it merges.`,
		Example: `  herma restore hermes-2026-03-01-120000.tar.zst --dry-run
  herma restore s3://bucket/hermes.tar.zst.age --only memories --only skills/notes
  herma restore --undo`,
		Args: takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error { return a.runRestore(args, o) },
	}
	o.flags(cmd)
	return a.withJSON(cmd)
}

func (a *app) runRestore(args []string, o restoreOptions) error {
	defer a.keepBrakes()()
	options := restore.Options{
		Strategy: restore.Strategy(o.strategy), Only: o.only,
		Target: restore.Target{Selection: a.selection, Getenv: a.getenv, Store: a.store.Dir(), Now: a.now, DryRun: o.dryRun},
	}
	for _, pair := range o.maps {
		from, to, _ := strings.Cut(pair, "=")
		if strings.Trim(from, `/\`) == "" || to == "" {
			return usagef("--map takes OLD=NEW, such as /srv/notes=/home/me/notes, not %q", pair)
		}
		options.Maps = append(options.Maps, restore.Mapping{Old: from, New: to})
	}
	hasChoices := len(args)+len(o.only)+len(o.maps) > 0 || o.strategy != "" || o.rewritePaths
	switch {
	case o.undo && hasChoices:
		return usagef("--undo takes back the whole of the last restore, and needs no archive or other choices")
	case !o.undo && len(args) == 0:
		return usagef("restore needs an archive ('herma backup ls' lists them), or --undo")
	case !slices.Contains([]string{"", "merge", "replace", "skip"}, o.strategy):
		return usagef("--strategy is merge, replace or skip, not %q", o.strategy)
	case slices.Contains(o.only, ""):
		return usagef("--only needs a path")
	}
	ctx := interruptible()
	if !o.dryRun {
		// The record first takes what is about to be replaced. It then sees what Hermes counts before Hermes goes on,
		// which tells exactly what the lost turns cost.
		a.catchUpQuietly()
		defer a.catchUpQuietly()
	}
	if o.undo {
		undone, err := restore.Undo(ctx, options.Target)
		if err != nil {
			return err
		}
		return a.result(undone, true, func() { a.out.undone(undone) })
	}
	options.Name = args[0]
	report, err := a.restore(ctx, options, o)
	if err != nil {
		return err
	}
	return a.printRestored(report)
}

func (a *app) restore(ctx context.Context, options restore.Options, o restoreOptions) (_ *restore.Report, err error) {
	if options.Keys, err = a.archiveKeys(o.identities); err != nil {
		return nil, err
	}
	r, size, err := a.openArchive(ctx, options.Name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	bar := a.newBar()
	defer bar.clear()
	options.Progress = bar.show
	questions := newQuestions(ctx, a, bar)
	if o.rewritePaths {
		options.AskPath = questions.path
	}
	isUndecided := o.strategy == "" && !o.dryRun && !a.json
	if isUndecided && a.err.terminal && a.canAsk() {
		options.Ask = questions.section
	}
	return restore.Run(ctx, bar.reader("verifying", r, size), options)
}
