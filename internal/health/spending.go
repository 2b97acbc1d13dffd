package health

import (
	"fmt"
	"slices"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/view/report"
)

// A spike says when spending is far more than usual: by a factor, and above a floor in tokens or in dollars.
type spike struct {
	factor  float64
	tokens  float64
	dollars float64
}

var (
	daySpike = spike{factor: 5, tokens: 1e6, dollars: 2}
	jobSpike = spike{factor: 5, tokens: 250e3, dollars: 0.5}
	// Chats differ much more from each other than the runs of one job do.
	chatSpike = spike{factor: 20, tokens: 2e6, dollars: 5}
)

const (
	// usualSpan is the time from which the usual is taken, and fewestUsual how many days or runs that needs.
	usualSpan   = 30 * day
	fewestUsual = 3
)

// exceeds compares spending with earlier spending. It returns the comparison in words, or "" if it is no spike.
func (s spike) exceeds(now report.Spend, earlier []report.Spend) string {
	var tokens, dollars []float64
	for _, spend := range earlier {
		if spend.Tokens > 0 {
			tokens = append(tokens, float64(spend.Tokens))
		}
		if spend.Tokens > 0 && spend.CostUSD != nil && spend.UnpricedTokens == 0 {
			dollars = append(dollars, *spend.CostUSD)
		}
	}
	spent := now.KnownUSD()
	if len(dollars) >= fewestUsual && spent > max(s.dollars, s.factor*usual(dollars)) {
		return fmt.Sprintf("$%.2f, where $%.2f is usual", spent, usual(dollars))
	}
	if len(tokens) >= fewestUsual && float64(now.Tokens) > max(s.tokens, s.factor*usual(tokens)) {
		return words.Plural(now.Tokens, "token") + ", where " + words.Grouped(int64(usual(tokens))) + " are usual"
	}
	return ""
}

// usual is the value that three quarters of them do not exceed. One earlier spike does not move it.
func usual(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)*3/4]
}

func (l *look) spending() error {
	sessions := l.recent(usualSpan)
	l.costlyDay(sessions)
	runs := report.Runs(sessions)
	latest := map[string]bool{}
	for i, run := range runs {
		if l.now.Sub(run.LastActiveAt) > day || run.Job != "" && latest[run.Job] {
			continue
		}
		latest[run.Job] = run.Outcome != report.Pending
		limit := jobSpike
		if run.Job == "" { // a chat may live for months, so only its last day counts
			limit = chatSpike
			run.Spend = report.StatsOf(run.Sessions, report.Filter{Since: l.now.Add(-day)}, "source", time.UTC).Total.Spend
		}
		if float64(run.Tokens) <= limit.tokens && run.KnownUSD() <= limit.dollars {
			continue
		}
		var earlier []report.Spend
		for _, other := range runs[i+1:] {
			if other.Job == run.Job {
				earlier = append(earlier, other.Spend)
			}
		}
		if comparison := limit.exceeds(run.Spend, earlier); comparison != "" {
			l.addForRun(run.Session, "run-cost", finding.Warning, "cost far more than usual: "+comparison).
				happened(run.LastActiveAt)
		}
	}
	return nil
}

func (l *look) costlyDay(sessions []report.Session) {
	year, month, date := l.now.Local().Date()
	midnight := time.Date(year, month, date, 0, 0, 0, 0, time.Local)
	days := report.StatsOf(sessions, report.Filter{Since: midnight.Add(-usualSpan)}, "day", time.Local).Groups
	var earlier []report.Spend
	for _, group := range days {
		if group.Key != midnight.Format(time.DateOnly) {
			earlier = append(earlier, group.Spend)
		} else if comparison := daySpike.exceeds(group.Spend, earlier); comparison != "" {
			found := l.add("day-cost", finding.Warning, "today has cost far more than usual: "+comparison,
				l.command("ls --since 1d")+" shows what it went on").of(group.Key)
			found.Until = midnight.AddDate(0, 0, 1).UTC()
		}
	}
}
