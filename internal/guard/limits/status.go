package limits

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"herma/internal/base/finding"
	"herma/internal/hermes"
	"herma/internal/record/ledger"
	"herma/internal/settings"
)

const (
	// recentRun is how long after its last call a run still shows in the use of a limit.
	recentRun = 5 * time.Minute
	// recentStop is how long a stop is listed.
	recentStop = 24 * time.Hour
)

// Status is how the brakes stand.
type Status struct {
	// Limits gives, for a limit on runs, the recent run that has used most of it.
	Limits []Use `json:"limits"`
	// Today and Month are what all profiles have spent. They are null while no limit is set, since nothing is counted.
	Today *ledger.Spend `json:"today"`
	Month *ledger.Spend `json:"month"`
	// Timezone is the one in which days and months start. It is empty while no limit is set.
	Timezone string `json:"timezone"`
	// Unpriced says that their dollars leave out tokens which had no price.
	Unpriced bool   `json:"unpriced"`
	Pauses   []Mark `json:"pauses"`
	// Stops has the latest stop of each brake, for each job and profile, the latest first.
	Stops    []Stopped         `json:"stops"`
	Findings []finding.Finding `json:"findings"`
}

// Stopped is a turn that a brake ended.
type Stopped struct {
	At time.Time `json:"at"`
	ledger.Scope
	JobName string `json:"jobName,omitempty"`
	Session string `json:"session"`
	// Brake is the name of a limit, "pause" or "stop".
	Brake  string `json:"brake"`
	Reason string `json:"reason"`
}

// Status catches up with the homes' databases, and says how the brakes stand.
func (b *Brakes) Status(homes []hermes.Home) Status {
	catchUpErr := b.CatchUp(homes)
	b.mu.Lock()
	defer b.mu.Unlock()
	v := view{brakes: b, homes: homes, config: b.settings(), now: b.now(), catchUpErr: catchUpErr, marksErr: b.readMarks()}
	v.totals, v.ledgerErr = b.ledger.Totals(v.now)
	s := Status{Pauses: ofKind(b.marks, Pause), Stops: v.stops()}
	if v.config.isOn() {
		everyone := func(ledger.Scope) bool { return true }
		day, month := v.totals.Sum(v.totals.Day(v.now), everyone), v.totals.Sum(v.totals.Month(v.now), everyone)
		day.USD, month.USD = withoutNoise(day.USD), withoutNoise(month.USD)
		s.Today, s.Month, s.Timezone = &day, &month, b.zoneName
		for _, e := range v.totals.Models {
			s.Unpriced = s.Unpriced || v.unknownUnits(e) != nil
		}
		v.ledgerErr = cmp.Or(v.ledgerErr, b.ledgerErr, b.ledger.Probe(v.now))
	}
	for _, limit := range v.config.limits {
		use := v.use(limit)
		use.LiftedUntil = liftedUntil(b.marks, use.Name)
		for _, e := range v.totals.Models {
			use.Incomplete = use.Incomplete || covers(limit, e.Scope, v.totals) && slices.Contains(v.unknownUnits(e), limit.Unit)
		}
		s.Limits = append(s.Limits, use)
	}
	s.Findings = v.findings(s)
	return s
}

// A view is what Status has read at one moment.
type view struct {
	brakes *Brakes
	homes  []hermes.Home
	config config
	totals *ledger.Totals
	now    time.Time

	catchUpErr, marksErr, ledgerErr error
}

func (v view) use(limit settings.Limit) Use {
	use := useOf(limit, position{began: v.now, now: v.now}, v.totals, v.brakes.zone)
	if limit.Period != settings.Run {
		return use
	}
	for id, run := range v.totals.Runs {
		if v.now.Sub(run.Last) > recentRun || !covers(limit, run.Scope, v.totals) {
			continue
		}
		own := useOf(limit, position{run: id, began: run.Began, now: run.Last}, v.totals, v.brakes.zone)
		if own.Used > use.Used {
			use = own
			use.Session = run.Session
		}
	}
	return use
}

// unknownUnits are those in which a model's latest entry could not be counted, if that is of this month.
func (v view) unknownUnits(e ledger.Entry) []settings.Unit {
	switch {
	case !v.isCurrent(e):
	case e.Unmetered:
		return []settings.Unit{settings.USD, settings.Tokens}
	case e.Unpriced && v.lacksPrice(e.Model, e.Usage):
		return []settings.Unit{settings.USD}
	}
	return nil
}

func (v view) stops() (stops []Stopped) {
	for _, key := range slices.Sorted(maps.Keys(v.totals.Stops)) {
		if e := v.totals.Stops[key]; v.now.Sub(e.At) < recentStop {
			stops = append(stops, Stopped{
				At: e.At, Scope: e.Scope, JobName: e.JobName, Session: e.Session, Brake: e.Brake, Reason: e.Reason,
			})
		}
	}
	slices.SortStableFunc(stops, func(a, b Stopped) int { return b.At.Compare(a.At) })
	return stops
}
