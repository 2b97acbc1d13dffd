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
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/sqlite"
	"herma/internal/redact"
)

// addDatabase adds a snapshot. It returns sqlite.ErrNotSQLite for any other kind of file.
func (p *packer) addDatabase(it item, e archive.Entry) error {
	copied := filepath.Join(p.scratch(), "snapshot")
	sessions := homefiles.IsSessionDatabase(it.name)
	options := dbcopy.SnapshotOptions{DropIndex: sessions && !p.options.KeepIndex, Patience: 5 * time.Second}
	if sessions {
		options.Patience = 30 * time.Second
	}
	s, err := dbcopy.TakeSnapshot(p.ctx, it.path, copied, options)
	if errors.Is(err, sqlite.ErrNotSQLite) {
		return err
	}
	defer os.Remove(copied)
	p.databases[it.name] = true
	switch {
	case sqlite.IsDiskFull(err):
		return fmt.Errorf("cannot copy the database %s into %s: %w", it.name, p.scratch(), err)
	case err != nil:
		return unreadableError{err}
	case p.options.NoSessions && s.Messages > 0:
		p.leaveOut(it.name, "holds conversations")
		return nil
	case s.Damage == nil:
		e.Database = &archive.Database{Index: s.Index, WAL: s.WAL, Rows: s.Rows}
	case !strings.Contains(path.Base(it.name), ".db."): // such as state.db.bak, which nothing uses
		e.Path = p.setAside(it.name, s.Damage)
	}
	p.noteSalvage(it, s)
	if sessions && e.Database != nil {
		e.Database.Sessions, e.Database.Messages = s.Sessions, s.Messages
		e.Database.Text, e.Database.PrunableRows = s.Text, s.PrunableRows
		e.Database.Prunable, e.Database.PrunableText = s.Prunable, s.PrunableText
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
	defer f.Close()
	_ = os.Remove(copied) // so that kill -9 does not leave it; Windows refuses
	return p.addStream(it, e, f)
}

// setAside notes that a database is damaged, and returns the name under which its bytes go in. With that name a
// restore cannot put it in the place of a sound one.
func (p *packer) setAside(name string, damage error) string {
	aside := p.freeName(name + ".damaged")
	p.noteMissing(name, fmt.Sprintf("is damaged, and goes in only as %s: %v", path.Base(aside), damage))
	return aside
}

// freeName returns the name, with a number after it if the home has such a file already.
func (p *packer) freeName(name string) string {
	return name + fsutil.FreeSuffix(filepath.Join(p.plan.top, name))
}

// noteSalvage tells of damage in a live database that its snapshot does not show.
func (p *packer) noteSalvage(it item, s dbcopy.Snapshot) {
	if s.Salvaged != nil {
		p.result.Warnings = append(p.result.Warnings,
			fmt.Sprintf("%s is damaged, so only its rows were copied: %v", it.name, s.Salvaged))
	}
	if len(s.ShortTables) > 0 {
		p.noteMissing(it.name, "has lost rows that an index still lists, in: "+strings.Join(s.ShortTables, ", "))
	}
	if s.UnreadWAL {
		p.keepWAL(it)
	}
}

// keepWAL adds the log of a damaged database as a plain file, since it may hold the newest rows. Its name keeps
// SQLite from applying it to a restored database.
func (p *packer) keepWAL(database item) {
	log := item{name: p.freeName(database.name + ".damaged.wal"), path: fsutil.RealPath(database.path) + "-wal"}
	log.info, _ = os.Stat(log.path)
	if log.info == nil || log.info.Size() == 0 {
		return
	}
	reason := "cannot be applied to its damaged database"
	if !p.options.NoSessions { // nothing tells whether it holds conversations
		reason += ", and goes in only as " + path.Base(log.name)
		p.plan.items = append(p.plan.items, log)
		p.total += log.info.Size()
	}
	p.noteMissing(database.name+"-wal", reason)
}

// blankDatabase takes the secrets out of a snapshot, and returns their names.
func (p *packer) blankDatabase(copied string, verbatim bool) ([]string, error) {
	found := redact.Counts{}
	err := dbcopy.ScrubSnapshot(p.ctx, copied, func(text string) string { return p.blanker.Text(text, found) })
	switch {
	case sqlite.IsDiskFull(err):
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
	defer f.Close()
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
