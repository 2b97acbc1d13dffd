// Package health says whether a Hermes, and herma beside it, is well right now.
//
// Invariants:
//   - A check that fails costs only itself. It becomes a finding, and what it found before still stands.
//   - Nothing in the home is written to.
//   - Every finding has passed the redactor. Its Anonymous and its Fix hold nothing that the agent wrote.
package health

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/base/jobs"
	"herma/internal/base/lazy"
	"herma/internal/base/statefile"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/report"
)

const (
	day = 24 * time.Hour
	// settleTime is how long Hermes gets to catch up after a boot, a sleep or a change of the clock.
	settleTime = 3 * time.Minute
	// A costly check gets at most one part in this many of the time.
	costlyShare = 200
)

// A Report is the health of a home and its profiles. Its JSON is a contract.
type Report struct {
	// OK says that every finding is only a note.
	OK        bool              `json:"ok"`
	CheckedAt time.Time         `json:"checkedAt"`
	Profiles  []string          `json:"profiles"`
	Findings  []finding.Finding `json:"findings"` // the gravest first
	Cached    []Cached          `json:"cached"`
	// Muted says until when no alert is sent for a finding, by its id.
	Muted map[string]time.Time `json:"muted,omitempty"`
	// MayHoldSecrets says that the redactor lacked a rule, so that only the Anonymous texts may leave the machine.
	MayHoldSecrets bool `json:"-"`
	// Unknown covers the ids of the problems that may still hold although they were not found.
	Unknown []string `json:"-"`
	// RemembersSince changes when the checks have forgotten what they knew.
	RemembersSince time.Time `json:"-"`
}

// Cached says when a costly check last ran. CheckedAt is zero if it never has.
type Cached struct {
	Check     string    `json:"check"`
	Profile   string    `json:"profile"`
	CheckedAt time.Time `json:"checkedAt,omitzero"`
}

// Problems are the findings that are more than notes.
func (r Report) Problems() []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return !f.IsProblem() })
}

// CannotTell reports whether the problem with this id may still hold although it was not found.
func (r Report) CannotTell(id string) bool {
	return slices.ContainsFunc(r.Unknown, func(name string) bool { return finding.Covers(name, id) })
}

// A Checker checks one root, or one profile of it. Check and Refresh may run at the same time.
type Checker struct {
	Store *store.Store
	// Root is the folder of the Hermes root.
	Root string
	// Only is the profile that was chosen, or empty for all.
	Only    string
	Homes   func() ([]hermes.Home, error)
	Backups func() *backup.Status // which may return nil
	Prices  func() settings.Prices
	// Lag says what keeps the record from being current, Sync what fails of pushing and pulling, and Crashes which
	// background jobs panicked or hang. If one is nil, what it said last stands.
	Lag, Sync, Crashes func() []string
	// IsCatchingUp, if set, reports whether "herma up" has only just started, and is at its first backup or point.
	IsCatchingUp func() bool
	// Alerts returns what is wrong with the sending of alerts.
	Alerts func() []finding.Finding
	// WatchesFleet says that this machine need not have a Hermes.
	WatchesFleet bool
	// AwakeAt is when the machine booted, if that is to count. Check moves it when it notices a sleep.
	AwakeAt time.Time
	// ReadOnly keeps the results from being saved.
	ReadOnly bool
	Getenv   func(string) string
	Now      func() time.Time

	state     *statefile.Shared[state]
	makeState sync.Once
	sessions  lazy.Cache[[]report.Session]
	redactors lazy.Cache[redactor]
	probes    lazy.Cache[statedb.Probe]
	// isLarge says that the record was large when it was last listed, and heldStamps are those of paced.
	isLarge    atomic.Bool
	heldStamps lazy.Cache[string]
	// Only Check uses the rest. stamps are those under which each check last ran, by its key.
	stamps    map[string]string
	lastCheck time.Time
	limits    *limits.Brakes
}

