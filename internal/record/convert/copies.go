package convert

import (
	"maps"
	"math"
	"slices"

	"herma/internal/record/eventlog"
)

// When Hermes compresses or branches a conversation it saves part of it again, as a block: the
// first few messages, a summary and the latest messages; for a branch, all of them. Up to 0.20
// nothing marks these copies, and equal text elsewhere is a real repeat. The copyFilter tells them apart.

const (
	// Hermes 0.19 and later stamp the rows of a block a microsecond apart.
	together = 20e-6
	// Older ones save them one by one, but never this many seconds apart.
	pause = 1.5
	// maxHead is the longest start of a conversation that is looked for before a summary.
	maxHead = 64
	// maxNewRows is how many new rows in a row a block may hold.
	maxNewRows = 16
)

// block is a block whose end has not come yet.
type block struct {
	rows   []trace
	tail   []int   // indexes in rows of the copies after the summary
	next   int     // the first row of live that is still to be copied
	latest float64 // the latest stamp so far
	// tight says that the last row came together with the one before it.
	tight bool
	// complete says that the last copy may have been of the last live row.
	complete bool
	newRows  int
}

// A copyFilter passes each message on as an original or as a copy. It may hold a few back until it can tell.
type copyFilter struct {
	// keep is called with each original, and drop with each copy.
	keep, drop func(*message)
	// gap is called where the turns that a summary stands for were never seen.
	gap func()

	live []trace // the conversation as Hermes holds it: the last block and all since
	head []int   // indexes of the first rows of live that are not undone
	held []*message
	// heldAt is the index in live of what each held row may be a copy of.
	heldAt []int
	// request is one more than the index in live of the latest message of the user.
	request int
	// summary follows the held rows, and waits for one more.
	summary *message
	block   *block
	// opening says that a child session has had no row of its own yet.
	opening bool
	// hasGuessed says that suspend has passed a held row on, and guessedWrong that the next row has put that in doubt.
	hasGuessed, guessedWrong bool

	undone map[int]bool   // by position
	byUID  map[string]int // positions, which are 0 in an ancestor
}

// enter begins a session that carries on from the rows so far, if there are any.
func (s *copyFilter) enter(branch bool, startedAt float64) {
	s.close()
	for i := range s.live {
		s.live[i].origin = 0
	}
	for uid := range s.byUID {
		s.byUID[uid] = 0
	}
	s.opening = len(s.live) > 0
	s.undone = map[int]bool{}
	if branch && s.opening {
		s.block, s.opening = &block{latest: startedAt}, false
	}
}

// add takes the next message.
func (s *copyFilter) add(m *message) {
	if s.hasGuessed {
		s.checkGuess(m)
	}
	if s.summary != nil {
		s.openAtSummary(m.row.Time-s.summary.row.Time < together)
	}
	if s.knownByUID(m) {
		return
	}
	if s.block != nil && s.inBlock(m) {
		return
	}
	switch {
	case m.ref.Summary:
		s.summary = m
	case len(s.held) < len(s.head) && copies(m, s.live[s.head[len(s.held)]:]) == 1:
		// It is part of a block's head, if a summary follows.
		s.heldAt = append(s.heldAt, s.head[len(s.held)])
		s.held = append(s.held, m)
	case len(s.held) == 0 && s.request > 0 && copies(m, s.live[s.request-1:]) == 1:
		// Hermes puts the user's request first in a block that has no other head.
		s.held, s.heldAt = []*message{m}, []int{s.request - 1}
	case len(s.held) == 0:
		s.keepOriginal(m)
	case s.heldIsBlock():
		s.open()
		s.add(m)
	default:
		again := append(s.held[1:], m) //nolint:gocritic // held is dropped below
		first := s.held[0]
		s.held, s.heldAt = nil, nil
		s.keepOriginal(first)
		for _, m := range again {
			s.add(m)
		}
	}
}

