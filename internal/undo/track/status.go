package track

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"herma/internal/record/witness"
	"herma/internal/settings"
)

// Status is what tracking holds, and what it has missed. Its JSON is a contract.
type Status struct {
	Sessions int       `json:"sessions"`
	Calls    int       `json:"calls"`
	Changes  int       `json:"changes"`
	Oldest   time.Time `json:"oldest,omitzero"`
	Latest   time.Time `json:"latest,omitzero"`
	// Bytes is what the copies take, compressed.
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"maxBytes"`
	KeepDays int   `json:"keepDays"`
	// NotKept is what could not be put back, or was not seen: in the calls so far, and in the watched folders now.
	NotKept []Missed `json:"notKept"`
	Failure *Failure `json:"failure"`
}

// Missed is a path of which tracking has no copy. The path is empty for a whole call.
type Missed struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Status reads all that tracking holds. With an error, it tells of what could be read.
func (t *Tracker) Status() (Status, error) {
	config := settings.Load(t.dir).Track
	s := Status{
		Bytes:    t.used().Bytes,
		MaxBytes: int64(config.MaxMB) * megabyte,
		KeepDays: config.KeepDays,
		Failure:  t.LastFailure(),
	}
	missed := map[Missed]bool{}
	sessions, err := witness.Files(t.dir).Sessions()
	s.Sessions = len(sessions)
	for session := range sessions {
		calls, readErr := witness.Files(t.dir).Read(session)
		err = errors.Join(err, readErr)
		for _, call := range calls {
			s.add(call, missed)
		}
	}
	folders, listErr := t.filesIn("folders")
	for _, path := range folders {
		for file, e := range t.latestIn(path).tree {
			if e.NotKept != "" && e.Kind != witness.Skipped {
				missed[Missed{string(file), e.NotKept}] = true
			}
		}
	}
	s.NotKept = slices.SortedFunc(maps.Keys(missed), func(a, b Missed) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
	})
	return s, errors.Join(err, listErr)
}

func (s *Status) add(call *witness.Call, missed map[Missed]bool) {
	s.Calls++
	s.Changes += len(call.Changes)
	if s.Oldest.IsZero() || call.Ended.Before(s.Oldest) {
		s.Oldest = call.Ended
	}
	if call.Ended.After(s.Latest) {
		s.Latest = call.Ended
	}
	for _, gap := range call.Gaps {
		missed[Missed{string(gap.Path), gap.Reason}] = true
	}
	for _, c := range call.Changes {
		if c.Before.NotKept != "" && !c.Before.SameContent(c.After) {
			missed[Missed{string(c.Path), c.Before.NotKept}] = true
		}
	}
}
