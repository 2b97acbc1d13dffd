// Package backup makes archives of a Hermes home, lists them, thins them, and checks them.
//
// It changes nothing in a home outside backups/, and opens databases read-only. An archive gets its
// name only once it is whole and on the disk. One that lacks something which could not be read is kept,
// is marked partial, and never counts as good. One backup of a home runs at a time, and clears what a
// killed one left behind.
//
// Under herma's own folder each home has backups/PROFILE-HASH/, with state.json, the second link to
// each backup in the home, the daily backups in daily/, and those made before updates in updates/.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/s3"
	"herma/internal/hermes"
	"herma/internal/redact"
)

const partialSuffix = ".herma-partial"

// Backups are those of one home.
type Backups struct {
	Home hermes.Home
	// Store is herma's own folder, and UserHome the user's.
	Store, UserHome string
	Getenv          func(string) string
	Now             func() time.Time

	// checks holds the last check of each archive, by path.
	checks sync.Map
}

// Options say what goes into a backup, and where that goes.
type Options struct {
	Secrets, Logs, NoSessions, KeepIndex bool
	Exclude                              []string
	// signIns keeps the sign-in tokens, which are of use on this machine only.
	signIns bool
	// links takes what lies behind a link in one of Hermes's own folders.
	links bool
	// Patterns are the user's own shapes of secrets.
	Patterns []redact.Pattern
	// PatternsErr says that the user's patterns could not be read.
	PatternsErr error
	// Output is a file, a folder, or s3://BUCKET/KEY, where an empty key or a final slash makes a
	// folder. Without one the backup goes into the home and into the store.
	Output     string
	Recipients []age.Recipient
	// Passphrase is the one behind Recipients, if any. Thinning removes only backups that it opens.
	Passphrase string
	// Keep, unless it is 0, is how many backups stay in the folder.
	Keep int
	// Progress may be nil.
	Progress func(name string, done, total int64)
}

// Result describes a new backup.
type Result struct {
	Info
	// Blanked has the names of the secrets that were taken out, by file.
	Blanked map[string][]string `json:"blanked"`
	// Placeholders has the settings that became placeholders, by file.
	Placeholders map[string][]string `json:"placeholders"`
	LeftOut      []Omission          `json:"leftOut"`
	Outside      []Outside           `json:"outside"`
	// Followed are the links whose content is in the backup in their place.
	Followed []Outside `json:"followedLinks"`
	Removed  []string  `json:"removed"`
	Warnings []string  `json:"warnings"`

	// emptied is the warning that the home holds far less than at the backup before.
	emptied string
}

// A PartialError says that a backup was made, and lacks something that it should hold.
type PartialError struct {
	Path    string
	Missing []Omission
}

func (e *PartialError) Error() string {
	const most = 5
	var lacks []string
	for _, m := range e.Missing[:min(most, len(e.Missing))] {
		lacks = append(lacks, m.Path+" "+m.Reason)
	}
	if len(e.Missing) > most {
		lacks = append(lacks, fmt.Sprintf("and %d more", len(e.Missing)-most))
	}
	return fmt.Sprintf("the backup %s is partial: %s. Mend that, or exclude it, and back up again", e.Path, strings.Join(lacks, "; "))
}

// Incomplete returns a *PartialError for a partial backup, and otherwise nil.
func (i *Info) Incomplete() error {
	if !i.Partial {
		return nil
	}
	return &PartialError{i.Path, i.Contents.Missing}
}

func (b *Backups) root() string { return filepath.Join(b.Store, "backups") }

func (b *Backups) dir() string {
	sum := sha256.Sum256([]byte(b.Home.Dir))
	return filepath.Join(b.root(), fmt.Sprintf("%s-%x", b.Home.Profile, sum[:4]))
}

func (b *Backups) scratch() string { return filepath.Join(b.dir(), "tmp") }
func (b *Backups) inHome() string  { return filepath.Join(b.Home.Dir, "backups") }

