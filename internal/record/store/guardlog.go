package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
)

// The guard's log is guard.jsonl. Once that is full it becomes guard-TIME.jsonl, so that a reader of recent entries
// need not read the old ones.
const (
	guardLogFile = "guard.jsonl"
	guardLogFull = 1 << 20
	guardLock    = "guard.lock"
)

// GuardLogPath is the file that takes the guard's new entries.
func (s *Store) GuardLogPath() string { return s.path(guardLogFile) }

// GuardLogFiles lists the files of the guard's log that were written to since a time, the oldest first.
func (s *Store) GuardLogFiles(since time.Time) (paths []string) {
	entries, _ := os.ReadDir(s.Dir()) // opening the last file reports a fault of the folder
	for _, entry := range entries {
		if isFull, _ := filepath.Match("guard-*.jsonl", entry.Name()); isFull {
			if info, err := entry.Info(); err != nil || !info.ModTime().Before(since) {
				paths = append(paths, s.path(entry.Name()))
			}
		}
	}
	return append(paths, s.GuardLogPath())
}

// AppendGuardLog adds a line in one write. It does not take the store's lock, so an import never holds up a tool call.
func (s *Store) AppendGuardLog(line []byte) error {
	// The shared lock waits out a rewrite. If that takes too long, the line is written all the same.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if unlock, err := fsutil.LockShared(ctx, s.path(guardLock)); err == nil {
		defer unlock()
	}
	if info, err := os.Stat(s.GuardLogPath()); err == nil && info.Size() >= guardLogFull {
		full := "guard-" + time.Now().UTC().Format("20060102T150405.000000000") + ".jsonl"
		_ = os.Rename(s.GuardLogPath(), s.path(full)) // the next line tries again
	}
	file, err := os.OpenFile(s.GuardLogPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, so that a line cut off by a full disk spoils only itself.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// guardEntry is what the store needs to know of a line of the guard's log.
type guardEntry struct {
	Session string         `json:"session"`
	Subject string         `json:"subject"`
	Part    string         `json:"part,omitempty"`
	Reason  string         `json:"reason"`
	Allow   string         `json:"allow,omitempty"`
	Rest    jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the option's older name
}

// RedactGuardTexts passes the text in the guard's log and in its queue of approvals through the function again.
func (w *Writer) RedactGuardTexts(redact func(string) string) error {
	return errors.Join(w.redactGuardLog(redact), w.rewriteRequests(func(r *guardRequest) bool {
		r.Command, r.Folder, r.Reasons = redact(r.Command), redact(r.Folder), lists.Map(r.Reasons, redact)
		return true
	}))
}

// PurgeGuardTexts takes the calls of the sessions with these ids of Hermes's out of the guard's log and its queue.
// An answer that outlasts its call stays in force, without the call's text.
func (w *Writer) PurgeGuardTexts(sessions map[string]bool) error {
	return errors.Join(w.purgeGuardLog(sessions), w.rewriteRequests(func(r *guardRequest) bool {
		if !sessions[r.Session] {
			return true
		}
		r.Command, r.Reasons = "(removed with its session)", nil
		return r.State == "always" || r.State == "denied"
	}))
}

// guardRequest is what the store needs to know of a request in the guard's queue.
type guardRequest struct {
	State   string         `json:"state"`
	Session string         `json:"session"`
	Command string         `json:"command"`
	Folder  string         `json:"folder"`
	Reasons []string       `json:"reasons"`
	Rest    jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the option's older name
}

// rewriteRequests keeps the requests for which edit returns true, as it leaves them.
func (w *Writer) rewriteRequests(edit func(*guardRequest) bool) error {
	type queue struct {
		Version  int             `json:"version"`
		Requests []*guardRequest `json:"requests"`
	}
	file := statefile.Shared[queue]{Path: w.path("approvals.json"), Version: func(q *queue) *int { return &q.Version }, Newest: 1}
	if !fsutil.Exists(file.Path) {
		return nil
	}
	return file.Update(func(q *queue) {
		q.Requests = slices.DeleteFunc(q.Requests, func(r *guardRequest) bool { return r == nil || !edit(r) })
	})
}

func (w *Writer) redactGuardLog(redact func(string) string) error {
	return w.rewriteGuardLog(func(line []byte) []byte {
		var entry guardEntry
		if json.Unmarshal(line, &entry, jsonobj.Loose) != nil {
			return []byte(redact(string(line)))
		}
		subject, reason := redact(entry.Subject), redact(entry.Reason)
		if subject == entry.Subject && reason == entry.Reason && redact(entry.Allow+entry.Part) == entry.Allow+entry.Part {
			return line
		}
		entry.Allow = "" // with a mask in it, it would fit no call
		entry.Subject, entry.Reason, entry.Part = subject, reason, redact(entry.Part)
		line, _ = json.Marshal(entry, jsonobj.Loose) // it has just been parsed
		return line
	})
}

// purgeGuardLog removes the entries of the sessions with these ids of Hermes's.
func (w *Writer) purgeGuardLog(sessions map[string]bool) error {
	return w.rewriteGuardLog(func(line []byte) []byte {
		if sessions[jsonobj.Parse(line).String("session")] {
			return nil
		}
		return line
	})
}

// rewriteGuardLog replaces each line with what edit returns, or drops it for nil.
func (w *Writer) rewriteGuardLog(edit func(line []byte) []byte) error {
	for _, path := range w.GuardLogFiles(time.Time{}) {
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err := w.rewriteGuardFile(path, edit); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) rewriteGuardFile(path string, edit func(line []byte) []byte) error {
	unlock, err := fsutil.Lock(context.Background(), w.path(guardLock))
	if err != nil {
		return err
	}
	defer unlock()
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var edited []byte
	for line := range strings.SplitSeq(string(data), "\n") {
		if kept := edit([]byte(line)); len(kept) > 0 {
			edited = append(append(edited, '\n'), kept...)
		}
	}
	if bytes.Equal(edited, data) {
		return nil
	}
	return fsutil.Write(path, edited)
}
