package convert

import (
	"strings"

	"herma/internal/hermes/statedb"
	"herma/internal/redact"
)

// Paused is a conversion that has taken all the rows that its session had. It is kept in memory only, since it holds
// the contents of files as they are before redaction.
type Paused struct {
	converter *converter
	ancestors []ancestor
}

// An ancestor is a session whose rows the conversion took first, with its stamp then.
type ancestor struct{ id, stamp string }

// Resume is Convert for a session that statedb.Since has read. It gives the same events, and takes only the new rows.
// It fails with ErrRewritten where Convert has to start from the first row, and its events are then void.
// It uses up the Paused.
func (p *Paused) Resume(
	db *statedb.DB,
	s *statedb.Session,
	done Progress,
	redactor *redact.Redactor,
	tracked Tracked,
	emit Emit,
) (*Outcome, error) {
	c := p.converter
	// Another process may have recorded some of the new rows.
	fitsLog := done.Rows > c.out.Rows && done.Rows <= c.out.Rows+len(s.RowIDs) ||
		done.Rows == c.out.Rows && done.Digest == c.out.Digest
	if !fitsLog || !startsAlike(c.member.Session, s) {
		return nil, ErrRewritten
	}
	for _, a := range p.ancestors {
		now, err := db.Session(a.id, statedb.Quick)
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(a.stamp, now.Stamp) {
			return nil, ErrRewritten
		}
	}
	c.db, c.redactor, c.tracked, c.emit, c.quietUntil = db, redactor, tracked, emit, done.Rows
	c.out.Redactions, c.out.Closing = redact.Counts{}, nil
	if err := c.rows(s.RowIDs, done); err != nil {
		return nil, err
	}
	if c.copyFilter.guessedWrong {
		return nil, ErrRewritten
	}
	return c.finish(s, p.ancestors)
}

// startsAlike reports whether two readings of a session agree in all that a conversion takes from it before its rows.
func startsAlike(a, b *statedb.Session) bool {
	hasSameRelation := a.Source == b.Source && a.ModelConfig == b.ModelConfig && (a.Title == "") == (b.Title == "")
	return a.Cwd == b.Cwd && a.StartedAt == b.StartedAt && a.Parent == b.Parent && (a.Parent == "" || hasSameRelation)
}
