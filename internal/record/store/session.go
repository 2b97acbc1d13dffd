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
	// Ending is what Hermes's other files tell of the last turn, which its rows do not.
	Ending Ending `json:"ending,omitzero"`
	// Lost are the turns that Hermes no longer has. LostChecked says that the revisions have been looked at for them.
	Lost        []LostTurns `json:"lost,omitempty"`
	LostChecked bool        `json:"lostChecked,omitzero"`
	// Rewound is nil unless Hermes was last found to have less of the session than the log.
	Rewound *Rewound `json:"rewound,omitempty"`
	// LostFrom is set by WithLostTurns on the entries that it adds.
	LostFrom *Session `json:"-"`
	// Resized says that the log is no longer the size that was written.
	Resized bool `json:"-"`
	// Overlap is set by List if another log begins with the same events.
	Overlap *Overlap `json:"-"`

	metaMissing bool
	logState    fileState
}

// An Ending says why a turn has no reply, or went wrong in spite of one.
type Ending struct {
	// StepAt is that of the turn that it describes.
	StepAt time.Time  `json:"stepAt"`
	Kind   EndingKind `json:"kind"`
	Reason string     `json:"reason,omitempty"` // redacted
}

// An EndingKind is what happened to a turn.
type EndingKind string

// The kinds of ending.
const (
	Died        EndingKind = "died"        // by an error in Hermes's log
	JobFailed   EndingKind = "job-failed"  // by the scheduler's list of runs
	Interrupted EndingKind = "interrupted" // by a person
	Overheard   EndingKind = "overheard"   // the message was to someone else in a group
)

// LastEnding is the Ending if it still describes the last turn, and otherwise zero.
func (s *Session) LastEnding() Ending {
	turn := s.Summary.LastTurn
	if !s.Ending.StepAt.Equal(turn.StepAt) || turn.FromModel && s.Ending.Kind != JobFailed {
		return Ending{}
	}
	return s.Ending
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

// Money is Hermes's own figure for one model, or that of the machine which sent the session.
type Money struct {
	USD float64 `json:"usd"`
	// Tokens counts those that the figure covers.
	Tokens int64 `json:"tokens"`
	// ByOwner says that it comes from the sender's price table. No other table overrides that.
	ByOwner bool `json:"byOwner,omitzero"`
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
