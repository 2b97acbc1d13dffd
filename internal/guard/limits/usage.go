package limits

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/words"
	"herma/internal/record/ledger"
	"herma/internal/settings"
)

// A Use is how much of a limit is used.
type Use struct {
	Name string `json:"name"`
	settings.Limit
	Used float64 `json:"used"`
	Left float64 `json:"left"`
	// Reached says that the limit stops calls, unless it is lifted.
	Reached     bool      `json:"reached"`
	LiftedUntil time.Time `json:"liftedUntil,omitzero"`
	// Incomplete says that Used leaves out calls of this month whose tokens or price are not known.
	Incomplete bool `json:"incomplete"`
	// Resets is when a day or a month starts anew.
	Resets time.Time `json:"resets,omitzero"`
	// Session is that of the run which Used tells of.
	Session string `json:"session,omitempty"`
}

// A position is where a run stands when it is about to call a model.
type position struct {
	spender
	run     string
	began   time.Time
	repeats int
	now     time.Time
}

// useOf measures a limit that covers the position.
func useOf(limit settings.Limit, at position, totals *ledger.Totals, zone *time.Location) Use {
	use := Use{Name: limit.Name(), Limit: limit}
	isCovered := func(scope ledger.Scope) bool { return scope == at.Scope || covers(limit, scope, totals) }
	day, month := periodStarts(at.now, zone)
	var spend ledger.Spend
	switch limit.Period {
	case settings.Run:
		spend = totals.Runs[at.run].Spend
	case settings.Day:
		spend, use.Resets = totals.Sum(totals.Day(at.now), isCovered), day.AddDate(0, 0, 1)
	case settings.Month:
		spend, use.Resets = totals.Sum(totals.Month(at.now), isCovered), month.AddDate(0, 1, 0)
	}
	switch limit.Unit {
	case settings.USD:
		use.Used = withoutNoise(spend.USD)
	case settings.Tokens:
		use.Used = float64(spend.Tokens)
	case settings.Calls:
		use.Used = float64(spend.Calls)
	case settings.Minutes:
		use.Used = max(0, at.now.Sub(at.began).Minutes())
	case settings.Repeats:
		use.Used = float64(at.repeats)
	}
	use.Left = withoutNoise(max(0, limit.Max-use.Used))
	use.Reached = use.Used >= limit.Max
	return use
}

// withoutNoise rounds away what adding floats leaves.
func withoutNoise(amount float64) float64 { return math.Round(amount*1e9) / 1e9 }

func periodStarts(now time.Time, zone *time.Location) (day, month time.Time) {
	y, m, d := now.In(zone).Date()
	return time.Date(y, m, d, 0, 0, 0, 0, zone), time.Date(y, m, 1, 0, 0, 0, 0, zone)
}

// reached lists the limits that stop the next call of a run.
func reached(limits []settings.Limit, marks []Mark, at position, totals *ledger.Totals, zone *time.Location) (uses []Use) {
	for _, limit := range limits {
		if !at.isUnder(limit, totals) || !liftedUntil(marks, limit.Name()).IsZero() {
			continue
		}
		if use := useOf(limit, at, totals, zone); use.Reached {
			uses = append(uses, use)
		}
	}
	return uses
}

// Amount writes a number of the unit.
func Amount(unit settings.Unit, n float64) string {
	switch {
	case unit == settings.USD && 0 < n && n < 0.1:
		return fmt.Sprintf("$%.4f", n)
	case unit == settings.USD:
		return fmt.Sprintf("$%.2f", n)
	case unit == settings.Minutes:
		return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64)
	}
	return words.Grouped(int64(n))
}

// inWords says how much is used, such as "$8.20 of $10.00 today".
func (u Use) inWords() string {
	if u.Unit == settings.Repeats {
		return fmt.Sprintf("the same tool calls gave the same results %.0f times in a row", u.Used)
	}
	unit := map[settings.Unit]string{settings.Tokens: " tokens", settings.Calls: " model calls", settings.Minutes: " minutes"}
	period := map[settings.Period]string{settings.Run: "in one run", settings.Day: "today", settings.Month: "this month"}
	return fmt.Sprintf("%s of %s%s %s", Amount(u.Unit, u.Used), Amount(u.Unit, u.Max), unit[u.Unit], period[u.Period])
}

// liftCommand is the command that lifts a limit for a while.
func liftCommand(name string) string {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789._-"
	if strings.Trim(strings.ToLower(name), plain) != "" {
		name = strconv.Quote(name)
	}
	return "herma limits lift " + name + " --for 2h"
}
