package main

import (
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/lazy"
	"herma/internal/settings"
	"herma/internal/share/relay"
	"herma/internal/view/index"
	"herma/internal/view/report"
)

// moment is a flag that takes a time ago, such as 7d, or a local date.
type moment struct {
	at  *time.Time
	now func() time.Time
}

func (m moment) String() string { return "" }
func (m moment) Type() string   { return "WHEN" }

func (m moment) Set(text string) error {
	layouts := []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, "2006-01-02T15:04:05", time.RFC3339}
	for _, layout := range layouts {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.at = at
			return nil
		}
	}
	ago, ok := parseSpan(abbreviateSpan(text))
	if !ok {
		return errors.New("give a time ago, such as 30m, 12h, 7d or 2w, or a date, such as 2026-03-01")
	}
	*m.at = m.now().Add(-ago)
	return nil
}

var spelledSpan = lazy.Regexp(`^(an?|[\d.]+) *(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek|(y)ear)s?$`)

// abbreviateSpan turns "2 hours ago" and "2h ago" into 2h.
func abbreviateSpan(text string) string {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), " ago")
	m := spelledSpan().FindStringSubmatch(strings.Replace(text, "yesterday", "1 day", 1))
	if m == nil {
		return text
	}
	if strings.HasPrefix(m[1], "a") {
		m[1] = "1"
	}
	return strings.Join(m[1:], "")
}

// parseSpan reads a number with a unit, such as 7d.
func parseSpan(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "y": 365 * day}
	for suffix, unit := range units {
		number, ok := strings.CutSuffix(text, suffix)
		if n, err := strconv.ParseFloat(number, 64); ok && err == nil && n >= 0 {
			return time.Duration(math.Min(n*float64(unit), float64(200*365*day))), true
		}
	}
	return 0, false
}

// span is a flag that takes a length of time, from a second to a week.
type span struct{ length *time.Duration }

func (s span) String() string { return strings.ReplaceAll(s.length.String(), "h0m0s", "h") }
func (s span) Type() string   { return "TIME" }

func (s span) Set(text string) error {
	length, ok := parseSpan(text)
	if !ok {
		length, _ = time.ParseDuration(text)
	}
	if length < time.Second || length > relay.MaxTTL {
		return errors.New("give a time from 1s to 7d, such as 30m or 24h")
	}
	*s.length = length
	return nil
}

func ttlFlag(cmd *cobra.Command, ttl *time.Duration, standard time.Duration) {
	*ttl = standard
	cmd.Flags().Var(span{ttl}, "ttl", "how long a link on a relay works, at most 7d")
}

// view holds the flags that the reading commands share.
type view struct {
	filter report.Filter
	price  string
	// window is the part of the store that the command looks at, if the filter's Since does not say all of that.
	window index.Window
}

// withJSON gives a command the flag --json.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

func (v *view) priceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.price, "price", "", "a JSON or YAML `FILE` of dollars per million tokens, by model")
}

func (a *app) filterFlags(cmd *cobra.Command, f *report.Filter) {
	cmd.Flags().Var(moment{&f.Since, a.now}, "since", "only sessions active since then: 7d, 12h or 2026-03-01")
	cmd.Flags().Var(moment{&f.Until, a.now}, "until", "only sessions started before then")
	cmd.Flags().StringVar(&f.Source, "source", "", "only sessions from this `SOURCE`: cli, cron, telegram, subagent, ...")
	cmd.Flags().StringVar(&f.Host, "host", "",
		"only sessions pulled from the machine of this `NAME`, or with \"local\" those that were not")
	cmd.Flags().StringVar(&f.Tag, "tag", "", "only sessions with the tag of this `NAME`")
	cmd.Flags().StringVar(&f.Model, "model", "", "only sessions that used a model with this `TEXT` in its name")
	cmd.Flags().StringVar(&f.Project, "project", "", "only sessions with this `TEXT` in their working directory")
}

// prices is the table in herma's settings, overlaid with that of --price. With an error it is
// what could be read.
func (v *view) prices(config settings.Settings) (settings.Prices, error) {
	if v.price == "" {
		return config.Prices, nil
	}
	prices := settings.Prices{}
	maps.Copy(prices, config.Prices)
	table, err := settings.LoadPrices(v.price)
	maps.Copy(prices, table)
	return prices, err
}
