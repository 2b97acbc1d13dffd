// Package jobs runs background jobs again and again, each on its own goroutine.
//
// A job that fails, panics or hangs costs only itself: the others keep their pace. No job runs twice at once.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrCrashed marks the failure of a run that panicked or overran its deadline, and so could not report for itself.
var ErrCrashed = errors.New("it did not end normally")

// stopGrace is how long a run may take to notice that its context has ended.
const stopGrace = 30 * time.Second

// A Job is work to repeat. Set its exported fields before Run.
type Job struct {
	Name string
	// Do runs the job once. It should return soon after its context ends.
	Do func(context.Context) error
	// Every is the pause after a run that succeeded.
	Every time.Duration
	// Pause, if set, gives Every anew after each run.
	Pause func() time.Duration
	// Retry is the pause after a failure, by default Every. It doubles with each further one, up to MaxRetry.
	Retry, MaxRetry time.Duration
	// Deadline ends the context of a run that takes longer. Zero means none.
	Deadline time.Duration
	// Asleep holds the first run back until Wake.
	Asleep bool
	// Crashed is told of each ErrCrashed. It may be nil.
	Crashed func(error)

	makeWake sync.Once
	wake     chan struct{}
	last     atomic.Pointer[Result]
}

// A Result is how a run ended.
type Result struct {
	At  time.Time
	Err error
	// Failures counts the failed runs in a row.
	Failures int
}

// Last returns the result of the latest run. It is zero before the first one has ended.
func (j *Job) Last() Result { return *cmp.Or(j.last.Load(), &Result{}) }

// Wake cuts the pause short. If the job is running, it runs once more afterwards.
func (j *Job) Wake() {
	select {
	case j.wakeups() <- struct{}{}:
	default:
	}
}

func (j *Job) wakeups() chan struct{} {
	j.makeWake.Do(func() { j.wake = make(chan struct{}, 1) })
	return j.wake
}

// RetryAfter wraps the error of a run that knows better than its job when to try again.
func RetryAfter(pause time.Duration, err error) error { return timedError{err, pause} }

type timedError struct {
	error
	pause time.Duration
}

func (e timedError) Unwrap() error { return e.error }

// Run runs the jobs until the context ends, and then waits a short while for the runs that are under way.
func Run(ctx context.Context, jobs ...*Job) {
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job.loop(ctx) })
	}
	running.Wait()
}

func (j *Job) loop(ctx context.Context) {
	var pause <-chan time.Time
	if !j.Asleep {
		j.Wake()
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-pause:
			j.runOnce(ctx)
		case <-j.wakeups():
			j.runOnce(ctx)
		}
		pause = time.After(j.pause())
	}
}

// runOnce returns when the run has ended, or when herma stops and the run does not.
func (j *Job) runOnce(stop context.Context) {
	ctx := stop
	var overdue <-chan time.Time
	if j.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(stop, j.Deadline)
		defer cancel()
		overdue = time.After(j.Deadline + stopGrace)
	}
	late := fmt.Errorf("%w: it took longer than %s", ErrCrashed, j.Deadline)
	ended := make(chan error, 1)
	go func() { ended <- catchPanic(j.Do, ctx) }()
	for {
		select {
		case err := <-ended:
			if err != nil && ctx.Err() != nil {
				err = late
			}
			if stop.Err() == nil {
				j.note(err)
			}
			return
		case <-overdue: // it ignores its context, so all that can be done is to say so
			j.note(late)
		case <-stop.Done():
			select {
			case <-ended:
			case <-time.After(stopGrace):
			}
			return
		}
	}
}

func catchPanic[T any](do func(T) error, argument T) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: panic: %v", ErrCrashed, value)
		}
	}()
	return do(argument)
}

func (j *Job) note(err error) {
	earlier := j.Last()
	result := Result{At: time.Now()}
	if err != nil {
		result.Err = fmt.Errorf("%s: %w", j.Name, err)
		result.Failures = earlier.Failures + 1
	}
	j.last.Store(&result)
	isNews := earlier.Err == nil || result.Err != nil && result.Err.Error() != earlier.Err.Error()
	if errors.Is(err, ErrCrashed) && isNews && j.Crashed != nil {
		j.Crashed(result.Err)
	}
}

func (j *Job) pause() time.Duration {
	last := j.Last()
	if last.Err == nil && j.Pause != nil {
		return j.Pause()
	}
	if last.Err == nil {
		return j.Every
	}
	if timed, ok := errors.AsType[timedError](last.Err); ok {
		return timed.pause
	}
	const mostDoublings = 20
	retry := cmp.Or(j.Retry, j.Every)
	return max(retry, min(retry<<min(last.Failures-1, mostDoublings), j.MaxRetry))
}

// Sleep waits for a while. It returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
