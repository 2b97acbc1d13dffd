package health

import (
	"fmt"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/record/store"
	"herma/internal/view/index"
	"herma/internal/view/report"
)

// recordStamp changes with the record and the prices, and each minute, since a silent turn ages.
func (l *look) recordStamp() string { return l.stampOfRecord(l.now) }

func (c *Checker) stampOfRecord(now time.Time) string {
	dir := c.Store.Dir()
	return c.paced("record", now, largePause, func() string {
		return fsutil.Stamp(filepath.Join(dir, "sessions"), filepath.Join(dir, "config.yaml")) + now.Format("2006-01-02 15:04")
	})
}

// largePause is how long a running herma goes on with what it has read of a large record or database.
const largePause = 30 * time.Second

// paced returns a stamp. In a large record it returns the same one for a while, so that a new row costs no check.
func (c *Checker) paced(key string, now time.Time, pause time.Duration, stamp func() string) string {
	if !c.isLarge.Load() {
		return stamp()
	}
	held, _ := c.heldStamps.Get(key, now.Truncate(pause).String(), func() (string, error) { return stamp(), nil })
	return held
}

// Sessions are the recorded sessions, the latest first.
func (c *Checker) Sessions() []report.Session { return c.sessionsOfLast(0) }

// sessionsOfLast are the sessions that were active in a span of time up to now, or all if that is 0.
func (c *Checker) sessionsOfLast(span time.Duration) []report.Session {
	now := c.Now().UTC()
	sessions, _ := c.sessions.Get(fmt.Sprint(span), c.stampOfRecord(now), func() ([]report.Session, error) {
		var window index.Window
		if span > 0 {
			window.Since = now.Add(-span)
		}
		stored, others, _ := index.Of(c.Store).List(window) // the check of the logs reports those that cannot be read
		c.isLarge.Store(len(stored)+others >= store.Large)
		return report.Filter{Since: window.Since}.Apply(report.Sessions(store.WithLostTurns(stored), c.Prices(), now)), nil
	})
	return sessions
}

// sessionsOf are the sessions of one profile of this machine.
func (c *Checker) sessionsOf(profile string) []report.Session {
	return report.Filter{Profile: profile, Host: store.LocalHost}.Apply(c.Sessions())
}

// recent are the sessions of the look's home that were active in a span of time up to now.
func (l *look) recent(span time.Duration) []report.Session {
	return report.Filter{Profile: l.home.Profile, Host: store.LocalHost}.Apply(l.sessionsOfLast(span))
}
