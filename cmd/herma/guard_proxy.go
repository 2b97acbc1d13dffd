package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/spf13/cobra"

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
	ctx, stop := interruptible()
	defer stop()
	settings, err := a.guardSettings()
	if err != nil {
		return err
	}
	listener, err := listen(ctx, address)
	if err != nil {
		return err
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		a.err.say("herma: warning: anyone who can reach %s can use this proxy", listener.Addr())
	}
	var printing sync.Mutex
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0), Handler: proxy.New(proxy.Proxy{
		Policy: &settings.Policy, LookUp: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext,
		Refused: func(host string, v rules.Verdict) {
			printing.Lock()
			defer printing.Unlock()
			a.err.say("%s refused %s: %s", a.now().Format(time.TimeOnly), host, v.Reason)
		},
	})}
	a.out.say("http://%s", listener.Addr())
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
