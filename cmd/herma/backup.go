package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/base/s3"
	"herma/internal/base/words"
	"herma/internal/hermes"
)

type backupOptions struct {
	backup.Options
	encrypt, noEncrypt bool
	recipients         []string
	point              string
}

func (a *app) newBackup() *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Back up the Hermes home, while Hermes runs",
		Long: `Write the home and its profiles to backups/hermes-DATE-TIME.tar.zst, and keep that in herma's own
folder too. Secrets are blanked unless you ask for them. Sign-in tokens, code and caches stay out.`,
		Example: `  herma backup
  herma backup --include-secrets --encrypt --output /mnt/usb/
  herma backup --no-sessions --exclude memories --output setup.tar.zst
  herma backup --output s3://bucket/hermes/ --recipient age1...
  herma backup --point latest --include-secrets --output point.tar.zst`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.noEncrypt = o.noEncrypt || cmd.Flags().Changed("encrypt") && !o.encrypt
			switch keeps := cmd.Flags().Changed("keep"); {
			case keeps && o.Keep < 1:
				return usagef("--keep takes a number from 1 up")
			case keeps && (s3.IsURL(o.Output) || !backup.IsFolder(o.Output)):
				return usagef("--keep needs a local folder as --output, or none")
			case o.Output == "-":
				return usagef("--output takes a file, a folder or s3://BUCKET/KEY")
			case o.NoSessions && o.Logs:
				return usagef("logs hold conversation text, so --include-logs does not go with --no-sessions")
			case o.Own && (!o.Secrets || o.NoSessions):
				return usagef("herma's own data holds secrets and conversations, so --include-herma needs --include-secrets, " +
					"and does not go with --no-sessions")
			case o.point != "" && (o.Output == "" || keeps || o.Logs):
				return usagef("--point needs --output, and goes with neither --keep nor --include-logs")
			case o.noEncrypt && (o.encrypt || len(o.recipients) > 0):
				return usagef("--no-encrypt does not go with --encrypt or --recipient")
			}
			return a.runBackup(&o)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Output, "output", "o", "", "write to this file, folder or s3://BUCKET/KEY (`PATH`) instead")
	flags.BoolVar(&o.Secrets, "include-secrets", false, "keep keys and passwords")
	flags.BoolVar(&o.Logs, "include-logs", false, "keep logs/")
	flags.BoolVar(&o.Own, "include-herma", false, "take herma's own record, settings and ledger along")
	flags.StringVar(&o.point, "point", "", "write out the restore point with this `NAME`, or the latest, in place of the home")
	flags.BoolVar(&o.NoSessions, "no-sessions", false, "leave out all conversation text")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "leave out this `PATH` of the home; may hold a *, and be repeated")
	flags.BoolVar(&o.KeepIndex, "keep-index", false, "keep the search index: a larger backup, a quicker restore")
	flags.BoolVar(&o.encrypt, "encrypt", false, "encrypt with a passphrase, typed or in $HERMA_PASSPHRASE")
	flags.StringArrayVar(&o.recipients, "recipient", nil,
		"encrypt to this age public `KEY`, or to those in a file; may be repeated")
	flags.BoolVar(&o.noEncrypt, "no-encrypt", false, "upload without encrypting")
	flags.IntVar(&o.Keep, "keep", 0, "afterwards remove all but the last `N` backups of this kind")
	cmd.AddCommand(a.newBackupLs(), a.newBackupVerify())
	return a.withJSON(cmd)
}

// backups are those of the chosen profile, or else of the root with all its profiles.
func (a *app) backups() (*backup.Backups, error) {
	if a.storeErr != nil {
		return nil, a.storeErr
	}
	homes, err := a.homes()
	if len(homes) == 0 { // profiles that cannot be listed only make a backup partial
		return nil, err
	}
	return a.backupsOf(homes[0]), nil
}

// backupsOf gives all callers the same one, since it remembers which archives it has read through.
func (a *app) backupsOf(home hermes.Home) *backup.Backups {
	b, _ := a.backupsByHome.Get(home.Dir, "", func() (*backup.Backups, error) {
		return &backup.Backups{
			Home:     home,
			Store:    a.store.Dir(),
			UserHome: hermes.UserHome(a.getenv),
			Getenv:   a.getenv,
			Now:      a.now,
		}, nil
	})
	return b
}

func (a *app) runBackup(o *backupOptions) error {
	ctx := interruptible()
	b, err := a.backups()
	if err != nil {
		return err
	}
	config := a.settings()
	if o.Recipients, err = a.backupRecipients(o); err != nil {
		return err
	}
	if all, _ := hermes.Under(b.Home.Dir); a.selection.Profile != "" && len(all) > 1 {
		o.Exclude = append(o.Exclude, "profiles") // --profile default is the root alone
	}
	bar := a.newBar()
	o.PatternsErr = config.Redact.Err
	o.Patterns, o.Progress = config.Redact.Patterns, bar.show
	result, err := a.createBackup(ctx, b, o)
	bar.clear()
	if result == nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	sayEach(a.err, "herma: warning: %s", result.Warnings)
	return cmp.Or(a.result(result, true, func() { a.out.backupSummary(result) }), err)
}

