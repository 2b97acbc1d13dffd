package daemon

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"herma/internal/backup"
	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/base/jobs"
	"herma/internal/settings"
)

const (
	// settingsPoll is how soon a change to the settings takes effect, and how often a long interval is looked at.
	settingsPoll = 5 * time.Second
	// A point that failed is tried again after the interval, and at the latest after pointRetry.
	pointRetry   = time.Minute
	uploadRetry  = 10 * time.Second
	longestPoint = 4 * time.Hour
)

// PointKeeper saves, proves and uploads the restore points of a home.
type PointKeeper struct {
	Backups *backup.Backups
	// Failed is told of each new failure.
	Failed func(error)

	saver    *backup.Saver
	uploader *backup.PointUploader
	// savedAt is when the last round began that worked.
	savedAt time.Time
}

// NewPointKeeper returns the keeper of a home's points. It does nothing while the settings ask for none.
func NewPointKeeper(b *backup.Backups, failed func(error)) *PointKeeper {
	return &PointKeeper{Backups: b, Failed: failed, saver: &backup.Saver{Backups: b}, uploader: &backup.PointUploader{Backups: b}}
}

func (k *PointKeeper) config() settings.Backup { return settings.Load(k.Backups.Store).Backup }

// Jobs are apart, so that neither a slow bucket nor a trial restore holds up a point.
func (k *PointKeeper) Jobs() []*jobs.Job {
	uploading := k.job("the upload of restore points", k.upload)
	uploading.Every, uploading.Retry, uploading.MaxRetry = time.Minute, uploadRetry, 10*time.Minute
	proving := k.job("the trial restore", k.prove)
	proving.Every = time.Minute
	saving := k.job("the restore point", func(ctx context.Context) error {
		config, began := k.config(), time.Now().Round(0) // by the wall clock, which goes on while a laptop sleeps
		if config.Every == 0 || began.Sub(k.savedAt).Abs() < config.Every {
			return nil
		}
		p, err := k.save(ctx, config)
		if err != nil {
			return jobs.RetryAfter(min(config.Every, pointRetry), err)
		}
		if k.savedAt.IsZero() {
			debug.FreeOSMemory() // the first point reads everything
			proving.Wake()
		}
		if k.savedAt = began; p != nil && uploading.Last().Err == nil {
			uploading.Wake()
		}
		return nil
	})
	saving.Retry = pointRetry
	saving.Pause = func() time.Duration {
		if every := k.config().Every; every > 0 {
			return min(time.Until(k.savedAt.Add(every)), settingsPoll)
		}
		return settingsPoll
	}
	return []*jobs.Job{saving, uploading, proving}
}

// job returns one whose failures are told when they begin or change.
func (k *PointKeeper) job(name string, do func(context.Context) error) *jobs.Job {
	var told string
	return &jobs.Job{Name: name, Deadline: longestPoint, Do: func(ctx context.Context) error {
		err := do(ctx)
		if err == nil {
			told = ""
		} else if ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			k.Failed(fmt.Errorf("%s failed: %w", name, err))
		}
		return err
	}}
}

// Round does once what the jobs do.
func (k *PointKeeper) Round(ctx context.Context) (ok bool) {
	save := func(ctx context.Context) (err error) {
		if config := k.config(); config.Every > 0 {
			_, err = k.save(ctx, config)
		}
		return err
	}
	return cmp.Or(k.job("the restore point", save).Do(ctx), k.job("the upload of restore points", k.upload).Do(ctx),
		k.job("the trial restore", k.prove).Do(ctx)) == nil
}

func (k *PointKeeper) save(ctx context.Context, config settings.Backup) (*points.Point, error) {
	release, err := restore.Between(ctx, k.Backups.Store)
	if err == nil { // without room for the lock there is none for a restore, and Save tells of it
		defer release()
	}
	return k.saver.Save(ctx, config)
}

func (k *PointKeeper) upload(ctx context.Context) error {
	if config := k.config(); config.Every > 0 || config.UploadErr != nil {
		return k.uploader.Upload(ctx, config)
	}
	return nil
}

func (k *PointKeeper) prove(ctx context.Context) error {
	if k.config().Every == 0 {
		return nil
	}
	tried, err := k.Backups.Prove(ctx, pointRestorer(k.Backups))
	if tried {
		debug.FreeOSMemory()
	}
	return err
}

// indexingJob finishes the search indexes that a restore left, if the herma that was doing so has ended.
func indexingJob(store string) *jobs.Job {
	return &jobs.Job{
		Name: "the search index of a restored database", Every: settingsPoll, Retry: time.Minute, MaxRetry: time.Hour,
		Do: func(ctx context.Context) error { return restore.FinishIndexes(ctx, store, func(restore.Indexing) {}) },
	}
}
