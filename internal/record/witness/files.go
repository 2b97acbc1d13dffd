package witness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const (
	version = 1
	suffix  = ".jsonl"
)

// Files is herma's own folder, in which each tracked session has a file with a line for each call.
type Files string

func (f Files) dir() string { return filepath.Join(string(f), "track", "calls") }

func (f Files) path(session string) string {
	return filepath.Join(f.dir(), url.QueryEscape(session)+suffix)
}

// Append adds a call to its session's file, and returns once it is on the disk.
func (f Files) Append(call *Call) error {
	call.Version = version
	line, err := statefile.Encode(call)
	if err != nil {
		return err
	}
	// The line break in front keeps a line that a crash cut short from spoiling this one.
	return fsutil.Append(f.path(call.Session), append([]byte("\n"), line...))
}

// ErrDamaged is the error for a line that cannot be read.
var ErrDamaged = errors.New("the note of a tracked call is damaged")

// Read returns a session's calls in the order in which they ended. With an error, it returns those that it could read.
func (f Files) Read(session string) ([]*Call, error) {
	data, err := os.ReadFile(f.path(session))
	if err != nil {
		return nil, fsutil.IgnoreMissing(err)
	}
	calls, err := parse(data)
	if err != nil {
		err = fmt.Errorf("%s: %w", f.path(session), err)
	}
	return calls, err
}

func parse(data []byte) (calls []*Call, err error) {
	seen := map[string]bool{}
	for line := range bytes.Lines(data) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		call := new(Call)
		switch lineErr := statefile.Decode(line, call, &call.Version, version); {
		case errors.Is(lineErr, statefile.ErrNewer):
			err = lineErr
		case lineErr != nil || call.Version == 0:
			err = cmp.Or(err, ErrDamaged)
		case !seen[call.ID]: // a call is noted twice if herma was killed just after the first time
			seen[call.ID] = true
			calls = append(calls, call)
		}
	}
	return calls, err
}

// Replace makes these the only calls of a session. Nothing may append meanwhile.
func (f Files) Replace(session string, calls []*Call) error {
	if len(calls) == 0 {
		return f.Remove(session)
	}
	var data []byte
	for _, call := range calls {
		line, err := statefile.Encode(call)
		if err != nil {
			return err
		}
		data = append(data, line...)
	}
	return fsutil.Write(f.path(session), data)
}

// Remove forgets a session's calls.
func (f Files) Remove(session string) error { return fsutil.IgnoreMissing(os.Remove(f.path(session))) }

// Sessions returns each tracked session with the time at which its file last changed.
func (f Files) Sessions() (map[string]time.Time, error) {
	entries, err := os.ReadDir(f.dir())
	sessions := map[string]time.Time{}
	for _, entry := range entries {
		escaped, isCalls := strings.CutSuffix(entry.Name(), suffix)
		if session, err := url.QueryUnescape(escaped); isCalls && err == nil {
			sessions[session] = fsutil.ModTime(f.path(session))
		}
	}
	return sessions, fsutil.IgnoreMissing(err)
}
