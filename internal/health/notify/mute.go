package notify

import (
	"maps"
	"time"

	"herma/internal/base/finding"
)

// Mute sends no alert until a time for the findings whose id this name covers, or whose check it is.
// A time in the past ends a mute. It reports whether there was one before.
func (n *Notifier) Mute(name string, until time.Time) (wasMuted bool, err error) {
	err = n.update(func(s *state) {
		wasMuted = s.Mutes[name].After(n.Now())
		s.Mutes[name] = until.UTC().Truncate(time.Second)
		tracker{state: s, now: n.Now()}.forgetExpiredMutes()
	})
	return wasMuted, err
}

// Muted says until when each of the findings is muted, by its id. It leaves out the others.
func (n *Notifier) Muted(findings []finding.Finding) map[string]time.Time {
	muted := map[string]time.Time{}
	_ = n.file.Read(func(s *state) { // a state that cannot be read mutes nothing
		for _, f := range findings {
			if until := s.mutedUntil(f); until.After(n.Now()) {
				muted[f.ID] = until
			}
		}
	})
	return muted
}

func (s *state) mutedUntil(f finding.Finding) (latest time.Time) {
	for name, until := range s.Mutes {
		if (name == f.Check || finding.Covers(name, f.ID)) && until.After(latest) {
			latest = until
		}
	}
	return latest
}

func (t tracker) isMuted(f finding.Finding) bool { return t.mutedUntil(f).After(t.now) }

func (t tracker) forgetExpiredMutes() {
	maps.DeleteFunc(t.Mutes, func(_ string, until time.Time) bool { return !until.After(t.now) })
}
