package backup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/statedb"
	"herma/internal/redact"
)

// addDatabase adds a snapshot. It returns statedb.ErrNotSQLite for any other kind of file.
func (p *packer) addDatabase(it item, e archive.Entry) error {
	copied := filepath.Join(p.scratch(), "snapshot")
	sessions := homefiles.IsSessionDatabase(it.name)
	options := statedb.SnapshotOptions{DropIndex: sessions && !p.options.KeepIndex, Patience: 5 * time.Second}
	if sessions {
		options.Patience = 30 * time.Second
	}
	s, err := statedb.TakeSnapshot(p.ctx, it.path, copied, options)
	if errors.Is(err, statedb.ErrNotSQLite) {
		return err
	}
	defer func() { _ = os.Remove(copied) }()
	p.databases[it.path] = true
	switch {
	case statedb.IsDiskFull(err):
		return fmt.Errorf("cannot copy the database %s into %s: %w", it.name, p.scratch(), err)
	case err != nil:
		return unreadableError{err}
	case p.options.NoSessions && s.Messages > 0:
		p.leaveOut(it.name, "holds conversations")
		return nil
	case s.Damage == nil:
		e.Database = &archive.Database{Index: s.Index, WAL: s.WAL}
	case !strings.Contains(path.Base(it.name), ".db."): // such as state.db.bak, which nothing uses
		e.Path = p.setAside(it.name, s.Damage)
	}
	if sessions && e.Database != nil {
		e.Database.Sessions, e.Database.Messages = s.Sessions, s.Messages
		e.Database.Prunable = s.Prunable
		e.Database.PrunedUntil = p.prunedUntil(it.name, s.Pruned)
	}
	if p.blanks(it) {
		if e.Blanked, err = p.blankDatabase(copied, s.Verbatim); err != nil {
			return err
		}
	}
	f, err := os.Open(copied)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	_ = os.Remove(copied) // so that kill -9 does not leave it; Windows refuses
	return p.addStream(it, e, f)
}

// setAside notes that a database is damaged, and returns the name under which its bytes go in. With that name a
// restore cannot put it in the place of a sound one.
func (p *packer) setAside(name string, damage error) string {
	aside := name + ".damaged"
	for n := 2; exists(filepath.Join(p.plan.top, aside)); n++ {
		aside = fmt.Sprint(name, ".damaged-", n)
	}
	p.miss(name, fmt.Sprintf("is damaged, and goes in only as %s: %v", path.Base(aside), damage))
	return aside
}

// blankDatabase takes the secrets out of a snapshot, and returns their names.
func (p *packer) blankDatabase(copied string, verbatim bool) ([]string, error) {
	found := redact.Counts{}
	err := statedb.ScrubSnapshot(p.ctx, copied, func(text string) string { return p.blanker.Text(text, found) })
	switch {
	case statedb.IsDiskFull(err):
		return nil, err
	case err != nil && len(found) > 0:
		return nil, errWithheld
	case err == nil && !verbatim:
		return slices.Sorted(maps.Keys(found)), nil
	}
	// A secret may lie in a deleted row, or in a table that herma's SQLite cannot read.
	f, err := os.Open(copied)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return slices.Sorted(maps.Keys(found)), p.blanker.scan(f)
}

// prunedUntil returns the UTC date up to which Hermes has deleted the ended sessions of a database, or "".
func (p *packer) prunedUntil(name string, pruned time.Time) string {
	if pruned.IsZero() {
		return ""
	}
	retention := hermes.At(filepath.Join(p.Home.Dir, path.Dir(name))).SessionRetention()
	return pruned.UTC().Add(-retention).Format(time.DateOnly)
}
