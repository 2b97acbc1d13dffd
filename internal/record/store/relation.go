package store

import "herma/internal/record/eventlog"

// Relation is how the session descends from its parent, which may be nil.
//
// Logs of earlier releases call the chat after a reset a subagent. They are not revised for that, so every view asks
// here rather than the log.
func (s *Session) Relation(parent *Session) eventlog.Relation {
	told := s.Summary.Relation
	mayBeWrong := s.Summary.Parent != "" && s.Summary.Source != "subagent" && (told == eventlog.Subagent || told == "")
	afterReset := parent != nil && eventlog.IsReset(parent.Summary.EndReason) && !s.Summary.StartedAt.Before(parent.Summary.LastAt)
	// Hermes's rows decided for a log that was recorded here, and they say more than the parent's log does.
	if mayBeWrong && (s.Successor || afterReset && !s.RelationChecked) {
		return eventlog.Successor
	}
	return told
}

// SameSource reports whether two sessions come from one database, or were pulled from one profile of one machine.
func (s *Session) SameSource(other *Session) bool { return s.source() == other.source() }

func (s *Session) source() (source struct {
	database string
	remote   Remote
}) {
	if s.Origin != nil {
		source.database = s.Origin.Database
	}
	if s.Remote != nil {
		source.remote = *s.Remote
	}
	return source
}
