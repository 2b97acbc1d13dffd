package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup/restore"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/s3"
	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/record/ingest"
)

type importOptions struct {
	ingest.Options
	report bool
}

func (a *app) newImport() *cobra.Command {
	var o importOptions
	var backup restoreOptions
	cmd := &cobra.Command{
		Use:   "import [FILE|DIR|ARCHIVE]",
		Short: "Record Hermes's sessions once, or adopt an agit log",
		Long: `Record the sessions of the Hermes home and all its profiles, or of the state.db or home given.
Hermes may be running: its files are only read.

An agit log, session folder or store is verified and adopted byte for byte.

With a backup, or a zip from 'hermes backup', this is 'herma restore' and takes its flags.`,
		Example: `  herma import
  herma import --since 7d
  herma import copy/state.db --thread 22726f`,
		Args: takes(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) error {
			if backup.undo || len(args) > 0 && isBackup(args[0]) {
				if i := slices.IndexFunc(recordFlagNames, cmd.Flags().Changed); i >= 0 {
					return usagef("--%s is for recording sessions, not for restoring a backup", recordFlagNames[i])
				}
				return a.runRestore(args, backup)
			}
			if i := slices.IndexFunc(restoreFlagNames, cmd.Flags().Changed); i >= 0 {
				return usagef("--%s is for restoring a backup: name an archive", restoreFlagNames[i])
			}
			return a.runImport(args, o)
		},
	}
	cmd.Flags().StringVar(&o.Thread, "thread", "", "only the session with this `ID`, even if it was removed")
	cmd.Flags().Var(moment{&o.Since, a.now}, "since", "only sessions active since then: 7d, 12h or 2026-03-01")
	cmd.Flags().BoolVar(&o.Recheck, "recheck", false, "compare every row and verify every log, even where nothing seems new")
	cmd.Flags().BoolVar(&o.report, "report", false, "print what a bug report needs, with no content")
	backup.flags(cmd)
	return a.withJSON(cmd)
}

var recordFlagNames = []string{"thread", "since", "recheck", "report"}

// isBackup also goes by the name, so that a damaged or missing archive is called one.
func isBackup(name string) bool {
	return s3.IsURL(name) || restore.IsArchive(name) || slices.Contains([]string{".zst", ".age", ".zip"}, filepath.Ext(name))
}

func (a *app) runImport(args []string, o importOptions) (err error) {
	homes, unlisted := a.homes()
	target := ingest.Target{Databases: ingest.DatabasesOf(homes)}
	switch {
	case len(args) > 0:
		target, err = ingest.Inspect(args[0])
	case len(target.Databases) > 0:
	case unlisted != nil:
		return unlisted
	default:
		return a.noDatabase(homes[0])
	}
	if err != nil {
		return err
	}
	if len(args) > 0 && a.selection.Profile != "" {
		target.Databases = slices.DeleteFunc(target.Databases,
			func(d ingest.Database) bool { return d.Home.Profile != a.selection.Profile })
		if len(target.Databases) == 0 {
			return fmt.Errorf("%s has no database of the profile %s", args[0], a.selection.Profile)
		}
	}
	ctx := interruptible()
	var result *ingest.Report
	switch {
	case len(target.Logs) == 0:
		result, err = a.withProgress(ctx, o.Options, func(ctx context.Context, options ingest.Options) (*ingest.Report, error) {
			return a.importer().Import(ctx, target.Databases, homes, options)
		})
	case o.Thread != "" || !o.Since.IsZero() || o.report:
		return usagef("--thread, --since and --report are for Hermes's databases, and %s is an agit log", args[0])
	default:
		result, err = a.importer().Adopt(ctx, target.Logs)
	}
	if err != nil {
		return err
	}
	if unlisted != nil && len(args) == 0 {
		result.Problems = append(result.Problems, unlisted.Error())
	}
	defer a.indexALittle()
	if o.report {
		return a.printDiagnoses(target.Databases, result)
	}
	return a.printImport(result)
}

func (a *app) noDatabase(home hermes.Home) error {
	if b, err := a.backups(); err == nil {
		if gone := b.Gone(); gone != nil {
			return gone
		}
	}
	if !fsutil.Reachable(home.Dir) {
		return fmt.Errorf("there is no Hermes home at %s: name yours with --home, or try 'herma up --demo'", home.Dir)
	}
	return fmt.Errorf("%s does not exist: run Hermes once, or name another home with --home", home.Database())
}

