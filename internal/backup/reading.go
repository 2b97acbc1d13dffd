package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

// A knownItem is what a saver has read of one thing in the home.
type knownItem struct {
	entry points.Entry
	// stamp is that of the file before it was read, or "" if it may have changed since without showing it.
	stamp string
	// mirror follows a session database, unless that has to be copied by its pages.
	mirror *dbcopy.Mirror
	// A database that could not be read, for this fault, is left alone until retryAt.
	fault   error
	retryAt time.Time
}

// A reading turns the items of a walk into the entries of a point.
type reading struct {
	*Saver
	ctx     context.Context
	options *Options
	plan    *plan
	batch   *blob.Batch
	// share is the part of the rolling pass that is due.
	share float64
	state points.State
	// next becomes the saver's known.
	next map[string]*knownItem
	// hasNewDamage says that a database is damaged which the last point could read.
	hasNewDamage bool
	// putErr is a failure to store, which costs the whole point.
	putErr error
}

func (r *reading) put(data []byte) (sum blob.Sum, err error) {
	sum = blob.Of(data)
	if r.held[sum] {
		if _, isThere := r.state.Folder.Blobs.Size(sum); isThere {
			return sum, nil
		}
	}
	if _, err = r.batch.Put(data); err == nil {
		r.held[sum] = true
	}
	r.putErr = cmp.Or(r.putErr, err)
	return sum, err
}

func (r *reading) readHome(withOwn bool) (*points.State, error) {
	r.state = points.State{Point: &points.Point{}, Folder: r.Points()}
	err := r.readItems(r.plan.items)
	if err == nil && withOwn {
		err = r.readOwn()
	} else {
		r.record = recordCopy{}
	}
	for _, lack := range r.plan.missing {
		r.keepUnread(lack)
	}
	for _, name := range r.plan.vanished { // the next walk tells whether it is gone for good
		r.carry(name)
	}
	slices.SortFunc(r.state.Entries, func(a, b points.Entry) int { return strings.Compare(a.Path, b.Path) })
	return &r.state, err
}

func (r *reading) readItems(items []item) error {
	for _, it := range items {
		// The walk lists a link that leads nowhere and names it as missing. What lay behind it stays in the point.
		isMissing := slices.ContainsFunc(r.plan.missing, func(lack Omission) bool { return lack.Path == it.name })
		if r.isSideFile(it.name) || r.isPassing(it) || isMissing && !it.info.IsDir() {
			continue
		}
		known := cmp.Or(r.known[it.name], &knownItem{})
		err := r.read(it, known)
		if failure := cmp.Or(r.ctx.Err(), r.putErr); failure != nil {
			return failure
		}
		if err != nil {
			r.known[it.name] = known
			isStale := func(o Omission) bool { return o.Path == it.name }
			if (sqlite.IsDamage(err) || errors.Is(err, sqlite.ErrNotSQLite)) && known.entry.Database != nil {
				r.hasNewDamage = r.hasNewDamage || !slices.ContainsFunc(r.last.Stale, isStale)
			}
			r.plan.noteUnread(it.name, err, r.options)
			continue
		}
		r.add(it.name, known)
	}
	return nil
}

func (r *reading) add(name string, known *knownItem) {
	r.next[name] = known
	r.state.Entries = append(r.state.Entries, known.entry)
}

// isPassing reports whether an item is a new temporary file, such as Hermes writes for each heartbeat and then renames.
// One that stays is saved like any other.
func (r *reading) isPassing(it item) bool {
	const lifetime = time.Minute
	name := path.Base(it.name)
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp") && !it.info.IsDir() && r.known[it.name] == nil &&
		time.Since(it.info.ModTime()).Abs() < lifetime
}

func (r *reading) isSideFile(name string) bool {
	return slices.ContainsFunc(sqlite.SideSuffixes, func(suffix string) bool {
		database, ok := strings.CutSuffix(name, suffix)
		return ok && r.next[database] != nil && r.next[database].entry.Database != nil
	})
}

// keepUnread takes what cannot be read as it was last seen, so that a fault never makes a point hold less.
func (r *reading) keepUnread(lack Omission) {
	if r.carry(lack.Path) {
		r.state.Stale = append(r.state.Stale, lack)
	} else {
		r.state.Manifest.Missing = append(r.state.Manifest.Missing, lack)
	}
}

// carry adds what is known of a file or a folder and was not read this time, and reports whether there was any.
func (r *reading) carry(top string) (found bool) {
	for name, known := range r.known {
		if isBelow := name == top || strings.HasPrefix(name, top+"/"); isBelow && r.next[name] == nil {
			r.next[name] = known
			if known.entry.Type != "" {
				r.add(name, known)
				found = true
			}
		}
	}
	return found
}

