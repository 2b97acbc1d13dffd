package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/base/words"
	"herma/internal/settings"
)

const (
	// rollingPass is the time in which every old row is read again, and saved in a point.
	rollingPass = 55 * time.Minute
	mostSettles = 20
)

// After files were deleted, the home must lose no more for settleTime before a point is saved.
var settleTime = 500 * time.Millisecond

// A Saver saves the restore points of a home. It remembers what it has read, so that each point after its first costs
// only what has changed. It is for one goroutine at a time.
type Saver struct {
	*Backups
	// last is the newest point, or nil, and listedAt the time of the folder when it was known to be.
	last     *points.State
	listedAt time.Time
	// number is the highest that a point has, damaged or not.
	number int64
	// known has what was last read, by its name in a point.
	known map[string]*knownItem
	// held has the blobs that the store is known to keep for this home.
	held                map[blob.Sum]bool
	rolledAt, thinnedAt time.Time
	record              recordCopy
	// checkAt is when all blobs of the last point are next looked for.
	checkAt time.Time
	// damage is what the last point was found to lack, until the home has been stored anew.
	damage error
}

// Points is the folder of the home's restore points.
func (b *Backups) Points() points.Folder {
	return points.Folder{Dir: filepath.Join(b.dir(), "points"), Blobs: blob.Open(b.Store)}
}

func (b *Backups) blobOwner() string { return "points-" + filepath.Base(b.dir()) }

// Save saves a point if the home has changed, and otherwise returns nil. Once an hour it thins the older points.
func (s *Saver) Save(ctx context.Context, config settings.Backup) (p *points.Point, err error) {
	unlock, err := fsutil.Lock(ctx, filepath.Join(s.dir(), "points.lock"))
	if err == nil {
		defer unlock()
		p, err = s.save(ctx, config)
		if s.Now().Sub(s.thinnedAt).Abs() >= time.Hour { // also after a failure, since it may make room
			s.thinnedAt = s.Now()
			err = cmp.Or(err, s.thin(ctx, config))
		}
	}
	if ctx.Err() == nil {
		s.notePoints(func(state *pointsState) { state.Failure = s.failure(state.Failure, err) })
	}
	return p, err
}

func (s *Saver) save(ctx context.Context, config settings.Backup) (*points.Point, error) {
	s.checkLast()
	if err := s.findLast(); err != nil {
		return nil, err
	}
	if !fsutil.HasRoom(s.dir(), 0) {
		return nil, blob.ErrNoRoom
	}
	began := s.Now()
	o := &Options{Secrets: true, Exclude: config.Exclude, withoutStore: true}
	found, err := s.settledWalk(ctx, o)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, s.pinNewestAsGone()
	}
	batch, err := s.Points().Blobs.Begin(ctx, s.blobOwner())
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	r := &reading{Saver: s, ctx: ctx, options: o, plan: found, batch: batch, next: map[string]*knownItem{}}
	r.share = began.Sub(s.rolledAt).Abs().Seconds() / max(rollingPass-config.Every, time.Second).Seconds()
	state, err := r.readHome(config.IncludeHerma)
	// A damaged point must not stay the newest, even if the home is as in the one before it.
	isNew := err == nil && (s.last == nil || s.last.Number < s.number || !isSameState(state, s.last))
	if isNew {
		err = r.write(state)
	} else if err == nil {
		err = batch.Commit() // the next point may need what only a heartbeat changed
	}
	if err != nil {
		s.forget() // it has taken blobs for stored that are not
		return nil, err
	}
	s.known, s.rolledAt = r.next, began
	s.noteCurrent(began)
	if s.damage != nil {
		s.notePoints(func(state *pointsState) { state.Damage = s.failure(nil, s.damage) })
		s.damage = nil
	}
	if !isNew {
		return nil, nil
	}
	s.last, s.listedAt = state, fsutil.ModTime(s.Points().Dir)
	return state.Point, nil
}

// forget makes the next point read everything.
func (s *Saver) forget() { s.last, s.listedAt, s.known, s.held = nil, time.Time{}, nil, nil }

// checkLast makes the next point store everything again if the last one has lost a blob, since it would otherwise build
// on that. It looks for the pages of entries every time, and for all blobs in a small share of the time.
func (s *Saver) checkLast() {
	const idleFactor = 1000
	if s.last == nil {
		return
	}
	lacksPage := slices.ContainsFunc(s.last.Pages, func(sum blob.Sum) bool {
		_, isThere := s.last.Folder.Blobs.Size(sum)
		return !isThere
	})
	if !lacksPage && s.Now().Before(s.checkAt) {
		return
	}
	began, reach := time.Now(), points.Reach{Folder: s.Points()}
	if err := reach.Visit(s.last.Point); points.IsDamage(err) {
		s.noteDamage(s.last.Name(), err)
		s.forget()
	}
	s.checkAt = s.Now().Add(min(idleFactor*time.Since(began), time.Hour))
}

func (s *Saver) noteDamage(point string, err error) {
	s.damage = cmp.Or(s.damage, fmt.Errorf("%s: %w", point, err))
}

// findLast reads the newest point that can be read, unless the saver has it. Another herma may have saved one.
func (s *Saver) findLast() error {
	folder := s.Points()
	if s.last != nil && fsutil.ModTime(folder.Dir).Equal(s.listedAt) {
		return nil
	}
	listedAt := fsutil.ModTime(folder.Dir)
	listed, err := folder.List()
	if err != nil {
		return err
	}
	if s.last != nil && len(listed) > 0 && listed[len(listed)-1].Name == s.last.Name() {
		s.listedAt = listedAt
		return nil
	}
	s.forget()
	s.known, s.held, s.record, s.listedAt = map[string]*knownItem{}, map[blob.Sum]bool{}, recordCopy{}, listedAt
	for _, l := range slices.Backward(listed) {
		s.number = max(s.number, l.Number)
		last, err := folder.Open(l.Name)
		if points.IsDamage(err) {
			s.noteDamage(l.Name, err)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", folder.Path(l.Name), err)
		}
		s.last = last
		for _, e := range last.Entries {
			s.known[e.Path] = &knownItem{entry: e}
		}
		break
	}
	return nil
}

