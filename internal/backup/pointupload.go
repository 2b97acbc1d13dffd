package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/s3"
	"herma/internal/settings"
)

// A PointUploader keeps the newest point of a home in a bucket. It is for one goroutine at a time.
type PointUploader struct {
	*Backups
	uploader *points.Uploader
	// checkedAt is when the bucket was last found to have all of the generation.
	checkedAt time.Time
}

// Upload sends the newest point, unless the bucket has it. Each week begins a generation, even if nothing has changed,
// so that the bucket's lifecycle rule never takes the only copy.
func (u *PointUploader) Upload(ctx context.Context, config settings.Backup) error {
	isWanted := config.UploadPoints != "" || config.UploadErr != nil && u.loadPoints().Upload.Home != ""
	if !isWanted {
		return nil
	}
	err := config.UploadErr
	if err == nil {
		err = u.uploadNewest(ctx, config)
	}
	if err != nil {
		u.uploader = nil
	}
	if ctx.Err() == nil {
		u.notePoints(func(s *pointsState) { s.Upload.Failure = u.failure(s.Upload.Failure, err) })
	}
	return err
}

func (u *PointUploader) uploadNewest(ctx context.Context, config settings.Backup) error {
	unlock, err := fsutil.Lock(ctx, filepath.Join(u.dir(), "upload.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	newest, err := u.Points().Newest()
	if newest == "" {
		return err
	}
	if err := u.chooseGeneration(ctx, config); err != nil {
		return err
	}
	if newest == u.uploader.Last {
		return nil
	}
	p, err := u.Points().Load(newest)
	if err == nil {
		err = u.uploader.Upload(ctx, p)
	}
	u.notePoints(func(s *pointsState) {
		if s.Upload.Generation = u.uploader.Generation; err == nil {
			s.Upload.At = u.Now()
		}
	})
	return err
}

// chooseGeneration goes on with the last generation if it is of this week and these settings, and still whole.
func (u *PointUploader) chooseGeneration(ctx context.Context, config settings.Backup) error {
	bucket, err := s3.OpenFolder(config.UploadPoints, u.Getenv)
	if err != nil {
		return err
	}
	saved, now := u.loadPoints().Upload, u.Now()
	g, hash := saved.Generation, blob.Of(fmt.Append(nil, config.UploadPoints, config.Recipients)).String()
	weekOf := func(t time.Time) string { return fmt.Sprint(t.UTC().ISOWeek()) }
	goesOn := saved.Settings == hash && weekOf(g.Started) == weekOf(now)
	if goesOn && (u.uploader == nil || now.Sub(u.checkedAt).Abs() >= time.Hour) {
		if goesOn, err = g.IsWhole(ctx, bucket); err != nil {
			return err
		}
		u.checkedAt = now
	}
	if !goesOn {
		recipients, err := u.uploadRecipients(config)
		if err != nil {
			return err
		}
		if saved.Home == "" {
			saved.Home = u.Home.Profile + "-" + strings.ToLower(rand.Text()[:8])
		}
		if g, err = points.StartGeneration(ctx, bucket, saved.Home, now, recipients); err != nil {
			return err
		}
		u.notePoints(func(s *pointsState) { s.Upload.Home, s.Upload.Settings, s.Upload.Generation = saved.Home, hash, g })
		u.checkedAt = now
	}
	if u.uploader == nil || u.uploader.Name != g.Name || u.uploader.Packs != g.Packs { // another herma may have added to it
		u.uploader = u.Points().NewUploader(bucket, g)
	}
	return nil
}