// A check looks at one subject.
type check struct {
	// name is a noun, as in "herma cannot check NAME".
	name string
	run  func(*look) error
	// stamp, if set, changes when the check may find something else. The check is not run again until then.
	stamp func(*look) string
	// A costly check is run only by Refresh.
	costly bool
	// bySelection says that a check of all homes finds something else when one profile is chosen.
	bySelection bool
}

// homeChecks are run for each home that exists. A new check is added here or to ownChecks.
func homeChecks() []check {
	return []check{
		{name: "contents", run: (*look).contents},
		{name: "database", run: (*look).database},
		{name: "integrity", run: (*look).integrity, stamp: (*look).databaseStamp, costly: true},
		{name: "gateway", run: (*look).gateway},
		{name: "cron", run: (*look).cron},
		{name: "runs", run: (*look).runs, stamp: (*look).recordStamp},
		{name: "spending", run: (*look).spending, stamp: (*look).recordStamp},
		{name: "guard", run: (*look).guard},
		{name: "blocks", run: (*look).blocks, stamp: (*look).guardLogStamp},
		{name: "approvals", run: (*look).approvals},
		{name: "scripts", run: (*look).cronScripts, stamp: (*look).cronScriptsStamp},
		{name: "commands", run: (*look).cronCommands, stamp: (*look).rulesStamp},
	}
}

// ownChecks are run once for all homes.
func ownChecks() []check {
	return []check{
		{name: "homes", run: (*look).homesExist, bySelection: true},
		{name: "baseline", run: (*look).baseline},
		{name: "disks", run: (*look).disks},
		{name: "backups", run: (*look).backups, bySelection: true},
		{name: "record", run: (*look).record},
		{name: "logs", run: (*look).verifyLogs, stamp: (*look).logsStamp, costly: true},
		{name: "settings", run: (*look).settings},
		{name: "limits", run: (*look).brakes},
		{name: "tracking", run: (*look).tracking},
		{name: "alerts", run: (*look).alerts},
		{name: "sync", run: (*look).sync},
		{name: "background", run: (*look).crashes},
		{name: "hosts", run: (*look).hosts},
	}
}

// Kinds lists the values of a finding's Check. docs/health.md describes each.
func Kinds() []string {
	return strings.Fields(`cron-failed cron-undelivered cron-overdue cron-hanging cron-stalled cron-unreadable
		gateway-dead gateway-frozen gateway-restarting gateway-stopped platform run-failed run-loop run-cost day-cost
		database-damaged database-index database-wal database-stranded home-gone home-missing lost baseline disk
		points-failed points-damaged points-old points-unsent restore-unproven
		backup-failed backup-damaged backup-shrunk backup-old backup-none record-lag record-damaged record-remade record-none
		guard guard-loaded guard-absent guard-block settings hermes-settings sync background host-silent host-unwell
		approval cron-script cron-refused
		limits limit-used pause track alert-route heartbeat outbox alerts-fragile alerts-idle alerts-off unchecked`)
}

// looks pairs each check with each home that it applies to.
func (c *Checker) looks(ctx context.Context) (all []*look, homes []hermes.Home) {
	r := &round{Checker: c, ctx: ctx, now: c.Now().UTC().Truncate(time.Second)}
	r.homes, r.homesErr = c.Homes()
	for _, own := range ownChecks() {
		all = append(all, &look{round: r, check: own})
	}
	for _, home := range r.homes {
		for _, each := range homeChecks() {
			all = append(all, &look{round: r, check: each, home: home})
		}
	}
	return all, r.homes
}

