package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/lists"
	"herma/internal/base/s3"
	"herma/internal/base/words"
)

const (
	// An archive is named by its machine's local time, which is at most widestZone from UTC.
	widestZone = 14 * time.Hour
	// mostUnread ends the search among archives that do not open, as with a wrong key.
	mostUnread = 10
)

// Uploads says where uploaded points and archives lie, and what opens them.
type Uploads struct {
	URL      string
	Getenv   func(string) string
	Keys     archive.Keys
	Progress func(done, total int64)
}

// ChooseUploaded is Choose for the points and archives in a bucket. It downloads points into a folder, which the caller
// removes. Of an archive it reads only the manifest.
func ChooseUploaded(ctx context.Context, from Uploads, at time.Time, dir string) (*Choice, error) {
	point, notes, err := from.choosePoint(ctx, at, dir)
	if err != nil {
		return nil, err
	}
	listed, err := from.listArchives(ctx, at)
	var read []Info
	if err == nil {
		var unread []string
		read, unread, err = from.readRecent(ctx, listed, at)
		notes = append(notes, unread...)
	}
	switch {
	case errors.Is(err, context.Canceled), err != nil && point == nil && len(read) == 0:
		return nil, errors.Join(err, noteErrors(notes))
	case err != nil:
		notes = append(notes, fmt.Sprintf("not all uploaded backups could be compared with it: %v", err))
	case point == nil && len(read) == 0:
		return nil, errors.Join(from.noneError(at, notes), noteErrors(notes))
	}
	c, err := chooseAmong(point, read, listed, at)
	if err != nil {
		return nil, err
	}
	c.Notes = append(notes, c.Notes...)
	return c, nil
}

func (u Uploads) noneError(at time.Time, passedOver []string) error {
	switch {
	case len(passedOver) > 0:
		return fmt.Errorf("%s holds no backup or restore point that can be read", u.URL)
	case !at.IsZero():
		return fmt.Errorf("%s holds no backup or restore point from before %s", u.URL, at.Local().Format(time.DateTime))
	}
	return fmt.Errorf(
		"%s holds no restore points and no backups: give the address that backup.upload or backup.upload_points had",
		u.URL,
	)
}

// choosePoint returns nil if there is no whole point of that time.
func (u Uploads) choosePoint(ctx context.Context, at time.Time, dir string) (_ *Choice, notes []string, err error) {
	generations, err := points.ListUploads(ctx, u.URL, u.Getenv)
	if err != nil {
		return nil, nil, err
	}
	for i, g := range generations {
		// A generation begins with the newest point of its day, so the oldest may reach back further than its name.
		if !at.IsZero() && g.Started().After(at) && i < len(generations)-1 {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			return nil, nil, err
		}
		folder := points.Folder{Dir: filepath.Join(dir, "points"), Blobs: blob.Open(dir)}
		unread, err := g.Download(ctx, u.Keys, folder, u.Progress)
		if err != nil {
			return nil, nil, err
		}
		c, passed, err := choosePoint(folder, at)
		if notes = slices.Concat(notes, unread, passed); c != nil || err != nil {
			return c, notes, err
		}
	}
	return nil, notes, nil
}

// listArchives returns the objects that bear herma's names and may be from before a time, oldest first. Their Created
// is that of the name, read as UTC.
func (u Uploads) listArchives(ctx context.Context, at time.Time) (found []Info, err error) {
	const prefix = "hermes-"
	folder, err := s3.OpenFolder(u.URL, u.Getenv)
	if err != nil {
		return nil, err
	}
	listed, err := folder.ListSizes(ctx, prefix)
	for _, l := range listed {
		name := prefix + l.Name
		named, err := time.Parse(nameLayout, strings.Replace(strings.TrimSuffix(name, ".age"), ".partial.", ".", 1))
		if err == nil && (at.IsZero() || !named.After(at.Add(widestZone))) {
			found = append(found, Info{Path: folder.URL(name), Created: named, Size: l.Size})
		}
	}
	slices.SortStableFunc(found, byAge)
	return found, err
}

// readRecent describes the archives until a time, oldest first. It goes back from the newest that is whole only as far as
// it takes to notice a wipe. With an error it returns those that it has read.
func (u Uploads) readRecent(ctx context.Context, listed []Info, at time.Time) (read []Info, notes []string, err error) {
	defer func() { slices.SortStableFunc(read, byAge) }()
	var newest time.Time
	for _, i := range slices.Backward(listed) {
		body, err := s3.Open(ctx, i.Path, u.Getenv)
		if err != nil {
			return read, notes, err
		}
		m, err := archive.ReadManifest(body, u.Keys)
		_ = body.Close()
		if errors.Is(err, context.Canceled) {
			return nil, nil, err
		}
		if err != nil {
			if notes = append(notes, fmt.Sprintf("passed over %s: %v", i.Path, err)); len(notes) == mostUnread {
				return read, notes, fmt.Errorf("herma gave up after %d backups that do not open", mostUnread)
			}
			continue
		}
		if i.describe(m); !at.IsZero() && i.Created.After(at) {
			continue
		}
		if read = append(read, i); !i.lacksSome() {
			if newest = cmp.Or(newest, i.Created); newest.Sub(i.Created) > lossMemory {
				break
			}
		}
	}
	return read, notes, nil
}

