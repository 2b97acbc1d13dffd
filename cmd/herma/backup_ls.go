package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/words"
)

func (a *app) newBackupLs() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the backups in the home and in herma's own folder",
		Example: "  herma backup ls",
		Args:    takes(0, 0, ""),
		RunE:    a.runBackupLs,
	})
}

func (a *app) runBackupLs(*cobra.Command, []string) error {
	b, err := a.backups()
	if err != nil {
		return err
	}
	found, err := b.List()
	if a.json {
		return cmp.Or(a.out.json(found), err)
	}
	if len(found) == 0 {
		a.err.say("There is no backup yet. Run 'herma backup', or 'herma up' for one a day.")
		return err
	}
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
	return err
}

func (a *app) newBackupVerify() *cobra.Command {
	var identities []string
	cmd := &cobra.Command{
		Use:   "verify ARCHIVE",
		Short: "Read all of a backup, and check its hashes and databases",
		Example: `  herma backup verify ~/.hermes/backups/hermes-2026-03-01-030000.tar.zst
  herma backup verify s3://bucket/hermes.tar.zst.age --identity key.txt`,
		Args: takes(1, 1, "a backup: a file or s3://BUCKET/KEY"),
		RunE: func(_ *cobra.Command, args []string) error { return a.runBackupVerify(args[0], identities) },
	}
	identityFlag(cmd, &identities)
	return a.withJSON(cmd)
}

func (a *app) runBackupVerify(name string, identities []string) error {
	ctx := interruptible()
	keys, err := a.archiveKeys(identities)
	if err != nil {
		return err
	}
	source, size, err := a.openArchive(ctx, name)
	if err != nil {
		return err
	}
	defer source.Close()
	bar := a.newBar()
	info, err := backup.Verify(ctx, bar.reader("Verifying", source, size), keys, a.store.Dir())
	bar.clear()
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
