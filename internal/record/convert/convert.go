// Package convert turns the rows of a Hermes session into events.
//
// Each message and call is emitted once, however often Hermes copied it. The events of a row
// depend only on the rows up to it, and what Hermes changes later goes into the last events, so a
// session that grows extends its log. Every string is redacted before it leaves the package.
// What cannot be mapped is counted.
package convert

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"math"
	"time"

	"herma/internal/base/lists"
	"herma/internal/hermes/statedb"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/redact"
)

// Adapter names this conversion in the logs that it makes.
var Adapter = eventlog.Adapter{Name: "herma", Version: "1.0.0"}

// ErrRewritten says that the rows are no longer those that were recorded.
var ErrRewritten = errors.New("the recorded rows were changed or removed")

// Emit takes the next event.
type Emit func(at time.Time, payload eventlog.Payload) error

// Progress identifies the rows that a log holds.
type Progress struct {
	Rows    int
	LastRow int64
	// Digest covers what the rows say, not their ids, times or flags.
	Digest eventlog.Hash
}

// Outcome is what a conversion found, in all of the session's rows.
type Outcome struct {
	Progress
	Relation eventlog.Relation
	Bytes    int64
	Skipped  map[string]int
	// Shapes counts what could not be mapped, by a description that holds no content.
	Shapes map[string]int
	// Redactions counts only in the events that were emitted.
	Redactions redact.Counts
	Damage     []error
	// Closing are the costs and the end, which follow the emitted events at ClosedAt.
	Closing  []eventlog.Payload
	ClosedAt time.Time
	// Paused can go on with the next rows. It is nil if they could change what the last rows turned out to be.
	Paused *Paused
}

type converter struct {
	db       *statedb.DB
	redactor *redact.Redactor
	tracked  Tracked
	emit     Emit
	err      error // the first that emit returned
	// Rows up to this position only update the state: they are recorded already, or an ancestor's.
	quietUntil int
	out        Outcome
	now        time.Time // of the latest row that had a believable time
	lastAt     time.Time // of the latest message

	copyFilter copyFilter
	calls      pairing
	files      *edits.Tracker
	digest     digest
	// member is the session whose rows are being taken.
	member member
}

// Convert emits the events of a session read at depth WithRows. Given the Progress of an earlier
// conversion it emits only what follows, or fails with ErrRewritten before it emits anything. tracked may be nil.
func Convert(
	db *statedb.DB, s *statedb.Session, done Progress, redactor *redact.Redactor, tracked Tracked, emit Emit,
) (*Outcome, error) {
	if len(s.RowIDs) < done.Rows {
		return nil, ErrRewritten
	}
	c := &converter{db: db, redactor: redactor, tracked: tracked, emit: emit, files: edits.New(db.Schema)}
	c.copyFilter = copyFilter{
		keep:  c.message,
		drop:  func(m *message) { c.skip("copy:" + m.role) },
		gap:   func() { c.files.ForgetAll("the turns before a compression are missing") },
		byUID: map[string]int{},
	}
	line, err := lineage(db, s)
	if err != nil {
		return nil, err
	}
	for i := range line[:len(line)-1] {
		if err := c.session(line, i, Progress{Rows: math.MaxInt}); err != nil {
			return nil, err
		}
		c.copyFilter.flush()
		c.abandonCalls()
	}
	if err := c.session(line, len(line)-1, done); err != nil {
		return nil, err
	}
	return c.finish(s, lists.Map(line[:len(line)-1], func(m member) ancestor { return ancestor{m.ID, m.Stamp} }))
}

// finish settles the last rows, and closes the log.
func (c *converter) finish(s *statedb.Session, ancestors []ancestor) (*Outcome, error) {
	canResume := c.copyFilter.suspend() && len(c.out.Damage) == 0
	c.out.Digest, c.out.Relation = c.digest.sum(), c.member.relation
	c.close(s)
	out := c.out
	out.Skipped = maps.Clone(out.Skipped)
	if canResume {
		out.Paused = &Paused{c, ancestors}
	}
	return &out, c.err
}

// session takes the rows of one member of a line of sessions.
func (c *converter) session(line []member, index int, done Progress) error {
	s := line[index]
	c.out = Outcome{Skipped: map[string]int{}, Shapes: map[string]int{}, Redactions: redact.Counts{}}
	c.quietUntil, c.calls, c.now = done.Rows, pairing{used: map[string]int{}}, s.startedAt
	if s.Damage != nil {
		c.out.Damage = append(c.out.Damage, fmt.Errorf("its title or usage cannot be read: %w", s.Damage))
	}
	c.enter(line[:index+1])
	if done.Rows == 0 {
		c.send(1, s.startedAt, start(s))
	}
	c.member, c.digest = s, digest{hash: sha256.New()}
	return c.rows(s.RowIDs, done)
}

// rows takes the next rows of the member.
func (c *converter) rows(ids []int64, done Progress) error {
	for row, err := range c.db.Rows(ids) {
		if err != nil {
			return err
		}
		c.out.Rows++
		c.out.LastRow = row.ID
		c.out.Bytes += c.digest.add(row)
		// Ids are never reused, so they vouch for rows that can no longer be read.
		vouchedByID := (len(c.out.Damage) > 0 || row.Damage != nil) && row.ID == done.LastRow
		if c.out.Rows == done.Rows && c.digest.sum() != done.Digest && !vouchedByID {
			return ErrRewritten
		}
		if c.member.parentWentOn != 0 && row.ID > c.member.parentWentOn {
			c.files.ForgetAll("the parent session went on working beside this one")
			c.member.parentWentOn = 0
		}
		c.row(row, c.out.Rows)
		if c.err != nil {
			return c.err
		}
	}
	return c.err
}

// digest hashes what rows say.
type digest struct {
	hash   hash.Hash
	buffer []byte
}

func (d *digest) add(row *statedb.Row) (size int64) {
	d.buffer = d.buffer[:0]
	for _, field := range [...]string{row.Role, row.Content, row.CallID, row.Calls, row.Reasoning} {
		d.buffer = append(binary.AppendUvarint(d.buffer, uint64(len(field))), field...)
		size += int64(len(field))
	}
	d.hash.Write(d.buffer)
	return size
}

func (d *digest) sum() eventlog.Hash { return eventlog.Hash(hex.EncodeToString(d.hash.Sum(nil))) }

// send redacts and emits an event of the row at the position.
func (c *converter) send(position int, at time.Time, payload eventlog.Payload) {
	if position > c.quietUntil && c.err == nil {
		scrub.Payload(payload, c.redactor, c.out.Redactions)
		c.err = c.emit(at, payload)
	}
}

func (c *converter) skip(kind string) { c.out.Skipped[kind]++ }

// toTime turns Hermes's epoch seconds into a time, unless they are absurd.
func toTime(seconds float64) (time.Time, bool) {
	const year2200 = 7_258_118_400
	if !(seconds >= 0 && seconds < year2200) {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC(), true
}
