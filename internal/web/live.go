package web

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup"
	"herma/internal/guard/limits"
	"herma/internal/health"
	"herma/internal/record/eventlog"
	"herma/internal/view/viewer"
)

const (
	pollEvery = 150 * time.Millisecond
	// longestWait also sets how often an idle page looks again, which moves its last 24 hours on. The page takes
	// 30 seconds of silence for a hang.
	longestWait = 20 * time.Second
	// timeGrain is the coarsest modification time of a file system. Within it, a second change
	// can leave the time as it was.
	timeGrain = 2 * time.Second
)

// state is what surrounds every view. Stamp changes whenever the views may have.
type state struct {
	Stamp    string         `json:"stamp"`
	Now      time.Time      `json:"now"`
	Sample   bool           `json:"sample"`
	Store    string         `json:"store"`
	Homes    []string       `json:"homes"`
	Problems []string       `json:"problems"`
	Backup   *backup.Status `json:"backup"`
	// BackupCurrentAt is when the home was last found to be as in a good backup.
	BackupCurrentAt time.Time      `json:"backupCurrentAt,omitzero"`
	Health          *health.Report `json:"health"`
	// PointTrouble says what the last restore point lacks.
	PointTrouble  string `json:"pointTrouble,omitempty"`
	PointsAreLate bool   `json:"pointsAreLate,omitzero"`
	// SignedIn says that this request could act.
	SignedIn bool          `json:"signedIn"`
	Pauses   []limits.Mark `json:"pauses"`
}

// state answers once the stamp differs from "after". Only a waiting request polls the store.
func (s *server) state(r *http.Request) (any, error) {
	query := r.URL.Query()
	poll, timeout := time.NewTicker(pollEvery), time.After(longestWait)
	defer poll.Stop()
	now := state{Sample: s.Sample, Store: s.Store.Dir()}
	for waiting := true; waiting; {
		now.Homes = s.Homes()
		now.Problems = s.Problems()
		changed := s.Store.ChangedAt()
		facts := fmt.Append(nil, changed.UnixNano(), settled(changed), now.Homes, now.Problems,
			s.logStamp(query.Get("session")), s.guardStamp(), s.transcripts.Stamp(), s.verdicts.stamp(), s.pricesStamp(),
			s.controlStamp(), s.mayRead(r))
		if s.Backup != nil {
			if now.Backup = s.Backup(); now.Backup != nil {
				now.BackupCurrentAt = now.Backup.CurrentAt
			}
			encoded, _ := json.Marshal(now.Backup, jsontext.AllowInvalidUTF8(true)) // viewer.AsJSON reports any error
			facts = append(facts, encoded...)
		}
		if s.Health != nil {
			now.Health = s.Health()
		}
		if now.Health != nil { // a check that finds the same is no news
			facts = fmt.Append(facts, now.Health.Findings, now.Health.Muted)
		}
		now.Stamp = eventlog.Sum(facts).Short()
		if now.Stamp != query.Get("after") {
			break
		}
		select {
		case <-poll.C:
		case <-timeout:
			waiting = false
		case <-r.Context().Done():
			waiting = false
		}
	}
	if !s.mayRead(r) {
		return nil, viewer.ErrSignedOut
	}
	if now.Backup != nil && now.Backup.Points != nil && now.Backup.Points.Last != nil {
		now.PointTrouble, now.PointsAreLate = now.Backup.Points.Last.Trouble(), now.Backup.Points.IsLate(s.Now())
	}
	if now.SignedIn = s.isSignedIn(r); s.Control != nil {
		now.Pauses = s.Control.Brakes.Marks(limits.Pause)
	}
	// News does not wait for a new listing: the answer that comes when the store settles makes one.
	if query.Get("after") == "" || settled(s.Store.ChangedAt()) {
		s.list()
	}
	now.Now, now.Problems = s.Now(), slices.Concat(now.Problems, s.listing.problems())
	return now, nil
}

// pricesStamp changes with the prices, which it reads at most once a second.
func (s *server) pricesStamp() string {
	stamp, _ := s.prices.Get("", time.Now().Truncate(time.Second).String(), func() (string, error) { // plain numbers encode
		encoded, err := json.Marshal(s.Prices(), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		return string(encoded), err
	})
	return stamp
}

// settled reports whether any further change would move the time. It asks the real clock,
// which is the one that the file system uses.
func settled(changed time.Time) bool { return time.Since(changed).Abs() > timeGrain }

// logStamp notices edits to the session on screen that were not made through the store.
func (s *server) logStamp(id string) string {
	log, err := s.Store.Open(id)
	if err != nil {
		return ""
	}
	defer log.Close()
	return stampOf(log)
}
