package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup/restore"
	"herma/internal/base/s3"
)

type restoreOptions struct {
	strategy, from             string
	at                         time.Time
	noWait, finishIndex        bool
	only, maps, identities     []string
	dryRun, rewritePaths, undo bool
}

// restoreFlagNames are the flags that import takes for a backup only.
var restoreFlagNames = []string{"dry-run", "strategy", "only", "rewrite-paths", "map", "undo", "identity", "no-wait"}

func (o *restoreOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what a restore would do, and touch nothing")
	cmd.Flags().StringVar(&o.strategy, "strategy", "", "`HOW` to settle conflicts, without asking: merge, replace or skip")
	cmd.Flags().StringArrayVar(&o.only, "only", nil, "restore only this `PATH` in the home, or this section (repeatable)")
	cmd.Flags().BoolVar(&o.rewritePaths, "rewrite-paths", false, "ask about each restored path that does not exist here")
	cmd.Flags().StringArrayVar(&o.maps, "map", nil,
		"move a folder or an address in the restored settings: `OLD=NEW` (repeatable)")
	cmd.Flags().BoolVar(&o.undo, "undo", false, "put the home back as it was before the last restore")
	cmd.Flags().BoolVar(&o.noWait, "no-wait", false, "return once Hermes can start, and build its search index in the background")
	identityFlag(cmd, &o.identities)
}

func (a *app) newRestore() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore latest|POINT|ARCHIVE|s3://BUCKET/KEY",
		Short: "Merge a backup into the Hermes home",
		Long: `Merge a herma backup, a restore point, or a zip from 'hermes backup', into the Hermes home.
'latest' is the newest good point or archive, and never the emptied state after a wipe.

The whole archive is verified before anything is written, and whatever is replaced is kept for
--undo. On a terminal, herma asks about each section that differs; elsewhere it merges.`,
		Example: `  herma restore latest --no-wait
  herma restore --at '2 hours ago' --only memories --strategy replace
  herma restore latest --from s3://bucket/hermes --identity key.txt
  herma restore hermes-2026-03-01-120000.tar.zst --dry-run
  herma restore s3://bucket/hermes.tar.zst.age --only memories --only skills/notes
  herma restore --undo`,
		Args: takes(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error { return a.runRestore(args, o) },
	}
	o.flags(cmd)
	cmd.Flags().Var(moment{&o.at, a.now}, "at", "the home as it was then: '2 hours ago', 2026-03-01 or an RFC 3339 time")
	cmd.Flags().
		StringVar(&o.from, "from", "", "choose among the backups and restore points that were uploaded to s3://BUCKET/FOLDER (`URL`)")
	cmd.Flags().BoolVar(&o.finishIndex, "finish-index", false, "only go on with a search index that a restore left unfinished")
	return a.withJSON(cmd)
}

func (a *app) runRestore(args []string, o restoreOptions) error {
	isChosen := !o.at.IsZero() || o.from != ""
	if isChosen && len(args) == 0 {
		args = []string{latest}
	}
	options := restore.Options{
		Strategy: restore.Strategy(o.strategy), Only: o.only, IndexLater: true,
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
	case o.finishIndex && (hasChoices || o.undo || o.dryRun || o.noWait):
		return usagef("--finish-index takes no archive or other choices")
	case o.finishIndex:
		return a.runFinishIndex()
	case !o.undo && len(args) == 0:
		return usagef("restore needs an archive ('herma backup ls' lists them), latest, or --undo")
	case isChosen && args[0] != latest:
		return usagef("--at and --from choose what to restore, so they take no archive")
	case o.from != "" && !s3.IsURL(o.from):
		return usagef("--from takes s3://BUCKET/FOLDER, as in backup.upload or backup.upload_points")
	case !slices.Contains([]string{"", "merge", "replace", "skip"}, o.strategy):
		return usagef("--strategy is merge, replace or skip, not %q", o.strategy)
	case slices.Contains(o.only, ""):
		return usagef("--only needs a path")
	}
	ctx := interruptible()
	if !o.dryRun {
		a.catchUpQuietly() // the record first takes what is about to be replaced
		if b, _, err := a.pointBackups(); err == nil {
			_ = b.PinIfGone() // a restore must not fail for want of a pin
		}
	}
	if !o.undo {
		options.Name = args[0]
		return a.restoreAndIndex(ctx, options, o)
	}
	defer a.keepBrakes()()
	undone, err := restore.Undo(ctx, options.Target)
	if !o.dryRun {
		a.catchUpQuietly()
	}
	if err != nil {
		return err
	}
	return a.result(undone, true, func() { a.out.undone(undone) })
}

func (a *app) restoreAndIndex(ctx context.Context, options restore.Options, o restoreOptions) (err error) {
	if options.Keys, err = a.archiveKeys(o.identities); err != nil {
		return err
	}
	keepBrakes := a.keepBrakes()
	report, choice, err := a.restoreChosen(ctx, options, o)
	isRestored := err == nil
	if isRestored {
		err = a.printRestored(report, choice)
	}
	keepBrakes()
	if o.dryRun {
		return err
	}
	isUnindexed := isRestored && len(restore.Unindexed(options.Store)) > 0
	if isUnindexed && o.noWait {
		a.indexInBackground()
		return err
	}
	if isUnindexed {
		a.err.say("Hermes may start now. herma goes on to build its search index; after Ctrl-C, 'herma up' does that.")
	}
	// The record sees what Hermes counts before Hermes goes on, which tells exactly what the lost turns cost.
	a.catchUpQuietly()
	if isUnindexed {
		return cmp.Or(a.finishIndexes(ctx), err)
	}
	switch {
	case !isRestored || !slices.ContainsFunc(report.Changes, isAwaited):
	case len(report.Problems) > 0:
		a.err.say("Hermes may start once you have seen to what was not restored.")
	default:
		a.err.say("Hermes may start now.")
	}
	return err
}

// isAwaited reports whether a change is one that Hermes is kept stopped for: it wrote sessions, or made the home anew.
func isAwaited(c restore.Change) bool {
	return c.Section == "sessions" && c.Action != restore.ActionKept || makesHome(c)
}

func makesHome(c restore.Change) bool {
	return c.Path == "config.yaml" && c.Action == restore.ActionAdded
}

func (a *app) runFinishIndex() error {
	a.catchUpQuietly() // which --no-wait leaves to this
	if err := a.finishIndexes(interruptible()); err != nil {
		return err
	}
	return a.result(map[string]bool{"ok": true}, true, func() { a.out.line("No restore has a search index left to build.") })
}

func (a *app) restore(ctx context.Context, options restore.Options, o restoreOptions) (_ *restore.Report, err error) {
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
	if options.Unpack != nil {
		return restore.Run(ctx, nil, options)
	}
	r, size, err := a.openArchive(ctx, options.Name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return restore.Run(ctx, bar.reader("verifying", r, size), options)
}
