package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// session has one command at each of the hours from noon.
func session(id string, usage eventlog.Usage, money store.Money, hours ...float64) *store.Session {
	s := &store.Session{ID: id, Money: map[string]store.Money{"m": money}}
	s.Summary.Add(0, noon, &eventlog.Start{NativeSessionID: id})
	for _, hour := range hours {
		s.Summary.Add(0, noon.Add(time.Duration(hour*float64(time.Hour))), &eventlog.Call{Name: "terminal"})
	}
	s.Summary.Add(0, noon, &eventlog.Cost{Model: "m", Usage: usage})
	return s
}

func TestUnknownPriceIsNotZero(t *testing.T) {
	model := summary.Model{Name: "m", Usage: eventlog.Usage{Input: 1e6, Output: 1e6, CacheRead: 1e6}}
	for name, c := range map[string]struct {
		hermes store.Money
		prices settings.Prices
		want   string
	}{
		"nobody knows":           {store.Money{}, nil, "unknown 3000000"},
		"Hermes knows":           {store.Money{USD: 2, Tokens: 3e6}, nil, "2 0"},
		"a subscription":         {store.Money{Tokens: 3e6}, nil, "0 0"},
		"but for a side task":    {store.Money{USD: 2, Tokens: 2999000}, nil, "2 1000"},
		"the table wins":         {store.Money{USD: 2, Tokens: 3e6}, settings.Prices{"m": {Input: new(1.0), Output: new(5.0), CacheRead: new(0.1)}}, "6.1 0"},
		"the table lacks a rate": {store.Money{}, settings.Prices{"m": {Input: new(1.0), Output: new(5.0)}}, "6 1000000"},
	} {
		spend, cost := price(model, c.hermes, c.prices), "unknown"
		if spend.CostUSD != nil {
			cost = fmt.Sprint(*spend.CostUSD)
		}
		if got := fmt.Sprint(cost, " ", spend.UnpricedTokens); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestStatusCountsOnlyThePartOfALongSession(t *testing.T) {
	sessions := Sessions([]*store.Session{
		session("long", eventlog.Usage{Input: 400}, store.Money{USD: 4, Tokens: 400}, 0, 1, 2, 50),
		session("old", eventlog.Usage{Input: 9}, store.Money{}, 3),
	}, nil, noon)
	s := StatusOf(sessions, noon.Add(48*time.Hour))
	if s.Sessions != 1 || s.Commands != 1 || s.Tokens != 100 || *s.CostUSD != 1 || !s.Apportioned {
		t.Errorf("%+v", s.Totals)
	}
}

func TestDaysAreThoseOfTheZone(t *testing.T) {
	sessions := Sessions([]*store.Session{session("s", eventlog.Usage{}, store.Money{}, 6.2, 6.3)}, nil, noon)
	if days := StatsOf(
		sessions,
		Filter{},
		"day",
		time.FixedZone("Kathmandu", (5*60+45)*60),
	).Groups; len(days) != 2 ||
		days[1].Key != "2026-03-02" {
		t.Errorf("%+v", days)
	}
}

func TestGroupsAddUpToTheTotal(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var stored []*store.Session
	var tokens int64
	for i := range 200 {
		hours := make([]float64, rng.IntN(6))
		for j := range hours {
			hours[j] = rng.Float64() * 200
		}
		usage := eventlog.Usage{Input: rng.Int64N(1e7), Output: rng.Int64N(9)}
		stored = append(stored, session(fmt.Sprint(i), usage, store.Money{USD: rng.Float64(), Tokens: usage.Total()}, hours...))
		tokens += usage.Total()
	}
	for _, by := range Groupings {
		stats := StatsOf(Sessions(stored, nil, noon), Filter{}, by, time.UTC)
		var sum Spend
		for _, group := range stats.Groups {
			sum = sum.Plus(group.Spend)
		}
		if sum.Tokens != tokens || stats.Total.Tokens != tokens || sum.UnpricedTokens != 0 ||
			math.Abs(*sum.CostUSD-*stats.Total.CostUSD) > 1e-8 {
			t.Errorf("by %s: %+v against %+v", by, sum, stats.Total.Spend)
		}
	}
}
