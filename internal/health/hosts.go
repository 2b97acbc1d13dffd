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
		hidesOthers := slices.ContainsFunc(host.Problems, func(f finding.Finding) bool { return f.Check == "gateway-dead" })
		if host.Retired || host.IsSilent() || hidesOthers {
			l.cannotTell("host-unwell:" + plain(name))
		}
		if host.Unsent > 0 && !host.Retired {
			l.add("host-unwell", finding.Warning, "the totals here lack sessions that the host "+plain(name)+" could not push",
				"run 'herma push' there, which says why").of(name).of("unsent").with(words.Plural(host.Unsent, "session"))
		}
		switch {
		case host.Retired:
		case host.IsSilent():
			l.add("host-silent", finding.Serious, "the host "+plain(name)+" has fallen silent",
				"see whether it is on, and runs 'herma up --push'; if it is retired, run 'herma health --accept'").
				of(name).since(host.HeardAt).timed(0)
		default:
			for _, problem := range host.Problems {
				l.remoteProblem(name, problem)
			}
		}
	}
	return err
}

// remoteProblem takes no word from the other machine into herma's own, unless it is the name of a check.
func (l *look) remoteProblem(host string, remote finding.Finding) {
	severity, problem := finding.Warning, "the host "+plain(host)+" has a problem"
	if remote.Severity == finding.Serious {
		severity = finding.Serious
	}
	if slices.Contains(Kinds(), remote.Check) {
		problem += " (" + remote.Check + ")"
	}
	found := l.add("host-unwell", severity, problem, "run 'herma health' there").of(host).of(hashOf(remote.ID))
	found.with(remote.Problem).since(remote.Since).Until = remote.Until
}

// Pulse is the report as a push carries it: the problems alone, without any name or text from the agent.
func (r Report) Pulse() store.Pulse {
	const most = 50
	pulse := store.Pulse{CheckedAt: r.CheckedAt}
	for _, f := range r.Problems() {
		// Each watcher finds out about the other hosts for itself.
		if !strings.HasPrefix(f.Check, "host-") && len(pulse.Problems) < most {
			pulse.Problems = append(pulse.Problems, finding.Finding{
				ID: f.ID, Profile: f.Profile, Check: f.Check, Severity: f.Severity, Problem: f.Anonymous,
				Since: f.Since, Until: f.Until,
			})
		}
	}
	return pulse
}
