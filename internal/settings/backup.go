package settings

import (
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// Backup sets up the daily backup and the restore points of "herma up".
type Backup struct {
	Daily   bool
	Exclude []string
	Keep    Keep
	// Upload is s3://BUCKET/FOLDER, or empty. Encrypt and Recipients are for the uploaded copy.
	Upload     string
	Encrypt    bool
	Recipients []age.Recipient
	// Every is the time between restore points, or 0 for none. UploadPoints is Upload for them, and always encrypted.
	Every        time.Duration
	UploadPoints string
	// IncludeHerma takes herma's record, settings and ledger along, in daily backups and points.
	IncludeHerma bool
	// KeepErr is a mistake that may affect Keep. No backup may be thinned then.
	KeepErr error
	// UploadErr is a mistake that may affect what is uploaded, where to or how. Nothing may be uploaded then.
	UploadErr error
	// NamesBucket says, with an UploadErr, that the file has an s3:// address outside its comments.
	NamesBucket bool
}

var backupKeys = lazy.Regexp(`(?i)\b(backups?|keep|upload|upload_points|encrypt|recipients?|exclude)["']?\s*:`)

// Keep says of how many days, weeks and months the last backup is kept.
type Keep struct{ Days, Weeks, Months int }

func (f file) backup(n *yaml.Node, b *Backup) []error {
	recipient := func(item *yaml.Node) error {
		recipients, err := age.ParseRecipients(strings.NewReader(item.Value))
		if err != nil { // its message may quote a private key
			return f.errorf(item, "expected a public key that starts with age1")
		}
		b.Recipients = append(b.Recipients, recipients...)
		return nil
	}
	keep := func(n *yaml.Node) error {
		return f.fields(n, []field{
			{"days", f.count(&b.Keep.Days)}, {"weeks", f.count(&b.Keep.Weeks)}, {"months", f.count(&b.Keep.Months)},
		})
	}
	bucket := func(to *string) func(*yaml.Node) error {
		return func(url *yaml.Node) error {
			if *to = url.Value; !strings.HasPrefix(*to, "s3://") {
				return f.errorf(url, "expected s3://BUCKET/FOLDER")
			}
			return nil
		}
	}
	// blame returns a reader whose fault is noted against one feature alone.
	var blamed []error
	blame := func(feature *error, read func(*yaml.Node) error) func(*yaml.Node) error {
		return func(n *yaml.Node) error {
			if faults := split(read(n)); len(faults) > 0 {
				*feature = faults[0]
				blamed = append(blamed, faults...)
			}
			return nil
		}
	}
	var dailyErr error // the default is safe, so nothing is held back
	unplaced := split(f.fields(n, []field{
		{"daily", blame(&dailyErr, f.boolean(&b.Daily))},
		{"exclude", blame(&b.UploadErr, listOf(f, &b.Exclude, f.text))},
		{"keep", blame(&b.KeepErr, keep)},
		{"every", blame(&dailyErr, into(&b.Every, f.interval))},
		{"include_herma", blame(&dailyErr, f.boolean(&b.IncludeHerma))},
		{"upload", blame(&b.UploadErr, bucket(&b.Upload))},
		{"upload_points", blame(&b.UploadErr, bucket(&b.UploadPoints))},
		{"encrypt", blame(&b.UploadErr, f.boolean(&b.Encrypt))},
		{"recipients", blame(&b.UploadErr, func(list *yaml.Node) error { return f.items(list, recipient) })},
	}))
	if len(unplaced) > 0 { // an unknown key could be any of them, misspelt
		b.KeepErr, b.UploadErr = unplaced[0], unplaced[0]
	}
	if b.UploadPoints != "" && b.Every == 0 && dailyErr == nil {
		blamed = append(blamed, f.errorf(n, "upload_points needs restore points: add a line such as every: 1m"))
	}
	return slices.Concat(unplaced, blamed)
}

// interval reads a time such as 30s, 1h30m or 1d, or 0 for "off".
func (f file) interval(n *yaml.Node) (time.Duration, error) {
	if slices.Contains([]string{"off", "false", "0"}, strings.ToLower(n.Value)) {
		return 0, nil
	}
	length, err := time.ParseDuration(n.Value)
	if days, isDays := strings.CutSuffix(n.Value, "d"); isDays {
		length, err = time.ParseDuration(days + "h")
		length *= 24
	}
	if err != nil || length < time.Second {
		return 0, f.errorf(n, "expected a time from 1s up, such as 30s, 1m or 2h")
	}
	return length, nil
}
