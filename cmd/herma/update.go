package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/backup/restore"
	"herma/internal/base/finding"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/health/update"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

type updateOptions struct {
	check, rollback, force, yes bool
	to                          string
}

func (a *app) newUpdate() *cobra.Command {
	var o updateOptions
	cmd := &cobra.Command{
		Use:   "update [-- FLAGS OF HERMES UPDATE]",
		Short: "Update Hermes behind a backup, and see what that lost",
		Long: `Run a preflight, make and verify a backup of the home and all its profiles, run 'hermes update', and
compare the home with what it was. It exits 1 on a blocker, a failed update or a loss.`,
		Example: `  herma update --check --to 0.20.0
  herma update
  herma update --yes -- --branch release
  herma update --rollback`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return usagef("update does not take the argument %q", args[0])
			case o.check && o.rollback:
				return usagef("--check does not go with --rollback")
			case cmd.Flags().Changed("to") && (!o.check || o.to == ""):
				return usagef("--to names a version or a folder for --check: Hermes's updater always takes the newest release")
			case (o.check || o.rollback) && (o.force || o.yes || len(args) > 0):
				return usagef("--force, --yes and Hermes's flags are for the update itself")
			case a.selection.Profile != "":
				return usagef("all profiles share one Hermes, so update takes no --profile")
			}
			defer a.keepBrakes()()
			return a.runUpdate(o, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.check, "check", false, "only run the preflight, which works offline")
	flags.StringVar(&o.to, "to", "", "check against this `VERSION|DIR` of Hermes")
	flags.BoolVar(&o.rollback, "rollback", false, "bring back what the last update lost or changed")
	flags.BoolVar(&o.force, "force", false, "update in spite of blockers, though never without a backup")
	flags.BoolVarP(&o.yes, "yes", "y", false, "answer yes to the questions of Hermes's updater")
	return a.withJSON(cmd)
}

func (a *app) runUpdate(o updateOptions, args []string) error {
	ctx := interruptible()
	b, err := a.backups()
	if err != nil {
		return err
	}
	b.Home = hermes.At(b.Home.Root())
	bar := a.newBar()
	defer bar.clear()
	u := &update.Updater{
		Backups:  b,
		Progress: bar.show,
		Guard:    func(home hermes.Home) error { return plugin.Try(context.Background(), home) },
	}
	finish := func(result any, ok bool, show func()) error {
		bar.clear()
		return a.result(result, ok, show)
	}
	if o.check {
		p, err := u.Check(ctx, o.to)
		if err != nil {
			return err
		}
		return finish(p, p.OK, func() { a.out.preflight(p) })
	}
	if o.rollback {
		r, err := u.Rollback(ctx)
		if err != nil {
			return err
		}
		return finish(r, r.OK, func() { a.out.rolledBack(r) })
	}
	if o.yes {
		args = append(args, "--yes")
	}
	// The updater gets the stream itself: it asks its questions only on a terminal, and a gateway
	// that it restarts would hold a pipe open.
	r, err := u.Run(ctx, update.Options{Force: o.force, Args: args, Environ: os.Environ(), Stdin: a.in, Output: os.Stderr,
		Checked: func(p *update.Preflight) {
			bar.clear()
			if !a.json {
				a.out.preflight(p)
				_ = a.out.flush()
			}
		},
		BackedUp: func(path string) {
			bar.clear()
			a.err.say("Made and verified %s\nRunning 'hermes update'.", path)
		}})
	if err != nil {
		return err
	}
	return finish(r, r.OK, func() { a.out.updated(r) })
}

func (p *printer) preflight(r *update.Preflight) {
	colours := map[finding.Severity]style{
		update.Blocker: red, update.Warning: yellow, update.Unchecked: dim, update.Passed: green,
	}
	for _, f := range r.Findings {
		if f.Profile != "" && f.Profile != "default" {
			f.Problem = "profile " + f.Profile + ": " + f.Problem
		}
		p.line("%s %-11s %s", p.paint(colours[f.Severity], fmt.Sprintf("%-9s", f.Severity)), f.Check, f.Problem)
		if f.Fix != "" {
			p.line("%21s %s", "", p.paint(dim, "fix: "+f.Fix))
		}
	}
	if r.OK {
		p.lineIn(green, "Nothing blocks the update.")
	} else {
		p.lineIn(red, "Mend the blockers before you update.")
	}
}

