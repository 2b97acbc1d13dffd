package health

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
)

// A round is one call of Check or Refresh.
type round struct {
	*Checker
	ctx      context.Context
	now      time.Time
	homes    []hermes.Home
	homesErr error
	// isSettling says that Hermes may not have caught up with the clock yet.
	isSettling bool
	// saved is nil for the costly checks, which run without the lock.
	saved *state
}

// A look is one run of one check.
type look struct {
	*round
	check check
	// home is zero for a check of all homes.
	home   hermes.Home
	before outcome
	// isThorough says that a costly check must not trust what it found before.
	isThorough bool

	signs   []*sign
	unknown []string
	err     error
}

// A sign is a finding in the making.
type sign struct {
	finding.Finding
	// wait is how long it must last to be more than a note.
	wait time.Duration
	// isTimed says that it follows from the clock alone, and so would appear after any sleep.
	isTimed bool
}

func (l *look) key() string {
	if l.check.bySelection {
		return l.Only + "/" + l.check.name
	}
	return l.home.Profile + "/" + l.check.name
}

// idIn is the whole id of a finding in a profile.
func idIn(profile, id string) string {
	if profile == "" || profile == "default" {
		return id
	}
	return profile + "/" + id
}

// cannotTell says that the problems that these names cover cannot be judged now, so that none of them is called over.
func (l *look) cannotTell(names ...string) {
	for _, name := range names {
		l.unknown = append(l.unknown, idIn(l.home.Profile, name))
	}
}

// notYet takes back the findings with these ids, unless they were problems before.
func (l *look) notYet(ids ...string) {
	l.signs = slices.DeleteFunc(l.signs, func(s *sign) bool { return slices.Contains(ids, s.ID) && !l.earlier(s.ID).IsProblem() })
	l.cannotTell(ids...)
}

// applies is false in a home that is gone.
func (l *look) applies() bool { return l.home.Dir == "" || fsutil.IsDir(l.home.Dir) }

// add notes a finding. Its problem and its fix must hold only herma's words, and what has passed through plain.
func (l *look) add(kind string, severity finding.Severity, problem, fix string) *sign {
	s := &sign{Finding: finding.Finding{
		ID: kind, Profile: l.home.Profile, Check: kind, Severity: severity, Problem: problem, Anonymous: problem, Fix: fix,
	}}
	l.signs = append(l.signs, s)
	return s
}

// of tells the finding from others of its kind.
func (s *sign) of(subject string) *sign {
	s.ID += ":" + plain(subject)
	return s
}

// named shows a name in place of an id, except where the agent's text must not go.
func (s *sign) named(id, name string) *sign {
	if name != "" {
		s.Problem = strings.Replace(s.Problem, " "+shortID(id)+" ", " "+name+" ", 1)
	}
	return s
}

// quoted leaves an empty name empty.
func quoted(name string) string {
	if name == "" {
		return ""
	}
	return `"` + name + `"`
}

func (s *sign) with(detail string) *sign {
	s.Detail = detail
	return s
}

func (s *sign) since(at time.Time) *sign {
	s.Since = at.UTC().Truncate(time.Second)
	return s
}

// happened is since for an event, which lapses after a day.
func (s *sign) happened(at time.Time) *sign {
	s.Until = s.since(at).Since.Add(day)
	return s
}

// timed marks a finding that follows from the clock alone, and must last for a while.
func (s *sign) timed(wait time.Duration) { s.isTimed, s.wait = true, wait }

// keep carries over what the check found before.
func (l *look) keep() {
	l.unknown = lists.Distinct(append(l.unknown, l.before.Unknown...))
	for _, f := range l.before.Findings {
		if f.Check != "unchecked" {
			f.ID = strings.TrimPrefix(f.ID, f.Profile+"/")
			l.signs = append(l.signs, &sign{Finding: f})
		}
	}
}

// earlier returns the finding that the check made under an id the last time.
func (l *look) earlier(id string) finding.Finding {
	i := slices.IndexFunc(l.before.Findings, func(f finding.Finding) bool { return f.ID == id })
	if i < 0 {
		return finding.Finding{Severity: finding.Note}
	}
	return l.before.Findings[i]
}

// outcome runs the check.
func (l *look) outcome(r redactor) outcome {
	var all []finding.Finding
	if l.err = catchPanic(l); l.err != nil {
		l.keep()
		l.add("unchecked", finding.Warning, "herma cannot check the "+l.check.name,
			"mend the cause that 'herma health' shows").of(l.check.name).with(l.err.Error())
	}
	l.holdWipedJobs()
	for _, s := range l.signs {
		f := s.Finding
		f.ID = idIn(f.Profile, f.ID)
		before := l.earlier(f.ID)
		f.Since = earliest(l.now, f.Since, before.Since)
		isEarly := l.now.Sub(f.Since) < s.wait || s.isTimed && l.isSettling
		if isEarly && !before.IsProblem() {
			f.Severity, l.unknown = finding.Note, append(l.unknown, f.ID)
		}
		if f.Check == "home-gone" || f.Check == "lost" {
			f.Fix = cmp.Or(before.Fix, f.Fix) // a later backup holds the loss too
		}
		if !slices.ContainsFunc(all, func(known finding.Finding) bool { return known.ID == f.ID }) {
			all = append(all, r.finding(f))
		}
	}
	return outcome{Findings: all, Unknown: l.unknown}
}

// earliest passes over the times that are zero.
func earliest(at time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if !other.IsZero() && other.Before(at) {
			at = other
		}
	}
	return at
}

var plainID = lazy.Regexp(`^[a-zA-Z0-9][\w.-]{0,63}$`)

// plain returns an id from one of Hermes's files if it looks like an id, and otherwise a hash of it.
func plain(id string) string {
	if plainID().MatchString(id) {
		return id
	}
	return hashOf(id)
}

// Hermes's own ids are at most one short word, and numbers.
var wordlessID = lazy.Regexp(`^[a-zA-Z0-9]{1,12}([_-][0-9a-f]+){0,8}$`)

// shortID is plain for the id of a job or a session, which the agent can write by hand to spell a sentence.
func shortID(id string) string {
	if wordlessID().MatchString(id) {
		return plain(id)
	}
	return hashOf(id)
}

// onSession is the command for a session whose id may be shown, and otherwise one that lists it.
func onSession(command, id string) string {
	if shortID(id) != id {
		return "'herma ls' lists it, and 'herma " + command + "'"
	}
	return "'herma " + command + " " + id + "'"
}

func hashOf(id string) string { return eventlog.Sum([]byte(id)).Short() }

// command writes a herma command for the home that is being checked.
func (l *look) command(arguments string) string {
	if l.home.IsProfile() {
		arguments += " --profile " + l.home.Profile
	}
	return "'herma " + arguments + "'"
}

// hermesCommand is command for Hermes.
func (l *look) hermesCommand(arguments string) string {
	if l.home.IsProfile() {
		arguments = "-p " + l.home.Profile + " " + arguments
	}
	return "'hermes " + arguments + "'"
}
