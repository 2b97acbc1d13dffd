package backup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/points"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/hermes/homefiles"
)

// A Choice is the point or the archive to restore.
type Choice struct {
	// Name is that of a point, or the path of an archive.
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Notes say what was passed over, and what is older than Created.
	Notes []string `json:"notes"`
	// Point is nil for an archive.
	Point *points.State `json:"-"`
	// Earlier is the archive before an uploaded one, whose damage shows only when it is restored. It may be empty.
	Earlier string `json:"-"`
}

// ChoosePoint returns the choice of one point, as it is.
func ChoosePoint(state *points.State) *Choice {
	c := &Choice{Name: state.Name(), Created: state.Manifest.Created, Point: state}
	for _, stale := range state.Stale {
		c.Notes = append(c.Notes, fmt.Sprintf("%s is older than the point: it %s", stale.Path, stale.Reason))
	}
	return c
}

// choosePoint returns the newest point that has all its blobs, or nil. Given a time, that is the newest until then.
// Without one, it comes with what a wipe took from it.
func choosePoint(folder points.Folder, at time.Time) (_ *Choice, notes []string, err error) {
	listed, err := folder.List()
	if err != nil {
		return nil, nil, err
	}
	reach, damaged := points.Reach{Folder: folder}, []string{}
	for _, l := range slices.Backward(listed) {
		if !at.IsZero() && l.Created.After(at) {
			continue
		}
		c, err := openChoice(&reach, l.Name, at)
		if points.IsDamage(err) {
			damaged = append(damaged, l.Name)
			notes = []string{fmt.Sprintf("passed over as damaged: %s (%v)", words.FirstOf(damaged, 3), err)}
		} else if c != nil || err != nil {
			return c, notes, err
		}
	}
	return nil, notes, nil
}

// openChoice returns nil for a point that is after the time, unless that is zero.
func openChoice(reach *points.Reach, name string, at time.Time) (*Choice, error) {
	state, err := reach.Open(name)
	if err != nil || !at.IsZero() && state.Manifest.Created.After(at) {
		return nil, err
	}
	if err := reach.Visit(state.Point); err != nil {
		return nil, err
	}
	if !at.IsZero() {
		c := ChoosePoint(state)
		for _, w := range state.Wipes {
			c.Notes = append(c.Notes, fmt.Sprintf("%s had been wiped by then: %s is from before that", w.Place, w.Before))
		}
		return c, nil
	}
	var notes []string
	var mendable []points.Loss
	for _, w := range state.Wipes {
		switch err := cmp.Or(lists.Map(w.Sources(), func(name string) error { return visit(reach, name) })...); {
		case err == nil:
			mendable = append(mendable, w)
		case homefiles.IsSessionDatabase(w.Place):
			return nil, fmt.Errorf("it is from after a wipe, and the point from before: %w", err)
		default:
			notes = append(notes, fmt.Sprintf("%s was wiped, and %s from before that is damaged or gone", w.Place, w.Before))
		}
	}
	state.Wipes = mendable
	state, more, err := state.Unwiped()
	if err != nil {
		return nil, err
	}
	c := ChoosePoint(state)
	c.Notes = slices.Concat(notes, more, c.Notes)
	return c, nil
}

// OnlyHomeWithPoints returns the folder of the one home that has points in the store, or "" if none or several have.
func OnlyHomeWithPoints(store string) (home string) {
	homes, _ := os.ReadDir(filepath.Join(store, "backups"))
	for _, dir := range homes {
		folder := points.Folder{Dir: filepath.Join(store, "backups", dir.Name(), "points")}
		listed, _ := folder.List() // a home whose points cannot be read is not offered
		for _, l := range slices.Backward(listed) {
			if p, err := folder.Load(l.Name); err == nil && home != "" {
				return ""
			} else if err == nil {
				home = p.Manifest.Home
				break
			}
		}
	}
	return home
}

// LatestPoint is Choose among the points alone.
func (b *Backups) LatestPoint() (*Choice, error) {
	c, notes, err := choosePoint(b.Points(), time.Time{})
	if c == nil {
		return nil, errors.Join(cmp.Or(err, fmt.Errorf("there is no good restore point of %s", b.Home.Dir)), noteErrors(notes))
	}
	c.Notes = append(notes, c.Notes...)
	return c, nil
}

