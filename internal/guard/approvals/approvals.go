// Package approvals queues the calls that needed a person when none could be asked, and keeps the answers.
//
// Invariants:
//   - An approval fits one fingerprint. It is gone from the disk before the call that it lets through may run.
//   - A file that cannot be read or written approves nothing.
//   - The file is in herma's own folder, which no restore or undo writes to.
//   - The record's store edits the file too, when a session is removed or a secret is learnt. It knows the fields with text.
package approvals

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const (
	version = 1
	day     = 24 * time.Hour
	// A request lapses this long after its last attempt, and a denial this long after it was given.
	requestLasts = 7 * day
	// An approval lasts for a day, or until a day after the job's next run, but never for longer than longestApproval.
	longestApproval = 32 * day
	mostWaiting     = 100
	// LongestCommand is how many bytes of a command are kept.
	LongestCommand = 64 << 10
)

// ErrFull says that no further request can wait.
var ErrFull = fmt.Errorf("%d requests wait already", mostWaiting)

// A State is how far a request has come.
type State string

// The states.
const (
	Waiting  State = "waiting"
	Approved State = "approved" // for the next attempt
	Always   State = "always"
	Denied   State = "denied"
)

// A Request is a call that was refused for want of a person. Its JSON is a contract.
type Request struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Fingerprint is the hash of all that an approval covers.
	Fingerprint string `json:"fingerprint"`
	Home        string `json:"home"`
	Profile     string `json:"profile"`
	Job         string `json:"job"`
	// Session is Hermes's id of the one that made the last attempt.
	Session string `json:"session"`
	IsCron  bool   `json:"cron"`
	Tool    string `json:"tool"`
	// Command is the terminal's command, or all the arguments of another tool. It is redacted.
	Command string   `json:"command"`
	Clipped bool     `json:"clipped"`
	Folder  string   `json:"folder"`
	Scripts []Script `json:"scripts"`
	Rule    string   `json:"rule"`
	Reasons []string `json:"reasons"`
	// HermesFlags says that Hermes's own check objects to the call too.
	HermesFlags bool      `json:"hermesFlags"`
	Attempts    int       `json:"attempts"`
	FirstAt     time.Time `json:"firstAt"`
	LastAt      time.Time `json:"lastAt"`
	// Until is when it lapses. An approval for always does not.
	Until time.Time `json:"until,omitzero"`
}

// A Script is a file that the call runs.
type Script struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

type file struct {
	Version  int       `json:"version"`
	Requests []Request `json:"requests"`
}

// A Queue is that of one store. Any number of processes may use it.
type Queue struct {
	Store string
	Now   func() time.Time
}

// Path is the queue's file.
func (q Queue) Path() string { return filepath.Join(q.Store, "approvals.json") }

func (q Queue) now() time.Time { return q.Now().UTC().Truncate(time.Second) }

func (q Queue) hasLapsed(r Request) bool { return r.State != Always && !q.now().Before(r.Until) }

// List returns the requests that have not lapsed, the oldest first.
func (q Queue) List() ([]Request, error) {
	var f file
	if err := statefile.LoadIfThere(q.Path(), &f, &f.Version, version); err != nil {
		return nil, fmt.Errorf("no approval holds until this file is mended or removed: %w", err)
	}
	return slices.DeleteFunc(f.Requests, q.hasLapsed), nil
}

// Find returns the request with an id.
func (q Queue) Find(id string) (Request, error) {
	all, err := q.List()
	if err != nil {
		return Request{}, err
	}
	if i := indexOf(all, id); i >= 0 {
		return all[i], nil
	}
	return Request{}, errNoRequest(id)
}

func indexOf(all []Request, id string) int {
	return slices.IndexFunc(all, func(r Request) bool { return strings.EqualFold(r.ID, id) })
}

func errNoRequest(id string) error {
	return fmt.Errorf("there is no request %q; it may have been used or have lapsed. 'herma approvals' lists them", id)
}

// update starts anew if the file is damaged. It keeps nothing in memory, so what it could not save has not happened.
func (q Queue) update(change func(*file) error) (err error) {
	shared := statefile.Shared[file]{Path: q.Path(), Version: func(f *file) *int { return &f.Version }, Newest: version}
	saveErr := shared.Update(func(f *file) {
		f.Requests = slices.DeleteFunc(f.Requests, q.hasLapsed)
		err = change(f)
	})
	return errors.Join(saveErr, err)
}

// Attempt notes that a call is tried, and uses up its approval if it has one. Otherwise it queues the call if that may wait.
func (q Queue) Attempt(wanted Request, mayWait bool) (r Request, isApproved bool, err error) {
	if !mayWait && !fsutil.Exists(q.Path()) {
		return r, false, nil
	}
	err = q.update(func(f *file) error {
		i := slices.IndexFunc(f.Requests, func(known Request) bool { return known.Fingerprint == wanted.Fingerprint })
		if i < 0 && !mayWait {
			return nil
		}
		if i < 0 {
			if err := q.add(f, wanted); err != nil {
				return err
			}
			i = len(f.Requests) - 1
		}
		known := &f.Requests[i]
		known.Attempts++
		known.LastAt, known.Session = q.now(), wanted.Session
		if known.State == Waiting {
			known.Until = q.now().Add(requestLasts)
		}
		r, isApproved = *known, known.State == Approved || known.State == Always
		if r.State == Approved {
			f.Requests = slices.Delete(f.Requests, i, i+1)
		}
		return nil
	})
	return r, isApproved && err == nil, err
}

func (q Queue) add(f *file, r Request) error {
	waiting := slices.DeleteFunc(slices.Clone(f.Requests), func(r Request) bool { return r.State != Waiting })
	if len(waiting) >= mostWaiting {
		return ErrFull
	}
	for r.ID == "" || indexOf(f.Requests, r.ID) >= 0 {
		var id [4]byte
		_, _ = rand.Read(id[:]) // which never fails
		r.ID = hex.EncodeToString(id[:])
	}
	if r.Clipped = len(r.Command) > LongestCommand; r.Clipped {
		r.Command = strings.ToValidUTF8(r.Command[:LongestCommand], "")
	}
	r.State, r.FirstAt = Waiting, q.now()
	f.Requests = append(f.Requests, r)
	return nil
}

// Answer gives a request the state Approved, Always or Denied. nextRun is that of its job, if it has one.
func (q Queue) Answer(id string, state State, nextRun time.Time) (r Request, err error) {
	err = q.update(func(f *file) error {
		i := indexOf(f.Requests, id)
		if i < 0 {
			return errNoRequest(id)
		}
		known := &f.Requests[i]
		known.State = state
		switch state {
		case Always:
			known.Until = time.Time{}
		case Approved:
			wait := max(0, nextRun.Truncate(time.Second).Sub(q.now()))
			known.Until = q.now().Add(min(wait, longestApproval-day) + day)
		default:
			known.Until = q.now().Add(requestLasts)
		}
		r = *known
		return nil
	})
	return r, err
}
