package main

import (
	"cmp"
	"errors"
	"net/netip"
	"path/filepath"

	"github.com/spf13/cobra"

	"herma/internal/share/relay"
)

type relayOptions struct {
	exposure
	dir     string
	proxies []string
	limits  relay.Limits
	sizeMB  int64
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("max-shares") && !cmd.Flags().Changed("max-per-host") {
				o.limits.PerHost = o.limits.Shares
			}
			return a.runRelay(&o)
		},
	}
	o.flags(cmd, "127.0.0.1:7717")
	cmd.Flags().StringVar(&o.dir, "store", "", "keep the shares in this `DIR` (default: relay in herma's folder)")
	cmd.Flags().StringSliceVar(&o.proxies, "trusted-proxy", nil, "believe X-Forwarded-For from this `IP`, to tell viewers apart")
	cmd.Flags().IntVar(&o.limits.Shares, "max-shares", o.limits.Shares, "hold at most `N` shares")
	cmd.Flags().IntVar(&o.limits.PerHost, "max-per-host", o.limits.PerHost, "hold at most `N` shares of one host, and N links")
	cmd.Flags().IntVar(&o.limits.Events, "max-events", o.limits.Events, "hold at most `N` events in a share")
	cmd.Flags().Int64Var(&o.sizeMB, "max-size", o.limits.Bytes>>20, "hold at most this many `MB` in a share")
	cmd.Flags().IntVar(&o.limits.Viewers, "max-viewers", o.limits.Viewers, "stream a share to at most `N` viewers")
	return a.withJSON(cmd)
}

func (a *app) runRelay(o *relayOptions) error {
	if min(o.limits.Shares, o.limits.PerHost, o.limits.Events, o.limits.Viewers) < 1 || o.sizeMB < 1 {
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
		if a.storeErr != nil {
			return a.storeErr
		}
		options.Dir = filepath.Join(a.store.Dir(), "relay")
	}
	ctx := interruptible()
	endpoint, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	server, err := relay.Serve(options, a.warn, endpoint)
	if err != nil {
		return err
	}
	if !endpoint.Bound().IP.IsLoopback() && options.Token == "" {
		a.warn("anyone who can reach this relay can create shares. Set " + relay.TokenVariable + " to stop that.")
	}
	if a.json {
		err = a.out.jsonLine(map[string]string{"url": endpoint.URL, "store": options.Dir})
	} else {
		a.out.say("%s", endpoint.URL)
		a.err.say("Share on it with 'herma share ID --relay %s'. Ctrl-C stops the relay; its shares stay in %s.",
			endpoint.URL, options.Dir)
	}
	server.Wait(ctx)
	return cmp.Or(server.Stop(), err)
}

// relayClient is the client for the relay that --relay names.
func (a *app) relayClient(address string) (relay.Client, error) {
	client, link, err := relay.Locate(address)
	if err != nil || link != "" {
		return client, usagef("--relay: %w", cmp.Or(err, errors.New("give the relay's address, not a link")))
	}
	client.Token = relay.Token(a.getenv)
	return client, nil
}
