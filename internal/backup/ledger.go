package backup

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/s3"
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
	Encrypted []sealed `json:"encrypted"`
}

type sealed struct {
	Info       Info     `json:"info"`
	Recipients string   `json:"recipients"`
	Size       measures `json:"measures"`
}

func (b *Backups) ledgerPath() string { return filepath.Join(b.dir(), "made.json") }

func (b *Backups) loadLedger() *ledger {
	var l ledger
	data, err := os.ReadFile(b.ledgerPath())
	if err != nil || json.Unmarshal(data, &l) != nil || l.Version != ledgerVersion {
		return &ledger{Version: ledgerVersion, Origin: rand.Text()}
	}
	return &l
}

func (b *Backups) saveLedger(l *ledger) error {
	data, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return fsutil.Write(b.ledgerPath(), data)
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
	l.Encrypted = append(l.Encrypted, sealed{*info, strings.Join(keys, " "), info.Contents.size})
	l.Encrypted = l.Encrypted[max(0, len(l.Encrypted)-maxLedger):]
}

// describe fills in what an encrypted backup holds, if one of its name and size was made of this home.
func (l *ledger) describe(info *Info) {
	for _, s := range slices.Backward(l.Encrypted) {
		if filepath.Base(s.Info.Path) == filepath.Base(info.Path) && s.Info.Size == info.Size && s.Info.Contents != nil {
			c := *s.Info.Contents
			c.origin, c.recipients, c.size = l.Origin, s.Recipients, s.Size
			info.Created, info.Partial, info.Checksum, info.Contents = s.Info.Created, s.Info.Partial, s.Info.Checksum, &c
			return
		}
	}
}
