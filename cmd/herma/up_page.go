package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"herma/internal/backup/history"
	"herma/internal/base/announce"
	"herma/internal/base/fsutil"
	"herma/internal/base/serve"
	"herma/internal/daemon"
	"herma/internal/health/audit"
	"herma/internal/hermes/plugin"
	"herma/internal/settings"
	"herma/internal/view/viewer"
	"herma/internal/web"
)

// serve prints the page's address, and runs the daemon until the context ends.
func (a *app) serve(ctx context.Context, o *upOptions, d *daemon.Daemon) error {
	dir := a.store.Dir()
	page := web.Options{Store: a.store, Token: viewer.NewToken(), Hosts: o.hosts, Sample: o.demo, Now: a.now}
	page.Prices, page.URL = a.livePrices(o), func() string { return settings.Load(dir).Page.URL }
	page.Prices() // tells of a mistake in --price now
	signIn, err := web.SignInToken(dir)
	if err != nil {
		a.warn("no browser can sign in: " + err.Error())
	}
	if page.Control, err = a.control(page.Prices, o.demo); err != nil {
		return err
	}
	if o.demo { // 'herma open' cannot find the sample
		page.Token = signIn
	} else {
		if page.MetricsToken, err = web.MetricsToken(dir); err != nil {
			a.warn("/metrics may take only the page's token: " + err.Error())
		}
		page.Audit = func() *audit.Report {
			if r, err := a.audit(plugin.Inspect); err == nil {
				return &r
			}
			return nil // there is no home yet
		}
	}
	endpoint, err := a.listenForPage(ctx, o.listen)
	if err != nil {
		return err
	}
	address := endpoint.Bound()
	if !address.IP.IsLoopback() {
		a.warn(address.String() + " is open to the network, in plain HTTP. An SSH tunnel to loopback is safer.")
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	announce.At(ctx, dir, address.String(), func(err error) { a.warn("'herma open' will not find the page: " + err.Error()) })
	if o.noToken {
		a.err.say("'herma open' opens the page.")
	} else {
		a.out.say("http://%s/?token=%s", address.String(), page.Token)
		a.err.say("Open that address in a browser. Ctrl-C stops herma.")
	}
	return d.Serve(ctx, endpoint, page)
}

// listenForPage takes the port of the last run again if the default one is in use. A browser is signed in for one port.
func (a *app) listenForPage(ctx context.Context, address string) (*serve.Endpoint, error) {
	last := announce.LastHost(a.store.Dir())
	for _, wanted := range []string{defaultListen, last} {
		if address == "" && strings.HasPrefix(wanted, "127.0.0.1:") {
			if endpoint, err := serve.Listen(ctx, wanted, nil); err == nil {
				return endpoint, nil
			}
		}
	}
	return listenPlain(ctx, address)
}

// control gives the page what the commands of the same names have.
func (a *app) control(prices func() settings.Prices, isSample bool) (*web.Control, error) {
	checker, _, err := a.checker(nil)
	if err != nil {
		return nil, err
	}
	checker.Prices = prices
	// The program's path is taken now, since it cannot be told once an upgrade has replaced the file.
	self, selfErr := fsutil.OwnProgram()
	brakes := a.brakes()
	return &web.Control{
		Brakes: brakes, Queue: a.approvals(), AddDiffs: a.addDiffs,
		Jobs:   checker.Jobs,
		Limits: func() (any, error) { return a.limitsResult(brakes) },
		History: func(ctx context.Context, path string) (*history.History, error) {
			b, err := a.backups()
			if err != nil {
				return nil, err
			}
			return history.Of(ctx, b.Points(), path)
		},
		Run: func(ctx context.Context, arguments []string) (string, error) {
			if selfErr != nil {
				return "", selfErr
			}
			cmd := exec.CommandContext(ctx, self, slices.Concat(flagArgs("--home", a.selection.Dir), arguments)...)
			cmd.Env = append(os.Environ(), "HERMA_HOME="+a.store.Dir())
			if isSample {
				environ, err := a.sampleEnviron(arguments)
				if err != nil {
					return "", err
				}
				cmd.Env = environ
			}
			output, err := cmd.CombinedOutput()
			return string(output), err
		},
	}, nil
}
