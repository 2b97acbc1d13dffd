package update

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"herma/internal/backup/restore"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
)

// Rollback brings back what the last update lost or changed, and whatever has gone missing since. Run again, it
// tries only what it could not bring back the first time, unless the first rollback was undone.
func (u *Updater) Rollback(ctx context.Context) (*Outcome, error) {
	release, err := u.lock()
	if err != nil {
		return nil, err
	}
	defer release()
	r, err := u.load()
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, fmt.Errorf("there is no update of %s to roll back: "+
			"'herma backup ls' lists the backups that 'herma restore' takes", u.Home.Dir)
	}
	now, err := u.survey(ctx, r.Before)
	if err != nil {
		return nil, err
	}
	if !r.Finished {
		r.finish(now)
	}
	repeated := r.RolledBack != nil && !restore.WasUndone(r.RolledBack.UndoFolder)
	touched := r.toRollBack(now, repeated)
	restored := &restore.Report{Home: u.Home.Dir}
	if !repeated || len(touched) > 0 {
		if restored, err = u.restore(ctx, r, now, touched, repeated); err != nil {
			return nil, err
		}
	}
	o, _, err := u.compare(ctx, r)
	if err != nil {
		return nil, err
	}
	o.judgeRollback(restored, touched)
	o.Repeated, o.WayBack = repeated, r.wayBack(ctx, o.To)
	r.noteRollback(o, touched)
	if repeated {
		o.noteGoneSince(touched)
	}
	if r.Earlier != nil {
		o.OK = false
		if len(restored.Problems) == 0 {
			r = r.Earlier
		}
	}
	return o, u.save(r)
}

// toRollBack is the set of files that are to return to what the backup holds.
func (r *record) toRollBack(now *inventory, repeated bool) map[string]bool {
	names := r.Touched
	if repeated {
		names = r.RolledBack.Pending
	}
	touched := lists.Set(names)
	for name, was := range r.Before.Files {
		// A new Hermes may migrate its config only when it first starts.
		if is := now.Files[name]; !repeated && is != nil && is.Items[configVersion] != was.Items[configVersion] {
			touched[name] = true
		}
	}
	return touched
}

func (u *Updater) restore(
	ctx context.Context, r *record, now *inventory, touched map[string]bool, touchedOnly bool,
) (*restore.Report, error) {
	archive, err := os.Open(r.Backup)
	if err != nil {
		return nil, fmt.Errorf("the backup from before the update is gone: %w", err)
	}
	defer archive.Close()
	options := restore.Options{
		Target: restore.Target{Selection: hermes.Selection{Dir: u.Home.Dir}, Getenv: u.Getenv, Store: u.Store, Now: u.Now},
		Name:   r.Backup, Progress: u.Progress, Links: r.Before.Links, LostTables: r.LostTables,
		Touched: func(name string) bool { return touched[name] },
	}
	if touchedOnly {
		options.Only = slices.Sorted(maps.Keys(touched))
	}
	restored, err := restore.Run(ctx, archive, options)
	if err == nil && !touchedOnly {
		restored.Notes = append(restored.Notes, r.Before.revokeRights(u.Home.Dir, now)...)
	}
	return restored, err
}

// judgeRollback keeps as harm only what the rollback should have mended. What changed after the update was meant,
// and Hermes's code is for the user to bring back.
func (o *Outcome) judgeRollback(restored *restore.Report, touched map[string]bool) {
	o.Restored = restored
	o.OK = len(restored.Problems) == 0
	for i, d := range o.Differences {
		bothSidesKept := d.Area == "sessions" && homefiles.IsSessionDatabase(d.File) && d.Kind == Changed
		wasToMend := d.Area == "guard" || touched[d.File] && homefiles.Classify(d.File) != homefiles.Copy
		o.Differences[i].Harm = d.Harm && wasToMend && !bothSidesKept
		o.OK = o.OK && !o.Differences[i].Harm
	}
}

func (r *record) noteRollback(o *Outcome, touched map[string]bool) {
	state := &rolledBack{UndoFolder: o.Restored.Kept}
	if o.Repeated {
		state.UndoFolder = cmp.Or(r.RolledBack.UndoFolder, state.UndoFolder)
	}
	failed := len(o.Restored.Problems) > 0
	for _, d := range o.Differences {
		if d.lostData() || failed && touched[d.File] && !d.NotInBackup {
			state.Pending = lists.AppendNew(state.Pending, d.File)
		}
	}
	r.RolledBack = state
	r.Harmed = failed || len(state.Pending) > 0
}

// noteGoneSince names what a repeated rollback leaves out, because the user may have deleted it on purpose.
// Lost sessions fail the rollback all the same.
func (o *Outcome) noteGoneSince(retried map[string]bool) {
	for i, d := range o.Differences {
		if d.Kind == Changed || d.Harm || d.NotInBackup || d.Area == "hermes" || retried[d.File] {
			continue
		}
		o.GoneSince = append(o.GoneSince, d.File)
		if d.Area == "sessions" {
			o.Differences[i].Harm = true
			o.OK = false
		}
	}
}
