package settings

import (
	"strings"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"
)

// Backup sets up the daily backup of "herma up".
type Backup struct {
	Daily   bool
	Exclude []string
	Keep    Keep
	// Upload is s3://BUCKET/FOLDER, or empty. Encrypt and Recipients are for the uploaded copy.
	Upload     string
	Encrypt    bool
	Recipients []age.Recipient
}

// Keep says of how many days, weeks and months the last backup is kept.
type Keep struct{ Days, Weeks, Months int }

func (f file) backup(n *yaml.Node, b *Backup) error {
	exclude := func(item *yaml.Node) error {
		path, err := f.text(item)
		b.Exclude = append(b.Exclude, path)
		return err
	}
	recipient := func(item *yaml.Node) error {
		recipients, err := age.ParseRecipients(strings.NewReader(item.Value))
		if err != nil { // its message may quote a private key
			return f.errorf(item, "expected a public key that starts with age1")
		}
		b.Recipients = append(b.Recipients, recipients...)
		return nil
	}
	return f.fields(n, []field{
		{"daily", f.boolean(&b.Daily)},
		{"exclude", func(list *yaml.Node) error { return f.items(list, exclude) }},
		{"keep", func(keep *yaml.Node) error {
			return f.fields(keep, []field{{"days", f.count(&b.Keep.Days)}, {"weeks", f.count(&b.Keep.Weeks)}, {"months", f.count(&b.Keep.Months)}})
		}},
		{"upload", func(url *yaml.Node) error {
			if b.Upload = url.Value; !strings.HasPrefix(b.Upload, "s3://") {
				return f.errorf(url, "expected s3://BUCKET/FOLDER")
			}
			return nil
		}},
		{"encrypt", f.boolean(&b.Encrypt)},
		{"recipients", func(list *yaml.Node) error { return f.items(list, recipient) }},
	})
}

func (f file) boolean(to *bool) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if isEmpty(n) || n.Decode(to) != nil {
			return f.errorf(n, "expected true or false")
		}
		return nil
	}
}

func (f file) count(to *int) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if n.ShortTag() != "!!int" || n.Decode(to) != nil || *to < 0 {
			return f.errorf(n, "expected a whole number from 0 up")
		}
		return nil
	}
}
