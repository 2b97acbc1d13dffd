package store

import "herma/internal/record/eventlog"

// Relation is how the session descends from its parent, which may be nil.
//
// Logs of earlier releases call the chat after a reset a subagent. They are not revised for that, so every view asks
// here rather than the log.
func (s *Session) Relation(parent *Session) eventlog.Relation {
	told := s.Summary.Relation
	mayBeWrong := s.Summary.Parent != "" && s.Summary.Source != "subagent" && (told == eventlog.Subagent || told == "")
	afterReset := parent != nil && eventlog.IsReset(parent.Summary.EndReason) &&
		!s.Summary.StartedAt.Before(parent.Summary.LastAt)
	// Hermes's rows decided for a log that was recorded here, and they say more than the parent's log does.
	if mayBeWrong && (s.Successor || afterReset && !s.RelationChecked) {
		return eventlog.Successor
	}
	return told
}

// IsFrom reports whether the log was recorded from the database at the path.
func (s *Session) IsFrom(database string) bool {
	return s.Origin != nil && s.Origin.Database == database
}

// Family finds the parents of sessions.
type Family map[string][]*Session // by native id

// FamilyOf indexes sessions.
func FamilyOf(sessions []*Session) Family {
	family := make(Family, len(sessions))
	for _, s := range sessions {
		if s.LostFrom == nil {
			family[s.Summary.NativeID] = append(family[s.Summary.NativeID], s)
		}
	}
	return family
}

// Parent returns a session's parent, or nil. Two homes can use one id, so a parent from the same source is preferred.
func (f Family) Parent(child *Session) (parent *Session) {
	if child.Summary.Parent == "" {
		return child.LostFrom
	}
	for _, candidate := range f[child.Summary.Parent] {
		if candidate.ID != child.ID && (parent == nil || candidate.source() == child.source()) {
			parent = candidate
		}
	}
	return parent
}

// Project is a session's working directory, or else that of its nearest ancestor with one.
func (f Family) Project(s *Session) string {
	return f.inherited(s, func(s *Session) string { return s.Summary.Cwd })
}

// Job is the cron job that started a session or one of its ancestors.
func (f Family) Job(s *Session) string {
	return f.inherited(s, func(s *Session) string { return s.Summary.Job() })
}

func (f Family) inherited(s *Session, value func(*Session) string) string {
	for hops := 0; s != nil && hops <= len(f); hops++ { // damaged rows can name their parents in a circle
		if own := value(s); own != "" {
			return own
		}
		s = f.Parent(s)
	}
	return ""
}

// provenance is the database that a log was recorded from, or the machine that it was pulled from.
type provenance struct {
	database string
	remote   Remote
}

func (s *Session) source() (source provenance) {
	if s.Origin != nil {
		source.database = s.Origin.Database
	}
	if s.Remote != nil {
		source.remote = *s.Remote
	}
	return source
}
