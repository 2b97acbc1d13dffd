package web

import (
	"cmp"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"herma/internal/guard"
	"herma/internal/health/audit"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/timeline"
	"herma/internal/view/viewer"
)

// audited is the latest audit, which reads too many files to be made for every view.
type audited struct {
	sync.Mutex
	at     time.Time
	report *audit.Report
}

type safety struct {
	Guard guard.Activity `json:"guard"` // of the last seven days
	Audit *audit.Report  `json:"audit"`
}

func (s *server) safety(*http.Request) (any, error) {
	activity, err := guard.ReadLog(s.Store, s.Now().AddDate(0, 0, -7), "")
	activity.Entries = viewer.First(activity.Entries, overviewRows)
	s.audited.Lock()
	defer s.audited.Unlock()
	if s.Audit != nil && s.Now().Sub(s.audited.at) > time.Minute {
		s.audited.at, s.audited.report = s.Now(), s.Audit()
	}
	return safety{activity, s.audited.report}, err
}

// step is a call in the record. Seq is 0 if the session's log does not have it yet.
type step struct {
	Session string `json:"session"`
	Seq     int    `json:"seq"`
}

// guardStep finds the call behind an entry of the guard's log: of those with its text, the nearest in time.
func (s *server) guardStep(r *http.Request) (any, error) {
	activity, err := guard.ReadLog(s.Store, time.Time{}, "")
	i := slices.IndexFunc(activity.Entries, func(e guard.Entry) bool { return e.ID == r.PathValue("entry") })
	if i < 0 {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	entry, all := activity.Entries[i], s.list()
	found := step{Session: entry.Session}
	if i := slices.IndexFunc(all, func(s report.Session) bool {
		return s.NativeID == entry.Session && s.Profile == entry.Profile && s.Host == store.LocalHost && !s.Lost
	}); i >= 0 {
		found.Session = all[i].ID
	}
	log, err := s.Store.Open(found.Session)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	found.Seq = callOf(log, entry)
	return found, nil
}

// callOf prefers a call with the entry's text. A command from within a script has none, and gets the call before it.
func callOf(log *store.Log, entry guard.Entry) (seq int) {
	start := strings.TrimSuffix(entry.Subject, "…")
	var nearest time.Duration
	hasText := false
	for e := range eventlog.Events(log.Reader()) {
		if e.Type != eventlog.TypeCall {
			continue
		}
		call, isCall := e.Decode().(*eventlog.Call)
		fits := isCall && strings.HasPrefix(timeline.Subject(call), start)
		if distance := entry.At.Sub(e.Time()); fits && (!hasText || distance.Abs() < nearest) {
			seq, nearest, hasText = e.Seq, distance.Abs(), true
		} else if !hasText && distance >= 0 {
			seq = e.Seq
		}
	}
	return seq
}

// guardStamp grows with the guard's log.
func (s *server) guardStamp() int64 {
	info, err := os.Stat(s.Store.GuardLogPath())
	if err != nil {
		return 0
	}
	return info.Size()
}
