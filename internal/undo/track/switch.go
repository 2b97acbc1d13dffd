package track

import (
	"os"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/hermes"
)

// The switch of a home is an empty file in herma's own folder, where no restore of the home reaches it.
func (t *Tracker) switchPath(home hermes.Home) string {
	return t.path("on", "v1,"+keyOf(fsutil.RealPath(home.Dir)))
}

// IsOn reports whether a home's calls are to be tracked.
func (t *Tracker) IsOn(home hermes.Home) bool {
	return fsutil.Exists(t.path("on")) && fsutil.Exists(t.switchPath(home))
}

// Switch turns tracking on or off, from the next call of each running Hermes. What was kept stays.
func (t *Tracker) Switch(home hermes.Home, on bool) error {
	if on {
		return fsutil.Touch(t.switchPath(home))
	}
	err := fsutil.IgnoreMissing(os.Remove(t.switchPath(home)))
	_ = os.Remove(t.path("on")) // only if it is empty
	return err
}

// Failure is the last time that tracking failed.
type Failure struct {
	At    time.Time `json:"at"`
	Cause string    `json:"cause"`
}

// noteFailure keeps an error for health, and returns it. The file's time says when, so a full disk, which takes the
// file and not its text, still leaves a sign. The plugin writes the same file when herma does not answer.
func (t *Tracker) noteFailure(err error) error {
	if path := t.path("failure.txt"); err != nil && fsutil.Touch(path) == nil {
		_ = os.WriteFile(path, []byte(err.Error()), 0o600)
		_ = os.Chtimes(path, time.Time{}, t.now())
	}
	return err
}

// LastFailure returns nil if tracking has not failed in the last day.
func (t *Tracker) LastFailure() *Failure {
	const longestCause = 500
	path := t.path("failure.txt")
	f := &Failure{At: fsutil.ModTime(path).UTC(), Cause: words.Clip(fsutil.ReadOrEmpty(path), longestCause)}
	if t.now().Sub(f.At) > day {
		return nil
	}
	if f.Cause == "" {
		f.Cause = "the disk had no room even for the cause"
	}
	return f
}
