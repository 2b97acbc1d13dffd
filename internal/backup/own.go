package backup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/record/store"
)

// These patterns are all that goes along of herma's own folder. Whatever is not listed stays: tracked files and their
// blobs, approvals, pauses, signing keys, tokens and backups.
var (
	ownSettings = []string{"config.yaml", "ledger/*.jsonl"}
	ownRecord   = []string{"sessions", "revisions", "tags.json", "removed.json", "secrets.json"}
)

// neverBackedUp are the parts of herma's own folder that stay out of an archive even if that folder lies in the home.
var neverBackedUp = []string{"backups", "blobs", "track", "undos", "approvals.json", "exceptions.json"}

// ownItems lists the files in herma's own folder that match the patterns, under archive.OwnFolder.
func (b *Backups) ownItems(patterns []string, p *plan, o *Options) (items []item) {
	for _, pattern := range patterns {
		dir, base := path.Split(pattern)
		_ = filepath.WalkDir(
			filepath.Join(b.Store, dir)+string(filepath.Separator),
			func(file string, entry fs.DirEntry, err error) error {
				rel, _ := fsutil.Within(filepath.Join(b.Store, dir), file)
				if rel == "" || rel == "." {
					return nil
				}
				if fits, _ := path.Match(base, rel); !fits && path.Dir(rel) == "." {
					if entry.IsDir() {
						return fs.SkipDir
					}
					return nil
				}
				it := item{name: path.Join(archive.OwnFolder, dir, rel), path: file}
				if err == nil {
					it.info, err = os.Stat(file) // config.yaml may be a link
				}
				if err != nil {
					p.noteUnread(it.name, err, o)
				} else if it.info.Mode().IsRegular() {
					items = append(items, it)
				}
				return nil
			},
		)
	}
	return items
}

// packOwn adds herma's own files. It holds the record's lock, so that no log is caught in the middle of a write.
func (p *packer) packOwn() error {
	record, err := store.New(p.Store).Lock(p.ctx)
	if err != nil {
		return err
	}
	defer record.Unlock()
	first := len(p.plan.items)
	p.plan.items = append(p.plan.items, p.ownItems(slices.Concat(ownSettings, ownRecord), p.plan, p.options)...)
	return p.packFrom(first)
}

// A recordCopy says when a saver last read the record.
type recordCopy struct {
	changedAt time.Time
	// nextAt spaces the readings of a large record, in which finding the changes takes long.
	nextAt time.Time
}

// readOwn adds herma's own files to a point. A record that is busy or was read a moment ago goes in as it was then.
func (r *reading) readOwn() error {
	const patience, idleFactor, longestWait = 200 * time.Millisecond, 200, 10 * time.Minute
	if err := r.readItems(r.ownItems(ownSettings, r.plan, r.options)); err != nil {
		return err
	}
	record, began := store.New(r.Store), time.Now()
	if changedAt := record.ChangedAt(); !changedAt.Equal(r.record.changedAt) && began.After(r.record.nextAt) {
		ctx, cancel := context.WithTimeout(r.ctx, patience)
		defer cancel()
		writer, err := record.Lock(ctx)
		if err == nil {
			defer writer.Unlock()
			err = r.readItems(r.ownItems(ownRecord, r.plan, r.options))
			r.record = recordCopy{changedAt, time.Now().Add(min(idleFactor*time.Since(began), longestWait))}
			return err
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			r.plan.noteUnread(archive.OwnFolder+"/sessions", err, r.options)
			return nil
		}
	}
	for _, name := range ownRecord {
		r.carry(archive.OwnFolder + "/" + name)
	}
	return nil
}