// Check runs every check that is not costly, and takes the last results of the others.
func (c *Checker) Check(ctx context.Context) Report {
	looks, homes := c.looks(ctx)
	r := looks[0].round
	r.isSettling = c.isSettling(r.now)
	redactor := c.redactor(homes)
	result := Report{CheckedAt: r.now, MayHoldSecrets: redactor.isIncomplete}
	for _, home := range homes {
		result.Profiles = append(result.Profiles, home.Profile)
	}
	c.update(func(s *state) {
		r.saved, result.RemembersSince = s, s.Since
		for _, l := range looks {
			l.before = s.Results[l.key()]
			if l.check.costly && l.applies() {
				result.Cached = append(result.Cached, Cached{l.check.name, l.home.Profile, l.before.At})
			} else if l.applies() && c.hasNews(l) {
				s.Results[l.key()] = l.outcome(redactor)
			}
			result.add(s.Results[l.key()].Findings)
			result.Unknown = append(result.Unknown, s.Results[l.key()].Unknown...)
		}
	})
	result.conclude()
	return result
}

// conclude puts the gravest findings first, and gives the verdict.
func (r *Report) conclude() {
	finding.Sort(r.Findings, finding.Serious, finding.Warning, finding.Note)
	r.OK = len(r.Problems()) == 0
}

// add takes the findings that have not lapsed. Of two with one id, it keeps the first.
func (r *Report) add(findings []finding.Finding) {
	for _, f := range findings {
		isKnown := slices.ContainsFunc(r.Findings, func(known finding.Finding) bool { return known.ID == f.ID })
		if !isKnown && (f.Until.IsZero() || r.CheckedAt.Before(f.Until)) {
			r.Findings = append(r.Findings, f)
		}
	}
}

// hasNews reports whether a check may find something else than at its last run.
func (c *Checker) hasNews(l *look) bool {
	if l.check.stamp == nil {
		return true
	}
	if c.stamps == nil {
		c.stamps = map[string]string{}
	}
	before := c.stamps[l.key()]
	c.stamps[l.key()] = l.check.stamp(l)
	return c.stamps[l.key()] != before
}

// isSettling reports whether the machine has only just booted or woken, or had its clock set.
func (c *Checker) isSettling(now time.Time) bool {
	const longestGap = time.Minute // between two checks of "herma up"
	if gap := now.Sub(c.lastCheck); !c.lastCheck.IsZero() && (gap > longestGap || gap < 0) {
		c.AwakeAt = now
	}
	c.lastCheck = now
	return now.Sub(c.AwakeAt).Abs() < settleTime
}

// Urgency says how soon a costly check is run again once its files have changed.
type Urgency int

const (
	// InBackground leaves a pause that grows with the check's cost.
	InBackground Urgency = iota
	// WhenAsked also runs a check at once that found something, since that may have been mended.
	WhenAsked
	// Regardless runs it even if nothing has changed.
	Regardless
)

// Refresh runs the costly checks that are due. Each is due once a day even if its files have not changed.
func (c *Checker) Refresh(ctx context.Context, urgency Urgency) {
	looks, homes := c.looks(ctx)
	for _, l := range looks {
		if !l.check.costly || !l.applies() {
			continue
		}
		_ = c.shared().Read(func(s *state) { l.before = s.Results[l.key()] }) // without it, the check is due
		age := l.now.Sub(l.before.At)
		pause := costlyShare * time.Duration(l.before.TookMs) * time.Millisecond
		isStale := urgency == Regardless || age < 0 || age > day
		mayRun := age >= pause || urgency == WhenAsked && len(l.before.Findings) > 0
		if !isStale && !mayRun {
			continue
		}
		stamp := l.check.stamp(l)
		if !isStale && stamp == l.before.Stamp {
			continue
		}
		l.isThorough = isStale
		began := time.Now()
		fresh := l.outcome(c.redactor(homes))
		fresh.At, fresh.TookMs = l.now, time.Since(began).Milliseconds()
		if l.err == nil {
			fresh.Stamp = stamp
		}
		if ctx.Err() == nil {
			c.update(func(s *state) { s.Results[l.key()] = fresh })
		}
	}
}

// catchPanic runs a check so that a panic becomes its error.
func catchPanic(l *look) error {
	return jobs.Each(context.Background(), 1, 1, func(int) error { return l.check.run(l) })[0]
}
