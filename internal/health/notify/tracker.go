package notify

import (
	"maps"
	"slices"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/lists"
	"herma/internal/health"
)

const (
	// Hold is how long a problem must last before it is told, and be gone before it is over. That lets a restart
	// pass, and gathers the problems that have one cause into one message.
	Hold = 25 * time.Second
	// A problem flaps when it has begun flapCount times within flapSpan. It is then over only after calmTime.
	flapCount, flapSpan, calmTime = 3, 6 * time.Hour, time.Hour
	// After burstCount alerts about warnings of one check within burstSpan, further ones wait, and go out together.
	burstCount, burstSpan = 3, time.Hour
	repeatAfter           = 24 * time.Hour
)

// A problem is a finding that is being followed.
type problem struct {
	Finding finding.Finding `json:"finding"`
	// SeenAt is when it was first seen this time, and GoneAt when it was first missed.
	SeenAt time.Time `json:"seenAt,omitzero"`
	GoneAt time.Time `json:"goneAt,omitzero"`
	// ToldAt is zero unless the user has been told of it, as ToldAs, and not yet that it is over.
	ToldAt time.Time        `json:"toldAt,omitzero"`
	ToldAs finding.Severity `json:"toldAs,omitempty"`
	// UnheardBy holds the ids of the routes that came after it was told, and have not heard of it.
	UnheardBy []string `json:"unheardBy,omitempty"`
	// Basis is the RemembersSince of the last report that had it.
	Basis time.Time `json:"basis,omitzero"`
	// Openings are the times at which it was told as new, lately.
	Openings []time.Time `json:"openings,omitempty"`
}

func (p *problem) isTold() bool { return !p.ToldAt.IsZero() }

// isNews reports whether the user knows nothing of it, or less than is now true.
func (p *problem) isNews() bool {
	return !p.isTold() || p.ToldAs == finding.Warning && p.Finding.Severity == finding.Serious
}

func (p *problem) hasLapsed(at time.Time) bool {
	return !p.Finding.Until.IsZero() && !at.Before(p.Finding.Until)
}

func (p *problem) isFlapping() bool { return len(p.Openings) >= flapCount }

// Observe compares a report with what the user has been told, and puts an alert into the outbox if there is news.
// A problem must have lasted for hold. digest is called if the day's digest is due. An error says that the outbox
// is in memory only.
func (n *Notifier) Observe(r health.Report, hold time.Duration, digest func() []string) error {
	config := n.setup(true)
	routes := config.routes
	if config.isOff() {
		return nil
	}
	n.markAlive()
	current := r.Problems()
	if r.MayHoldSecrets {
		current = lists.Map(current, withoutAgentsText)
	}
	return n.update(func(s *state) {
		t := tracker{state: s, now: n.Now().UTC().Truncate(time.Second), hold: hold}
		t.forgetExpiredMutes()
		t.see(current, r.RemembersSince)
		resolved := t.close(current, r)
		told, remarks := t.tell(current)
		old := slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !slices.Contains(s.Routes, r.id) })
		fresh := slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return slices.Contains(s.Routes, r.id) })
		n.enqueueNews(s, old, told, resolved, remarks)
		// A new route waits for the problems that are about to be told, so that it gets one summary.
		open, isComplete := t.open(current)
		if isComplete && len(open) > 0 {
			s.enqueue(n.newAlert(Summary, open, nil), fresh)
		}
		if isComplete {
			s.admit(fresh, open)
		}
		if isComplete && config.Err == nil {
			s.Routes = lists.Map(routes, func(r route) string { return r.id })
		}
		if t.isDigestDue(config.Digest, n.Now()) {
			s.enqueue(n.newAlert(Digest, open, nil, digest()...), routes)
		}
	})
}

// enqueueNews tells no route that a problem is over of which it has not heard.
func (n *Notifier) enqueueNews(s *state, routes []route, told []finding.Finding, resolved []problem, remarks []string) {
	enqueue := func(to []route, over []problem) {
		if len(told)+len(over) > 0 {
			ended := lists.Map(over, func(p problem) finding.Finding { return p.Finding })
			s.enqueue(n.newAlert(News, told, ended, remarks...), to)
		}
	}
	var heardAll []route
	for _, r := range routes {
		heard := slices.DeleteFunc(slices.Clone(resolved), func(p problem) bool { return slices.Contains(p.UnheardBy, r.id) })
		if len(heard) == len(resolved) {
			heardAll = append(heardAll, r)
		} else {
			enqueue([]route{r}, heard)
		}
	}
	enqueue(heardAll, resolved)
}

// admit notes new routes, whose summary held these problems.
func (s *state) admit(routes []route, summary []finding.Finding) {
	for _, r := range routes {
		s.Routes = append(s.Routes, r.id)
		for id, p := range s.Problems {
			if p.isTold() && !slices.ContainsFunc(summary, func(f finding.Finding) bool { return f.ID == id }) {
				p.UnheardBy = lists.AppendNew(p.UnheardBy, r.id)
			}
		}
	}
}

// tracker is one round of Observe.
type tracker struct {
	*state
	now  time.Time
	hold time.Duration
}

// hasLasted is also true of a time in the future, since the clock has then been set back.
func (t tracker) hasLasted(since time.Time, span time.Duration) bool {
	return t.now.Sub(since).Abs() >= span
}

