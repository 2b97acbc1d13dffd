package store

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// Overlap is the beginning that a log has in common with another log of the same session. That happens when a profile
// is cloned or a machine is restored, and both copies of a session go on.
type Overlap struct {
	// With is the other log, under which totals count the common part.
	With *Session
	// Activity is that of the common events.
	Activity []summary.Slot
}

type logPair [2]eventlog.Hash

// markOverlaps sets Overlap on every log of a session but the longest. The caller holds s.mu.
func (s *Store) markOverlaps(sessions []*Session) {
	groups := map[Identity][]int{}
	for i, session := range sessions {
		if session.Summary.NativeID != "" {
			groups[session.Identity()] = append(groups[session.Identity()], i)
		}
	}
	common := map[logPair]summary.Summary{}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b int) int {
			return cmp.Or(cmp.Compare(sessions[b].Log.Events, sessions[a].Log.Events),
				cmp.Compare(sessions[a].ID, sessions[b].ID))
		})
		for n := 1; n < len(group); n++ {
			marked, most := *sessions[group[n]], 0
			for _, other := range group[:n] {
				pair := logPair{marked.Log.Head, sessions[other].Log.Head}
				start, known := s.common[pair]
				if !known {
					start = s.commonStart(marked.ID, sessions[other].ID)
				}
				common[pair] = start
				if total := start.Total(); total.Messages+total.ToolCalls > most {
					most = total.Messages + total.ToolCalls
					marked.Overlap = &Overlap{With: sessions[other], Activity: start.Activity}
				}
			}
			sessions[group[n]] = &marked
		}
	}
	s.common = common
}

// commonStart summarises the events that two logs begin with. It compares no hashes, since those cover a log's id.
func (s *Store) commonStart(id, otherID string) (start summary.Summary) {
	log, err := s.Open(id)
	if err != nil {
		return start
	}
	defer log.Close()
	other, err := s.Open(otherID)
	if err != nil {
		return start
	}
	defer other.Close()
	next, stop := iter.Pull2(eventlog.Events(other.Reader()))
	defer stop()
	for e, err := range eventlog.Events(log.Reader()) {
		theirs, theirErr, more := next()
		if err != nil || theirErr != nil || !more || !sameOccurrence(e, theirs) {
			break
		}
		start.Add(e.Seq, e.Time(), e.Decode())
	}
	return start
}

func sameOccurrence(a, b eventlog.Event) bool {
	return a.Type == b.Type && a.TS == b.TS && (a.Type == eventlog.TypeStart || bytes.Equal(a.Payload, b.Payload))
}
