package report

import (
	"slices"
	"strings"
	"time"

	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Filter chooses sessions. Empty fields choose all.
type Filter struct {
	Since, Until    time.Time // active at some time between them
	Source, Profile string    // whole, in any case
	Host, Job, Tag  string    // likewise
	Model, Project  string    // any part, in any case
	Failed          bool      // only those whose last turn died
	Errors          bool      // only those with a tool call that failed
	Words           string    // each somewhere in the id, title, prompt, project, source, tags, models or changed files
}

// Apply returns the sessions that pass.
func (f Filter) Apply(sessions []Session) []Session {
	if f == (Filter{}) {
		return slices.Clone(sessions)
	}
	var passed []Session
	for i := range sessions {
		if f.passes(&sessions[i]) {
			passed = append(passed, sessions[i])
		}
	}
	return passed
}

func (f *Filter) passes(s *Session) bool {
	usesModel := func(part string) bool {
		return slices.ContainsFunc(s.Models, func(m ModelSpend) bool { return holds(m.Model, part) })
	}
	for word := range strings.FieldsSeq(f.Words) {
		if !holds(strings.Join([]string{s.ID, s.Title, s.Prompt, s.Project, s.Source, strings.Join(s.Tags, " ")}, " "), word) &&
			!usesModel(word) &&
			!slices.ContainsFunc(s.stored.Summary.Files, func(file summary.File) bool { return holds(file.Path, word) }) {
			return false
		}
	}
	if f.Failed && !s.Outcome.Died() || f.Errors && s.Failures == 0 {
		return false
	}
	if f.Tag != "" && !store.HasTag(s.Tags, f.Tag) || !isOrAny(s.Job, f.Job) {
		return false
	}
	inPeriod := !s.LastActiveAt.Before(f.Since) && (f.Until.IsZero() || s.StartedAt.Before(f.Until))
	fromThere := isOrAny(s.Source, f.Source) && isOrAny(s.Profile, f.Profile) && isOrAny(s.Host, f.Host)
	return inPeriod && fromThere && (f.Model == "" || usesModel(f.Model)) && holds(s.Project, f.Project)
}

// isOrAny reports whether a value is the wanted one, in any case, or none is wanted.
func isOrAny(value, wanted string) bool { return wanted == "" || strings.EqualFold(value, wanted) }

func holds(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
