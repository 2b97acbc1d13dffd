package health

import (
	"cmp"
	"errors"
	"strings"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/guard"
	"herma/internal/guard/rules"
	"herma/internal/hermes/plugin"
)

func (l *look) guard() error {
	m, fault := l.memory(), plugin.Inspect(l.home)
	isInstalled := !errors.Is(fault, plugin.ErrNotInstalled)
	if isInstalled {
		m.GuardRemovedAt = zeroTime
	} else if m.HadGuard {
		m.GuardRemovedAt = l.now
	}
	m.HadGuard = isInstalled
	if fault != nil {
		l.cannotTell("guard-loaded")
	}
	install := "run " + l.command("guard install") + ", and restart Hermes"
	switch {
	case !isInstalled && l.now.Sub(m.GuardRemovedAt) < lossLasts:
		found := l.add("guard", finding.Serious, "the guard was removed", acceptOr+install).since(m.GuardRemovedAt)
		found.Until = m.GuardRemovedAt.Add(lossLasts)
	case !isInstalled:
		l.add("guard-absent", finding.Note, "the guard is not installed, so Hermes runs without it", install)
	case fault != nil:
		l.add("guard", finding.Serious, "the guard is not in order", install).with(fault.Error())
	default:
		if coverage := guard.CoverageOf(l.home); len(coverage.Unguarded) > 0 {
			l.add("guard-loaded", finding.Serious, coverage.Problem(), "restart it")
		}
	}
	config := guard.Load(l.home, l.Getenv)
	if len(config.Problems) > 0 {
		severity := finding.Warning
		if config.Policy.Broken != "" {
			severity = finding.Serious
		}
		l.add("hermes-settings", severity, "Hermes's settings have a mistake", "mend the line that "+l.command("health")+" names").
			with(cmp.Or(config.Policy.Broken, strings.Join(config.Problems, "; ")))
	}
	return nil
}

func (l *look) guardLogStamp() string { return fsutil.Stamp(l.Store.GuardLogPath()) }

// blocks makes one finding for each rule and session, however often the agent tried.
func (l *look) blocks() error {
	activity, err := guard.ReadLog(l.Store, l.now.Add(-day), l.home.Profile)
	for _, entry := range activity.Entries {
		if entry.Level == rules.Block {
			problem := "the guard blocked a tool call by its rule " + plain(entry.Rule)
			l.add("guard-block", finding.Warning, problem, l.command("guard log")+" shows what the agent tried").
				of(entry.Rule).of(shortID(cmp.Or(entry.Session, "none"))).with(entry.Subject).happened(entry.At)
		}
	}
	return err
}
