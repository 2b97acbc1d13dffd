package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup"
	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/hermes"
)

const (
	// latest names the newest good point or archive.
	latest       = "latest"
	turnOnPoints = "put 'backup: {every: 1m}' into herma's config.yaml, and leave 'herma up' running"
)

// isArchiveName reports whether a name is neither that of a point nor "latest". A file that is an archive always is.
func isArchiveName(name string) bool {
	return name != latest && !strings.HasSuffix(name, points.Suffix) || restore.IsArchive(name)
}

// pointBackups are the backups that hold the points of the chosen home. For a profile without its own they are the
// root's, and prefix is the profile's folder in them. The home need not exist.
func (a *app) pointBackups() (b *backup.Backups, prefix string, err error) {
	if a.storeErr != nil {
		return nil, "", a.storeErr
	}
	homes, err := hermes.FindAll(hermes.Selection{Dir: a.selection.Dir}, a.getenv)
	if len(homes) == 0 {
		return nil, "", err
	}
	home, root := homes[0], hermes.At(homes[0].Root())
	if name := strings.ToLower(strings.TrimSpace(a.selection.Profile)); name == "default" {
		home = root
	} else if name != "" {
		home = hermes.At(filepath.Join(root.Dir, "profiles", name))
	}
	if b = a.backupsOf(home); home.Dir == root.Dir || fsutil.IsDir(b.Points().Dir) {
		return b, "", nil
	}
	if ofRoot := a.backupsOf(root); fsutil.IsDir(ofRoot.Points().Dir) || b.Status().Last == nil {
		return ofRoot, "profiles/" + home.Profile, nil
	}
	return b, "", nil
}

// openPoint opens a point of the chosen home by its name, or one of any home by its path.
func (a *app) openPoint(name string) (*points.State, error) {
	b, _, err := a.pointBackups()
	if err != nil {
		return nil, err
	}
	folder := b.Points()
	if fsutil.IsFile(name) {
		folder = points.Folder{Dir: filepath.Dir(name), Blobs: blob.Open(b.Store)}
	} else if others, _ := filepath.Glob(filepath.Join(b.Store, "backups", "*", "points", name)); len(others) == 1 {
		folder.Dir = filepath.Dir(others[0])
	}
	state, err := folder.Open(name)
	if !fsutil.Exists(folder.Path(name)) {
		return nil, fmt.Errorf("%s: %w ('herma backup ls --points' lists the restore points)", name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return state, nil
}

// choosePoint opens a point by its name, or the latest.
func (a *app) choosePoint(name string) (*backup.Choice, error) {
	if name != latest {
		state, err := a.openPoint(name)
		if err != nil {
			return nil, err
		}
		return backup.ChoosePoint(state), nil
	}
	b, _, err := a.pointBackups()
	if err != nil {
		return nil, err
	}
	return b.LatestPoint()
}

// sayChoice tells what herma chose, before it is used.
func (a *app) sayChoice(c *backup.Choice) {
	kind := "the backup"
	if c.Point != nil {
		kind = "the restore point"
	}
	a.err.say("Chose %s %s, of %s.", kind, c.Name, c.Created.Local().Format(time.DateTime))
	sayEach(a.err, "herma: %s", c.Notes)
}

func (a *app) listPoints(b *backup.Backups) error {
	found, err := b.ListPoints(interruptible(), false)
	if a.json {
		return cmp.Or(a.out.json(found), err)
	}
	if len(found) == 0 {
		a.err.say("There is no restore point yet: %s.", turnOnPoints)
		return err
	}
	a.out.points(found)
	return err
}

// showSomePoints lists the newest points and the pinned ones, below the archives.
func (a *app) showSomePoints(found []backup.PointInfo) {
	const newest = 5
	shown := slices.Clone(found[:min(newest, len(found))])
	for _, p := range found[len(shown):] {
		if p.Pinned != "" {
			shown = append(shown, p)
		}
	}
	a.out.points(shown)
	if more := len(found) - len(shown); more > 0 {
		a.out.lineIn(dim, fmt.Sprintf("and %s more, back to %s: herma backup ls --points", words.Grouped(more),
			minute(found[len(found)-1].Created)))
	}
}

func (p *printer) points(found []backup.PointInfo) {
	rows := make([][]any, len(found))
	for i, info := range found {
		var notes []string
		if info.Problem != "" {
			notes = append(notes, "damaged")
		}
		if len(info.Stale)+len(info.Missing) > 0 {
			notes = append(notes, "partial")
		}
		if len(info.Wiped) > 0 {
			notes = append(notes, "after a wipe")
		}
		if info.Pinned != "" {
			notes = append(notes, "pinned: "+info.Pinned)
		}
		rows[i] = []any{
			info.Created.Local().Format(time.DateTime), words.ByteSize(info.Added), words.Grouped(info.Sessions), info.Name,
			strings.Join(notes, ", "),
		}
	}
	p.table([]string{"SAVED", ">ADDED", ">SESSIONS", "RESTORE POINT", ""}, rows)
}

// verifyPoints reads every blob of every point.
func (a *app) verifyPoints(ctx context.Context) error {
	b, _, err := a.pointBackups()
	if err != nil {
		return err
	}
	found, err := b.ListPoints(ctx, true)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errors.New("there is no restore point to verify: " + turnOnPoints)
	}
	damaged := slices.DeleteFunc(slices.Clone(found), func(p backup.PointInfo) bool { return p.Problem == "" })
	verdict := map[string]any{"ok": len(damaged) == 0, "points": len(found), "damaged": damaged}
	return a.result(verdict, len(damaged) == 0, func() {
		for _, p := range damaged {
			a.out.line("%s %s: %s", a.out.paint(red, "damaged"), p.Name, p.Problem)
		}
		if len(damaged) == 0 {
			a.out.line("%s every hash of %s", a.out.paint(green, "ok"), words.Plural(len(found), "restore point"))
		}
	})
}

func (p *printer) pointsStatus(s *backup.PointsStatus, now time.Time) {
	failed := func(what string, f *backup.Failure) {
		if f != nil {
			p.field("", p.paint(red, what+" failed "+minute(f.At)+": "+f.Message))
		}
	}
	if s.Last == nil {
		p.field("points", "none yet: 'herma up' saves them")
		failed("saving one", s.Failure)
		return
	}
	second := func(t time.Time) string { return t.Local().Format(time.DateTime) }
	p.field("points", fmt.Sprintf("%s, the last of %s; home last compared %s", words.Grouped(s.Count), second(s.Last.Created),
		second(s.CurrentAt)))
	if s.Every == 0 {
		p.field("", p.paint(yellow, "no more are saved: backup.every is not set"))
	} else if s.IsLate(now) {
		p.field("", p.paint(yellow, "none has been saved since: is 'herma up' running?"))
	}
	if trouble := s.Last.Trouble(); trouble != "" {
		p.field("", p.paint(red, "the last one "+trouble))
	}
	if len(s.Last.Wiped) > 0 {
		p.field("", p.paint(yellow, "wiped: "+firstFew(s.Last.Wiped)+". 'herma restore latest' brings that back"))
	}
	failed("saving one", s.Failure)
	if !s.UploadedAt.IsZero() {
		p.field("", "last uploaded "+second(s.UploadedAt))
	}
	failed("the upload", s.UploadFailure)
	if !s.Proof.At.IsZero() {
		p.field("", "a restore was last proven "+minute(s.Proof.At))
	} else if s.Every > 0 {
		p.field("", "no restore has been proven yet")
	}
	failed("the trial restore", s.Proof.Failure)
}
