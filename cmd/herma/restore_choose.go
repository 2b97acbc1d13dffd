package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"herma/internal/backup"
	"herma/internal/backup/archive"
	"herma/internal/backup/restore"
	"herma/internal/base/blob"
	"herma/internal/base/proctree"
	"herma/internal/hermes"
)

// restoreChosen restores an archive, a point, or what "latest" and --at stand for. The choice is nil for a named archive.
func (a *app) restoreChosen(
	ctx context.Context,
	options restore.Options,
	o restoreOptions,
) (*restore.Report, *backup.Choice, error) {
	name := options.Name
	if isArchiveName(name) && o.at.IsZero() && o.from == "" {
		report, err := a.restore(ctx, options, o)
		return report, nil, err
	}
	var downloads string
	if o.from != "" {
		var err error
		if downloads, err = backup.TempDir(a.store.Dir()); err != nil {
			return nil, nil, err
		}
		defer os.RemoveAll(downloads)
	}
	// Damage shows only when a blob is read, before anything is written. The next choice then passes over that blob.
	const mostTries = 10
	for tries := 1; ; tries++ {
		choice, err := a.choose(ctx, name, options, o, downloads)
		if err != nil {
			return nil, nil, err
		}
		a.sayChoice(choice)
		options.Name, options.Unpack = choice.Name, nil
		if choice.Point != nil {
			options.Unpack = choice.Point.Unpack
		}
		report, err := a.restore(ctx, options, o)
		if choice.Earlier != "" && errors.Is(err, archive.ErrDamaged) {
			err = fmt.Errorf("%w\nIf that happens again, restore the backup before it: %s", err, choice.Earlier)
		}
		if name != latest || !errors.Is(err, blob.ErrDamaged) || tries == mostTries {
			return report, choice, err
		}
		a.err.say("herma: %s", err)
	}
}

func (a *app) choose(
	ctx context.Context,
	name string,
	options restore.Options,
	o restoreOptions,
	downloads string,
) (*backup.Choice, error) {
	if name != latest {
		return a.choosePoint(name)
	}
	if o.from == "" {
		b, _, err := a.pointBackups()
		if err != nil {
			return nil, err
		}
		// A new, empty home has no past of its own to be confused with.
		files, _ := os.ReadDir(b.Home.Dir)
		other := backup.OnlyHomeWithPoints(b.Store)
		if len(files) == 0 && other != "" && other != b.Home.Dir && b.Status().Last == nil {
			a.err.say("%s is new, so the choice is among the backups of %s.", b.Home.Dir, other)
			b = a.backupsOf(hermes.At(other))
		}
		return b.Choose(o.at)
	}
	bar := a.newBar()
	defer bar.clear()
	from := backup.Uploads{
		URL:      o.from,
		Getenv:   a.getenv,
		Keys:     options.Keys,
		Progress: func(done, total int64) { bar.show("downloading", done, total) },
	}
	return backup.ChooseUploaded(ctx, from, o.at, filepath.Join(downloads, "generation"))
}

// finishIndexes completes the search indexes that restores have left.
func (a *app) finishIndexes(ctx context.Context) error {
	bar := a.newBar()
	defer bar.clear()
	err := restore.FinishIndexes(
		ctx,
		a.store.Dir(),
		func(ix restore.Indexing) { bar.show("indexing for search", ix.Done, ix.Total) },
	)
	if err != nil {
		return fmt.Errorf(
			"%w\nThe sessions are restored, and Hermes can run. "+
				"'herma up' or 'herma restore --finish-index' goes on with it",
			err,
		)
	}
	return nil
}

// indexInBackground leaves the indexes to a process that outlives this one.
func (a *app) indexInBackground() {
	self, err := os.Executable()
	if err == nil {
		err = proctree.Detach(exec.Command(self, "restore", "--finish-index"))
	}
	if err != nil {
		a.warn("the search index waits for 'herma up' or 'herma restore --finish-index': " + err.Error())
		a.err.say("Hermes may start now.")
		return
	}
	a.err.say("Hermes may start now. Its search index is being built in the background: 'herma status' shows how far it is.")
}

func (p *printer) indexing(all []restore.Indexing) {
	for _, ix := range all {
		text := fmt.Sprintf("the search index of %s is %d%% built", ix.Database, 100*ix.Done/max(1, ix.Total))
		switch {
		case ix.Problem != "":
			p.field("restore", p.paint(red, text+", and stopped: "+ix.Problem))
		case !ix.Running:
			p.field("restore", p.paint(yellow, text+", and waits for 'herma up' or 'herma restore --finish-index'"))
		default:
			p.field("restore", text)
		}
	}
}