// settledWalk lists the home at a time when it is not being emptied. It returns nil for a home that is empty or gone.
func (s *Saver) settledWalk(ctx context.Context, o *Options) (found *plan, err error) {
	expected := make([]string, 0, len(s.known))
	for name := range s.known {
		if !archive.IsOwn(name) {
			expected = append(expected, name)
		}
	}
	for range mostSettles {
		if found, err = s.list(o); err != nil || len(found.items) == 0 {
			if !fsutil.Reachable(s.Home.Dir) {
				err = nil
			}
			return nil, err
		}
		present := make(map[string]bool, len(found.items))
		for _, it := range found.items {
			present[it.name] = true
		}
		before := len(expected)
		expected = slices.DeleteFunc(expected, func(name string) bool { return !present[name] })
		if len(expected) == before {
			break
		}
		if err := jobs.Sleep(ctx, settleTime); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func isSameState(a, b *points.State) bool {
	samePath := func(x, y Omission) bool { return x.Path == y.Path }
	return slices.EqualFunc(a.Stale, b.Stale, samePath) && slices.EqualFunc(a.Manifest.Missing, b.Manifest.Missing, samePath) &&
		slices.EqualFunc(a.Entries, b.Entries, func(x, y points.Entry) bool { return x.Path == y.Path && x.SameContent(&y) })
}

// write makes a state the newest point.
func (r *reading) write(state *points.State) (err error) {
	folder := r.Points()
	host, _ := os.Hostname() // only a hint
	m := &state.Manifest
	m.Created, m.Host, m.UserHome, m.Home, m.Profile = r.Now().UTC(), host, r.UserHome, r.Home.Dir, r.Home.Profile
	m.Secrets, m.Sessions, m.Excluded = true, true, r.plan.excluded
	r.number++
	state.Number = r.number
	contents := contentsOf(state)
	state.Files, state.Sessions, state.Messages = contents.Files, contents.Sessions, contents.Messages
	if state.Pages, err = points.PutEntries(r.put, state.Entries); err != nil {
		return err
	}
	state.Added = r.batch.Added()
	if err := r.batch.Commit(); err != nil {
		return err
	}
	if r.last != nil {
		wasGone := folder.Pinned(r.last.Name()) == pinnedAsGone
		points.Step{From: r.last, To: state, HasSession: r.hasSession, WasGone: wasGone}.NoteLosses()
		if err := r.pinEarlier(state, contents); err != nil {
			return err
		}
	}
	return folder.Save(state.Point)
}

// pinnedAsGone also tells the next point that the home was gone.
const pinnedAsGone = "the last before the whole home was gone"

// PinIfGone pins the newest point of a home that is gone or empty. No point is saved of such a home, and whatever takes
// its place, such as an older backup, may hold too much to look like a wipe.
func (b *Backups) PinIfGone() error {
	if files, err := os.ReadDir(b.Home.Dir); len(files) > 0 || fsutil.IgnoreMissing(err) != nil {
		return nil //nolint:nilerr // a home that cannot be read is not gone
	}
	return b.pinNewestAsGone()
}

func (b *Backups) pinNewestAsGone() error {
	folder := b.Points()
	newest, err := folder.Newest()
	if newest == "" || folder.Pinned(newest) == pinnedAsGone {
		return err
	}
	return folder.Pin(newest, pinnedAsGone)
}

// pinEarlier pins the points that must outlast a new one. Each keeps its first reason.
func (r *reading) pinEarlier(state *points.State, contents *Contents) (err error) {
	folder := r.Points()
	pin := func(name, reason string) {
		if reason != "" && folder.Pinned(name) == "" {
			err = cmp.Or(err, folder.Pin(name, reason))
		}
	}
	pin(r.last.Name(), r.reasonToPin(state, contents))
	for _, w := range state.Wipes {
		for _, name := range w.Holders() {
			pin(name, "it holds what a wipe took from "+w.Place)
		}
	}
	return err
}

// reasonToPin says why the last point must outlast a new one, wipes apart, or is "".
func (r *reading) reasonToPin(state *points.State, contents *Contents) string {
	hasPruned := slices.ContainsFunc(state.Entries, func(e points.Entry) bool {
		return e.HasImage() && e.Pruned > r.last.Find(e.Path).Pruned
	})
	parts := slices.DeleteFunc(
		lost(contentsOf(r.last), contents),
		func(part string) bool { return hasPruned && isConversation(part) },
	)
	switch {
	case len(parts) > 0:
		return "the last before the home lost some or all of its " + words.FirstOf(parts, 4)
	case r.hasNewDamage:
		return "the last before a database was found damaged"
	}
	return ""
}

func contentsOf(state *points.State) *Contents {
	var info Info
	info.describe(state.Listing())
	return info.Contents
}

// failure returns the failure to remember for an error. It is earlier if that says the same.
func (b *Backups) failure(earlier *Failure, err error) *Failure {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, blob.ErrNoRoom):
		err = fmt.Errorf("%w: free some space for %s", blob.ErrNoRoom, b.Store)
	}
	if earlier != nil && earlier.Message == err.Error() {
		return earlier
	}
	return &Failure{At: b.Now(), Message: err.Error()}
}