// suspend is flush for a session that may go on. It reports whether the next rows can be added as if it had not been called.
func (s *copyFilter) suspend() (canResume bool) {
	// One held row is as a rule a request that the user has repeated.
	isGuess := len(s.held) == 1 && !s.opening
	canResume = s.summary == nil && s.block == nil && (len(s.held) == 0 || isGuess)
	s.hasGuessed = s.hasGuessed || isGuess
	s.flush()
	return canResume
}

// checkGuess notes whether the row that suspend took for an original would have been held further.
func (s *copyFilter) checkGuess(next *message) {
	isHeldToo := len(s.head) > 1 && copies(next, s.live[s.head[1]:]) > 0
	s.hasGuessed, s.guessedWrong = false, next.ref.Summary || isHeldToo
}

// flush settles the rows that wait for a summary. Blocks are written in one transaction, except
// at the head of a child.
func (s *copyFilter) flush() {
	if s.summary != nil {
		s.openAtSummary(true)
	}
	if len(s.held) > 0 && (s.opening || s.heldIsBlock()) {
		s.open()
	}
	s.release()
	s.close()
}

// undoneRanges lists the positions of the rows that were undone, themselves or as copies.
func (s *copyFilter) undoneRanges() eventlog.Ranges {
	var ranges eventlog.Ranges
	for _, position := range slices.Sorted(maps.Keys(s.undone)) {
		if !s.undone[position] || position == 0 {
			continue
		}
		if n := len(ranges); n > 0 && ranges[n-1][1] == position-1 {
			ranges[n-1][1] = position
		} else {
			ranges = append(ranges, [2]int{position, position})
		}
	}
	return ranges
}

// knownByUID drops the copies of releases after 0.20, which share their original's uid. There the
// flags of the latest copy are the ones that count.
func (s *copyFilter) knownByUID(m *message) bool {
	origin, known := s.byUID[m.uid()]
	if known {
		s.release()
		s.block, s.opening = nil, false
		s.undone[origin] = m.undone()
		s.drop(m)
	}
	return known
}

// keepOriginal keeps a row as an original.
func (s *copyFilter) keepOriginal(m *message) {
	s.opening = false
	if m.undone() {
		s.undone[m.ref.Position] = true
	}
	if uid := m.uid(); uid != "" {
		s.byUID[uid] = m.ref.Position
	}
	if s.block != nil {
		s.block.rows = append(s.block.rows, traceOf(m, m.ref.Position))
	} else {
		s.extend(traceOf(m, m.ref.Position))
	}
	s.keep(m)
}

// extend adds a row to the live conversation.
func (s *copyFilter) extend(t trace) {
	if !t.undone && len(s.head) < maxHead {
		s.head = append(s.head, len(s.live))
	}
	s.live = append(s.live, t)
	if t.role == "user" && !t.undone && !t.summary {
		s.request = len(s.live)
	}
}

// release passes the held rows on as originals.
func (s *copyFilter) release() {
	for _, m := range s.held {
		s.keepOriginal(m)
	}
	s.held, s.heldAt = nil, nil
}

// heldIsBlock reports whether the held rows are copies although no summary follows them.
func (s *copyFilter) heldIsBlock() bool {
	if s.opening {
		return len(s.held) >= 2
	}
	last := len(s.held) - 1
	savedWithNext := func(i int) bool { return math.Abs(s.held[i+1].row.Time-s.held[i].row.Time) < together }
	return last >= 2 && s.live[s.head[0]].compacted && savedWithNext(0) && savedWithNext(last-1)
}

// open begins a block with the held rows.
func (s *copyFilter) open() {
	b := &block{latest: math.Inf(-1)}
	for i, m := range s.held {
		b.tight, b.latest = m.row.Time-b.latest < together, max(b.latest, m.row.Time)
		if i < len(s.head) && s.heldAt[i] == s.head[i] {
			b.next = s.head[i] + 1
		}
		b.rows = append(b.rows, traceOf(m, s.live[s.heldAt[i]].origin))
		b.complete = s.isLast(m)
		s.drop(m)
	}
	s.block, s.held, s.heldAt, s.opening = b, nil, nil, false
}

