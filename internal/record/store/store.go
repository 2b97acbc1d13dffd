// Package store keeps logs on disk, in agit's layout.
//
// A session is a folder of three files: events.jsonl, meta.json and herma.json. A writer holds the store's lock, and
// either appends to the log or swaps in a whole new folder. Readers need no lock, and a crash or a full disk leaves the
// old session or the new one.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/record/summary"
)

// The files of a session's folder.
const (
	LogFile     = "events.jsonl"
	MetaFile    = "meta.json"
	sessionFile = "herma.json"
)

// Store is herma's data folder. It is safe for concurrent use.
type Store struct {
	dir string

	mu      sync.Mutex
	catalog catalog
	common  map[logPair]summary.Summary
}

// New returns the store in the folder, which need not exist until something is written.
func New(dir string) *Store { return &Store{dir: dir} }

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.dir}, parts...)...)
}

// folder is where a session lies, or with "ID@N" its Nth earlier revision.
func (s *Store) folder(id string) string {
	if session, revision, ok := strings.Cut(id, "@"); ok {
		return s.path("revisions", session, revision)
	}
	return s.path("sessions", id)
}

// UndoDir is where the undos of a session, or of a revision of it, keep what they replaced.
func (s *Store) UndoDir(id string) string { return s.path("undos", SessionOf(id)) }

// SessionOf takes "@N" off the id of a revision.
func SessionOf(id string) string {
	session, _, _ := strings.Cut(id, "@")
	return session
}

// Has reports whether the store has a folder for a session, whatever state that is in.
func (s *Store) Has(id string) bool { return fsutil.Exists(s.folder(id)) }

// IsRevision reports whether an id is that of an earlier revision.
func IsRevision(id string) bool { return strings.Contains(id, "@") }

// Revised lists the sessions that have earlier revisions.
func (s *Store) Revised() map[string]bool {
	entries, _ := os.ReadDir(s.path("revisions")) // without the folder there are none
	return lists.Set(lists.Map(entries, fs.DirEntry.Name))
}

// ValidID reports whether agit's layout allows the id as a folder's name.
func ValidID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return id != "" && id != "." && id != ".." && len(id) <= 200 && strings.Trim(id, allowed) == ""
}

// ChangedAt moves whenever any process adds, replaces or removes a session. It costs one stat.
func (s *Store) ChangedAt() time.Time {
	info, err := os.Stat(s.path("sessions"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// IDs lists the sessions by name, without reading them.
func (s *Store) IDs() ([]string, error) {
	entries, err := os.ReadDir(s.path("sessions"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := make([]string, 0, len(entries))
	for _, entry := range entries {
		if !entry.Type().IsRegular() && ValidID(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, nil
}

// Revisions lists a session's earlier revisions, oldest first, as ids that Open takes.
func (s *Store) Revisions(id string) []string {
	var ids []string
	for n := 1; ; n++ {
		revision := id + "@" + strconv.Itoa(n)
		if !fsutil.Reachable(s.folder(revision)) {
			return ids
		}
		ids = append(ids, revision)
	}
}

// Resolve finds the session that a whole id, or a unique prefix or suffix of one, names.
// "@N" after it names an earlier revision.
func (s *Store) Resolve(name string) (string, error) {
	ids, err := s.IDs()
	if err != nil {
		return "", err
	}
	part, revision, old := strings.Cut(name, "@")
	id, err := Match(part, ids)
	if err != nil || !old {
		return id, err
	}
	if revisions := s.Revisions(id); !slices.Contains(revisions, id+"@"+revision) {
		return "", fmt.Errorf("session %s has no revision %q: it has %d earlier ones", id, revision, len(revisions))
	}
	return id + "@" + revision, nil
}

// ErrNoSession says that a name matches no session.
var ErrNoSession = errors.New("no session matches")

// Match picks the id that equals the name, or else the only one that starts or ends with it.
func Match(name string, ids []string) (string, error) {
	var matches []string
	for _, id := range ids {
		if id == name {
			return id, nil
		}
		if name != "" && (strings.HasPrefix(id, name) || strings.HasSuffix(id, name)) {
			matches = append(matches, id)
		}
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("%w %q", ErrNoSession, name)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q matches %d sessions, such as %s: give more of the id",
		name, len(matches), strings.Join(matches[:min(3, len(matches))], ", "))
}

func validRevisionID(id string) bool {
	session, revision, old := strings.Cut(id, "@")
	return ValidID(session) && (!old || ValidID(revision))
}
