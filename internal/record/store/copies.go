package store

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes"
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
	first, groups := make(map[Identity]int, len(sessions)), map[Identity][]int{}
	for i, session := range sessions {
		identity := session.Identity()
		identity.NativeID = Original(identity.NativeID)
		if earlier, isCopy := first[identity]; !isCopy {
			first[identity] = i
		} else if identity.NativeID != "" {
			groups[identity] = append(lists.AppendNew(groups[identity], earlier), i)
		}
	}
	common := map[logPair]summary.Summary{}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b int) int {
			return cmp.Or(cmp.Compare(sessions[b].Log.Events, sessions[a].Log.Events),
				cmp.Compare(sessions[a].ID, sessions[b].ID))
		})
		group = s.markReturnedTurns(sessions, group, common)
		for n := 1; n < len(group); n++ {
			marked, most := *sessions[group[n]], 0
			for _, other := range group[:n] {
				start := s.cachedStart(&marked, sessions[other], common)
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

// markReturnedTurns marks each log of a group that holds all the lost turns of another, and returns the other logs.
// A restore that merges brings those turns back as a session of their own, and they stay counted under their revision.
func (s *Store) markReturnedTurns(sessions []*Session, group []int, common map[logPair]summary.Summary) []int {
	for _, owner := range slices.Clone(group) {
		for _, lost := range sessions[owner].Lost {
			revision, err := s.Describe(lost.Revision)
			if err != nil {
				continue
			}
			group = slices.DeleteFunc(group, func(i int) bool {
				marked := *sessions[i]
				if i == owner || len(marked.Lost) > 0 {
					return false
				}
				if start := s.cachedStart(&marked, revision, common); start.Total() != revision.Summary.Total() {
					return false
				}
				marked.Overlap = &Overlap{With: revision, Activity: revision.Summary.Activity}
				sessions[i] = &marked
				return true
			})
		}
	}
	return group
}

// cachedStart is commonStart, from the last listing if that had it. It notes the result for the next.
func (s *Store) cachedStart(session, other *Session, next map[logPair]summary.Summary) summary.Summary {
	pair := logPair{session.Log.Head, other.Log.Head}
	start, known := s.common[pair]
	if !known {
		start = s.commonStart(session.ID, other.ID)
	}
	next[pair] = start
	return start
}

// Original is the id that a session had before a restore merged it in beside another version of itself.
func Original(nativeID string) string {
	original, _, _ := strings.Cut(nativeID, hermes.ForkMark)
	return original
}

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
	return CommonStart(log.Reader(), other.Reader())
}

// CommonStart summarises the events that two logs begin with. It compares no hashes, since those cover a log's id.
func CommonStart(log, other io.Reader) (start summary.Summary) {
	next, stop := iter.Pull2(eventlog.Events(other))
	defer stop()
	for e, err := range eventlog.Events(log) {
		theirs, theirErr, more := next()
		if err != nil || theirErr != nil || !more || !sameOccurrence(e, theirs) {
			break
		}
		start.Add(e.Seq, e.Time(), e.Decode())
	}
	return start
}

func sameOccurrence(a, b eventlog.Event) bool {
	if a.Type != b.Type || a.TS != b.TS {
		return false
	}
	return a.Type == eventlog.TypeStart || bytes.Equal(a.Payload, b.Payload) ||
		bytes.Equal(rowID().ReplaceAll(a.Payload, nil), rowID().ReplaceAll(b.Payload, nil))
}

// rowID finds the id of an event's row, which a merge changes.
var rowID = lazy.Regexp(`"rowId":\d+`)
