package backup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/hermes/dbcopy"
)

// Export writes a point out as an archive, to o.Output. It is not one of the home's backups, and thins none.
func (b *Backups) Export(ctx context.Context, state *points.State, o Options) (r *Result, err error) {
	err = b.locked(ctx, func() error {
		p, err := b.unpackPlan(ctx, state, &o)
		if err != nil {
			return err
		}
		if r, err = b.create(ctx, &o, p); err != nil {
			return err
		}
		return r.Incomplete()
	})
	return r, err
}

// unpackPlan lays a point out in the scratch folder, and lists it as a walk lists a home.
func (b *Backups) unpackPlan(ctx context.Context, state *points.State, o *Options) (*plan, error) {
	top := filepath.Join(b.scratch(), "point")
	if err := os.Mkdir(top, 0o700); err != nil {
		return nil, err
	}
	m, err := state.Unpack(ctx, top, nil)
	if err != nil {
		return nil, err
	}
	p := &plan{top: top, point: m, excluded: append(b.cleanExclusions(o.Exclude), m.Excluded...), missing: m.Missing}
	var leftOut []string
	for i, e := range m.Entries {
		it := item{name: e.Path, path: filepath.Join(top, e.Path)}
		if state.Entries[i].HasImage() {
			if err := addIndex(ctx, it.path, e.Database, o.KeepIndex); err != nil {
				return nil, fmt.Errorf("%s: %w", e.Path, err)
			}
		}
		info, err := os.Lstat(it.path)
		if err != nil {
			return nil, err
		}
		it.info = savedInfo{info, e.Mode, e.ModTime}
		switch {
		case slices.ContainsFunc(leftOut, func(folder string) bool { return strings.HasPrefix(e.Path, folder) }):
		case archive.IsOwn(e.Path) && o.Own, !archive.IsOwn(e.Path) && !p.excludes(e.Path) && p.wants(it, o):
			p.items = append(p.items, it)
		case e.Type == archive.Dir:
			leftOut = append(leftOut, e.Path+"/")
		}
	}
	return p, nil
}

// addIndex gives a rebuilt database its search index, which is filled only if the archive is to keep it.
func addIndex(ctx context.Context, path string, database *archive.Database, isKept bool) error {
	if isKept {
		_, err := dbcopy.Reindex(ctx, path, database.Index, database.WAL)
		return err
	}
	return dbcopy.AddEmptyIndex(ctx, path, database.Index, database.WAL)
}

// savedInfo is an unpacked file with the permissions and the time that it had in the home.
type savedInfo struct {
	fs.FileInfo
	permissions fs.FileMode
	modified    time.Time
}

func (i savedInfo) Mode() fs.FileMode  { return i.FileInfo.Mode().Type() | i.permissions }
func (i savedInfo) ModTime() time.Time { return i.modified }

// VerifyPoint is Verify for a point.
func VerifyPoint(ctx context.Context, state *points.State, store string) (*Info, error) {
	return verify(ctx, store, func(dir string) (*archive.Manifest, error) {
		m, err := state.Unpack(ctx, dir, nil)
		if err == nil { // what is older than the point makes it partial too
			m.Missing = slices.Concat(m.Missing, state.Stale)
		}
		return m, err
	})
}
