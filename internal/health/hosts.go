package health

import (
	"maps"
	"slices"
	"strings"

	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/record/store"
)

// hosts looks at the pulses of the machines that this one pulls from.
func (l *look) hosts() error {
	hosts, err := l.Store.Hosts()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		host := hosts[name]
		switch {
		case host.Retired:
		case host.IsSilent():
			l.add("host-silent", finding.Serious, "the host "+plain(name)+" has fallen silent",
				"see whether it is on, and runs 'herma up --push'; if it is retired, run 'herma health --accept'").
				of(name).since(host.HeardAt).timed(0)
		case len(host.Problems) > 0:
			var told []string
			for _, problem := range host.Problems {
				told = append(told, problem.Problem)
			}
			l.add("host-unwell", finding.Warning, "the host "+plain(name)+" has "+words.Plural(len(told), "problem"),
				"run 'herma health' there").of(name).with(strings.Join(told, "; "))
		}
	}
	return err
}

// Pulse is the report as a push carries it: the problems alone, without any name or text from the agent.
func (r Report) Pulse() store.Pulse {
	const most = 50
	pulse := store.Pulse{CheckedAt: r.CheckedAt}
	for _, f := range r.Problems()[:min(most, len(r.Problems()))] {
		// Each watcher finds out about the other hosts for itself.
		if !strings.HasPrefix(f.Check, "host-") {
			pulse.Problems = append(pulse.Problems, finding.Finding{
				ID: f.ID, Profile: f.Profile, Check: f.Check, Severity: f.Severity, Problem: f.Anonymous, Since: f.Since,
			})
		}
	}
	return pulse
}