// openAtSummary begins a block at its summary. Tight says that the next row came together with it.
func (s *copyFilter) openAtSummary(tight bool) {
	summary := s.summary
	s.summary = nil
	if n := len(s.held); n > 0 && !s.opening {
		// A block need not have a head. Then what looks like one is the last real turn.
		last := s.held[n-1].row
		apart := summary.row.Time-last.Time >= together && last.Time != s.live[s.heldAt[n-1]].time
		if apart && (tight || last.Compacted != summary.row.Compacted) {
			s.release()
		}
	}
	s.open()
	b := s.block
	b.tight, b.latest, b.complete = summary.row.Time-b.latest < together, max(b.latest, summary.row.Time), false
	if found, _ := find(summary, s.live, 0); found < 0 {
		s.keepOriginal(summary)
	} else { // in a head, or where /branch saves a compressed conversation again
		b.rows = append(b.rows, traceOf(summary, s.live[found].origin))
		s.drop(summary)
	}
}

// inBlock takes a row that belongs to the open block, or else closes the block.
func (s *copyFilter) inBlock(m *message) bool {
	b := s.block
	since := m.row.Time - b.latest
	tight := since < together
	// No one sign of the end is sure: the latest turn may repeat an earlier one, copies may keep
	// their old stamps, and Hermes may have dropped rows that the database still has.
	signs := 0
	for _, sign := range []bool{b.complete, b.tight && !tight, since > pause} {
		if sign {
			signs++
		}
	}
	found, length := -1, 0
	if signs < 2 && (b.newRows == 0 || m.role != "tool") { // a new call's result is new
		found, length = find(m, s.live, b.next)
		if found < 0 && b.tight && 0 < since && tight { // Hermes moves the user's request to the end
			found, length = find(m, s.live, 0)
		}
	}
	hasEnded := signs > 1 || !tight && (signs > 0 || m.ref.Summary)
	switch {
	case found >= 0:
		b.next = max(b.next, found+length)
		b.complete = s.isLast(m) || found+length == len(s.live)
		b.newRows = 0
		b.tail = append(b.tail, len(b.rows))
		b.rows = append(b.rows, traceOf(m, s.live[found].origin))
		s.drop(m)
	case hasEnded || b.newRows == maxNewRows:
		s.noteGap()
		s.close()
		return false
	case m.ref.Summary: // the new one, after an old one in the head
		s.keepOriginal(m)
	default:
		s.noteGap()
		b.newRows++
		s.keepOriginal(m)
	}
	b.tight, b.latest = tight, max(b.latest, m.row.Time)
	return true
}

// noteGap reports a block whose summary is followed by no copy of a known row.
func (s *copyFilter) noteGap() {
	if b := s.block; len(b.tail) == 0 && b.newRows == 0 && slices.ContainsFunc(b.rows, func(t trace) bool { return t.summary }) {
		s.gap()
	}
}

// isLast reports whether the message is a copy of the last live row that is not undone.
func (s *copyFilter) isLast(m *message) bool {
	for i, t := range slices.Backward(s.live) {
		if !t.undone {
			return copies(m, s.live[i:]) == 1
		}
	}
	return false
}

// close makes the block the live conversation.
func (s *copyFilter) close() {
	b := s.block
	if b == nil {
		return
	}
	// Among equal rows, the tail is made of the latest.
	end := len(s.live)
	for _, i := range slices.Backward(b.tail) {
		for j, t := range slices.Backward(s.live[:end]) {
			if !t.undone && t.equals(b.rows[i]) {
				b.rows[i].origin, end = t.origin, j
				break
			}
		}
	}
	s.block, s.live, s.head, s.request = nil, nil, nil, 0
	for _, t := range b.rows {
		if t.undone {
			s.undone[t.origin] = true
		}
		s.extend(t)
	}
}