// withProgress shows on a terminal how far an import is, once it has taken a moment.
func (a *app) withProgress(
	ctx context.Context,
	options ingest.Options,
	run func(context.Context, ingest.Options) (*ingest.Report, error),
) (*ingest.Report, error) {
	if a.err.terminal {
		var mu sync.Mutex
		shown := a.now()
		options.Progress = func(done, total int) {
			mu.Lock()
			defer mu.Unlock()
			if a.now().Sub(shown) > 200*time.Millisecond {
				shown = a.now()
				a.err.overwrite(fmt.Sprintf("importing: %s of %s", words.Grouped(done), words.Plural(total, "session")))
			}
		}
		defer a.err.overwrite("")
	}
	return run(ctx, options)
}

var importStatuses = []statusName{
	{ingest.Imported, "imported"}, {ingest.Adopted, "verified and adopted"}, {ingest.Extended, "extended"},
	{ingest.Revised, "revised, with the earlier revision kept"}, {ingest.Reredacted, "redacted again"},
	{ingest.Kept, "kept as recorded"}, {ingest.Unchanged, "already imported"}, {ingest.TooOld, "left out by --since"},
	{ingest.Removed, "removed earlier ('herma import --thread ID' brings one back)"}, {ingest.Failed, "failed"},
	{ingest.Damaged, "damaged in the record"},
}

// outcomes says what happened to how many sessions.
func outcomes(statuses map[ingest.Status]int) string { return countStatuses(statuses, importStatuses) }

func (a *app) printImport(r *ingest.Report) error {
	if a.json {
		return cmp.Or(a.out.json(r), a.sayProblems(r))
	}
	for _, source := range r.Sources {
		a.out.line("%s %s", source.Path,
			a.out.paint(dim, fmt.Sprintf("(schema %d, %s)", source.Schema, words.Plural(source.Sessions, "session"))))
		if source.Gone > 0 {
			a.out.line("  %s no longer there: kept in the record", words.Plural(source.Gone, "recorded session"))
		}
	}
	a.out.lineIn(bold, outcomes(r.Statuses))
	if r.Events > 0 {
		a.out.field("written", fmt.Sprintf("%s: %s, %s, %s", words.Plural(r.Events, "event"),
			words.Plural(r.Messages, "message"), words.Plural(r.ToolCalls, "tool call"), editsInWords(r.Counts)))
	}
	a.out.skipped(r.Skipped)
	a.out.field("redacted", tally(r.Redactions))
	for _, session := range r.Sessions {
		if session.Note != "" {
			a.out.field("note", session.ID+": "+session.Note)
		} else if len(r.Sessions) == 1 && session.Events > 0 {
			a.out.field("next", "herma show "+session.ID)
		}
	}
	_ = a.out.flush()
	return a.sayProblems(r)
}

// sayProblems prints what went wrong, and returns errReported if that cost part of the record.
func (a *app) sayProblems(r *ingest.Report) error {
	const most = 10
	sayEach(a.err, "herma: warning: %s", r.Warnings)
	sayEach(a.err, "herma: %s", r.Problems[:min(most, len(r.Problems))])
	if len(r.Problems) > most {
		a.err.say("herma: and %s; 'herma import --json' lists them all", words.Plural(len(r.Problems)-most, "more problem"))
	}
	return failIf(len(r.Problems) > 0)
}

func (a *app) printDiagnoses(databases []ingest.Database, r *ingest.Report) error {
	diagnoses := lists.Map(databases, func(d ingest.Database) ingest.Diagnosis { return ingest.Diagnose(d.Path) })
	if a.json {
		return cmp.Or(a.out.json(map[string]any{"databases": diagnoses}), a.sayProblems(r))
	}
	for i, d := range diagnoses {
		a.out.line("database %d: schema version %d, %s, %s", i+1, d.Schema, words.Plural(d.Sessions, "session"),
			words.Plural(d.Rows, "row"))
		a.out.field("events", tally(d.Events))
		a.out.field("skipped", tally(d.Skipped))
		a.out.field("unproven", tally(d.Unproven))
		a.out.field("errors", tally(d.Errors))
		for _, shape := range slices.Sorted(maps.Keys(d.Unmapped)) {
			a.out.field("unmapped", words.Grouped(d.Unmapped[shape])+" "+shape)
		}
		for _, table := range slices.Sorted(maps.Keys(d.Columns)) {
			a.out.field("table", table+": "+strings.Join(d.Columns[table], " "))
		}
	}
	return a.sayProblems(r)
}
