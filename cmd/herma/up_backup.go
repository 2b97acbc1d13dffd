package main

import (
	"path/filepath"
	"runtime"
	"slices"

	"herma/internal/backup"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/daemon"
)

// keeper makes the daily backup, and tells of it on stderr.
func (a *app) keeper() (*daemon.Keeper, error) {
	b, err := a.backups()
	return &daemon.Keeper{Backups: b, Done: func(r *backup.Result, err error) {
		if r != nil {
			a.log("backed up to %s (%s, with your keys: keep it private)", r.Path, words.ByteSize(r.Size))
			for _, warning := range r.Warnings {
				a.warn(warning)
			}
		}
		if err != nil {
			a.sayLocked("herma: the daily backup failed: %s", err)
		}
	}}, err
}

// service runs "herma up" with these options, on this home and store.
func (a *app) service(o *upOptions) (none daemon.Service, err error) {
	b, err := a.backups()
	if err != nil {
		return none, err
	}
	self, err := fsutil.OwnProgram()
	if err != nil {
		return none, err
	}
	if o.price != "" {
		if o.price, err = filepath.Abs(o.price); err != nil {
			return none, err
		}
	}
	signing, err := o.signing.args()
	if err != nil {
		return none, err
	}
	fleet, err := o.fleet.args()
	if err != nil {
		return none, err
	}
	command := slices.Concat([]string{self, "up", "--home", b.Home.Dir}, flagArgs("--profile", a.selection.Profile),
		flagArgs("--listen", o.listen), flagArgs("--allow-host", o.hosts...), flagArgs("--price", o.price), signing, fleet)
	if o.noToken {
		command = append(command, "--no-token")
	}
	if o.noBackup {
		command = append(command, "--no-backup")
	}
	return daemon.Service{Command: command, Store: b.Store, Path: a.getenv("PATH")}, nil
}

func (a *app) installUp(o *upOptions) error {
	service, err := a.service(o)
	if err != nil {
		return err
	}
	done, err := service.Install(runtime.GOOS, a.getenv)
	if err != nil {
		return err
	}
	a.out.line(
		"Wrote %s\n\nStart it, now and from now on:\n  %s\nThen 'herma open' opens the page. The service's output is in:\n  %s",
		done.Path,
		done.Start,
		done.Log,
	)
	return nil
}

// flagArgs spells a flag once for each value that is not empty.
func flagArgs(flag string, values ...string) (args []string) {
	for _, value := range values {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	return args
}
