package store

import (
	"time"

	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/summary"
)

// formatVersion is the version of herma.json and of the store's other files of herma's own.
const formatVersion = 1

// Session is herma.json: what herma knows about a log beyond agit's two files.
// A session that lacks it, as agit's own do, still opens.
type Session struct {
	Version int    `json:"version"`
	ID      string `json:"-"`
	// Log is the end of the log that Summary describes.
	Log     eventlog.Position `json:"log"`
	Summary summary.Summary   `json:"summary"`
	// Origin is nil for a log that was adopted rather than made here.
	Origin *Origin `json:"origin,omitempty"`
	// Remote is nil for a log that was not pulled.
	Remote *Remote          `json:"remote,omitempty"`
	Money  map[string]Money `json:"money,omitempty"` // by model
	Notes  []Note           `json:"notes,omitempty"`
	// Spans say when the models were used, where Hermes tells.
	Spans []Span `json:"spans,omitempty"`
	// RelationChecked says that Hermes's rows were asked whether the session follows a reset, and Successor that it does.
	RelationChecked bool `json:"relationChecked,omitzero"`
	Successor       bool `json:"successor,omitzero"`
	// Resized says that the log is no longer the size that was written.
	Resized bool `json:"-"`
	// Overlap is set by List if another log begins with the same events.
	Overlap *Overlap `json:"-"`

	metaMissing bool
}

// Span is tokens that a model used between two moments, which are zero if they are not known.
type Span struct {
	Model  string    `json:"model"`
	Tokens int64     `json:"tokens"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
}

// Origin ties a log to the Hermes rows that it was made from, so that it can be extended.
type Origin struct {
	Database string `json:"database"`
	Profile  string `json:"profile"`
	// Stamp is the state of the session in that database when it was last read.
	Stamp string `json:"stamp"`
	// Rows counts the rows recorded, LastRow is the id of the last, and Digest hashes their content.
	Rows    int           `json:"rows"`
	LastRow int64         `json:"lastRow"`
	Digest  eventlog.Hash `json:"digest"`
	// Body is where the costs and the end begin.
	Body eventlog.Position `json:"body"`
}

// Money is Hermes's own figure for one model.
type Money struct {
	USD float64 `json:"usd"`
	// Tokens counts those that the figure covers.
	Tokens int64 `json:"tokens"`
}

// Note tells the user of something that happened to the record of a session.
type Note struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// Damaged names the revision that was set aside because it did not verify.
	Damaged string `json:"damaged,omitempty"`
}

// decode fills the session from the text of its herma.json.
func (s *Session) decode(data []byte) error {
	return statefile.Decode(data, s, &s.Version, formatVersion)
}
