package health

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/hermes"
)

func homeExists(home hermes.Home) bool { return fsutil.IsDir(home.Dir) }

// goneID is the id of the finding that a whole home is gone.
func goneID(profile string) string {
	if profile == "default" {
		return "home-gone"
	}
	return "lost:" + plain("profile."+profile)
}

// homesExist looks for the selected homes, and for the profiles that there were before.
func (l *look) homesExist() error {
	if len(l.homes) == 0 {
		l.add("home-gone", finding.Serious, "herma cannot find the Hermes home", l.restoreFix()).with(l.homesErr.Error())
		return nil
	}
	first := l.homes[0]
	if _, err := os.Stat(first.Dir); errors.Is(err, fs.ErrNotExist) {
		l.missingHome(first)
		return nil
	} else if err != nil {
		return err
	}
	if l.homesErr != nil {
		return l.homesErr
	}
	for _, profile := range slices.Sorted(maps.Keys(l.saved.Homes)) {
		m := cmp.Or(l.saved.Homes[profile], &memory{})
		if l.Only != "" && profile != l.Only {
			l.unknown = append(l.unknown, goneID(profile))
			continue
		}
		if slices.ContainsFunc(l.homes, func(home hermes.Home) bool { return home.Profile == profile }) {
			m.GoneAt = zeroTime
			continue
		}
		m.GoneAt = cmp.Or(m.GoneAt, l.now)
		found := l.add("lost", finding.Serious, "the profile "+plain(profile)+" is gone", acceptOr+l.restoreFix()).since(m.GoneAt)
		found.ID, found.Until = goneID(profile), m.GoneAt.Add(lossLasts)
		if l.now.Sub(m.GoneAt) > lossLasts {
			delete(l.saved.Homes, profile)
		}
	}
	return nil
}

func (l *look) missingHome(home hermes.Home) {
	hosts, _ := l.Store.Hosts() // the check of the hosts reports the error
	status := l.Backups()
	switch {
	case l.saved.Homes[home.Profile] != nil || hasBackup(status):
		l.add("home-gone", finding.Serious, "the Hermes home "+home.Dir+" is gone", l.restoreFix())
	case !l.saved.WatchesFleet && len(hosts) == 0:
		l.add("home-missing", finding.Serious, "there is no Hermes home at "+home.Dir,
			"run Hermes once, or name its home with --home")
	}
}

// hasBackup reports whether there is an archive or a point to restore.
func hasBackup(status *backup.Status) bool {
	return status != nil && status.Last != nil || hasPoints(status)
}

func hasPoints(status *backup.Status) bool {
	return status != nil && status.Points != nil && status.Points.Last != nil
}

// restoreFix gives the command that brings back the most: the points are newer than the last backup.
func (l *look) restoreFix() string {
	status := l.Backups()
	if !hasBackup(status) {
		return "stop Hermes, and restore a backup from before the loss: 'herma backup ls' lists them"
	}
	// One backup holds the root and its profiles, unless herma was told of a single profile.
	dir := l.Root
	if len(l.homes) > 0 {
		dir = l.homes[0].Dir
	}
	lead := "stop Hermes, and run"
	if hasPoints(status) {
		return lead + ": herma restore latest --home " + shellWord(dir)
	}
	if status.Emptied {
		lead = "the last backup had shrunk already, and 'herma backup ls' lists earlier ones; to restore the last, " + lead
	}
	return fmt.Sprintf("%s: herma restore %s --home %s", lead, shellWord(status.Last.Path), shellWord(dir))
}

func shellWord(path string) string {
	switch {
	case runtime.GOOS == "windows" && strings.ContainsAny(path, " '&;()"):
		return `"` + path + `"`
	case runtime.GOOS != "windows" && strings.ContainsAny(path, " \t\n'\"`\\$&;()<>|*?[]{}!#"):
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}

// disks looks at those of the home and of herma's own folder.
func (l *look) disks() error {
	seen := map[[2]int64]bool{}
	for _, place := range [][2]string{{"home", l.Root}, {"store", l.Store.Dir()}} {
		dir := place[1]
		for !fsutil.IsDir(dir) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
		free, total, err := fsutil.Space(dir)
		if err != nil {
			return err
		}
		sameDisk := [2]int64{total, free >> 26}
		if free < 2*fsutil.Reserve(total) && !seen[sameDisk] {
			severity := finding.Warning
			if free < fsutil.Reserve(total) {
				severity = finding.Serious
			}
			l.add("disk", severity, "the disk of "+place[1]+" is nearly full",
				"free some space: 'herma backup ls' and 'herma gc --help' show what herma can spare").
				of(place[0]).with(words.ByteSize(free) + " of " + words.ByteSize(total) + " free")
		}
		seen[sameDisk] = true
	}
	return nil
}
