package main

import (
	"cmp"
	"context"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/share/relay"
)

type relayOptions struct {
	exposure
	dir     string
	proxies []string
	limits  relay.Limits
	sizeMB  int64
	json    bool
}

func (a *app) newRelay() *cobra.Command {
	o := relayOptions{limits: relay.DefaultLimits()}
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Run the server that holds shared and pushed sessions",
		Long: `Serve agit's relay protocol, and the page behind each link. Shares outlast a restart.
With $` + relay.TokenVariable + ` set, only those who have that token can create shares.`,
		Example: "  herma relay\n  " + relay.TokenVariable + "=... herma relay --listen 0.0.0.0:7717 --cert cert.pem --key key.pem",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runRelay(&o) },
	}
	o.flags(cmd, "127.0.0.1:7717")
	cmd.Flags().StringVar(&o.dir, "store", "", "keep the shares in this `DIR` (default: relay in herma's folder)")
	cmd.Flags().StringSliceVar(&o.proxies, "trusted-proxy", nil, "believe X-Forwarded-For from this `IP`, to tell viewers apart")
	cmd.Flags().IntVar(&o.limits.Shares, "max-shares", o.limits.Shares, "hold at most `N` shares")
	cmd.Flags().IntVar(&o.limits.Events, "max-events", o.limits.Events, "hold at most `N` events in a share")
	cmd.Flags().Int64Var(&o.sizeMB, "max-size", o.limits.Bytes>>20, "hold at most this many `MB` in a share")
	cmd.Flags().IntVar(&o.limits.Viewers, "max-viewers", o.limits.Viewers, "stream a share to at most `N` viewers")
	jsonFlag(cmd, &o.json)
	return cmd
}

func (a *app) runRelay(o *relayOptions) error {
	if min(o.limits.Shares, o.limits.Events, o.limits.Viewers) < 1 || o.sizeMB < 1 {
		return usagef("each --max flag takes a number from 1 up")
	}
	o.limits.Bytes = min(o.sizeMB, 1<<30) << 20
	options := relay.Options{Dir: o.dir, Token: relay.Token(a.getenv), Limits: o.limits, Now: a.now}
	for _, proxy := range o.proxies {
		address, err := netip.ParseAddr(proxy)
		if err != nil {
			return usagef("--trusted-proxy takes an IP address, not %q", proxy)
		}
		options.Proxies = append(options.Proxies, address.Unmap())
	}
	if options.Dir == "" {
		st, err := a.store()
		if err != nil {
			return err
		}
		options.Dir = filepath.Join(st.Dir(), "relay")
	}
	ctx, stop := interruptible()
	defer stop()
	door, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer door.close()
	served, err := a.serveRelay(options, door)
	if err != nil {
		return err
	}
	if !door.loopback && options.Token == "" {
		a.err.say("herma: warning: anyone who can reach this relay can create shares. Set %s to stop that.", relay.TokenVariable)
	}
	if o.json {
		err = a.out.jsonLine(map[string]string{"url": door.url, "store": options.Dir})
	} else {
		a.out.say("%s", door.url)
		a.err.say("Share on it with 'herma share ID --relay %s'. Ctrl-C stops the relay; its shares stay in %s.", door.url, options.Dir)
	}
	select {
	case <-ctx.Done():
	case <-served.failed.Done():
	}
	return cmp.Or(served.stop(), err)
}

// servedRelay is a relay that is answering.
type servedRelay struct {
	// failed ends if the relay can no longer accept connections.
	failed context.Context
	stop   func() error
}

func (a *app) serveRelay(options relay.Options, doors ...*door) (*servedRelay, error) {
	r, err := relay.Open(options)
	if err != nil {
		return nil, err
	}
	for _, problem := range r.Problems {
		a.err.say("herma: warning: %s", problem)
	}
	ctx, fail := context.WithCancelCause(context.Background())
	server := newServer(ctx, r.Handler())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	for _, d := range doors {
		running.Go(func() { fail(server.Serve(d.listener)) })
	}
	return &servedRelay{ctx, func() error {
		failure := context.Cause(ctx)
		fail(nil)
		// Streams have ended with the context. Other answers get a moment, such as that to a revocation.
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
		running.Wait()
		r.Close()
		return failure
	}}, nil
}
