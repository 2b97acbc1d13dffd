package limits

import (
	"math"
	"slices"
	"strconv"
	"time"

	"herma/internal/record/ledger"
	"herma/internal/settings"
)

const (
	// suggestedRepeats leaves room for a few honest retries.
	suggestedRepeats = 8
	// headroom is how many times a busy day or a large run a suggested limit allows.
	headroom = 2
	// leastMinutes keeps a record of short runs from making a limit that one slow build would reach.
	leastMinutes = 30
)

// Suggestion is limits that fit the record.
type Suggestion struct {
	Limits []settings.Limit `json:"limits"`
	// Days counts those on which a model was called. Looping counts the runs that were left out as loops.
	Days    int `json:"days"`
	Runs    int `json:"runs"`
	Looping int `json:"looping"`
	// Unpriced says that some tokens have no price, so that no dollars are suggested.
	Unpriced bool `json:"unpriced"`
}

// Suggest proposes twice the 95th percentile of the days and twice the 99th of the runs, and for a month twice
// 31 average days. Runs that looped are left out.
func Suggest(calls []PastCall, now time.Time, zone *time.Location) (s Suggestion) {
	looping := map[string]bool{}
	for _, c := range calls {
		if c.at.repeats >= suggestedRepeats {
			looping[c.at.run] = true
		}
	}
	totals := ledger.NewTotals(zone)
	days := map[string]ledger.Spend{}
	var all ledger.Spend
	for _, c := range calls {
		if !looping[c.at.run] {
			totals.Add(c.entry())
			days[totals.Day(c.at.now)] = days[totals.Day(c.at.now)].Plus(c.spend)
			all, s.Unpriced = all.Plus(c.spend), s.Unpriced || c.unpriced
		}
	}
	s.Days, s.Runs, s.Looping = len(days), len(totals.Runs), len(looping)
	if s.Runs > 0 {
		add := func(period settings.Period, unit settings.Unit, usual float64) {
			if usual > 0 && (unit != settings.USD || !s.Unpriced) {
				s.Limits = append(s.Limits, settings.Limit{Period: period, Unit: unit, Max: roundUp(headroom * usual)})
			}
		}
		dayUSD := percentile(days, 0.95, func(d ledger.Spend) float64 { return d.USD })
		dayTokens := percentile(days, 0.95, func(d ledger.Spend) float64 { return float64(d.Tokens) })
		month := all.Times(31 / math.Ceil(max(1, now.Sub(calls[0].at.now).Hours()/24)))
		add(settings.Day, settings.USD, dayUSD)
		add(settings.Day, settings.Tokens, dayTokens)
		add(settings.Month, settings.USD, max(month.USD, dayUSD))
		add(settings.Month, settings.Tokens, max(float64(month.Tokens), dayTokens))
		add(settings.Run, settings.Tokens, percentile(totals.Runs, 0.99, func(r ledger.Run) float64 { return float64(r.Tokens) }))
		minutes := percentile(totals.Runs, 0.99, func(r ledger.Run) float64 { return r.Last.Sub(r.Began).Minutes() })
		add(settings.Run, settings.Minutes, max(minutes, leastMinutes/headroom))
	}
	s.Limits = append(s.Limits, settings.Limit{Period: settings.Run, Unit: settings.Repeats, Max: suggestedRepeats})
	return s
}

// roomy are limits that an ordinary day does not reach, and that still end a runaway.
var roomy = []settings.Limit{
	{Period: settings.Day, Unit: settings.USD, Max: 20},
	{Period: settings.Day, Unit: settings.Tokens, Max: 50_000_000},
	{Period: settings.Run, Unit: settings.Tokens, Max: 10_000_000},
	{Period: settings.Run, Unit: settings.Minutes, Max: 120},
}

// IsThin reports whether the record has too few days to say what a busy one is.
func (s Suggestion) IsThin() bool { return s.Days < 7 }

// ToLeaveAlone returns limits that can be set unseen. A thin record gets roomy ones, and none for a month.
func (s Suggestion) ToLeaveAlone() (all []settings.Limit) {
	if !s.IsThin() {
		return s.Limits
	}
	for _, limit := range roomy {
		if i := slices.IndexFunc(s.Limits, func(l settings.Limit) bool { return l.Name() == limit.Name() }); i >= 0 {
			limit.Max = max(limit.Max, s.Limits[i].Max)
		} else if limit.Unit == settings.USD { // nothing shows that the models have a price
			continue
		}
		all = append(all, limit)
	}
	return append(all, settings.Limit{Period: settings.Run, Unit: settings.Repeats, Max: suggestedRepeats})
}

// percentile is the least measure that the given part of the items does not exceed.
func percentile[T any](items map[string]T, part float64, measure func(T) float64) float64 {
	var values []float64
	for _, item := range items {
		values = append(values, measure(item))
	}
	slices.Sort(values)
	return values[int(math.Ceil(part*float64(len(values))))-1]
}

// roundUp keeps two digits.
func roundUp(n float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(n))-1)
	return withoutNoise(math.Ceil(withoutNoise(n/unit)) * unit)
}

// YAML is the suggestion as lines of config.yaml.
func (s Suggestion) YAML() []string {
	lines := []string{"limits:"}
	var period settings.Period
	for _, limit := range s.Limits {
		indent := "    "
		if limit.Unit == settings.Repeats {
			indent = "  "
		} else if limit.Period != period {
			period = limit.Period
			lines = append(lines, "  "+string(period)+":")
		}
		lines = append(lines, indent+string(limit.Unit)+": "+strconv.FormatFloat(limit.Max, 'f', -1, 64))
	}
	return lines
}
