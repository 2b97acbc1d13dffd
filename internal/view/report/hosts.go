package report

import (
	"maps"
	"slices"
	"time"

	"herma/internal/record/store"
)

// Host is one machine of a fleet. Its totals are those of a period.
type Host struct {
	Host     string  `json:"host"`
	Recorded int     `json:"recorded"` // sessions, of all time
	Latest   Session `json:"latest"`
	Totals
}

// IsFleet reports whether any session was pulled from another machine.
func IsFleet(sessions []Session) bool {
	return slices.ContainsFunc(sessions, func(s Session) bool { return s.Host != store.LocalHost })
}

// HostsOf lists the machines by name, with what each did since a moment. One that has fallen silent
// is listed too. The list is empty unless the sessions are those of a fleet.
func HostsOf(sessions []Session, since time.Time) (hosts []Host) {
	if !IsFleet(sessions) {
		return nil
	}
	byHost := map[string][]Session{}
	for _, s := range sessions {
		byHost[s.Host] = append(byHost[s.Host], s)
	}
	for _, name := range slices.Sorted(maps.Keys(byHost)) {
		own := byHost[name]
		latest := slices.MaxFunc(own, func(a, b Session) int { return a.LastActiveAt.Compare(b.LastActiveAt) })
		totals := StatsOf(own, Filter{Since: since}, "host", time.UTC).Total
		hosts = append(hosts, Host{Host: name, Recorded: len(own), Latest: latest, Totals: totals})
	}
	return hosts
}
