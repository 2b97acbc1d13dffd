package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Totals add up sessions, or the parts of them that fall into a period.
type Totals struct {
	Sessions int `json:"sessions"`
	summary.Counts
	Spend
	Models []ModelSpend `json:"models"`
	// Apportioned says that a session reaches beyond the period. Hermes keeps only one total
	// for it, so its tokens and cost were split in proportion to its messages and calls.
	Apportioned bool `json:"apportioned"`
}

// tally is Totals in the making.
type tally struct {
	Totals
	counted map[store.Identity]bool
}

// add counts the slots [from, to) of a session's usage.
func (t *tally) add(u usage, from, to int) {
	for _, slot := range u.slots[from:to] {
		t.Counts = t.Counts.Plus(slot.Counts)
	}
	if t.counted == nil {
		t.counted = map[store.Identity]bool{}
	}
	if !t.counted[u.identity] || u.identity.NativeID == "" {
		t.Sessions++
	}
	t.counted[u.identity] = true
	for _, model := range u.models {
		part := model.before[to] - model.before[from]
		if part == 0 {
			continue
		}
		t.Apportioned = t.Apportioned || model.Tokens > 0 && (part < 1 || u.estimated)
		spend := model.share(model.before[from], model.before[to])
		t.Models = addModel(t.Models, model.Model, spend)
		t.Spend = t.Spend.Plus(spend)
	}
}

// within returns the run of slots inside a period.
func within(slots []summary.Slot, since, until time.Time) (from, to int) {
	for _, slot := range slots {
		if !slot.At.Add(summary.SlotLength).After(since) {
			from++
		}
		if until.IsZero() || slot.At.Before(until) {
			to++
		}
	}
	return from, to
}

// Groupings are the values that Stats takes for by.
var Groupings = []string{"day", "model", "source", "project", "host", "job", "profile"}

// Group is one line of Stats. Under "model" only the sessions and the spend are counted,
// since Hermes does not say which model made a call.
type Group struct {
	Key string `json:"key"`
	// Name is that of the job whose id is the Key, if Hermes still has it.
	Name string `json:"name,omitempty"`
	Totals
}

// Stats is use over a period, grouped.
type Stats struct {
	By     string  `json:"by"`
	Groups []Group `json:"groups"` // days in order; otherwise the most tokens first
	Total  Totals  `json:"total"`
}

// StatsOf groups what the filter chooses. Days are those of the zone.
func StatsOf(sessions []Session, filter Filter, by string, zone *time.Location) Stats {
	var total tally
	groups := map[string]*tally{}
	group := func(key string) *tally {
		if groups[key] == nil {
			groups[key] = new(tally)
		}
		return groups[key]
	}
	for _, s := range filter.Apply(sessions) {
		u := usageOf(s)
		from, to := within(u.slots, filter.Since, filter.Until)
		if from >= to {
			continue
		}
		total.add(u, from, to)
		switch by {
		case "source":
			group(s.Source).add(u, from, to)
		case "host":
			group(s.Host).add(u, from, to)
		case "project":
			group(s.Project).add(u, from, to)
		case "job":
			group(s.Job).add(u, from, to)
		case "profile":
			group(s.Profile).add(u, from, to)
		case "model":
			for i, model := range u.models {
				if model.before[from] == model.before[to] { // it was used only outside the period
					continue
				}
				one := u
				one.models = u.models[i : i+1]
				g := group(model.Model)
				g.add(one, from, to)
				g.Counts = summary.Counts{}
			}
		default:
			day := func(i int) string { return u.slots[i].At.In(zone).Format(time.DateOnly) }
			for next := from + 1; next <= to; next++ {
				if next == to || day(next) != day(from) {
					group(day(from)).add(u, from, next)
					from = next
				}
			}
		}
	}
	stats := Stats{By: by, Total: total.Totals}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		stats.Groups = append(stats.Groups, Group{Key: key, Totals: groups[key].Totals})
	}
	if by != "day" {
		slices.SortStableFunc(stats.Groups, func(a, b Group) int { return cmp.Compare(b.Tokens, a.Tokens) })
	}
	return stats
}