func (p *printer) differences(r *update.Outcome) {
	for _, area := range append(update.Areas(), "hermes") {
		whole := map[update.Kind][]string{}
		var lines []string
		harm := false
		for _, d := range r.Differences {
			if d.Area != area {
				continue
			}
			harm = harm || d.Harm
			if len(d.Items) == 0 {
				whole[d.Kind] = append(whole[d.Kind], d.File)
			} else {
				lines = append(lines, fmt.Sprintf("%s in %s: %s", d.Kind, d.File, firstFew(d.Items)))
			}
		}
		for _, kind := range []update.Kind{update.Damaged, update.Lost, update.Changed} {
			if len(whole[kind]) > 0 {
				lines = append(lines, string(kind)+": "+firstFew(whole[kind]))
			}
		}
		switch n := r.Compared[area]; {
		case len(lines) > 0, area == "hermes":
		case area == "guard" && n > 0:
			p.field(area, "still holds")
		case area == "guard":
			p.field(area, "was not in force before")
		default:
			p.field(area, words.Grouped(n)+" kept")
		}
		for _, line := range lines {
			p.field(area, p.paint(map[bool]style{true: red, false: yellow}[harm], line))
		}
	}
	for _, d := range r.Differences {
		if d.NotInBackup {
			p.field("note", "what "+d.File+" held is not in the backup, so herma cannot bring it back")
		}
	}
}

func (p *printer) updated(r *update.Outcome) {
	if r.Backup == "" {
		p.line("Nothing was updated. 'herma update --force' goes on regardless.")
		return
	}
	p.line("")
	if r.To != "" && r.From == r.To {
		p.field("version", r.To+", as before")
	} else if r.To != "" {
		p.field("version", strings.TrimPrefix(r.From+" to ", " to ")+r.To)
	}
	p.differences(r)
	if r.Failure != "" {
		p.lineIn(red, "Hermes's updater failed: "+r.Failure+".")
	}
	harmed := p.paint(red, "The update lost or changed something of yours.")
	switch {
	case slices.ContainsFunc(r.Differences, func(d update.Difference) bool { return d.Harm && !d.NotInBackup }):
		p.line("%s 'herma update --rollback' brings it back.", harmed)
	case slices.ContainsFunc(r.Differences, func(d update.Difference) bool { return d.Harm }):
		p.line("%s", harmed)
	case len(r.Differences) > 0:
		changed := lists.Distinct(lists.Map(r.Differences, func(d update.Difference) string { return d.File }))
		p.lineIn(yellow, "Nothing is gone, but "+words.Plural(len(changed), "file")+" changed.")
	default:
		p.lineIn(green, "Nothing was lost.")
	}
	if r.EarlierBackup != "" {
		p.line("What an earlier update lost is in %s. Run 'herma update --rollback' twice to bring it back.", r.EarlierBackup)
	}
}

func (p *printer) rolledBack(r *update.Outcome) {
	var back []string
	for _, c := range r.Restored.Changes {
		if c.Action != restore.ActionKept {
			back = append(back, c.Path)
		}
	}
	p.field("restored", firstFew(back))
	for _, c := range r.Restored.Changes {
		if c.Sessions != nil {
			p.merged(c)
			if mended := slices.Concat(c.Sessions.Mended, c.Sessions.Reindexed, c.Sessions.Tables); len(mended) > 0 {
				p.field("mended", firstFew(mended))
			}
		}
	}
	for _, note := range slices.Concat(r.Restored.Notes, r.Restored.Problems) {
		p.field("note", note)
	}
	p.line("Compared with before the update:")
	p.differences(r)
	switch {
	case r.EarlierBackup != "" && len(r.Restored.Problems) == 0:
		p.line("%s Its backup is %s.", p.paint(red, "The last update is rolled back, but not an earlier one that lost data."),
			r.EarlierBackup)
		p.line("Run 'herma update --rollback' again to take that one back too.")
	case len(r.GoneSince) > 0:
		p.line("%s %s", p.paint(red, "That update was rolled back before, and since then something is gone from:"),
			firstFew(r.GoneSince))
		p.line("A second rollback leaves that alone. 'herma restore %s' brings it back.", r.Backup)
	case !r.OK:
		p.line("%s The backup is %s.", p.paint(red, "Not all of it could be brought back."), r.Backup)
	case !r.Restored.Changed && r.Repeated:
		p.line("%s Nothing was changed. Its backup is %s.", p.paint(bold, "That update is rolled back already."), r.Backup)
	case !r.Restored.Changed && len(r.Restored.Notes) > 0:
		p.lineIn(bold, "Nothing else to bring back in "+r.Restored.Home+".")
	case !r.Restored.Changed:
		p.lineIn(bold, "Nothing to bring back in "+r.Restored.Home+".")
	default:
		p.line("%s 'herma restore --undo' takes this back.", p.paint(bold, "Rolled back "+r.Restored.Home+"."))
	}
	if len(r.WayBack) == 0 {
		p.line("Hermes itself is still %s.", r.From)
		return
	}
	p.line("To return to %s:", strings.TrimSpace("Hermes "+r.From))
	for _, step := range r.WayBack {
		p.line("  %s", step)
	}
}
