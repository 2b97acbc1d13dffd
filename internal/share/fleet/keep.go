package fleet

import (
	"cmp"
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
)

const (
	// recheck is how often a pusher asks the remote about sessions that have not changed here,
	// which brings back those that it has lost or let expire.
	recheck = 10 * time.Minute
	// timeGrain is the coarsest modification time of a file system.
	timeGrain = 2 * time.Second
	// After a failure the pause doubles, up to this.
	longestPause = time.Minute
	longestRound = 6 * time.Hour
	// A pulse is sent and fetched this often, or at each round if those are rarer.
	pulseEvery = time.Minute
)

// Keeper pushes or pulls again and again.
type Keeper struct {
	Remote *Remote
	// Host is the name to push under. Without one the keeper pulls.
	Host  string
	Every time.Duration
	// Done is told of each round. The report is nil if the remote could not be used.
	Done func(report *Report, problems []string)

	// sent holds the stamp of each session that the remote has had since checked.
	sent    map[string]string
	checked time.Time
	prices  settings.Prices
	// pushed is when the last round began that left nothing to do.
	pushed   time.Time
	problems atomic.Pointer[[]string]
	// pulseErr is the failure of the last pulse.
	pulseErr atomic.Pointer[error]
}

// Problems is what the last round could not do.
func (k *Keeper) Problems() []string {
	problems := *cmp.Or(k.problems.Load(), new([]string))
	if err := *cmp.Or(k.pulseErr.Load(), new(error)); err != nil && len(problems) == 0 {
		return []string{"exchange health with " + k.Remote.Name + ": " + err.Error()}
	}
	return problems
}

// PulseJob sends this host's health, or fetches that of the others. It is a job of its own, so that a long push does
// not make the host seem silent.
func (k *Keeper) PulseJob(own func() store.Pulse) *jobs.Job {
	every := max(pulseEvery, k.Every)
	return &jobs.Job{
		Name: "exchanging health with " + k.Remote.Name, Every: every, Retry: min(every, 15*time.Second), MaxRetry: every,
		Deadline: timeout, Asleep: true, Do: func(ctx context.Context) error { return k.Pulse(ctx, own, every) },
	}
}

// Pulse is one run of PulseJob. every is the time until the next, or zero.
func (k *Keeper) Pulse(ctx context.Context, own func() store.Pulse, every time.Duration) (err error) {
	if k.Host == "" {
		err = k.Remote.FetchPulses(ctx)
	} else {
		err = k.Remote.SendPulse(ctx, k.Host, own(), every)
	}
	k.pulseErr.Store(&err)
	return err
}

// Job pushes or pulls every so often. It sleeps until it is woken for the first time.
func (k *Keeper) Job() *jobs.Job {
	return &jobs.Job{
		Name: "syncing with " + k.Remote.Name, Do: k.Round, Asleep: true, Deadline: longestRound,
		Every: k.Every, Retry: max(k.Every, min(2*k.Every, longestPause)), MaxRetry: longestPause,
	}
}

// Round pushes or pulls once. It fails if the remote cannot be used. Problems has the faults of single sessions too.
func (k *Keeper) Round(ctx context.Context) error {
	move, way := k.push, "push to "
	if k.Host == "" {
		move = func(ctx context.Context) (*Report, error) { return k.Remote.Pull(ctx, "") }
		way = "pull from "
	}
	report, err := move(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var problems []string
	if err != nil {
		problems = []string{way + k.Remote.Name + ": " + err.Error()}
	} else {
		for _, problem := range report.Problems {
			problems = append(problems, way+k.Remote.Name+": "+problem)
		}
	}
	k.problems.Store(&problems)
	k.Done(report, problems)
	return err
}

// push leaves the network alone while nothing is new.
func (k *Keeper) push(ctx context.Context) (*Report, error) {
	st, began := k.Remote.importer.Store, time.Now()
	if prices := k.Remote.prices(); began.Sub(k.checked) > recheck || !reflect.DeepEqual(prices, k.prices) {
		k.sent, k.checked, k.prices = map[string]string{}, began, prices
	} else if k.pushed.Sub(st.ChangedAt()) > timeGrain {
		return reportOf(nil), nil
	}
	own, _ := Own(st) // the page names those that cannot be read
	var ids, stamps []string
	for _, session := range own {
		if stamp := stampOf(st, session.ID); stamp == "" || stamp != k.sent[session.ID] {
			ids = append(ids, session.ID)
			stamps = append(stamps, stamp)
		}
	}
	var outcomes []Outcome
	var err error
	if len(ids) > 0 {
		outcomes, err = k.Remote.push(ctx, k.Host, ids)
	}
	for i, outcome := range outcomes {
		if outcome.Status != "" && outcome.Status != ingest.Failed {
			k.sent[ids[i]] = stamps[i]
		}
	}
	k.pushed = time.Time{}
	if err != nil {
		return nil, err
	}
	report := reportOf(outcomes)
	if len(report.Problems) == 0 {
		k.pushed = began
	}
	return report, nil
}

// stampOf is empty if the session cannot be read, which the push then reports.
func stampOf(st *store.Store, id string) string {
	log, err := st.Open(id)
	if err != nil {
		return ""
	}
	defer log.Close()
	label, err := log.Label()
	if err != nil {
		return ""
	}
	return label.Stamp()
}
