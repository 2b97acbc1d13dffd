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

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/base/s3"
	"herma/internal/base/statefile"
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
	// lastPoint describes the newest point.
	lastPoint lazy.Cache[PointInfo]
	// sharedPoints is points.json.
	sharedPoints   *statefile.Shared[pointsState]
	makePointsFile sync.Once
}

// Options say what goes into a backup, and where that goes.
type Options struct {
	Secrets, Logs, NoSessions, KeepIndex bool
	Exclude                              []string
	// Own takes herma's record, settings and ledger along. It needs Secrets.
	Own bool
	// withoutStore leaves out all of herma's own folder, if that lies in the home.
	withoutStore bool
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

	// emptied is the warning that the home holds far less than at an earlier backup, and losses are what it tells of.
	emptied string
	losses  []loss
}

// A PartialError says that a backup was made, and lacks something that it should hold.
type PartialError struct {
	Path    string
	Missing []Omission
}

func (e *PartialError) Error() string {
	const most = 5
	lacks := lists.Map(e.Missing[:min(most, len(e.Missing))], func(m Omission) string { return m.Path + " " + m.Reason })
	if len(e.Missing) > most {
		lacks = append(lacks, fmt.Sprintf("and %d more", len(e.Missing)-most))
	}
	return fmt.Sprintf("the backup %s is partial: %s. Mend that, or exclude it, and back up again", e.Path,
		strings.Join(lacks, "; "))
}

// Incomplete returns a *PartialError for a partial backup, and otherwise nil.
func (i *Info) Incomplete() error {
	if !i.Partial {
		return nil
	}
	return &PartialError{Path: i.Path, Missing: i.Contents.Missing}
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
	unlock, err := fsutil.Lock(ctx, filepath.Join(b.dir(), "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(os.RemoveAll(b.scratch()), os.Mkdir(b.scratch(), 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch())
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
		b.note(ctx, state, r, err)
		_ = b.save(state) // the backup is good without it
		return err
	})
	return r, err
}

// create packs what a walk found, and delivers the archive.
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
	w, err := archive.NewWriter(b.scratch(), archive.Manifest{
		Created: b.Now().UTC(), Host: host, Origin: made.Origin, UserHome: b.UserHome, Home: b.Home.Dir, Profile: b.Home.Profile,
		Secrets: o.Secrets, Sessions: !o.NoSessions, Logs: o.Logs, Excluded: p.excluded, Measures: measuresVersion,
	})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	homes := []hermes.Home{b.Home}
	if p.point != nil { // whose keys may have been replaced since
		w.Manifest.Created, w.Manifest.Logs = p.point.Created, false
		homes = append(homes, hermes.At(p.top))
	}
	r := &Result{LeftOut: p.leftOut, Followed: p.followed, Blanked: map[string][]string{}, Placeholders: map[string][]string{}}
	packer := &packer{Backups: b, ctx: ctx, options: o, plan: p, archive: w, result: r, databases: map[string]bool{}}
	if !o.Secrets {
		if packer.blanker, r.Warnings, err = newBlanker(o.Patterns, homes...); err != nil {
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
	r.noteEdits(w.Manifest.Entries)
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
	_ = statefile.Save(b.ledgerPath(), made) // without it this backup is never thinned, which is safe
	if o.Output == "" {
		b.keepSecond(ctx, r)
	}
	return r, nil
}

// noteEdits lists what the archive's files hold in place of secrets and local paths.
func (r *Result) noteEdits(entries []archive.Entry) {
	for _, e := range entries {
		if len(e.Blanked) > 0 {
			r.Blanked[e.Path] = e.Blanked
		}
		for _, placeholder := range e.Placeholders {
			r.Placeholders[e.Path] = append(r.Placeholders[e.Path], placeholder.Key)
		}
	}
}
