package daemon

import (
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"herma/internal/backup"
	"herma/internal/base/jobs"
	"herma/internal/settings"
)

const (
	// A timer set for tomorrow would stand still while a laptop sleeps.
	backupInterval = time.Minute
	backupRetry    = 30 * time.Minute
	// Each try after a partial backup writes a whole archive, and the cause seldom passes by itself.
	partialRetry  = 4 * time.Hour
	longestBackup = 20 * time.Hour
)

// Keeper keeps the daily backup of a home fresh.
type Keeper struct {
	Backups *backup.Backups
	// Done is told of each new backup and each failure.
	Done func(*backup.Result, error)

	// failure is remembered here too, since a full disk cannot record it.
	failure atomic.Pointer[backup.Failure]
}

// Status is how the home's backups stand.
func (k *Keeper) Status() *backup.Status {
	status := k.Backups.Status()
	if failure := k.failure.Load(); failure != nil {
		status.Failure = failure
	}
	return &status
}

// Job makes the daily backup when it is due.
func (k *Keeper) Job() *jobs.Job {
	return &jobs.Job{Name: "the daily backup", Do: k.Round, Every: backupInterval, Retry: backupRetry, Deadline: longestBackup}
}

// Round makes the day's backup if it is due. Done is told of a failure too.
func (k *Keeper) Round(ctx context.Context) error {
	result, err := k.Backups.Daily(ctx, settings.Load(k.Backups.Store).Backup)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	k.failure.Store(nil)
	if err != nil {
		k.failure.Store(&backup.Failure{At: k.Backups.Now(), Message: err.Error()})
	}
	if result != nil || err != nil {
		k.Done(result, err)
		debug.FreeOSMemory()
	}
	if _, partial := errors.AsType[*backup.PartialError](err); partial {
		return jobs.RetryAfter(partialRetry, err)
	}
	return err
}
