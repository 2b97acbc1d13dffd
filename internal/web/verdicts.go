package web

import (
	"context"
	"fmt"
	"sync"
	"time"

	"herma/internal/record/store"
	"herma/internal/view/transcript"
)

const (
	// verdictLasts is how long a log whose size and time are unchanged is taken to verify still.
	verdictLasts = 5 * time.Minute
	// verdictWait is how long the overview waits for verdicts. Those that come later move the stamp.
	verdictWait = 150 * time.Millisecond
)

// verdicts remembers which logs verify, so that the overview marks an edit as proven only if its log does.
type verdicts struct {
	mu    sync.Mutex
	byID  map[string]verdict
	queue sync.Mutex // held by the one goroutine that verifies
	// news counts the verdicts that differ from the one before.
	news int
}

type verdict struct {
	stamp string
	at    time.Time
	ok    bool
}

func stampOf(log *store.Log) string {
	return fmt.Sprint(log.Info.Size(), log.Info.ModTime().UnixNano(), log.Meta)
}

func (v *verdicts) note(id, stamp string, ok bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byID == nil {
		v.byID = map[string]verdict{}
	}
	if before, known := v.byID[id]; !known || before.ok != ok {
		v.news++
	}
	v.byID[id] = verdict{stamp, time.Now(), ok}
}

func (v *verdicts) get(id string) (last verdict, isKnown bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	last, isKnown = v.byID[id]
	return last, isKnown
}

func (v *verdicts) stamp() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.news
}

// verified returns whether each of the sessions verifies. One that has not been checked yet is missing.
func (s *server) verified(ids []string) map[string]bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if s.verdicts.queue.TryLock() {
			defer s.verdicts.queue.Unlock()
			for _, id := range ids {
				s.verify(id)
			}
		}
	}()
	select {
	case <-done:
	case <-time.After(verdictWait):
	}
	verified := map[string]bool{}
	for _, id := range ids {
		if last, isKnown := s.verdicts.get(id); isKnown {
			verified[id] = last.ok
		}
	}
	return verified
}

func (s *server) verify(id string) {
	log, err := s.Store.Open(id)
	if err != nil {
		s.verdicts.note(id, "", false)
		return
	}
	defer log.Close()
	last, isKnown := s.verdicts.get(id)
	switch stamp := stampOf(log); {
	case last.stamp == stamp && time.Since(last.at) < verdictLasts:
	case isKnown && last.stamp != stamp: // it is growing, and the cache reads only what is new
		t, release, err := s.transcripts.Open(context.Background(), id, log, transcript.ByStat)
		s.verdicts.note(id, stamp, err == nil && t.Verdict.OK)
		if err == nil {
			release()
		}
	default:
		s.verdicts.note(id, stamp, log.Verify().OK)
	}
}
