package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/daemon"
	"herma/internal/hermes"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
)

const defaultListen = "127.0.0.1:7716"

type upOptions struct {
	view
	listen     string
	hosts      []string
	once, demo bool

	install, noBackup, noToken bool
	signing                    upSigning
	fleet                      upFleet
}

func (a *app) newUp() *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Keep the record current and the backup fresh, send alerts, and serve the page",
		Long: `Import the Hermes home and its profiles, follow them as Hermes writes, and serve the page.
Once a day, back the home up into herma's own folder, secrets included. With backup.every in
herma's config.yaml, also save a restore point whenever the home has changed.
Check its health, and send the alerts that 'herma notify --help' describes.
The address that it prints holds a token: whoever has it can read the record until herma stops.
'herma open' signs a browser in for good, and lets it act.`,
		Example: `  herma up
  herma up --demo
  herma up --once
  herma up --install
  herma up --push s3://BUCKET/fleet --pull s3://BUCKET/fleet`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			switch {
			case a.json && !o.once:
				return usagef("--json goes with --once")
			case o.install && (o.once || o.demo):
				return usagef("--install does not go with --once or --demo")
			case o.demo && o.fleet.wanted():
				return usagef("--demo does not go with --push or --pull")
			case o.install:
				return a.installUp(&o)
			}
			return a.runUp(&o)
		},
	}
	cmd.Flags().StringVar(&o.listen, "listen", "",
		"serve on this `ADDR` (default "+defaultListen+", or a free port if that is taken)")
	cmd.Flags().StringSliceVar(&o.hosts, "allow-host", nil, "also answer to this host `NAME`, with a --listen beyond loopback")
	cmd.Flags().BoolVar(&o.once, "once", false, "do one round and exit, without serving")
	cmd.Flags().BoolVar(&o.demo, "demo", false, "show a sample of a bad night, in a throwaway folder")
	cmd.Flags().BoolVar(&o.noBackup, "no-backup", false, "make no daily backup and no restore points")
	cmd.Flags().BoolVar(&o.install, "install", false, "write a systemd user unit or a launchd agent that runs this, and exit")
	cmd.Flags().BoolVar(&o.noToken, "no-token", false, "print no address with a token, as where the output is logged")
	o.signing.flags(cmd)
	o.fleet.flags(cmd)
	o.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runUp(o *upOptions) error {
	ctx := interruptible()
	if o.demo {
		dir, err := os.MkdirTemp("", "herma-sample-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := a.enterSample(ctx, dir); err != nil {
			return err
		}
	} else if a.storeErr != nil {
		return a.storeErr
	}
	homes, err := a.listableHomes()
	if err != nil {
		return err
	}
	d := &daemon.Daemon{
		Watcher: &follow.Watcher{Importer: a.importer(), Homes: a.listableHomes, Done: a.roundLogger()},
		Crashed: func(err error) { a.log("%s", err) },
	}
	if err := o.signing.attach(a, d.Watcher.Importer); err != nil {
		return err
	}
	if d.Remotes, err = o.fleet.open(a); err != nil {
		return err
	}
	for _, keeper := range d.Remotes {
		keeper.Remote.Prices = a.livePrices(o)
	}
	// A machine that only shows a fleet need not have Hermes.
	onlyPulls := len(o.fleet.pull) > 0 && !fsutil.IsDir(homes[0].Dir)
	if !o.noBackup && !onlyPulls {
		if d.Backups, err = a.keeper(); err != nil {
			return err
		}
		d.Points = daemon.NewPointKeeper(d.Backups.Backups, func(err error) { a.sayLocked("herma: %s", err) })
	}
	if d.Monitor, err = a.monitor(o); err != nil {
		return err
	}
	if o.demo {
		quietSample(d)
	}
	var noDatabase error
	if len(ingest.DatabasesOf(homes)) == 0 && !onlyPulls {
		noDatabase = a.noDatabase(homes[0])
	}
	if o.once {
		return a.upOnce(ctx, o, d, noDatabase)
	}
	if noDatabase != nil {
		a.err.say("herma: %s. Waiting for it.", noDatabase)
	}
	if o.demo { // the sample is whole before the page opens
		result, err := a.withProgress(ctx, ingest.Options{}, d.Watcher.Round)
		if err != nil {
			return err
		}
		d.Watcher.Done(result, nil)
		if d.Backups != nil {
			_ = d.Backups.Round(ctx) // health tells of a failure
		}
		for line := range strings.SplitSeq(sampleTour, "\n") {
			a.err.say("%s", line)
		}
	}
	return a.serve(ctx, o, d)
}

// listableHomes goes on with the root alone if its profiles cannot be listed.
func (a *app) listableHomes() ([]hermes.Home, error) {
	homes, err := a.homes()
	if err != nil && len(homes) > 0 {
		a.warnOnce("no profile is recorded: " + err.Error())
		return homes, nil
	}
	return homes, err
}

// upOnce does one round of each job. noDatabase says why there is nothing to record, if that is so.
func (a *app) upOnce(ctx context.Context, o *upOptions, d *daemon.Daemon, noDatabase error) error {
	err := a.recordOnce(ctx, o, d, noDatabase)
	if d.Points != nil {
		err = cmp.Or(err, failIf(!d.Points.Round(ctx)))
	}
	err = cmp.Or(err, a.finishIndexes(ctx))
	unsent := d.Check(ctx) // last, so that it sees what the others did, and even if the home is gone
	if unsent != nil {
		a.err.say("herma: %s", unsent)
	}
	return cmp.Or(err, failIf(unsent != nil))
}

// recordOnce backs up, imports and syncs.
func (a *app) recordOnce(ctx context.Context, o *upOptions, d *daemon.Daemon, noDatabase error) error {
	backedUp := d.Backups == nil || d.Backups.Round(ctx) == nil
	if noDatabase != nil && len(o.fleet.pull) == 0 {
		return noDatabase
	}
	if noDatabase != nil {
		a.err.say("herma: %s. Waiting for it.", noDatabase)
	}
	result, err := a.withProgress(ctx, ingest.Options{}, d.Watcher.Round)
	if err != nil {
		return err
	}
	err = a.printImport(result)
	synced := d.Sync(ctx)
	return cmp.Or(err, failIf(!synced || !backedUp))
}

// news remembers the lines of a job's last round, so that a lasting problem is told once.
type news struct{ told []string }

// of returns the lines that the last round did not have.
func (n *news) of(lines []string) []string {
	fresh := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(n.told, line) })
	n.told = lines
	return fresh
}

// roundLogger tells of the first round, and after it of new sessions, notes and new problems.
func (a *app) roundLogger() func(*ingest.Report, error) {
	var problems, warnings news
	first := true
	return func(r *ingest.Report, err error) {
		if err != nil {
			r = &ingest.Report{Problems: []string{err.Error()}}
		}
		if imported := r.Statuses[ingest.Imported]; first && len(r.Sources) > 0 {
			a.log("%s", outcomes(r.Statuses))
		} else if imported > 0 {
			a.log("%s", outcomes(map[ingest.Status]int{ingest.Imported: imported}))
		}
		first = false
		for _, session := range r.Sessions {
			if session.Note != "" {
				a.log("%s: %s", session.ID, session.Note)
			}
		}
		a.logging.Lock()
		defer a.logging.Unlock()
		_ = a.sayProblems(&ingest.Report{Problems: problems.of(r.Problems), Warnings: warnings.of(r.Warnings)})
	}
}