// locked runs work as the only backup of the home, with an empty scratch folder.
func (b *Backups) locked(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(b.dir(), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(b.dir(), "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := errors.Join(os.RemoveAll(b.scratch()), os.Mkdir(b.scratch(), 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch()) }()
	return work()
}

// Create makes a backup. The result of a partial one comes with a *PartialError.
func (b *Backups) Create(ctx context.Context, o Options) (r *Result, err error) {
	err = b.locked(ctx, func() error {
		p, err := b.walk(&o)
		if err == nil {
			r, err = b.create(ctx, &o, p)
		}
		state := b.load()
		if err == nil {
			r.warnIfEmptied(b, state)
			if o.Keep > 0 {
				r.thin(ctx, b, lastN(o.Keep), o.Passphrase)
			}
			err = r.Incomplete()
		}
		state.note(ctx, r, err, b.Now())
		_ = b.save(state) // the backup is good without it
		return err
	})
	return r, err
}

func (b *Backups) create(ctx context.Context, o *Options, p *plan) (*Result, error) {
	if isForOthers := o.NoSessions || s3.IsURL(o.Output); isForOthers && !o.Secrets && o.PatternsErr != nil {
		return nil, o.PatternsErr
	}
	target, err := b.target(o)
	if err != nil {
		return nil, err
	}
	if b.isInHome(target) {
		if err := p.checkLinksForOwner(); err != nil {
			return nil, err
		}
	}
	made := b.loadLedger()
	host, _ := os.Hostname() // only a hint
	w, err := archive.NewWriter(b.scratch(), archive.Manifest{Created: b.Now().UTC(), Host: host, UserHome: b.UserHome, Home: b.Home.Dir,
		Profile: b.Home.Profile, Secrets: o.Secrets, Sessions: !o.NoSessions, Logs: o.Logs, Excluded: p.excluded,
		Origin: made.Origin})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	r := &Result{LeftOut: p.leftOut, Followed: p.followed, Blanked: map[string][]string{}, Placeholders: map[string][]string{}}
	packer := &packer{Backups: b, ctx: ctx, options: o, plan: p, archive: w, result: r, databases: map[string]bool{}}
	if !o.Secrets {
		if packer.blanker, r.Warnings, err = newBlanker(b.Home, o.Patterns); err != nil {
			return nil, err
		}
	}
	for _, pattern := range p.unmatched {
		r.Warnings = append(r.Warnings, fmt.Sprintf("nothing was excluded by %q: paths start at the top of the home", pattern))
	}
	if err := packer.pack(); err != nil {
		return nil, err
	}
	if len(p.missing) > 0 && !IsFolder(o.Output) {
		target = partialName(target) // the name that the user gave may hold the only good backup
	}
	r.Info = Info{Path: target, Encrypted: len(o.Recipients) > 0}
	r.describe(&w.Manifest)
	for _, e := range w.Manifest.Entries {
		if len(e.Blanked) > 0 {
			r.Blanked[e.Path] = e.Blanked
		}
		for _, placeholder := range e.Placeholders {
			r.Placeholders[e.Path] = append(r.Placeholders[e.Path], placeholder.Key)
		}
	}
	if o.Progress != nil && s3.IsURL(target) {
		o.Progress("Uploading to "+target, 0, 0)
	}
	sum := newChecksum()
	r.Size, err = b.deliver(ctx, target, func(out io.Writer) error { return w.Finish(io.MultiWriter(out, sum), o.Recipients...) })
	if err != nil {
		return nil, err
	}
	r.Checksum = hex.EncodeToString(sum.Sum(nil))
	made.add(&r.Info, o.Recipients)
	_ = b.saveLedger(made) // without it this backup is never thinned, which is safe
	if o.Output == "" {
		b.keepSecond(ctx, r)
	}
	return r, nil
}

// partialName turns NAME.tar.zst into NAME.partial.tar.zst. Any other name gets ".partial" at its end.
func partialName(target string) string {
	for _, extension := range []string{".tar.zst", ".tar.zst.age"} {
		if stem, ok := strings.CutSuffix(target, extension); ok {
			return stem + ".partial" + extension
		}
	}
	return target + ".partial"
}

// IsFolder reports whether an output is a folder, in which a backup gets a name of its own.
func IsFolder(output string) bool {
	if s3.IsURL(output) {
		return strings.HasSuffix(output, "/") || strings.Count(output, "/") == 2
	}
	info, err := os.Stat(output)
	return output == "" || os.IsPathSeparator(output[len(output)-1]) || err == nil && info.IsDir()
}

// target chooses the backup's path, and refuses early one that cannot work.
func (b *Backups) target(o *Options) (string, error) {
	name := func(at time.Time) string {
		if len(o.Recipients) > 0 {
			return at.Format(nameLayout) + ".age"
		}
		return at.Format(nameLayout)
	}
	if s3.IsURL(o.Output) && IsFolder(o.Output) {
		return strings.TrimSuffix(o.Output, "/") + "/" + name(b.Now()), s3.Check(o.Output, b.Getenv)
	}
	if s3.IsURL(o.Output) {
		return o.Output, s3.Check(o.Output, b.Getenv)
	}
	target, err := filepath.Abs(o.Output)
	if err != nil {
		return "", err
	}
	if o.Output == "" {
		target = b.inHome()
	}
	if IsFolder(o.Output) {
		at := b.Now()
		for exists(filepath.Join(target, name(at))) || o.Output == "" && exists(filepath.Join(b.dir(), name(at))) {
			at = at.Add(time.Second)
		}
		target = filepath.Join(target, name(at))
	} else if info, err := os.Stat(target); err == nil {
		if _, inHome := within(b.Home.Dir, target); !info.Mode().IsRegular() || inHome && !strings.Contains(info.Name(), ".zst") {
			return "", fmt.Errorf("%s is there already and is not a backup: choose another --output", target)
		}
	}
	if b.isInHome(target) {
		return target, fsutil.MkdirAll(filepath.Dir(target))
	}
	return target, os.MkdirAll(filepath.Dir(target), 0o700)
}

func (b *Backups) isInHome(path string) bool {
	return !s3.IsURL(path) && holds(fsutil.RealPath(b.Home.Root()), fsutil.RealPath(path))
}

// deliver writes a file or an object, whole or not at all, and returns its size.
func (b *Backups) deliver(ctx context.Context, target string, write func(io.Writer) error) (int64, error) {
	dir := filepath.Dir(target)
	if s3.IsURL(target) {
		dir = b.scratch()
	}
	// Its name is the same each time, so that the next backup clears what a killed one left.
	partial := filepath.Join(dir, "."+filepath.Base(b.dir())+partialSuffix)
	_ = os.Remove(partial)
	f, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = f.Close(), os.Remove(partial) }()
	if b.isInHome(target) {
		if err := fsutil.Adopt(partial); err != nil {
			return 0, err
		}
	}
	err = write(f)
	size, seekErr := f.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr); err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", target, err)
	}
	if s3.IsURL(target) {
		return size, s3.Upload(ctx, target, b.Getenv, f, size)
	}
	if err := errors.Join(f.Sync(), f.Close(), ctx.Err()); err != nil {
		return 0, err
	} else if err := os.Rename(partial, target); err != nil {
		return 0, err
	}
	return size, fsutil.SyncDir(dir)
}

// keepSecond puts a backup into the store too, where wiping the home does not reach it.
func (b *Backups) keepSecond(ctx context.Context, r *Result) {
	second := filepath.Join(b.dir(), filepath.Base(r.Path))
	err := os.Link(r.Path, second)
	if err != nil {
		_, err = b.deliver(ctx, second, func(out io.Writer) error { return copyFile(out, r.Path) })
	}
	if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("no second copy is kept outside the home: %v", err))
	} else {
		r.Copy = second
	}
}

func copyFile(out io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, f)
	return errors.Join(err, f.Close())
}
