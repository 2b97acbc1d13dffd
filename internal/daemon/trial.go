package daemon

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"herma/internal/backup"
	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/hermes"
	"herma/internal/settings"
)

// TryRestore saves a restore point, restores it into a scratch folder, and returns its name. If points are off, it
// restores the latest archive. A point that lacks something fails.
func TryRestore(ctx context.Context, b *backup.Backups) (name string, err error) {
	if config := settings.Load(b.Store).Backup; config.Every > 0 {
		if _, err := NewPointKeeper(b, nil).save(ctx, config); err != nil {
			return "", err
		}
		if name, err = b.ProveNow(ctx, pointRestorer(b)); name == "" {
			err = cmp.Or(err, errors.New("no restore point was saved"))
		}
		if status := b.Status().Points; err == nil && status != nil && status.Last != nil && status.Last.Trouble() != "" {
			err = errors.New(status.Last.Name + " " + status.Last.Trouble())
		}
		return name, err
	}
	last := b.Status().Last
	if last == nil {
		return "", errors.New("there is no backup")
	}
	file, err := os.Open(last.Path)
	if err != nil {
		return last.Path, err
	}
	defer file.Close()
	return last.Path, b.InScratch(ctx, last.Size, func(home, store string) error {
		return restoreInto(ctx, b, file, restore.Options{Name: last.Path}, home, store)
	})
}

func pointRestorer(b *backup.Backups) backup.Restorer {
	return func(ctx context.Context, state *points.State, home, store string) error {
		return restoreInto(ctx, b, nil, restore.Options{Name: state.Name(), Unpack: state.Unpack}, home, store)
	}
}

func restoreInto(ctx context.Context, b *backup.Backups, archive io.Reader, o restore.Options, home, store string) error {
	o.Target = restore.Target{Selection: hermes.Selection{Dir: home}, Getenv: b.Getenv, Store: store, Now: b.Now}
	o.IndexLater = true
	report, err := restore.Run(ctx, archive, o)
	if err == nil && len(report.Problems) > 0 {
		err = errors.New(strings.Join(report.Problems, "; "))
	}
	return err
}
