package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/settings"
)

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

// surplusPoints returns those that are not kept of points that are sorted oldest first. All are kept for a day, the
// last of each hour for a week, and the others as the daily backups are.
func surplusPoints(listed []points.Listed, now time.Time, keep settings.Keep) (extra []points.Listed) {
	listed = slices.Clone(listed)
	slices.Reverse(listed)
	byCalendar := calendar(keep)(lists.Map(listed, func(l points.Listed) Info { return Info{Created: l.Created} }))
	hours := map[time.Time]bool{}
	for i, l := range listed {
		age, hour := now.Sub(l.Created), l.Created.Truncate(time.Hour)
		if isKept := l.IsPinned || byCalendar[i] || age < day || age < week && !hours[hour]; !isKept {
			extra = append(extra, l)
		}
		hours[hour] = true
	}
	return extra
}

// thin removes the surplus points, and frees the blobs that only they needed. A point that lacks a blob takes no place
// among those that stay.
func (s *Saver) thin(ctx context.Context, config settings.Backup) error {
	folder := s.Points()
	listed, err := folder.List()
	if err != nil || len(listed) == 0 {
		return err
	}
	reach := points.Reach{Folder: folder}
	var whole, extra []points.Listed
	for i, l := range listed {
		switch err := cmp.Or(ctx.Err(), visit(&reach, l.Name)); {
		case err == nil:
			whole = append(whole, l)
		case !points.IsDamage(err):
			return fmt.Errorf("no old point was removed: %w", err)
		case i == len(listed)-1:
			s.noteDamage(l.Name, err)
			s.forget() // the next point stores again what is lost
		case !l.IsPinned && s.Now().Sub(l.Created) > week:
			extra = append(extra, l)
		}
	}
	if config.KeepErr != nil || len(whole) == 0 {
		return nil
	}
	for _, l := range append(extra, surplusPoints(whole, s.Now(), config.Keep)...) {
		if err := os.Remove(folder.Path(l.Name)); err != nil {
			return err
		}
	}
	if err := fsutil.SyncDir(folder.Dir); err != nil { // or a crash could bring back a point without its blobs
		return err
	}
	// Only the saver adds to what its points need, so that is worked out before the other users of the store must wait.
	needed, err := s.needed()
	if err == nil {
		_, err = folder.Blobs.Keep(ctx, s.blobOwner(), func() (map[blob.Sum]bool, error) { return needed, nil })
	}
	return err
}

// needed returns the blobs of all points, and those that the saver has read for the next one.
func (s *Saver) needed() (map[blob.Sum]bool, error) {
	reach := points.Reach{Folder: s.Points()}
	listed, err := reach.List()
	for _, l := range listed {
		if fault := visit(&reach, l.Name); fault != nil && !points.IsDamage(fault) {
			return nil, fault
		}
	}
	needed := reach.Met()
	for _, known := range s.known {
		if known.mirror != nil {
			for _, sum := range known.mirror.Blobs() {
				needed[sum] = true
			}
		}
	}
	if s.held != nil {
		s.held = maps.Clone(needed)
	}
	return needed, err
}

func visit(reach *points.Reach, name string) error {
	p, err := reach.Load(name)
	if err != nil {
		return err
	}
	return reach.Visit(p)
}
