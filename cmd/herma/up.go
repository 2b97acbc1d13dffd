package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/daemon"
	"herma/internal/daemon/demo"
	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/viewer"
	"herma/internal/web"
)

const defaultListen = "127.0.0.1:7716"

type upOptions struct {
	view
	listen     string
	hosts      []string
	once, demo bool

	install, noBackup bool
	signing           upSigning
	fleet             upFleet
}

func (a *app) newUp() *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Keep the record current and the backup fresh, and serve the page",
		Long: `Import the Hermes home and its profiles, follow them as Hermes writes, and serve the page.
Once a day, back the home up into herma's own folder, secrets included.
The address that it prints holds a token: whoever has it can read the record.`,
		Example: "  herma up\n  herma up --demo\n  herma up --once\n  herma up --install\n  herma up --push s3://BUCKET/fleet --pull s3://BUCKET/fleet",
		Args:    takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			switch {
			case o.json && !o.once:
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
	cmd.Flags().StringVar(&o.listen, "listen", "", "serve on this `ADDR` (default "+defaultListen+", or a free port if that is taken)")
	cmd.Flags().StringSliceVar(&o.hosts, "allow-host", nil, "also answer to this host `NAME`, with a --listen beyond loopback")
	cmd.Flags().BoolVar(&o.once, "once", false, "do one round and exit, without serving")
	cmd.Flags().BoolVar(&o.demo, "demo", false, "run on a sample, in a throwaway store")
	cmd.Flags().BoolVar(&o.noBackup, "no-backup", false, "make no daily backup")
	cmd.Flags().BoolVar(&o.install, "install", false, "write a systemd user unit or a launchd agent that runs this, and exit")
	o.signing.flags(cmd)
	o.fleet.flags(cmd)
	o.priceFlag(cmd)
	jsonFlag(cmd, &o.json)
	return cmd
}

func (a *app) runUp(o *upOptions) error {
	ctx, stop := interruptible()
	defer stop()
	st, err := a.store()
	homes := a.homes
	if o.demo {
		var dir string
		if dir, err = os.MkdirTemp("", "herma-sample-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		st = store.New(filepath.Join(dir, "record"))
		err = demo.WriteHome(dir, a.now())
		homes = func() ([]hermes.Home, error) { return []hermes.Home{hermes.At(dir)}, nil }
		a.err.say("This is a sample, recorded from real Hermes with a scripted model. It is thrown away on exit.")
	}
	if err != nil {
		return err
	}
	found, err := homes()
	if err != nil {
		return err
	}
	watcher := &follow.Watcher{Importer: a.importer(st), Homes: homes, Done: a.roundLogger()}
	if err := o.signing.attach(a, watcher.Importer); err != nil {
		return err
	}
	if err := o.fleet.open(a, st); err != nil {
		return err
	}
	// A machine that only shows a fleet need not have Hermes.
	_, noHome := os.Stat(found[0].Dir)
	onlyPulls := len(o.fleet.pull) > 0 && noHome != nil
	var keeper *daemon.Keeper
	if !o.demo && !o.noBackup && !onlyPulls {
		if keeper, err = a.keeper(); err != nil {
			return err
		}
	}
	var backupErr error
	if o.once && keeper != nil && !keeper.Round(ctx) {
		backupErr = errReported
	}
	if len(ingest.DatabasesOf(found)) == 0 && !onlyPulls {
		if o.once && len(o.fleet.pull) == 0 {
			return a.noDatabase(found[0])
		}
		a.err.say("herma: %s. Waiting for it.", a.noDatabase(found[0]))
	}
	if o.once || o.demo {
		result, err := a.withProgress(ctx, ingest.Options{}, watcher.Round)
		if err != nil {
			return err
		}
		if o.once {
			return cmp.Or(a.printImport(result, o.json), o.fleet.round(ctx), backupErr)
		}
		watcher.Done(result, nil)
	}
	return a.serve(ctx, o, st, watcher, keeper)
}

// serve runs the watcher, the page and any keeper until the context ends.
func (a *app) serve(ctx context.Context, o *upOptions, st *store.Store, watcher *follow.Watcher, keeper *daemon.Keeper) error {
	// Prices are read at each use, so that an edit needs no restart. The import tells of mistakes in config.yaml.
	prices := func() settings.Prices {
		table, err := o.prices(settings.Load(st.Dir()))
		if err != nil {
			a.logging.Lock()
			defer a.logging.Unlock()
			a.warnOnce(err.Error())
		}
		return table
	}
	prices() // tells of a mistake in --price now
	listener, err := listen(ctx, o.listen)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	token, address := viewer.NewToken(), *listener.Addr().(*net.TCPAddr)
	page := web.Options{Store: st, Prices: prices, Token: token, Addr: listener.Addr(), Hosts: o.hosts,
		Sample: o.demo, Homes: watcher.Databases, Now: a.now,
		Problems: func() []string { return slices.Concat(watcher.Problems(), o.fleet.problems()) }}
	if keeper != nil {
		page.Backup = keeper.Status
	}
	if !o.demo {
		page.Audit = func() *audit.Report {
			if r, err := a.audit(plugin.Inspect); err == nil {
				return &r
			}
			return nil // there is no home yet
		}
	}
	server := newServer(ctx, web.New(page))
	if !address.IP.IsLoopback() {
		a.err.say("herma: warning: %s is open to the network, in plain HTTP. An SSH tunnel to loopback is safer.", listener.Addr())
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	a.out.say("http://%s/?token=%s", address.String(), token)
	a.err.say("Open that address in a browser. Ctrl-C stops herma.")
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		cancel()
	}()
	var keeping sync.WaitGroup
	if keeper != nil {
		keeping.Go(func() { keeper.Run(ctx) })
	}
	o.fleet.start(ctx, &keeping, watcher)
	watcher.Run(ctx)
	keeping.Wait()
	_ = server.Close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	var config net.ListenConfig
	if address == "" {
		if listener, err := config.Listen(ctx, "tcp", defaultListen); err == nil {
			return listener, nil
		}
		address = "127.0.0.1:0"
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, usagef("--listen takes HOST:PORT, such as %s, not %q", defaultListen, address)
	}
	if host == "" { // every interface has to be asked for by name
		host = "127.0.0.1"
	}
	listener, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	return listener, nil
}

// roundLogger tells of the first round, and after it of new sessions, notes and new problems.
func (a *app) roundLogger() func(*ingest.Report, error) {
	var told []string
	first := true
	return func(r *ingest.Report, err error) {
		a.logging.Lock()
		defer a.logging.Unlock()
		if err != nil {
			r = &ingest.Report{Problems: []string{err.Error()}}
		}
		clock, statuses := a.err.paint(dim, a.now().Format(time.TimeOnly)), maps.Clone(r.Statuses)
		if !first {
			statuses = map[ingest.Status]int{ingest.Imported: statuses[ingest.Imported]}
		}
		if first && len(r.Sources) > 0 || statuses[ingest.Imported] > 0 {
			a.err.say("%s %s", clock, outcomes(statuses))
		}
		for _, session := range r.Sessions {
			if session.Note != "" {
				a.err.say("%s %s: %s", clock, session.ID, session.Note)
			}
		}
		isOld := func(problem string) bool { return slices.Contains(told, problem) }
		_ = a.sayProblems(&ingest.Report{Problems: slices.DeleteFunc(slices.Clone(r.Problems), isOld), Warnings: slices.DeleteFunc(slices.Clone(r.Warnings), isOld)})
		first = false
		told = slices.Concat(r.Problems, r.Warnings)
	}
}
