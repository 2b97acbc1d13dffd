// Package eventlog is the agit log format: events, their canonical hash, signatures and verification.
//
// A log is one JSON event a line. Each event's hash covers the previous event's hash, so the
// last hash, the head, stands for the whole log. Versions 1 and 2 are read and version 2 is
// written. The package opens no files. docs/formats.md describes the format.
package eventlog

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Version is the format version of the events that a Writer writes.
const Version = 2

const timeLayout = "2006-01-02T15:04:05.000Z"

// Type says what an event's payload is.
type Type string

// The event types. Any other makes a log invalid.
const (
	TypeStart     Type = "session.start"
	TypeUser      Type = "message.user"
	TypeAssistant Type = "message.assistant"
	TypeCall      Type = "tool.call"
	TypeResult    Type = "tool.result"
	TypeDiff      Type = "file.diff"
	TypeDelete    Type = "file.delete"
	TypeCost      Type = "cost"
	TypeEnd       Type = "session.end"
)

// Types lists every event type, in the order in which a session tends to hold them.
var Types = []Type{TypeStart, TypeUser, TypeAssistant, TypeCall, TypeResult, TypeDiff, TypeDelete, TypeCost, TypeEnd}

// IsClosing reports whether the type is a cost or the end. Those events are replaced when a session grows.
func (t Type) IsClosing() bool { return t == TypeCost || t == TypeEnd }

// Hash is a SHA-256 in lower-case hex.
type Hash string

// Short is the start of the hash, enough for a person to compare.
func (h Hash) Short() string { return string(h[:min(len(h), 12)]) }

// Event is one line of a log.
type Event struct {
	V       int            `json:"v"`
	Seq     int            `json:"seq"`
	TS      string         `json:"ts"`
	Session string         `json:"session"`
	Type    Type           `json:"type"`
	Payload jsontext.Value `json:"payload"`
	Prev    *Hash          `json:"prev"`
	Hash    Hash           `json:"hash"`
}

// JavaScript writes lone surrogates, which strict decoding refuses.
var looseText = jsontext.AllowInvalidUTF8(true)

// Parse reads one line without checking its hash.
func Parse(line []byte) (Event, error) {
	var e Event
	err := json.Unmarshal(line, &e, looseText)
	return e, err
}

// Time is when the event happened, or the zero time if its stamp cannot be read.
func (e Event) Time() time.Time {
	t, _ := time.Parse(time.RFC3339, e.TS)
	return t.UTC()
}

// Decode returns the payload as a pointer to its type, or nil for an unknown type.
// Other writers put what they like into payloads, so a field of another shape stays empty.
func (e Event) Decode() Payload {
	empty, known := emptyPayload[e.Type]
	if !known {
		return nil
	}
	p := empty()
	_ = json.Unmarshal(e.Payload, p, looseText, jsonv1.ReportErrorsWithLegacySemantics(true))
	return p
}
