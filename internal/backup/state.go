package backup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/atomicfile"
	"herma/internal/remote"
)

const stateVersion = 1

// Status is how the backups of a home stand.
type Status struct {
	// Last is the last good backup, or nil.
	Last *Info `json:"last"`
	// Failure is set if the last attempt failed.
	Failure *Failure `json:"failure"`
	// Warning says that the home was emptied before the last backup.
	Warning string `json:"warning,omitempty"`
}

// Failure is a backup that went wrong.
type Failure struct {
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}

// state is the content of state.json. Losing it costs one more backup, and nothing else.
type state struct {
	Version int `json:"version"`
	Status
	Daily struct {
		// Checked is when the home was last found to be as in the backup at Path, with that Stamp.
		Checked time.Time `json:"checked"`
		Path    string    `json:"path"`
		Stamp   string    `json:"stamp"`
		// Uploaded is where its copy went.
		Uploaded string `json:"uploaded"`
		// Failure stays until a daily backup works, whatever other backups do.
		Failure *Failure `json:"failure"`
	} `json:"daily"`
}

func (b *Backups) load() *state {
	var s state
	data, err := os.ReadFile(filepath.Join(b.dir(), "state.json"))
	if err != nil || json.Unmarshal(data, &s) != nil || s.Version != stateVersion {
		return &state{Version: stateVersion}
	}
	return &s
}

func (b *Backups) save(s *state) error {
	data, err := json.Marshal(s, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(b.dir(), "state.json"), data)
}

// note records how a backup ended. One that the user interrupted did not fail.
func (s *state) note(ctx context.Context, r *Result, err error, now time.Time) {
	switch {
	case err == nil && r.Contents.NoSessions && s.Last != nil: // made to be shared, it protects little
		s.Failure = nil
	case err == nil:
		s.Status = Status{Last: &r.Info, Warning: r.emptied}
	case ctx.Err() == nil:
		s.Failure = &Failure{now, err.Error()}
	}
}

// Status names no local backup that is gone.
func (b *Backups) Status() Status {
	s := b.load()
	if s.Failure == nil {
		s.Failure = s.Daily.Failure
	}
	if s.Last != nil && !remote.IsURL(s.Last.Path) && !exists(s.Last.Path) {
		s.Last = nil
		kept, _ := b.listKept()
		daily, _ := listFolder(filepath.Join(b.dir(), dailyFolder))
		for _, other := range append(kept, daily...) {
			if other.Problem == "" && (s.Last == nil || other.Created.After(s.Last.Created)) {
				s.Last = &other
			}
		}
	}
	return s.Status
}

// Gone says how to bring back a home that has a backup and no longer exists. Otherwise it is nil.
func (b *Backups) Gone() error {
	if exists(b.Home.Dir) {
		return nil
	}
	if last := b.Status().Last; last != nil {
		return fmt.Errorf("there is no Hermes home at %s any more: 'herma restore %s' brings back its last backup", b.Home.Dir, last.Path)
	}
	return nil
}
