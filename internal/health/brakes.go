package health

import (
	"cmp"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/undo/track"
)

// brakes tells of limits that are nearly used, are reached or cannot hold, and of pauses.
func (l *look) brakes() error {
	if len(l.homes) == 0 {
		return nil
	}
	if l.limits == nil {
		l.limits = limits.Open(l.Store.Dir(), l.Now, time.Local)
	}
	found := l.limits.Status(limits.Family(l.homes[0])).Findings
	if l.limits.AreOn() {
		found = append(found, guard.CheckBrakes(l.homes, l.Store)...)
	}
	l.addAll(found)
	return nil
}

// tracking tells where tracking is on and does not work.
func (l *look) tracking() error {
	l.addAll(guard.CheckTracking(l.homes, l.Store, track.Open(l.Store.Dir(), l.Getenv, l.Now)))
	return nil
}

// addAll takes over findings that another package made.
func (l *look) addAll(found []finding.Finding) {
	for _, f := range found {
		s := l.add(f.Check, f.Severity, f.Problem, f.Fix).with(f.Detail).since(f.Since)
		s.Profile, s.Anonymous, s.Until = f.Profile, cmp.Or(f.Anonymous, f.Problem), f.Until.UTC()
		for part := range strings.SplitSeq(f.ID, ":") {
			s.of(part)
		}
	}
}