// Choose returns the newest good point or archive of the home. Given a time, it is the newest until then. Without one,
// it is never the emptied state after a wipe.
func (b *Backups) Choose(at time.Time) (*Choice, error) {
	point, notes, err := choosePoint(b.Points(), at)
	if err != nil {
		return nil, err
	}
	var best *Info
	var since time.Time
	if point != nil {
		best = &Info{Path: point.Name, Created: point.Created, Contents: contentsOf(point.Point)}
		since = point.Created
		// The home may have been found unchanged since its newest point. No archive from before that holds more.
		newest, _ := b.Points().Newest() // the folder has just been listed
		isNewest := len(notes) == 0 && (at.IsZero() || point.Name == newest)
		if current := fsutil.ModTime(b.currentPath()); isNewest && point.Point.IsGood() && current.After(since) {
			since = current
		}
	}
	chosen, more := b.newestArchive(best, since, at)
	switch notes = append(notes, more...); {
	case chosen == nil && at.IsZero():
		none := fmt.Errorf("there is no good backup or restore point of %s: 'herma backup ls' lists what there is", b.Home.Dir)
		return nil, errors.Join(none, noteErrors(notes))
	case chosen == nil:
		return nil, fmt.Errorf("there is no good backup or restore point from before %s: 'herma backup ls' lists what there is",
			at.Local().Format(time.DateTime))
	case chosen != best:
		if !chosen.Contents.IncludesSecrets {
			notes = append(notes, b.whereSecretsAre(best, chosen.Created))
		}
		return &Choice{Name: chosen.Path, Created: chosen.Created, Notes: notes}, nil
	}
	point.Notes = append(notes, point.Notes...)
	return point, nil
}

const lacksSecrets = "it was made without secrets, so its keys are blank"

// whereSecretsAre names the newest good backup with secrets until a time. The point, which has them, may be nil.
func (b *Backups) whereSecretsAre(point *Info, until time.Time) string {
	holder := point
	for _, i := range b.wholeArchives() {
		isNewer := holder == nil || i.Created.After(holder.Created)
		hasEnv := i.Contents.size.Parts[".env"] > 0 || holder == nil // one from after a wipe has none
		if i.Contents.IncludesSecrets && isNewer && hasEnv && !i.Created.After(until) && b.cachedCheck(&i) == nil {
			holder = &i
		}
	}
	if holder == nil {
		return lacksSecrets + ", and no earlier backup has them"
	}
	return lacksSecrets + ". To bring them back, restore " + holder.Path + " too"
}

func noteErrors(notes []string) error { return errors.Join(lists.Map(notes, errors.New)...) }

// newestArchive returns the newest good archive between two times, or else best, which may be nil.
func (b *Backups) newestArchive(best *Info, since, until time.Time) (_ *Info, notes []string) {
	archives := slices.DeleteFunc(b.wholeArchives(), func(i Info) bool {
		return !i.Created.After(since) || !until.IsZero() && i.Created.After(until)
	})
	for {
		chosen, emptied := newestUnwiped(best, archives, until)
		if chosen != best {
			if err := b.cachedCheck(chosen); err != nil {
				damaged := chosen.Path
				notes = append(notes, fmt.Sprintf("passed over as damaged: %s (%v)", damaged, err))
				archives = slices.DeleteFunc(archives, func(i Info) bool { return i.Path == damaged })
				continue
			}
		}
		if len(emptied) > 0 {
			notes = append(notes, wipedAfter(emptied))
		}
		return chosen, notes
	}
}

// newestUnwiped returns the last of best and the archives after it that does not show a recent wipe, and those that follow it.
// Whoever asks for a time gets the last one, wiped or not.
func newestUnwiped(best *Info, archives []Info, at time.Time) (chosen *Info, emptied []Info) {
	chosen = best
	for i := range archives {
		isRecent := len(emptied) == 0 || archives[i].Created.Sub(emptied[0].Created) < lossMemory
		if chosen != nil && at.IsZero() && isRecent && isEmptied(chosen.Contents, archives[i].Contents) {
			emptied = append(emptied, archives[i])
		} else {
			chosen, emptied = &archives[i], nil
		}
	}
	return chosen, emptied
}

func wipedAfter(emptied []Info) string {
	return "the home was wiped after it. To add what was written since, restore " + emptied[len(emptied)-1].Path + " too"
}

// isEmptied reports whether a later backup has lost most of the messages, or all of several core files.
func isEmptied(before, after *Contents) bool {
	const several = 4
	gone := 0
	for _, part := range lost(before, after) {
		had, has := before.size.Parts[part], after.size.Parts[part]
		if _, name := homefiles.SplitProfile(part); name == sessionsPart && has*2 < had {
			return true
		}
		if has == 0 && smallSize(part) == 0 && !isConversation(part) {
			gone++
		}
	}
	return gone >= several
}
