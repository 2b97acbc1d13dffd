package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/daemon"
	"herma/internal/daemon/demo"
	"herma/internal/health"
	"herma/internal/hermes"
	"herma/internal/record/store"
)

// enterSample writes the sample into an empty folder. From then on the app knows no other home, store or environment.
func (a *app) enterSample(ctx context.Context, dir string) error {
	self, err := fsutil.OwnProgram()
	if err != nil {
		return err
	}
	sample := demo.Sample{Dir: dir}
	env := sample.Env()
	a.selection, a.getenv = hermes.Selection{Dir: sample.Home().Dir}, func(name string) string { return env[name] }
	a.store, a.storeErr = store.New(sample.Store()), nil
	if err := sample.Write(ctx, self, a.now()); err != nil {
		return err
	}
	a.err.say("This is a sample, recorded from real Hermes with a scripted model. It is thrown away on exit.")
	return nil
}

const sampleTour = `Hermes had a bad night. On the page, look at:
  Jobs        morning-brief failed, because its API key has expired
  Spending    watch-deploy went round in a loop, and herma stopped it
  Approvals   publish-blog wants to force a push, and waits for you
  History     the agent wiped its memory, and 'herma undo' brought it back
The buttons work, on the sample alone. A command that you type goes to your own Hermes.`

// quietSample keeps the daemon from telling of the sample as if it were the user's own.
func quietSample(d *daemon.Daemon) {
	d.Monitor.Done = func(health.Report) {}                            // the tour names the problems
	d.Monitor.Checker.Alerts = func() []finding.Finding { return nil } // no route is set up, on purpose
	if d.Backups != nil {
		d.Backups.Done = func(*backup.Result, error) {}
	}
}

// sampleEnviron is the environment of a command that the sample's page runs. It refuses the one that starts Hermes.
func (a *app) sampleEnviron(arguments []string) (environ []string, err error) {
	if slices.ContainsFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, "--run") }) {
		return nil, errors.New("nothing was approved: the sample has no Hermes to run the job again. Try 'Approve once'")
	}
	for name, value := range (demo.Sample{Dir: a.getenv("HOME")}).Env() {
		environ = append(environ, name+"="+value)
	}
	if zone, isSet := os.LookupEnv("TZ"); isSet {
		environ = append(environ, "TZ="+zone)
	}
	return environ, nil
}
