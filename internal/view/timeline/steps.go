package timeline

import (
	"io"

	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// Step is an event for a reader who goes through a session.
type Step struct {
	Seq  int           `json:"seq"`
	TS   string        `json:"ts"`
	Type eventlog.Type `json:"type"`
	// Headline is one line; Text is the whole.
	Headline string `json:"headline"`
	Text     string `json:"text,omitempty"`
	Undone   bool   `json:"undone"`
	Failed   bool   `json:"failed"`

	Payload eventlog.Payload `json:"-"`
}

// Steps gives a log's events in any order, while holding none of them.
type Steps struct {
	log    *io.SectionReader
	lines  [][2]int64 // offset and length
	undone eventlog.Ranges
}

// NewSteps indexes a log.
func NewSteps(log *io.SectionReader) (*Steps, error) {
	s := &Steps{log: log}
	for line, err := range eventlog.Lines(log) {
		if err != nil {
			return nil, err
		}
		if !line.Blank() {
			s.lines = append(s.lines, [2]int64{line.Offset, int64(len(line.Bytes))})
		}
	}
	if len(s.lines) > 0 {
		if end, ok := s.At(len(s.lines) - 1).Payload.(*eventlog.End); ok {
			s.undone = end.Native.Undone
		}
	}
	return s, nil
}

// Len is the number of steps.
func (s *Steps) Len() int { return len(s.lines) }

// At returns a step. In a log that verifies, its index is its seq.
func (s *Steps) At(index int) Step {
	line := make([]byte, s.lines[index][1])
	_, _ = s.log.ReadAt(line, s.lines[index][0]) // what cannot be read does not parse
	e, err := eventlog.Parse(line)
	if err != nil {
		return Step{Seq: index, Headline: "(this line is no event)", Failed: true}
	}
	p := e.Decode()
	result, _ := p.(*eventlog.Result)
	return Step{Seq: e.Seq, TS: e.TS, Type: e.Type, Headline: Headline(p), Text: Text(p), Payload: p,
		Undone: s.undone.Has(eventlog.RowOf(p).Position), Failed: result != nil && result.IsError}
}

// Files returns the files as they stood after a step.
func (s *Steps) Files(index int) []summary.File {
	return summary.Of(io.NewSectionReader(s.log, 0, s.lines[index][0]+s.lines[index][1])).Files
}