// read brings what is known of an item up to date. After an error its entry is as before.
func (r *reading) read(it item, known *knownItem) (err error) {
	e := points.Entry{
		Entry: archive.Entry{Path: it.name, Type: archive.File, Mode: it.info.Mode().Perm(), ModTime: it.info.ModTime().UTC()},
	}
	stamp := fsutil.StampOf(it.info)
	switch {
	case it.info.IsDir():
		e.Type = archive.Dir
	case it.info.Mode().Type() == fs.ModeSymlink:
		e.Type = archive.Symlink
		e.Link, err = os.Readlink(it.path)
	case known.mirror != nil && it.info.Size() > 0:
		stamp, err = "", r.readDatabase(it, known, &e)
	default:
		if known.entry.Database != nil {
			stamp = databaseStamp(it.path, stamp)
		}
		if stamp != "" && stamp == known.stamp {
			return nil
		}
		err = r.readFile(it, known, &e)
	}
	if err == nil {
		known.entry, known.stamp = e, stamp
		if !e.HasImage() {
			known.mirror = nil
		}
	}
	return err
}

// databaseStamp adds the log of a database to the stamp of its file.
func databaseStamp(path, stamp string) string {
	if state, isStill := statedb.State(path, time.Now()); isStill && stamp != "" {
		return stamp + state
	}
	return ""
}

func (r *reading) readFile(it item, known *knownItem, e *points.Entry) error {
	f, err := os.Open(it.path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, name := homefiles.SplitProfile(it.name)
	isJobs, isMemories := name == "cron/jobs.json", name == "memories/MEMORY.md" || name == "memories/USER.md"
	switch isDatabase := sqlite.IsDatabase(f) && !homefiles.IsQuarantined(it.name); {
	case isDatabase:
		return r.readDatabase(it, known, e)
	case it.info.Size() > 0 && (name == "state.db" || known.entry.HasImage()):
		return sqlite.ErrNotSQLite
	case (isJobs || isMemories) && it.info.Size() <= maxInMemory:
		text, err := io.ReadAll(f)
		if isJobs {
			e.Jobs = int64(conf.CountEndlessJobs(string(text)))
		} else {
			e.Memories = int64(len(conf.MemoryEntries(string(text))))
		}
		return cmp.Or(err, e.PutBlocks(r.put, bytes.NewReader(text), int64(len(text))))
	}
	return e.PutBlocks(r.put, f, it.info.Size())
}

func (r *reading) readDatabase(it item, known *knownItem, e *points.Entry) error {
	began := time.Now()
	if began.Before(known.retryAt) {
		return known.fault
	}
	err := dbcopy.ErrNotMirrored
	if homefiles.IsSessionDatabase(it.name) {
		err = r.readRows(it, known, e)
	}
	if errors.Is(err, dbcopy.ErrNotMirrored) {
		err = r.readPages(it, e)
	}
	if sqlite.IsDamage(err) { // finding the damage again may take as long as reading everything
		const idleFactor = 20
		known.fault, known.retryAt = err, time.Now().Add(idleFactor*time.Since(began))
	}
	return err
}

func (r *reading) readRows(it item, known *knownItem, e *points.Entry) error {
	if known.mirror == nil {
		var earlier *dbcopy.Image
		if known.entry.HasImage() && r.damage == nil {
			earlier, _ = r.state.Folder.Image(&known.entry) // without it the rows are only stored again
		}
		known.mirror = dbcopy.NewMirror(fsutil.RealPath(it.path), earlier)
	}
	image, err := known.mirror.Refresh(r.ctx, r.share, r.put)
	if err != nil {
		if !sqlite.IsBusy(err) {
			known.mirror = nil
		}
		return err
	}
	if was := known.entry; was.HasImage() && was.Print == image.Print() && r.held[was.Image] {
		was.Mode = e.Mode
		*e = was
		return nil
	}
	e.Sample, e.Pruned = points.SampleOf(known.mirror.Sessions()), known.mirror.Pruned()
	return e.PutImage(r.put, image)
}

// readPages stores a checked copy of a database.
func (r *reading) readPages(it item, e *points.Entry) error {
	copied := filepath.Join(r.dir(), "points.tmp")
	sqlite.Remove(copied)
	sqlite.Remove(copied + ".pages")
	defer sqlite.Remove(copied)
	if !fsutil.HasRoom(r.dir(), it.info.Size()) {
		return fmt.Errorf("%s has no room for a copy of it", r.Store)
	}
	s, err := dbcopy.SnapshotPages(r.ctx, fsutil.RealPath(it.path), copied, 5*time.Second)
	if err != nil {
		return err
	}
	e.Database = &archive.Database{WAL: s.WAL, Rows: s.Rows}
	if homefiles.IsSessionDatabase(it.name) {
		e.Database.Sessions, e.Database.Messages = s.Sessions, s.Messages
	}
	f, err := os.Open(copied)
	if err != nil {
		return err
	}
	defer f.Close()
	return e.PutBlocks(r.put, f, it.info.Size())
}

// hasSession reports whether a database of the new point has a session.
func (r *reading) hasSession(database, id string) bool {
	known := r.next[database]
	switch {
	case known == nil || known.entry.Database == nil:
		return false
	case known.mirror != nil && !slices.ContainsFunc(r.state.Stale, func(o Omission) bool { return o.Path == database }):
		return known.mirror.HasSession(id)
	}
	return !known.entry.HasImage() || slices.Contains(known.entry.Sample, id)
}
