package web

import (
	"net/http"
	"os"
	"sync"
	"time"

	"herma/internal/guard"
	"herma/internal/health/audit"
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

// guardStamp grows with the guard's log.
func (s *server) guardStamp() int64 {
	info, err := os.Stat(s.Store.GuardLogPath())
	if err != nil {
		return 0
	}
	return info.Size()
}
