package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/words"
)

func (a *app) newBackupLs() *cobra.Command {
	var onlyPoints bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the backups in the home and in herma's own folder, and the restore points",
		Example: "  herma backup ls\n  herma backup ls --points",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runBackupLs(onlyPoints) },
	}
	cmd.Flags().BoolVar(&onlyPoints, "points", false, "list every restore point, and no archive")
	return a.withJSON(cmd)
}

func (a *app) runBackupLs(onlyPoints bool) error {
	withPoints, _, err := a.pointBackups()
	if err != nil {
		return err
	}
	if onlyPoints {
		return a.listPoints(withPoints)
	}
	b, err := a.backups()
	if err != nil {
		return err
	}
	found, err := b.List()
	if a.json {
		return cmp.Or(a.out.json(found), err)
	}
	saved, pointsErr := withPoints.ListPoints(interruptible(), false)
	if len(found)+len(saved) == 0 {
		a.err.say("There is no backup yet. Run 'herma backup', or 'herma up' for one a day.")
	}
	if len(found) > 0 {
		a.showArchives(found)
	}
	if len(found) > 0 && len(saved) > 0 {
		a.out.line("")
	}
	if len(saved) > 0 {
		a.showSomePoints(saved)
	}
	return cmp.Or(err, pointsErr)
}

func (a *app) showArchives(found []backup.Info) {
	rows := make([][]any, len(found))
	for i, info := range found {
		c, sessions := cmp.Or(info.Contents, &backup.Contents{}), "-"
		if info.Contents != nil && !c.NoSessions {
			sessions = words.Grouped(c.Sessions)
		}
		var kind []string
		for _, trait := range []struct {
			has  bool
			word string
		}{{info.Daily, "daily"}, {info.Encrypted, "encrypted"}, {info.Problem != "", "damaged"}, {c.IncludesSecrets, "secrets"},
			{info.Contents != nil && !c.IncludesSecrets, "blanked"}, {len(c.Excluded) > 0, "exclusions"}, {info.Partial, "partial"}} {
			if trait.has {
				kind = append(kind, trait.word)
			}
		}
		// An empty last column keeps the path from being cut to fit.
		rows[i] = []any{minute(info.Created), words.ByteSize(info.Size), sessions, strings.Join(kind, ", "), info.Path, ""}
	}
	a.out.table([]string{"CREATED", ">SIZE", ">SESSIONS", "KIND", "PATH", ""}, rows)
	if i := slices.IndexFunc(found, func(i backup.Info) bool { return i.Copy != "" }); i >= 0 {
		_ = a.out.flush()
		a.err.say("Second copies, which outlive the home, are in %s", filepath.Dir(found[i].Copy))
	}
}

func (a *app) newBackupVerify() *cobra.Command {
	var identities []string
	var allPoints bool
	cmd := &cobra.Command{
		Use:   "verify ARCHIVE|POINT",
		Short: "Read all of a backup or a restore point, and check its hashes and databases",
		Example: `  herma backup verify ~/.hermes/backups/hermes-2026-03-01-030000.tar.zst
  herma backup verify s3://bucket/hermes.tar.zst.age --identity key.txt
  herma backup verify latest
  herma backup verify --points`,
		Args: func(cmd *cobra.Command, args []string) error {
			if allPoints {
				return takes(0, 0, "")(cmd, args)
			}
			return takes(1, 1, "a backup: a file or s3://BUCKET/KEY")(cmd, args)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if allPoints {
				return a.verifyPoints(interruptible())
			}
			return a.runBackupVerify(args[0], identities)
		},
	}
	cmd.Flags().BoolVar(&allPoints, "points", false, "check the hashes of every restore point")
	identityFlag(cmd, &identities)
	return a.withJSON(cmd)
}

// chooseToVerify resolves a name. For an archive, the choice has only its name.
func (a *app) chooseToVerify(name string) (*backup.Choice, error) {
	if isArchiveName(name) {
		return &backup.Choice{Name: name}, nil
	}
	if name != latest {
		return a.choosePoint(name)
	}
	b, _, err := a.pointBackups()
	if err != nil {
		return nil, err
	}
	choice, err := b.Choose(time.Time{})
	if err == nil {
		a.sayChoice(choice)
	}
	return choice, err
}

func (a *app) runBackupVerify(name string, identities []string) error {
	ctx := interruptible()
	keys, err := a.archiveKeys(identities)
	if err != nil {
		return err
	}
	choice, err := a.chooseToVerify(name)
	if err != nil {
		return err
	}
	if choice.Point != nil {
		info, err := backup.VerifyPoint(ctx, choice.Point, a.store.Dir())
		return a.printVerified(choice.Name, info, err)
	}
	source, size, err := a.openArchive(ctx, choice.Name)
	if err != nil {
		return err
	}
	defer source.Close()
	bar := a.newBar()
	info, err := backup.Verify(ctx, bar.reader("Verifying", source, size), keys, a.store.Dir())
	bar.clear()
	return a.printVerified(choice.Name, info, err)
}

// printVerified tells the result of a check, which err is too.
func (a *app) printVerified(name string, info *backup.Info, err error) error {
	if a.json && !errors.Is(err, context.Canceled) {
		verdict := map[string]any{"path": name, "ok": err == nil && !info.Partial}
		if err != nil {
			verdict["problem"] = err.Error()
		} else {
			verdict["created"], verdict["contents"] = info.Created, info.Contents
			verdict["partial"] = info.Partial
		}
		if err := a.out.json(verdict); err != nil {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if !a.json {
		verdict := a.out.paint(green, "ok")
		if info.Partial {
			verdict = a.out.paint(yellow, "intact, but partial:")
		}
		a.out.line("%s %s", verdict, name)
		a.out.missing(info.Contents.Missing)
		a.out.field("made", minute(info.Created)+" on "+info.Contents.Host+", of "+info.Contents.Home)
		a.out.field("holds", contentsInWords(info.Contents))
		unchecked := info.Contents.Unchecked
		a.out.field("checked", "every hash, and "+words.Plural(info.Contents.Databases-int64(len(unchecked)), "database"))
		if len(unchecked) > 0 {
			a.out.field("unchecked", strings.Join(unchecked, ", ")+": only its own program can check such a database")
		}
	}
	info.Path = name
	return info.Incomplete()
}