func (i Info) lacksSome() bool { return i.Partial || i.Contents.NoSessions }

// isOfHome reports whether two backups are of one home. A container gets a new host name whenever it is made anew.
func (c *Contents) isOfHome(other *Contents) bool {
	return c.origin != "" && c.origin == other.origin || c.Host == other.Host && c.Home == other.Home
}

// chooseAmong chooses among a point, which may be nil, and the archives that were read. There is at least one of either.
func chooseAmong(point *Choice, read, listed []Info, at time.Time) (*Choice, error) {
	var best *Info
	if point != nil {
		best = &Info{Path: point.Name, Created: point.Created, Contents: contentsOf(point.Point)}
	}
	archives, notes, err := candidates(best, read)
	if err != nil {
		return nil, err
	}
	later := slices.DeleteFunc(slices.Clone(archives), func(i Info) bool { return best != nil && !i.Created.After(best.Created) })
	chosen, emptied := newestUnwiped(best, later, at)
	if len(emptied) > 0 {
		notes = append(notes, wipedAfter(emptied))
	}
	notes = append(notes, fullerThan(chosen, read, listed)...)
	if chosen == best {
		point.Notes = append(notes, point.Notes...)
		return point, nil
	}
	c := &Choice{Name: chosen.Path, Created: chosen.Created, Notes: append(notes, lacksOf(chosen, best, archives)...)}
	for _, i := range archives {
		if i.Created.Before(chosen.Created) {
			c.Earlier = i.Path
		}
	}
	return c, nil
}

// candidates leaves out the archives that lack something, unless nothing is whole, and those of another home than the
// point's. Without a point, it does not guess between homes that uploaded in the same days.
func candidates(point *Info, read []Info) (archives []Info, notes []string, err error) {
	archives = slices.DeleteFunc(slices.Clone(read), Info.lacksSome)
	if len(archives) == 0 && point == nil {
		archives = slices.Clone(read)
	}
	newest := point
	if newest == nil {
		newest = &archives[len(archives)-1]
	}
	if i := len(read) - 1; i >= 0 && read[i].lacksSome() && read[i].Created.After(newest.Created) {
		notes = append(notes, "passed over as partial: "+read[i].Path)
	}
	homes := []Info{*newest}
	for _, i := range slices.Backward(archives) {
		isKnown := slices.ContainsFunc(homes, func(h Info) bool { return h.Contents.isOfHome(i.Contents) })
		if !isKnown && newest.Created.Sub(i.Created) <= lossMemory {
			homes = append(homes, i)
		}
	}
	named := lists.Map(homes, func(i Info) string {
		c := i.Contents
		return fmt.Sprintf("%s  (%s on %s, %s)", i.Path, c.Home, c.Host, words.Plural(c.Sessions, "session"))
	})
	if point == nil && len(homes) > 1 {
		return nil, nil, errors.New("these are the last backups of several homes. Restore one by its address:\n  " +
			strings.Join(named, "\n  "))
	}
	for _, other := range named[1:] {
		notes = append(notes, "passed over as of another home: "+other)
	}
	isForeign := func(i Info) bool { return point != nil && !i.Contents.isOfHome(point.Contents) }
	return slices.DeleteFunc(archives, isForeign), notes, nil
}

// fullerThan names the last earlier archive that holds much more than the chosen one. Those that were not read are judged
// by their size, so that no wipe is too long ago to be named.
func fullerThan(chosen *Info, read, listed []Info) []string {
	for _, i := range slices.Backward(read) {
		before := i.Contents
		isAlike := before.sameChoices(chosen.Contents) || isEmptied(before, chosen.Contents)
		if parts := lost(before, chosen.Contents); parts != nil && isAlike && i.Created.Before(chosen.Created) {
			return []string{fmt.Sprintf("the home had lost some or all of its %s by then: %s is from before that",
				words.FirstOf(parts, 8), i.Path)}
		}
	}
	at := slices.IndexFunc(listed, func(i Info) bool { return i.Path == chosen.Path }) // a point has no size to compare
	for _, i := range slices.Backward(listed[:max(at, 0)]) {
		if i.Size > 2*chosen.Size {
			return []string{
				fmt.Sprintf("it has %s, and the earlier %s has %s: if the home was wiped in between, restore that too",
					words.ByteSize(chosen.Size), i.Path, words.ByteSize(i.Size)),
			}
		}
	}
	return nil
}

// lacksOf says what the chosen archive does not hold. The point may be nil.
func lacksOf(chosen, point *Info, archives []Info) (notes []string) {
	if chosen.lacksSome() {
		notes = append(notes, "it is partial, and no whole backup was found")
	}
	if excluded := chosen.Contents.Excluded; len(excluded) > 0 {
		notes = append(notes, "it was made without "+words.FirstOf(excluded, 8))
	}
	if chosen.Contents.IncludesSecrets {
		return notes
	}
	var remedy string
	if point != nil {
		remedy = ". To bring them back, restore with --at " + point.Created.Add(time.Second).Format(time.RFC3339) + " too"
	}
	for _, i := range archives {
		if i.Contents.IncludesSecrets && i.Created.Before(chosen.Created) {
			remedy = ". To bring them back, restore " + i.Path + " too"
		}
	}
	return append(notes, lacksSecrets+remedy)
}