func (a *app) createBackup(ctx context.Context, b *backup.Backups, o *backupOptions) (*backup.Result, error) {
	if o.point == "" {
		return b.Create(ctx, o.Options)
	}
	if _, prefix, _ := a.pointBackups(); prefix != "" {
		return nil, usagef("a point holds the root with all its profiles: choose the root, and --exclude what is not wanted")
	}
	choice, err := a.choosePoint(o.point)
	if err != nil {
		return nil, err
	}
	a.sayChoice(choice)
	return b.Export(ctx, choice.Point, o.Options)
}

func (a *app) backupRecipients(o *backupOptions) (recipients []age.Recipient, err error) {
	for _, text := range o.recipients {
		if data, err := os.ReadFile(text); err == nil {
			text = string(data)
		}
		more, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil { // its message may quote a private key
			return nil, usagef("--recipient takes a public key that starts with age1, or a file of them")
		}
		recipients = append(recipients, more...)
	}
	wantsEncryption := !o.noEncrypt && (o.encrypt || s3.IsURL(o.Output))
	if len(recipients) > 0 || !wantsEncryption {
		return recipients, nil
	}
	passphrase, err := a.passphrase("Passphrase for the backup: ")
	if err != nil && !o.encrypt {
		return nil, fmt.Errorf("uploads are encrypted: %w, or pass --recipient or --no-encrypt", err)
	}
	if err != nil {
		return nil, err
	}
	if again, err := a.passphrase("The same again: "); err != nil {
		return nil, err
	} else if again != passphrase {
		return nil, errors.New("the two passphrases differ")
	}
	o.Passphrase = passphrase
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func contentsInWords(c *backup.Contents) string {
	text := words.Plural(c.Files, "file")
	if !c.NoSessions {
		text += ", " + words.Plural(c.Sessions, "session") + ", " + words.Plural(c.Messages, "message")
	}
	if c.IncludesHerma {
		text += ", and herma's own record, settings and ledger"
	}
	return text
}

// missing names what a partial backup lacks. --json has all of it.
func (p *printer) missing(lacks []backup.Omission) {
	const most = 20
	label := "partial"
	for _, lack := range lacks[:min(most, len(lacks))] {
		p.field(label, p.paint(red, lack.Path+" "+lack.Reason))
		label = ""
	}
	if len(lacks) > most {
		p.field("", p.paint(red, "and "+words.Grouped(len(lacks)-most)+" more"))
	}
}

func (p *printer) backupSummary(r *backup.Result) {
	c, size := r.Contents, words.ByteSize(r.Size)
	if r.Encrypted {
		size += ", encrypted"
	}
	p.lineIn(bold, r.Path)
	p.field("size", size)
	p.field("holds", contentsInWords(c))
	p.missing(c.Missing)
	p.field("also in", r.Copy)
	var secrets, leftOut, outside []string
	switch {
	case c.IncludesSecrets && r.Encrypted:
		secrets = []string{"included"}
	case c.IncludesSecrets:
		secrets = []string{"included, and not encrypted: keep this file to yourself"}
	case len(r.Blanked) == 0:
		secrets = []string{"none found to blank"}
	default:
		secrets = []string{"blanked in these files (--include-secrets keeps them):"}
	}
	for _, file := range slices.Sorted(maps.Keys(r.Blanked)) {
		names := r.Blanked[file]
		if len(names) > 2 {
			names = []string{words.Plural(len(names), "secret")}
		}
		secrets = append(secrets, "  "+file+" ("+strings.Join(names, ", ")+")")
	}
	p.fields("secrets", secrets)
	if c.NoSessions {
		p.field("sessions", "left out. Memories are personal too: --exclude memories leaves them out")
	} else {
		p.field("sessions", "conversations are kept as they are, with any secret in them (--no-sessions leaves them out)")
	}
	if n := len(slices.Concat(slices.Collect(maps.Values(r.Placeholders))...)); n > 0 {
		p.field("config", words.Plural(n, "placeholder")+" for local paths and addresses, which a restore fills in")
	}
	var caches []string
	for _, omission := range r.LeftOut {
		if omission.Reason == backup.CodeOrCache {
			caches = append(caches, omission.Path)
		} else {
			leftOut = append(leftOut, omission.Path+" ("+omission.Reason+")")
		}
	}
	if len(caches) > 0 {
		// The shallow ones come first, since most of the deep ones are only __pycache__ folders.
		slices.SortStableFunc(caches, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
		const most = 30
		leftOut = append(leftOut, words.FirstOf(caches, most)+" ("+backup.CodeOrCache+")")
	}
	p.fields("left out", leftOut)
	for _, place := range r.Outside {
		outside = append(outside, place.Path+" is not included ("+place.From+")")
	}
	for _, link := range r.Followed {
		outside = append(outside, link.Path+" is included as "+link.From+", in place of the link")
	}
	p.fields("outside", outside)
	p.fields("removed", r.Removed)
}
