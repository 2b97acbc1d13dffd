package track

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/record/witness"
)

// A call that is running has a folder in track/open. Its process holds the lock there. The file call.json appears once
// the snapshots are taken. Every other file is empty, and its name says whose call this is or which session ran beside it.
const (
	callFile     = "call.json"
	lockFile     = "lock"
	ownPrefix    = "own-"
	besidePrefix = "beside-"
)

// openCall is a call that has begun, with all that is needed to finish it.
type openCall struct {
	witness.Call
	Projects  []fsutil.Name        `json:"projects"`
	Named     map[fsutil.Name]bool `json:"named"`
	Snapshots []snapshot           `json:"snapshots"`
	// Unwatched is how the places stood that the call names and that no snapshot may take.
	Unwatched map[fsutil.Name]outline `json:"unwatched,omitempty"`

	mu   sync.Mutex
	task string
	// ran is when the snapshots were done and the tool began.
	ran    time.Time
	unlock func()
}

// note takes over what a watch says of the call.
func (c *openCall) note(w watch) {
	c.Gaps = lists.WithoutRepeats(append(c.Gaps, w.gaps...))
	for path, withAllBelow := range w.named {
		c.Named[fsutil.Name(path)] = c.Named[fsutil.Name(path)] || withAllBelow
	}
	for _, project := range w.projects {
		if slices.Contains(c.Projects, fsutil.Name(project)) {
			continue
		}
		c.Projects = append(c.Projects, fsutil.Name(project))
		if head := Head(project); head != "" {
			c.Repositories = append(c.Repositories, witness.Repository{Path: fsutil.Name(project), Head: head})
		}
	}
}

// callAround returns the running call from within which a call without an id comes, or nil.
func (t *Tracker) callAround(r Request) *openCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, call := range t.open {
		if r.ID == "" && call.task == r.Task && call.Tool == "execute_code" {
			return call
		}
	}
	return nil
}

// claim makes the call's folder, and tells it and the calls that are running of each other. Each call has its folder
// before it looks for others, so of two that begin at once at least one sees the other.
func (t *Tracker) claim(call *openCall) (err error) {
	fresh, dir := t.path("open", "."+call.ID), t.path("open", call.ID)
	if err := cmp.Or(fsutil.Touch(filepath.Join(fresh, lockFile)), t.mark(fresh, ownPrefix, call.Session)); err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	unlock, err := fsutil.TryLock(filepath.Join(fresh, lockFile))
	if err != nil {
		return err
	}
	call.unlock = sync.OnceFunc(unlock)
	if err := os.Rename(fresh, dir); err != nil {
		call.unlock()
		return err
	}
	t.mu.Lock()
	t.open[call.ID] = call
	t.mu.Unlock()
	for _, id := range t.openIDs() {
		for _, session := range marksIn(t.path("open", id), ownPrefix) {
			if session != call.Session {
				call.Beside = append(call.Beside, session)
				_ = t.mark(t.path("open", id), besidePrefix, call.Session) // it may have just ended
			}
		}
	}
	return nil
}

func (t *Tracker) mark(dir, prefix, session string) error {
	path := filepath.Join(dir, prefix+url.QueryEscape(session))
	return cmp.Or(os.WriteFile(path, nil, 0o600), fsutil.Adopt(path))
}

func marksIn(dir, prefix string) (sessions []string) {
	entries, _ := os.ReadDir(dir) // a call that has just ended has none
	for _, entry := range entries {
		escaped, fits := strings.CutPrefix(entry.Name(), prefix)
		if session, err := url.QueryUnescape(escaped); fits && err == nil {
			sessions = append(sessions, session)
		}
	}
	return sessions
}

func (t *Tracker) openIDs() (ids []string) {
	entries, _ := os.ReadDir(t.path("open")) // there is none before the first call
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

func (t *Tracker) save(call *openCall) error {
	call.Version = formatVersion
	return statefile.Save(t.path("open", call.ID, callFile), call)
}

func (t *Tracker) loadOpen(id string) (*openCall, error) {
	call := new(openCall)
	return call, statefile.Load(t.path("open", id, callFile), call, &call.Version, formatVersion)
}

// conclude notes a call in its session's file, and removes its folder.
func (t *Tracker) conclude(call *openCall) error {
	dir := t.path("open", call.ID)
	call.Ended, call.Beside = t.now().UTC(), lists.Distinct(append(call.Beside, marksIn(dir, besidePrefix)...))
	if err := witness.Files(t.dir).Append(&call.Call); err != nil {
		return err
	}
	return t.discard(dir, call.unlock)
}

// discard removes a call's folder. Windows removes no lock that is held, so the call's file goes first, under the lock.
func (t *Tracker) discard(dir string, unlock func()) error {
	err := fsutil.IgnoreMissing(os.Remove(filepath.Join(dir, callFile)))
	unlock()
	_ = os.RemoveAll(dir) // a call that begins now may put a mark there; the next one then removes the folder
	return err
}

// adopt takes over a call whose process has ended. It returns nil if there is no such call, or if it still runs.
func (t *Tracker) adopt(id string) (*openCall, error) {
	dir := t.path("open", filepath.Base(id))
	if !fsutil.IsDir(dir) {
		return nil, nil //nolint:nilnil // no call is no failure
	}
	unlock, err := fsutil.TryLock(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, nil //nolint:nilnil,nilerr // it still runs, or has just ended
	}
	call, err := t.loadOpen(filepath.Base(id))
	call.unlock = sync.OnceFunc(unlock)
	switch {
	case err == nil:
		return call, nil
	case errors.Is(err, statefile.ErrNewer):
		unlock()
		return nil, err
	case errors.Is(err, fs.ErrNotExist): // it ended during the first scan, or after the second
		err = nil
	}
	return nil, errors.Join(err, t.discard(dir, unlock))
}

// FinishAbandoned notes the calls whose process was killed. All their changes are in doubt, since anybody may have
// written since.
func (t *Tracker) FinishAbandoned(ctx context.Context) error {
	var errs []error
	for _, id := range t.openIDs() {
		call, err := t.adopt(id)
		if call != nil {
			call.Unfinished = true
			err = t.finish(ctx, call)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Running returns the sessions that have a call under way.
func (t *Tracker) Running() (sessions []string) {
	for _, id := range t.openIDs() {
		sessions = append(sessions, marksIn(t.path("open", id), ownPrefix)...)
	}
	return lists.Distinct(sessions)
}
