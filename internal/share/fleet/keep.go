package fleet

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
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
	// pushed is when the last round began that left nothing to do.
	pushed   time.Time
	problems atomic.Pointer[[]string]
}

// Problems is what the last round could not do.
func (k *Keeper) Problems() []string {
	return *cmp.Or(k.problems.Load(), new([]string))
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
	if began.Sub(k.checked) > recheck {
		k.sent, k.checked = map[string]string{}, began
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
