package health

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/running"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

// SQLite starts its WAL anew at about 4 MB, unless some reader keeps it from doing so.
const largeWAL, hugeWAL = 64 << 20, 256 << 20

// walGrowth follows a WAL that is large.
type walGrowth struct {
	Size int64 `json:"size"`
	// Times counts the checks at which it had grown, the latest of which was At.
	Times int       `json:"times"`
	At    time.Time `json:"at"`
}

func (l *look) databaseStamp() string {
	return fsutil.Stamp(l.home.Database(), l.home.Database()+"-wal")
}

// probe is zero for a home without a database.
func (l *look) probe() (statedb.Probe, error) {
	stamp := fmt.Sprint(fsutil.Exists(l.home.Database()), l.paced(l.home.Dir, l.now, largePause, l.databaseStamp))
	return l.probes.Get(l.home.Dir, stamp, func() (statedb.Probe, error) {
		p, err := statedb.ProbeOf(l.home.Database(), l.now.Add(day-l.home.SessionRetention()))
		if errors.Is(err, fs.ErrNotExist) {
			return p, nil
		}
		return p, err
	})
}

func (l *look) database() error {
	l.wal()
	if len(running.Stranded(l.home)) > 0 {
		l.add("database-stranded", finding.Serious,
			"a running Hermes writes to files that were deleted or moved away, so its new turns are lost",
			"stop that Hermes, and start it again")
	}
	p, err := l.probe()
	if err != nil || !fsutil.Exists(l.home.Database()) {
		l.cannotTell("database-index", "database-damaged")
	}
	if p.IndexFault != "" {
		l.add("database-index", finding.Serious, "the search index of state.db is damaged, so Hermes may save no message",
			"stop Hermes, run "+l.hermesCommand("sessions repair")+", and start it again; no message is lost").
			with(p.IndexFault)
	}
	return l.damage(err)
}

func (l *look) integrity() error {
	if !fsutil.Exists(l.home.Database()) {
		return nil
	}
	return l.damage(statedb.SoundContext(l.ctx, l.home.Database()))
}

// damage turns an error that tells of damage into a finding, and returns any other.
func (l *look) damage(err error) error {
	if !sqlite.IsDamage(err) {
		return err
	}
	l.add("database-damaged", finding.Serious, "state.db is damaged", l.damageFix()).with(err.Error())
	return nil
}

func (l *look) damageFix() string {
	if !hasBackup(l.Backups()) {
		return "stop Hermes, and run 'herma backup', which saves what can be read; then try " + l.hermesCommand("sessions repair")
	}
	fix := "stop Hermes, and run: herma restore latest --only state.db --strategy replace --home " + shellWord(l.home.Root())
	if l.home.IsProfile() {
		fix += " --profile " + l.home.Profile
	}
	return fix
}

func (l *look) wal() {
	growth := &l.memory().WAL
	info, err := os.Stat(l.home.Database() + "-wal")
	if err != nil || info.Size() < largeWAL || info.Size() < growth.Size {
		*growth = walGrowth{}
		return
	}
	if info.Size() > growth.Size {
		*growth = walGrowth{Size: info.Size(), Times: growth.Times + 1, At: l.now}
	}
	// One large transaction leaves a large file too, but it does not go on growing.
	keepsGrowing := growth.Times >= 3 && l.now.Sub(growth.At) < time.Hour
	if keepsGrowing || growth.Size >= hugeWAL {
		l.add("database-wal", finding.Warning, "state.db-wal has grown far beyond its usual size, and can fill the disk",
			"close any program that keeps state.db open, and restart the gateway: "+l.hermesCommand("gateway restart"))
	}
}
