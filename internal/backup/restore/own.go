package restore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/record/ledger"
	"herma/internal/record/store"
)

// ownSection is the value of --only for herma's own data.
const ownSection = "herma"

// Own says what a restore added to herma's own folder.
type Own struct {
	Sessions    int `json:"sessions"`
	LedgerLines int `json:"ledgerLines"`
	// Settings is the file that herma's settings were written to, or "".
	Settings string `json:"settings,omitempty"`
}

// wantsOwn reports whether the backup has herma's own data, and the user has not chosen something else.
func (s *restorer) wantsOwn() bool {
	has := slices.ContainsFunc(s.manifest.Entries, func(e archive.Entry) bool { return archive.IsOwn(e.Path) })
	return has && (len(s.Only) == 0 || slices.Contains(s.Only, ownSection)) && !s.isRollback()
}

// addOwn adds what herma's folder lacks. It replaces nothing, and takes only the record, the ledger and the settings.
func (s *restorer) addOwn(ctx context.Context) (own *Own, err error) {
	own = &Own{}
	isOwnLink := func(e archive.Entry) bool { return archive.IsOwn(e.Path) && e.Type == archive.Symlink }
	if slices.ContainsFunc(s.manifest.Entries, isOwnLink) {
		return own, fmt.Errorf("%s holds a link, which herma never puts there", archive.OwnFolder)
	}
	from := filepath.Join(s.unpacked(), archive.OwnFolder)
	if own.Settings, err = s.addSettings(filepath.Join(from, "config.yaml")); err != nil {
		return own, err
	}
	if own.LedgerLines, err = ledger.Absorb(s.Store, from, s.DryRun); err != nil {
		return own, err
	}
	record := store.New(s.Store)
	if s.DryRun {
		lacked, err := record.Lacks(store.New(from))
		own.Sessions = len(lacked)
		return own, err
	}
	writer, err := record.Lock(ctx)
	if err != nil {
		return own, err
	}
	defer writer.Unlock()
	own.Sessions, err = writer.Absorb(store.New(from))
	return own, err
}

// addSettings puts the backup's settings in place, or beside those that are there, which hold the present limits.
func (s *restorer) addSettings(from string) (written string, err error) {
	text, err := os.ReadFile(from)
	if err != nil {
		return "", fsutil.IgnoreMissing(err)
	}
	for _, name := range []string{"config.yaml", "config.restored.yaml"} {
		written = filepath.Join(s.Store, name)
		if !fsutil.Exists(written) {
			break
		}
		if fsutil.ReadOrEmpty(written) == string(text) {
			return "", nil
		}
	}
	if s.DryRun {
		return written, nil
	}
	return written, fsutil.Write(written, text)
}