func (t tracker) see(current []finding.Finding, basis time.Time) {
	for _, f := range current {
		if t.Problems[f.ID] == nil {
			t.Problems[f.ID] = &problem{}
		}
		p := t.Problems[f.ID]
		p.Finding, p.GoneAt, p.Basis = f, time.Time{}, basis
		if p.SeenAt.IsZero() {
			p.SeenAt = t.now
		}
	}
}

// close returns the problems that the user is to be told are over. One that has merely lapsed, or that the checks have
// forgotten, is closed in silence. One that they cannot judge stays open.
func (t tracker) close(current []finding.Finding, r health.Report) (resolved []problem) {
	homeIsGone := slices.ContainsFunc(current, func(f finding.Finding) bool { return f.Check == "home-gone" })
	for _, id := range slices.Sorted(maps.Keys(t.Problems)) {
		p := t.Problems[id]
		isCurrent := slices.ContainsFunc(current, func(f finding.Finding) bool { return finding.Covers(id, f.ID) })
		wasChecked := p.Finding.Profile == "" || slices.Contains(r.Profiles, p.Finding.Profile) && !homeIsGone
		if isCurrent || !wasChecked {
			continue
		}
		if p.isTold() && r.CannotTell(id) && !p.hasLapsed(t.now) {
			p.GoneAt = time.Time{}
			continue
		}
		if p.GoneAt.IsZero() {
			p.GoneAt = t.now
		}
		calm := t.hold
		if p.isFlapping() {
			calm = calmTime
		}
		if p.isTold() && !t.hasLasted(p.GoneAt, calm) {
			continue
		}
		if p.isTold() && !p.hasLapsed(p.GoneAt) && p.Basis.Equal(r.RemembersSince) && !t.isMuted(p.Finding) {
			resolved = append(resolved, *p)
		}
		p.SeenAt, p.ToldAt, p.ToldAs = time.Time{}, time.Time{}, ""
		p.Openings = slices.DeleteFunc(p.Openings, func(at time.Time) bool { return t.hasLasted(at, flapSpan) })
		if len(p.Openings) == 0 {
			delete(t.Problems, id)
		}
	}
	return resolved
}

// tell returns the problems to tell now. Once one of them has lasted long enough, all that are new go with it.
func (t tracker) tell(current []finding.Finding) (told []finding.Finding, remarks []string) {
	audible := slices.DeleteFunc(slices.Clone(current), t.isMuted)
	isRipe := slices.ContainsFunc(audible, func(f finding.Finding) bool {
		return t.Problems[f.ID].isNews() && t.hasLasted(t.Problems[f.ID].SeenAt, t.hold) && !t.isBursting(f)
	})
	isRepeatDue := func(span time.Duration) func(finding.Finding) bool {
		return func(f finding.Finding) bool {
			return f.Severity == finding.Serious && t.Problems[f.ID].isTold() && t.hasLasted(t.Problems[f.ID].ToldAt, span)
		}
	}
	// Reminders that are due soon go with one that is due now, so that in time there is one a day.
	repeats := slices.ContainsFunc(audible, isRepeatDue(repeatAfter))
	for _, f := range audible {
		p := t.Problems[f.ID]
		isNew, isRepeat := isRipe && p.isNews(), repeats && isRepeatDue(repeatAfter/2)(f)
		if !isNew && !isRepeat {
			continue
		}
		if !p.isTold() {
			p.Openings = append(p.Openings, t.now)
		}
		if !p.isTold() && p.isFlapping() {
			remarks = append(remarks, f.ID+" keeps coming back. You will hear that it is over once it has been gone for an hour.")
		}
		p.ToldAt, p.ToldAs, p.UnheardBy = t.now, f.Severity, nil
		told = append(told, f)
	}
	return told, remarks
}

// isBursting reports whether a warning is one more of many, such as a run that died of the same cause as the last.
func (t tracker) isBursting(f finding.Finding) bool {
	var alerts []int64
	for _, p := range t.Problems {
		for _, at := range p.Openings {
			if p.Finding.Check == f.Check && !t.hasLasted(at, burstSpan) {
				alerts = lists.AppendNew(alerts, at.Unix())
			}
		}
	}
	return f.Severity == finding.Warning && len(alerts) >= burstCount
}

// open returns the problems that have been told and are not muted, and whether that is all of them.
func (t tracker) open(current []finding.Finding) (open []finding.Finding, isComplete bool) {
	audible := slices.DeleteFunc(slices.Clone(current), t.isMuted)
	open = slices.DeleteFunc(slices.Clone(audible), func(f finding.Finding) bool { return !t.Problems[f.ID].isTold() })
	return open, len(open) == len(audible)
}

// isDigestDue is true once a day, from a local time on. A digest that was missed is sent late on the same day, but
// not on the day on which it was turned on.
func (t tracker) isDigestDue(at string, now time.Time) bool {
	today, hasCome := now.Format(time.DateOnly), now.Format("15:04") >= at
	before := t.DigestDay
	switch {
	case at == "":
		t.DigestDay = ""
	case hasCome:
		t.DigestDay = today
	case before == "":
		t.DigestDay = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	return at != "" && hasCome && before != "" && before != today
}
