package eventlog

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Position is a place between two events of a log, from which a Writer can go on.
type Position struct {
	Events int   `json:"events"`
	Bytes  int64 `json:"bytes"`
	Head   Hash  `json:"head"`
}

// Writer appends events to a chain.
type Writer struct {
	Position
	w       io.Writer
	session string
	line    bytes.Buffer
	hasher  hasher
}

// NewWriter returns a Writer that continues the session's log at the position, which is zero for a new log.
func NewWriter(w io.Writer, session string, at Position) *Writer {
	return &Writer{Position: at, w: w, session: session}
}

// Append writes one event.
func (w *Writer) Append(at time.Time, p Payload) error {
	event := struct {
		V       int     `json:"v"`
		Seq     int     `json:"seq"`
		TS      string  `json:"ts"`
		Session string  `json:"session"`
		Type    Type    `json:"type"`
		Payload Payload `json:"payload"`
		Prev    *Hash   `json:"prev"`
	}{Version, w.Events, at.UTC().Format(timeLayout), w.session, p.Type(), p, nil}
	if w.Events > 0 {
		event.Prev = &w.Head
	}
	w.line.Reset()
	err := json.MarshalWrite(&w.line, &event, looseText, jsontext.PreserveRawStrings(true), json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("event %d: %w", w.Events, err)
	}
	hash, err := w.hasher.hash(w.line.Bytes())
	if err != nil {
		return fmt.Errorf("event %d: %w", w.Events, err)
	}
	w.line.Truncate(w.line.Len() - 1)
	w.line.WriteString(`,"hash":"` + string(hash) + "\"}\n")
	if w.line.Len() > MaxLine {
		return fmt.Errorf("event %d: %w", w.Events, ErrLineTooLong)
	}
	if _, err := w.w.Write(w.line.Bytes()); err != nil {
		return err
	}
	w.Position = Position{w.Events + 1, w.Bytes + int64(w.line.Len()), hash}
	return nil
}
