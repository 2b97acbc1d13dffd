package restore

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/running"
)

// busy reports whether a process is using the database in an item's place.
func (s *restorer) busy(c *pair) bool {
	return running.InUse(c.dest) || c.format == sessions && running.Any(s.homeOf(c.Path))
}

// homeOf returns the root or the profile that a path lies in.
func (s *restorer) homeOf(name string) hermes.Home {
	profile, _ := homefiles.SplitProfile(name)
	return hermes.At(filepath.Join(s.home, profile))
}

// checkForHermes looks for a Hermes whose files were deleted or moved under it. It would go on writing to those, so
// restoring its sessions would look like a rescue while every later turn is lost.
func (s *restorer) checkForHermes(p *plan) {
	// writesSessions has the homes that the plan writes to, and the root, whose gateway may serve them all.
	writesSessions := map[hermes.Home]bool{hermes.At(s.home): false}
	for _, st := range p.steps {
		if c := st.pair; c != nil {
			home := s.homeOf(c.Path)
			writesSessions[home] = writesSessions[home] || c.format == sessions
			if c.format == sessions && c.local.Type == "" && !running.SeesOpenFiles {
				p.notef("if a Hermes is still running from before %s was lost, restart it now: it cannot see the new one",
					path.Base(c.Path))
			}
		}
	}
	byFolder := func(a, b hermes.Home) int { return strings.Compare(a.Dir, b.Dir) }
	for _, home := range slices.SortedFunc(maps.Keys(writesSessions), byFolder) {
		stranded := running.Stranded(home)
		if len(stranded) > 0 && writesSessions[home] {
			p.refusef("%s, and run this again", describeStranded(stranded[0]))
		} else if len(stranded) > 0 {
			p.notef("%s, and start it again", describeStranded(stranded[0]))
		}
	}
}

func describeStranded(f running.OpenFile) string {
	fate, rescue := "moved out of the home", ""
	if f.Deleted {
		fate = "deleted"
	}
	if f.Deleted && homefiles.IsSessionDatabase(filepath.Base(f.Path)) {
		rescue = fmt.Sprintf(" Until it ends, that file can be copied from %s, and any -wal file "+
			"from the same folder.", f.Handle)
	}
	return fmt.Sprintf("Hermes is still running (process %d) on %s, which was %s, so nothing that it writes "+
		"reaches the home.%s "+
		"Stop Hermes ('hermes gateway stop', or 'kill %[1]d')", f.PID, f.Path, fate, rescue)
}
