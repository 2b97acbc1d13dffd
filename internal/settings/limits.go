package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// A Period is what a limit counts over.
type Period string

// The periods. A day and a month start at midnight. A run is one turn or cron run, with its subagents.
const (
	Run   Period = "run"
	Day   Period = "day"
	Month Period = "month"
)

// A Unit is what a limit counts.
type Unit string

// The units. Only a run has Minutes and Repeats.
const (
	USD     Unit = "usd"
	Tokens  Unit = "tokens"
	Calls   Unit = "calls"
	Minutes Unit = "minutes"
	Repeats Unit = "repeats"
)

// A Limit is one number of the limits section. Without a Job or a Profile it covers everything.
type Limit struct {
	// Job is the name or the id of a cron job.
	Job     string  `json:"job,omitempty"`
	Profile string  `json:"profile,omitempty"`
	Period  Period  `json:"period"`
	Unit    Unit    `json:"unit"`
	Max     float64 `json:"max"`
}

// Name is the limit's place in config.yaml, such as jobs.brief.day.usd.
func (l Limit) Name() string {
	name := string(l.Period) + "." + string(l.Unit)
	if l.Unit == Repeats {
		name = string(Repeats)
	}
	switch {
	case l.Job != "":
		return "jobs." + l.Job + "." + name
	case l.Profile != "":
		return "profiles." + l.Profile + "." + name
	}
	return name
}

// Limits are what could be read of the limits section.
type Limits struct {
	List []Limit
	// Timezone names the zone in which days and months start, or is empty.
	Timezone string
	// Err is a mistake that may have cost a limit.
	Err error
}

var limitKeys = lazy.Regexp(`(?i)\b(limits?|day|month|run|usd|tokens|repeats)["']?\s*:`)

func (f file) limits(n *yaml.Node, l *Limits) []error {
	known := append(f.limitFields(Limit{}, l),
		field{"timezone", into(&l.Timezone, f.timezone)},
		field{"jobs", f.namedLimits(l, func(name string) Limit { return Limit{Job: name} })},
		field{"profiles", f.namedLimits(l, func(name string) Limit { return Limit{Profile: strings.ToLower(name)} })})
	return split(f.fields(withCommas(n), known))
}

func (f file) timezone(n *yaml.Node) (string, error) {
	if _, err := time.LoadLocation(n.Value); err != nil || n.Value == "" || n.Value == "Local" {
		return "", f.errorf(n, "timezone must be a name such as Europe/Berlin or UTC")
	}
	return n.Value, nil
}

// namedLimits returns a reader for the limits of several jobs, or of several profiles.
func (f file) namedLimits(l *Limits, scopeOf func(name string) Limit) func(*yaml.Node) error {
	seen := map[string]bool{}
	return func(n *yaml.Node) error {
		return f.pairs(n, func(key, value *yaml.Node) error {
			name, err := f.text(key)
			if err != nil {
				return err
			}
			if seen[strings.ToLower(name)] {
				return f.errorf(key, "%s is given twice", name)
			}
			seen[strings.ToLower(name)] = true
			return f.fields(withCommas(value), f.limitFields(scopeOf(name), l))
		})
	}
}

// limitFields are the keys that set the limits of one scope.
func (f file) limitFields(scope Limit, l *Limits) []field {
	number := func(period Period, unit Unit) field {
		return field{string(unit), func(n *yaml.Node) (err error) {
			limit := Limit{Job: scope.Job, Profile: scope.Profile, Period: period, Unit: unit}
			limit.Max, err = f.maximum(n, unit)
			if err == nil {
				l.List = append(l.List, limit)
			}
			return err
		}}
	}
	period := func(period Period, more ...field) field {
		units := append([]field{number(period, USD), number(period, Tokens), number(period, Calls)}, more...)
		return field{string(period), func(n *yaml.Node) error { return f.fields(withCommas(n), units) }}
	}
	return []field{period(Day), period(Month), period(Run, number(Run, Minutes)), number(Run, Repeats)}
}

// withCommas puts together again a number that YAML has split, as in {tokens: 5,000}. Its first part is no limit.
func withCommas(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.MappingNode {
		return n
	}
	joined := *n
	joined.Content = nil
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], *pair[1]
		if last := len(joined.Content) - 1; last > 0 && isEmpty(&value) && strings.IndexAny(key.Value, "0123456789") == 0 {
			joined.Content[last].Value += "," + key.Value
		} else {
			joined.Content = append(joined.Content, key, &value)
		}
	}
	return &joined
}

func (f file) maximum(n *yaml.Node, unit Unit) (float64, error) {
	value, err := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
	isCount := unit != USD && unit != Minutes
	switch {
	case err != nil || value < 0 || math.IsNaN(value) || value > 1e15:
		return 0, f.errorf(n, "%s must be a plain number from 0 up, without a unit or commas", unit)
	case isCount && value != math.Trunc(value):
		return 0, f.errorf(n, "%s must be a whole number", unit)
	case unit == Repeats && value < 2:
		return 0, f.errorf(n, "repeats must be 2 or more; to switch it off, take it out")
	}
	return value, nil
}

// Owners are the people who may change something from a chat, each as PLATFORM:ID.
type Owners []string

// Include reports whether a sender is an owner.
func (o Owners) Include(platform, id string) bool {
	return slices.Contains(o, strings.ToLower(platform)+":"+id)
}

func (f file) owner(n *yaml.Node) (string, error) {
	platform, id, _ := strings.Cut(n.Value, ":")
	platform, id = strings.TrimSpace(platform), strings.TrimSpace(id)
	if platform == "" || id == "" {
		return "", f.errorf(n, "expected PLATFORM:ID, such as telegram:123456789")
	}
	return strings.ToLower(platform) + ":" + id, nil
}
