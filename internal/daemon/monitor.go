package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/jobs"
	"herma/internal/health"
	"herma/internal/health/notify"
	"herma/internal/record/store"
)

const (
	// With notify.Hold, this brings an alert out within a minute of its sign.
	checkInterval = 10 * time.Second
	longestCheck  = 5 * time.Minute
	// The costly checks read whole databases.
	longestRefresh = 2 * time.Hour
	beatInterval   = time.Minute
)

// A Monitor checks health again and again, and has the alerts sent.
type Monitor struct {
	Checker  *health.Checker
	Notifier *notify.Notifier
	// Done is told of each report.
	Done func(health.Report)

	last atomic.Pointer[health.Report]
}

// Report is the latest one, or nil before the first.
func (m *Monitor) Report() *health.Report { return m.last.Load() }

// latest is empty before the first report.
func (m *Monitor) latest() health.Report { return *cmp.Or(m.Report(), &health.Report{}) }

// Metrics are for Prometheus. They are empty before the first report.
func (m *Monitor) Metrics() string {
	if report := m.Report(); report != nil {
		return m.Checker.Metrics(*report)
	}
	return ""
}

// pulse stays the same while the checks hang, so that a fleet's watcher finds this host silent.
func (m *Monitor) pulse() store.Pulse { return m.latest().Pulse() }

// jobs returns the monitor's jobs. pulses are woken at the first report, and whenever the problems change.
func (m *Monitor) jobs(stop context.Context, pulses []*jobs.Job) []*jobs.Job {
	beat := &jobs.Job{Name: "the heartbeat", Every: beatInterval, Asleep: true}
	beat.Do = func(ctx context.Context) error {
		_ = m.Notifier.Beat(ctx, m.latest()) // failures in a row become a finding
		return nil
	}
	startBeating := sync.OnceFunc(beat.Wake)
	check := &jobs.Job{Name: "checking health", Every: checkInterval, Deadline: longestCheck}
	check.Do = func(ctx context.Context) error {
		before := m.Report()
		m.check(ctx, notify.Hold)
		m.Notifier.Deliver(stop) // an alert that is on its way outlives this run
		startBeating()
		if before == nil || !slices.EqualFunc(before.Pulse().Problems, m.pulse().Problems, isSameProblem) {
			for _, job := range pulses {
				job.Wake()
			}
		}
		return nil
	}
	refresh := &jobs.Job{Name: "the costly checks", Every: checkInterval, Deadline: longestRefresh}
	refresh.Do = func(ctx context.Context) error {
		m.Checker.Refresh(ctx, health.InBackground)
		return ctx.Err()
	}
	return []*jobs.Job{check, refresh, beat}
}

func isSameProblem(a, b finding.Finding) bool { return a.ID == b.ID && a.Severity == b.Severity }

func (m *Monitor) check(ctx context.Context, hold time.Duration) {
	report := m.Checker.Check(ctx)
	if errors.Is(ctx.Err(), context.Canceled) { // the other jobs are being cut off, which is no problem
		return
	}
	report.Muted = m.Notifier.Muted(report.Findings)
	// An outbox that cannot be saved works from memory, and the check of the disks tells why.
	_ = m.Notifier.Observe(report, hold, m.Checker.Digest)
	m.last.Store(&report)
	m.Done(report)
}

// Round checks once, and sends what there is to tell without waiting to see whether it lasts.
// The error says what did not get out.
func (m *Monitor) Round(ctx context.Context) error {
	m.Checker.Refresh(ctx, health.WhenAsked)
	m.check(ctx, 0)
	m.Notifier.Deliver(ctx)
	m.Notifier.Wait()
	var errs []error
	for _, f := range m.Notifier.Findings(true) {
		if f.Check == "alert-route" {
			errs = append(errs, errors.New(f.Problem+": "+f.Detail))
		}
	}
	report := m.latest()
	report.CheckedAt = m.Checker.Now() // a slow route does not make the check stale
	if err := m.Notifier.Beat(ctx, report); err != nil {
		errs = append(errs, fmt.Errorf("the heartbeat did not get out: %w", err))
	}
	return errors.Join(errs...)
}
