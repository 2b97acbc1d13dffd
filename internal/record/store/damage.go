package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
)

// ErrLogMissing says that a session's folder is there and its events are not.
var ErrLogMissing = errors.New("it is damaged: its " + LogFile + " is missing")

// explainMissing turns the error of opening a folder that has lost its log into ErrLogMissing.
func (s *Store) explainMissing(id string, err error) error {
	if !fsutil.Reachable(s.folder(id)) || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w from %s; put it back, or run 'herma import --thread %s' to record it anew", ErrLogMissing,
		s.folder(id), id)
}

// Remains describes a session that cannot be opened, from what is left in its folder. If that is nothing, its start
// is zero and its id stands for Hermes's.
func (s *Store) Remains(id string) *Session {
	session := &Session{ID: id}
	own, _ := os.ReadFile(filepath.Join(s.folder(id), sessionFile))
	_ = session.decode(own)
	session.Summary.NativeID = cmp.Or(session.Summary.NativeID, id)
	return session
}

// MissingMeta is an error if the session has lost its meta.json.
func (s *Store) MissingMeta(session *Session) error {
	if !session.metaMissing {
		return nil
	}
	return fmt.Errorf("session %s: it is damaged: its %s is missing from %s; "+
		"put it back, or run 'herma import --thread %[1]s' to record it anew",
		session.ID, MetaFile, s.folder(session.ID))
}
