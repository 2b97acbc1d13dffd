package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"herma/internal/summary"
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

// add counts the slots [from, to) of a session's activity.
func (t *Totals) add(s Session, slots []summary.Slot, from, to int) {
	var before, inside, all float64
	for i, slot := range slots {
		weight := float64(slot.Messages + slot.ToolCalls)
		all += weight
		if i < from {
			before += weight
		} else if i < to {
			inside += weight
			t.Counts = t.Plus(slot.Counts)
		}
	}
	if all == 0 {
		before, inside, all = float64(from), float64(to-from), float64(len(slots))
	}
	t.Sessions++
	t.Apportioned = t.Apportioned || inside < all && s.Tokens > 0
	for _, model := range s.Models {
		spend := model.share(before/all, (before+inside)/all)
		t.Models, t.Spend = addModel(t.Models, model.Model, spend), t.plus(spend)
	}
}

// activity returns a session's slots, at least one, and the run of them inside the period.
func activity(s Session, since, until time.Time) (slots []summary.Slot, from, to int) {
	if slots = s.stored.Summary.Activity; len(slots) == 0 {
		slots = []summary.Slot{{At: s.StartedAt.Truncate(summary.SlotLength)}}
	}
	for _, slot := range slots {
		if !slot.At.Add(summary.SlotLength).After(since) {
			from++
		}
		if until.IsZero() || slot.At.Before(until) {
			to++
		}
	}
	return slots, from, to
}

// Groupings are the values that Stats takes for by.
var Groupings = []string{"day", "model", "source", "project", "host"}

// Group is one line of Stats. Under "model" only the sessions and the spend are counted,
// since Hermes does not say which model made a call.
type Group struct {
	Key string `json:"key"`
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
	stats, groups := Stats{By: by}, map[string]*Totals{}
	group := func(key string) *Totals {
		if groups[key] == nil {
			groups[key] = new(Totals)
		}
		return groups[key]
	}
	for _, s := range filter.Apply(sessions) {
		slots, from, to := activity(s, filter.Since, filter.Until)
		if from >= to {
			continue
		}
		stats.Total.add(s, slots, from, to)
		switch by {
		case "source":
			group(s.Source).add(s, slots, from, to)
		case "host":
			group(s.Host).add(s, slots, from, to)
		case "project":
			group(s.Project).add(s, slots, from, to)
		case "model":
			for _, model := range s.Models {
				g := group(model.Model)
				g.add(Session{Spend: model.Spend, Models: []ModelSpend{model}}, slots, from, to)
				g.Counts = summary.Counts{}
			}
		default:
			day := func(i int) string { return slots[i].At.In(zone).Format(time.DateOnly) }
			for next := from + 1; next <= to; next++ {
				if next == to || day(next) != day(from) {
					group(day(from)).add(s, slots, from, next)
					from = next
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		stats.Groups = append(stats.Groups, Group{key, *groups[key]})
	}
	if by != "day" {
		slices.SortStableFunc(stats.Groups, func(a, b Group) int { return cmp.Compare(b.Tokens, a.Tokens) })
	}
	return stats
}

// Status is the morning view: what happened since a moment.
type Status struct {
	Since time.Time `json:"since"`
	Totals
	FilesChanged int           `json:"filesChanged"`
	Files        []ChangedFile `json:"files"`  // the latest first
	Active       []Session     `json:"active"` // with their whole totals
}

// ChangedFile is a file's latest edit in any session. Edits counts those of all the sessions.
type ChangedFile struct {
	summary.File
	Session string `json:"session"`
}

// StatusOf reports on the time from the quarter of an hour in which since falls.
func StatusOf(sessions []Session, since time.Time) Status {
	filter := Filter{Since: since.UTC().Truncate(summary.SlotLength)}
	status := Status{Since: filter.Since, Active: filter.Apply(sessions)}
	status.Totals = StatsOf(status.Active, filter, "source", time.UTC).Total
	latest := map[string]ChangedFile{}
	for _, s := range status.Active {
		for _, file := range s.stored.Summary.Files {
			if file.At.Before(filter.Since) {
				continue
			}
			last := latest[file.Path]
			edits := last.Edits + file.Edits
			if !file.At.Before(last.At) {
				last = ChangedFile{file, s.ID}
			}
			last.Edits = edits
			latest[file.Path] = last
		}
	}
	status.Files = slices.SortedFunc(maps.Values(latest), func(a, b ChangedFile) int {
		return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Path, b.Path))
	})
	status.FilesChanged = len(status.Files)
	return status
}
