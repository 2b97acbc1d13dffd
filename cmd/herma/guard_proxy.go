package main

import (
	"net"

	"github.com/spf13/cobra"

	"herma/internal/base/serve"
	"herma/internal/guard/proxy"
	"herma/internal/guard/rules"
)

func (a *app) newGuardProxy() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Keep inbound media downloads away from private addresses",
		Long: `Serve an HTTP proxy that refuses private and metadata addresses. Point the gateway at it with
HTTP_PROXY and HTTPS_PROXY, and name local services, such as a local model, in NO_PROXY.`,
		Example: "  herma guard proxy",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runGuardProxy(address) },
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7718", "serve on this `ADDR`")
	return cmd
}

func (a *app) runGuardProxy(address string) error {
	ctx := interruptible()
	settings, err := a.guardSettings()
	if err != nil {
		return err
	}
	endpoint, err := listenPlain(ctx, address)
	if err != nil {
		return err
	}
	if !endpoint.Bound().IP.IsLoopback() {
		a.warn("anyone who can reach " + endpoint.Addr().String() + " can use this proxy")
	}
	server := serve.Start(proxy.New(proxy.Proxy{
		Policy: &settings.Policy, LookUp: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext,
		Refused: func(host string, v rules.Verdict) { a.log("refused %s: %s", host, v.Reason) },
	}), endpoint)
	a.out.say("http://%s", endpoint.Addr())
	server.Wait(ctx)
	return server.Stop()
}
