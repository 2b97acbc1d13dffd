package jobs

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// runFor runs jobs on the test's fake clock.
func runFor(length time.Duration, jobs ...*Job) {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	Run(ctx, jobs...)
}

func TestPausesAndBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := errors.New("failed")
		script := []error{nil, failed, failed, failed, failed, RetryAfter(time.Minute, failed), nil, failed, nil}
		var starts []int
		began := time.Now()
		job := &Job{Every: time.Second, Retry: 2 * time.Second, MaxRetry: 10 * time.Second}
		job.Do = func(context.Context) error {
			starts = append(starts, int(time.Since(began).Seconds()))
			return script[len(starts)-1]
		}
		runFor(88500*time.Millisecond, job)
		if got := fmt.Sprint(starts); got != "[0 1 3 7 15 25 85 86 88]" || job.Last().Err != nil {
			t.Errorf("runs began at %s, and the last gave %v", got, job.Last().Err)
		}
	})
}

func TestASleepingJobWaitsForWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Duration
		began := time.Now()
		job := &Job{Every: time.Hour, Asleep: true, Do: func(context.Context) error {
			starts = append(starts, time.Since(began))
			return nil
		}}
		time.AfterFunc(2*time.Hour, job.Wake)
		time.AfterFunc(150*time.Minute, job.Wake)
		runFor(4*time.Hour, job)
		if got := fmt.Sprint(starts); got != "[2h0m0s 2h30m0s 3h30m0s]" {
			t.Error(got)
		}
	})
}

func TestABadJobCostsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var healthyRuns, hungRuns int
		crashes := make(chan string, 10)
		healthy := &Job{Every: time.Minute, Do: func(context.Context) error {
			healthyRuns++
			return nil
		}}
		bad := []*Job{
			{Name: "panics", Do: func(context.Context) error { panic("oops") }},
			{Name: "is slow", Deadline: time.Minute, Do: func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}},
			{Name: "hangs", Deadline: 2 * time.Minute, Do: func(context.Context) error {
				hungRuns++
				<-release
				return nil
			}},
		}
		for _, job := range bad {
			job.Every = time.Minute
			job.Crashed = func(err error) { crashes <- err.Error() }
		}
		runFor(time.Hour-time.Second, append(bad, healthy)...)
		synctest.Wait()
		if healthyRuns != 60 || hungRuns != 1 || len(crashes) != len(bad) {
			t.Errorf("%d healthy runs, %d hung runs, %d crashes told", healthyRuns, hungRuns, len(crashes))
		}
		for _, job := range bad {
			if !errors.Is(job.Last().Err, ErrCrashed) {
				t.Errorf("%s: %+v", job.Name, job.Last())
			}
		}
	})
}
