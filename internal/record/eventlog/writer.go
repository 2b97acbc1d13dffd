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
	session []byte // as JSON
	line    bytes.Buffer
	hasher  hasher
}

// NewWriter returns a Writer that continues the session's log at the position, which is zero for a new log.
func NewWriter(w io.Writer, session string, at Position) *Writer {
	quoted, _ := jsontext.AppendQuote(nil, session) // invalid UTF-8 becomes U+FFFD
	return &Writer{Position: at, w: w, session: quoted}
}

// Append writes one event. The members around the payload are spelt here, once in the line's order
// and once in the canonical one, which spares a second pass over the payload.
func (w *Writer) Append(at time.Time, p Payload) error {
	ts, prev := at.UTC().Format(timeLayout), "null"
	if w.Events > 0 {
		prev = `"` + string(w.Head) + `"`
	}
	w.line.Reset()
	const lineStart = `{"v":%d,"seq":%d,"ts":"%s","session":%s,"type":"%s","payload":`
	w.line.Write(fmt.Appendf(w.line.AvailableBuffer(), lineStart, Version, w.Events, ts, w.session, p.Type()))
	start := w.line.Len()
	err := json.MarshalWrite(&w.line, p, looseText, jsontext.PreserveRawStrings(true), json.Deterministic(true))
	var hash Hash
	if err == nil {
		const canonicalEnd = `,"prev":%s,"seq":%d,"session":%s,"ts":"%s","type":"%s","v":%d}`
		end := fmt.Sprintf(canonicalEnd, prev, w.Events, w.session, ts, p.Type(), Version)
		hash, err = w.hasher.hashWithin(`{"payload":`, w.line.Bytes()[start:], 1, end)
	}
	if err != nil {
		return fmt.Errorf("event %d: %w", w.Events, err)
	}
	w.line.WriteString(`,"prev":` + prev + `,"hash":"` + string(hash) + "\"}\n")
	if w.line.Len() > MaxLine {
		return fmt.Errorf("event %d: %w", w.Events, ErrLineTooLong)
	}
	if _, err := w.w.Write(w.line.Bytes()); err != nil {
		return err
	}
	w.Position = Position{Events: w.Events + 1, Bytes: w.Bytes + int64(w.line.Len()), Head: hash}
	return nil
}
