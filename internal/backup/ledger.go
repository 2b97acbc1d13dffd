package backup

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"herma/internal/base/s3"
	"herma/internal/base/statefile"
)

const (
	ledgerVersion = 1
	// maxLedger bounds the ledger. A backup that drops out of it is no longer thinned.
	maxLedger = 500
)

// A ledger, made.json, says which backups in a shared folder are this home's. Without it none of them is removed.
type ledger struct {
	Version int `json:"version"`
	// Origin goes into each manifest.
	Origin string `json:"origin"`
	// Encrypted describes the backups whose manifests herma cannot read again, oldest first.
	Encrypted []encryptedBackup `json:"encrypted"`
}

type encryptedBackup struct {
	Info       Info     `json:"info"`
	Recipients string   `json:"recipients"`
	Size       measures `json:"measures"`
}

func (b *Backups) ledgerPath() string { return filepath.Join(b.dir(), "made.json") }

func (b *Backups) loadLedger() *ledger {
	var l ledger
	if statefile.Load(b.ledgerPath(), &l, &l.Version, ledgerVersion) != nil || l.Version != ledgerVersion {
		return &ledger{Version: ledgerVersion, Origin: rand.Text()}
	}
	return &l
}

// add notes a new backup if it is an encrypted, local one.
func (l *ledger) add(info *Info, recipients []age.Recipient) {
	if !info.Encrypted || s3.IsURL(info.Path) {
		return
	}
	var keys []string
	for _, recipient := range recipients {
		if key, ok := recipient.(fmt.Stringer); ok { // a passphrase has no text
			keys = append(keys, key.String())
		}
	}
	slices.Sort(keys)
	l.Encrypted = append(l.Encrypted, encryptedBackup{Info: *info, Recipients: strings.Join(keys, " "), Size: info.Contents.size})
	l.Encrypted = l.Encrypted[max(0, len(l.Encrypted)-maxLedger):]
}

// describe fills in what an encrypted backup holds, if one of its name and size was made of this home.
func (l *ledger) describe(info *Info) {
	for _, s := range slices.Backward(l.Encrypted) {
		if info.Encrypted && s.Info.isTwin(*info) && s.Info.Contents != nil {
			c := *s.Info.Contents
			c.origin, c.recipients, c.size = l.Origin, s.Recipients, s.Size
			info.Created, info.Partial, info.Checksum, info.Contents = s.Info.Created, s.Info.Partial, s.Info.Checksum, &c
			return
		}
	}
}
