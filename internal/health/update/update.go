package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"

	"herma/internal/backup"
	"herma/internal/backup/restore"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/install"
)

// An Updater looks after the Hermes of one root, which is the Home of its Backups.
type Updater struct {
	*backup.Backups
	// Guard says what is wrong with a home's plugin.
	Guard    func(hermes.Home) error
	Progress func(label string, done, total int64)
}

// Options steer Run.
type Options struct {
	// Force goes on in spite of blockers.
	Force bool
	// Args follow "hermes update", and Environ is its environment.
	Args, Environ []string
	Stdin         io.Reader
	Output        io.Writer
	// Checked gets the preflight, and BackedUp the backup's path just before the updater starts.
	Checked  func(*Preflight)
	BackedUp func(path string)
}

// An Outcome is how a home stands after an update or a rollback. Its JSON is a contract.
type Outcome struct {
	OK        bool       `json:"ok"`
	Preflight *Preflight `json:"preflight,omitempty"`
	// Backup is empty if the preflight stopped the update.
	Backup string `json:"backup"`
	From   string `json:"from"`
	To     string `json:"to"`
	// Failure says how Hermes's updater failed.
	Failure string `json:"failure,omitempty"`
	// Compared counts what the home had before, by area.
	Compared    map[string]int  `json:"compared"`
	Differences []Difference    `json:"differences"`
	Restored    *restore.Report `json:"restored,omitempty"`
	// Repeated says that this update had been rolled back already, so that only what that left out was tried.
	Repeated bool `json:"repeated,omitzero"`
	// GoneSince names the files that have lost something since that rollback. A restore of Backup brings it back.
	GoneSince []string `json:"goneSince,omitempty"`
	// WayBack tells how to return to the earlier Hermes.
	WayBack []string `json:"wayBack,omitempty"`
	// EarlierBackup is that of an earlier update whose loss is still to be rolled back.
	EarlierBackup string `json:"earlierBackup,omitempty"`
}

func (u *Updater) homes() []hermes.Home {
	homes, _ := hermes.Under(u.Home.Dir) // the preflight blocks on unreadable profiles
	return homes
}

func (u *Updater) lock() (release func(), err error) {
	return fsutil.LockOrRefuse(filepath.Join(u.UpdateDir(), "lock"),
		errors.New("another 'herma update' is running for this home: wait for it"))
}

// Run checks, backs up, updates and compares.
func (u *Updater) Run(ctx context.Context, o Options) (*Outcome, error) {
	release, err := u.lock()
	if err != nil {
		return nil, err
	}
	defer release()
	preflight, err := u.Check(ctx, "")
	if err != nil {
		return nil, err
	}
	in := preflight.Hermes
	o.Checked(preflight)
	if in.Program == "" {
		return nil, fmt.Errorf("%w: add the folder that holds it", install.ErrNoInstall)
	}
	if !updatesItself(in) {
		return nil, fmt.Errorf("this Hermes (%s) cannot update itself: %s", in.Method, updateByHand)
	}
	if !preflight.OK && !o.Force {
		return &Outcome{Preflight: preflight, From: in.Version, To: in.Version}, nil
	}
	r, err := u.prepare(ctx, in, o.Force)
	if err != nil {
		return nil, fmt.Errorf("nothing was updated, because there is no good backup: %w", err)
	}
	o.BackedUp(r.Backup)
	// Ctrl-C reaches the updater from the terminal. It is not killed half way, and neither is a
	// gateway that it restarts, and what it has done by then is still compared.
	cmd := exec.Command(in.Program, append([]string{"update"}, o.Args...)...)
	cmd.Env = append(slices.Clone(o.Environ), "HERMES_HOME="+u.Home.Dir)
	cmd.Stdin = o.Stdin
	cmd.Stdout = o.Output
	cmd.Stderr = o.Output
	failure := cmd.Run()
	outcome, after, err := u.compare(context.WithoutCancel(ctx), r)
	if err != nil {
		return nil, fmt.Errorf("cannot compare the home after the update: %w. 'herma update --rollback' restores it", err)
	}
	outcome.Preflight = preflight
	if failure != nil {
		outcome.OK = false
		outcome.Failure = failure.Error()
	}
	r.finish(after)
	r.Harmed = slices.ContainsFunc(outcome.Differences, Difference.lostData)
	return outcome, u.save(r)
}

func (u *Updater) compare(ctx context.Context, r *record) (*Outcome, *inventory, error) {
	after, err := u.survey(ctx, r.Before)
	if err != nil {
		return nil, nil, err
	}
	now, _ := install.Find(u.Home, u.Getenv) // what is gone has no version
	o := &Outcome{
		Backup:      r.Backup,
		From:        r.Hermes.Version,
		To:          now.Version,
		Compared:    r.Before.counts(),
		Differences: r.Before.compare(after),
	}
	if r.Earlier != nil {
		o.EarlierBackup = r.Earlier.Backup
	}
	if o.From != "" && o.To == "" {
		o.Differences = append(o.Differences, Difference{Area: "hermes", Kind: Lost, File: r.Hermes.Code, Harm: true})
	}
	o.OK = !slices.ContainsFunc(o.Differences, func(d Difference) bool { return d.Harm })
	return o, after, nil
}

// prepare takes stock, backs up, and saves the record from which the update can be rolled back.
func (u *Updater) prepare(ctx context.Context, in install.Installed, force bool) (*record, error) {
	r := &record{Version: recordVersion, Started: u.Now(), Hermes: in}
	if last, _ := u.load(); last.isUnsettled() {
		r.Earlier = last
	} else if last != nil && force {
		r.Earlier = last.Earlier
	}
	if in.Method == "git" {
		r.Commit, _ = git(ctx, in.Code, "rev-parse", "HEAD") // the preflight has said why not
	}
	// The inventory comes first, so that the backup holds everything that it lists.
	var err error
	r.Before, err = u.survey(ctx, &inventory{})
	if err == nil {
		r.Backup, err = u.BeforeUpdate(ctx, u.Progress)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return r, u.save(r)
}
