package backup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
)

const (
	nameLayout  = "hermes-2006-01-02-150405.tar.zst"
	dailyFolder = "daily"
)

// Info describes a backup.
type Info struct {
	Path string `json:"path"`
	// Copy is its second path, in herma's own folder.
	Copy      string    `json:"copy,omitempty"`
	Created   time.Time `json:"created"`
	Size      int64     `json:"size"`
	Encrypted bool      `json:"encrypted"`
	Daily     bool      `json:"daily"`
	// Partial says that it lacks what Contents.Missing names.
	Partial bool `json:"partial,omitzero"`
	// Checksum is the CRC-32C of the file as it was written. A listing does not have it.
	Checksum string `json:"checksum,omitempty"`
	// Contents is nil if the archive is encrypted or has a Problem.
	Contents *Contents `json:"contents"`
	Problem  string    `json:"problem,omitempty"`
}

// Contents sums up a manifest.
type Contents struct {
	Host            string   `json:"host"`
	Home            string   `json:"home"`
	Profile         string   `json:"profile"`
	IncludesSecrets bool     `json:"includesSecrets"`
	IncludesLogs    bool     `json:"includesLogs"`
	NoSessions      bool     `json:"noSessions"`
	Excluded        []string `json:"excluded"`
	Files           int64    `json:"files"`
	Bytes           int64    `json:"bytes"`
	Databases       int64    `json:"databases"`
	Sessions        int64    `json:"sessions"`
	Messages        int64    `json:"messages"`
	// IncludesHerma says that herma's record, settings and ledger are in it. Files does not count them.
	IncludesHerma bool `json:"includesHerma,omitzero"`
	// Missing is what a partial backup lacks.
	Missing []Omission `json:"missing,omitempty"`
	// Unchecked names the databases that Verify could not check, because only their own program can.
	Unchecked []string `json:"unchecked,omitempty"`

	origin string
	// recipients are the public keys that it is encrypted to, where the ledger knows them.
	recipients string
	size       measures
}

func (i *Info) describe(m *archive.Manifest) {
	c := &Contents{Host: m.Host, Home: m.Home, Profile: m.Profile, IncludesSecrets: m.Secrets, IncludesLogs: m.Logs,
		NoSessions: !m.Sessions, Excluded: m.Excluded, Bytes: m.Size(), Missing: m.Missing, origin: m.Origin, size: measure(m)}
	for _, e := range m.Entries {
		c.IncludesHerma = c.IncludesHerma || archive.IsOwn(e.Path)
		if e.Type == archive.Dir || archive.IsOwn(e.Path) {
			continue
		}
		c.Files++
		if e.Database != nil {
			c.Databases, c.Sessions, c.Messages = c.Databases+1, c.Sessions+e.Database.Sessions, c.Messages+e.Database.Messages
		}
	}
	i.Created = m.Created
	i.Contents = c
	i.Partial = len(m.Missing) > 0
}

// listFolder returns the backups that bear herma's names.
func listFolder(dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	var found []Info
	for _, entry := range entries {
		_, nameErr := time.Parse(nameLayout, strings.TrimSuffix(entry.Name(), ".age"))
		if stat, err := entry.Info(); nameErr == nil && err == nil && stat.Mode().IsRegular() {
			info := Info{
				Path:    filepath.Join(dir, entry.Name()),
				Created: stat.ModTime().UTC(),
				Size:    stat.Size(),
				Daily:   filepath.Base(dir) == dailyFolder,
			}
			if err := info.read(archive.Keys{}); errors.Is(err, archive.ErrEncrypted) {
				info.Encrypted = true
			} else if err != nil {
				info.Problem = err.Error()
			}
			found = append(found, info)
		}
	}
	return found, fsutil.IgnoreMissing(err)
}

// isTwin reports whether two backups have the same name and size, in whatever folders.
func (i Info) isTwin(other Info) bool {
	return filepath.Base(i.Path) == filepath.Base(other.Path) && i.Size == other.Size
}

func byAge(a, b Info) int { return a.Created.Compare(b.Created) }

func (i *Info) read(keys archive.Keys) error {
	f, err := os.Open(i.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	m, err := archive.ReadManifest(f, keys)
	if err == nil {
		i.describe(m)
	}
	return err
}

// listKept returns the backups in the home and their second copies, each once.
func (b *Backups) listKept() ([]Info, error) {
	found, err := listFolder(b.inHome())
	seconds, secondErr := listFolder(b.dir())
	for _, second := range seconds {
		if i := slices.IndexFunc(found, second.isTwin); i >= 0 {
			found[i].Copy = second.Path
		} else {
			found = append(found, second)
		}
	}
	return found, errors.Join(err, secondErr)
}

// List returns the backups in the home, and all in the store, whatever their home. The newest is first.
func (b *Backups) List() ([]Info, error) {
	found, err := b.listKept()
	folders, _ := os.ReadDir(b.root()) // listKept has met any error
	for _, folder := range folders {
		dir := filepath.Join(b.root(), folder.Name())
		for _, place := range []string{dir, filepath.Join(dir, dailyFolder), filepath.Join(dir, updateFolder)} {
			if folder.IsDir() && place != b.dir() {
				more, moreErr := listFolder(place)
				found = append(found, more...)
				err = cmp.Or(err, moreErr)
			}
		}
	}
	b.markDamaged(found)
	slices.SortStableFunc(found, byAge)
	slices.Reverse(found)
	return found, err
}

// markDamaged gives a Problem to the backups that Status calls damaged, or once did. It reads no others in full.
func (b *Backups) markDamaged(backups []Info) {
	s := b.load()
	for _, checked := range []*Info{s.dailyInfo(), cmp.Or(s.Last, &Info{})} {
		if err := b.cachedCheck(checked); err != nil {
			s.Problems[checked.Path] = err.Error()
		}
	}
	for i, info := range backups {
		if problem := s.Problems[info.Path]; problem != "" {
			backups[i].Problem, backups[i].Contents = problem, nil
		}
	}
}
