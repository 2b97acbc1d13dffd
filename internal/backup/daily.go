package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/store"
	"herma/internal/settings"
)

// Daily makes the day's backup, with secrets, unless it is made or the home has not changed. It then
// thins the older ones, and uploads the newest if that is still to do. Without a new backup the
// result is nil. It can come with an error, which is then the upload's or a *PartialError.
func (b *Backups) Daily(ctx context.Context, config settings.Backup) (r *Result, err error) {
	// Nothing is wrong if Hermes has yet to make its home.
	last := b.load()
	isNotSetUp := last.Daily.Path == "" && !fsutil.Exists(b.Home.Dir)
	if !config.Daily || isNotSetUp || b.isDone(last, config) {
		return nil, nil
	}
	err = b.locked(ctx, func() error {
		s := b.load()
		s.Daily.WantsUpload = s.wantsUpload(config)
		if !b.isFresh(s) {
			r, err = b.daily(ctx, config, s)
		}
		if err == nil && config.UploadErr != nil && s.Daily.WantsUpload {
			err = fmt.Errorf("the backup was not uploaded: %w", config.UploadErr)
		}
		if target := uploadTarget(config, s.Daily.Path); err == nil && target != "" && target != s.Daily.Uploaded {
			err = b.upload(ctx, config, s.Daily.Path, target)
			if err == nil {
				s.Daily.Uploaded = target
			}
		}
		if r != nil {
			err = errors.Join(r.Incomplete(), err)
		}
		if err == nil {
			s.Daily.Failure = nil
		} else if ctx.Err() == nil {
			s.Daily.Failure = &Failure{At: b.Now(), Message: err.Error()}
		}
		return cmp.Or(err, b.save(s))
	})
	return r, err
}

// isGood reports whether the newest daily backup lacks nothing and is as it was written.
func (b *Backups) isGood(s *state) bool {
	return !s.Daily.Partial && b.cachedCheck(s.dailyInfo()) == nil
}

// isFresh reports whether the home was found today to be as in a good daily backup.
func (b *Backups) isFresh(s *state) bool {
	now := b.Now()
	isToday := s.Daily.Checked.In(now.Location()).Format(time.DateOnly) == now.Format(time.DateOnly)
	return isToday && b.isGood(s) && b.emptiedDatabase(s) == ""
}

func (b *Backups) isDone(s *state, config settings.Backup) bool {
	isUploaded := config.UploadErr == nil && s.Daily.Uploaded == uploadTarget(config, s.Daily.Path)
	return b.isFresh(s) && s.Daily.Failure == nil && (isUploaded || !s.wantsUpload(config))
}

// wantsUpload reports whether the user counts on uploads. A mistake in the settings can hide where they go, so
// while there is one, an earlier upload counts too.
func (s *state) wantsUpload(config settings.Backup) bool {
	if config.UploadErr == nil {
		return config.Upload != ""
	}
	return config.Upload != "" || config.NamesBucket || s.Daily.WantsUpload || s.Daily.Uploaded != ""
}

func (b *Backups) daily(ctx context.Context, config settings.Backup, s *state) (r *Result, err error) {
	o := &Options{
		Secrets: true,
		Own:     config.IncludeHerma,
		Exclude: config.Exclude,
		Output:  filepath.Join(b.dir(), dailyFolder) + string(filepath.Separator),
	}
	p, err := b.walk(o)
	if err != nil {
		return nil, err
	}
	// The stamp is taken before the backup, so a change in between costs one more backup and is never missed.
	stamp := p.stamp()
	if o.Own {
		stamp += fmt.Sprint(
			store.New(b.Store).ChangedAt().UnixNano(),
			fsutil.ModTime(filepath.Join(b.Store, "config.yaml")).UnixNano(),
		)
	}
	if stamp != s.Daily.Stamp || !b.isGood(s) || len(p.missing) > 0 {
		if r, err = b.create(ctx, o, p); err != nil {
			return nil, err
		}
		r.Daily = true
		r.warnIfEmptied(b, s)
		// The check comes before thinning, which may remove that backup.
		if err := b.cachedCheck(s.dailyInfo()); err != nil && s.Daily.Path != "" && s.Daily.Path != r.Path {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the daily backup before it, %s, is damaged: %v", s.Daily.Path, err))
			s.Problems[s.Daily.Path] = err.Error()
		}
		if config.KeepErr == nil {
			r.thin(ctx, b, calendar(config.Keep), "")
		}
		if warning := r.linksWarning(); warning != "" { // nobody reads the summary of a daily backup
			r.Warnings = append(r.Warnings, warning)
		}
		b.note(ctx, s, r, r.Incomplete())
		s.Daily.Path, s.Daily.Stamp, s.Daily.Uploaded = r.Path, stamp, ""
		s.Daily.Size, s.Daily.Checksum, s.Daily.Partial = r.Size, r.Checksum, r.Partial
	}
	s.Daily.Checked = b.Now()
	s.Failure = nil
	return r, nil
}

// linksWarning names the folders that are part of the home through a link and are not in the backup, or is "".
func (r *Result) linksWarning() string {
	var folders []string
	for _, place := range r.Outside {
		name, isLink := strings.CutPrefix(place.From, linkPrefix)
		if isLink && fsutil.IsDir(filepath.Join(r.Contents.Home, name)) {
			folders = append(folders, fmt.Sprintf("%s (%s)", place.Path, place.From))
		}
	}
	if len(folders) == 0 {
		return ""
	}
	return "the backup does not include " + words.FirstOf(folders, 8)
}

func uploadTarget(config settings.Backup, path string) string {
	if config.Upload == "" {
		return ""
	}
	target := strings.TrimSuffix(config.Upload, "/") + "/" + filepath.Base(path)
	if config.Encrypt {
		target += ".age"
	}
	return target
}

// DailyAnew is Daily, and uploads the backup even if that was done: the bucket or the keys may have changed since.
// It returns the address of the upload, if there is one.
func (b *Backups) DailyAnew(ctx context.Context, config settings.Backup) (uploaded string, err error) {
	err = b.locked(ctx, func() error {
		s := b.load()
		s.Daily.Uploaded = ""
		return b.save(s)
	})
	if err == nil {
		_, err = b.Daily(ctx, config)
	}
	return b.load().Daily.Uploaded, err
}

func (b *Backups) upload(ctx context.Context, config settings.Backup, path, target string) (err error) {
	var recipients []age.Recipient
	if config.Encrypt {
		if recipients, err = b.uploadRecipients(config); err != nil {
			return fmt.Errorf("the backup was not uploaded, because %w", err)
		}
	}
	_, err = b.deliver(ctx, target, func(out io.Writer) error {
		return archive.Encrypt(out, recipients, func(plain io.Writer) error { return fsutil.CopyTo(plain, path) })
	})
	return err
}

func (b *Backups) uploadRecipients(config settings.Backup) ([]age.Recipient, error) {
	if len(config.Recipients) > 0 {
		return config.Recipients, nil
	}
	recipient, err := age.NewScryptRecipient(b.Getenv("HERMA_PASSPHRASE"))
	if err != nil {
		return nil, errors.New(
			"there is nothing to encrypt it with: set backup.recipients in herma's config.yaml, or HERMA_PASSPHRASE",
		)
	}
	return []age.Recipient{recipient}, nil
}
