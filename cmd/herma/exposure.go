package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"herma/internal/base/serve"
)

// exposure holds the flags that say who can reach a relay.
type exposure struct {
	listen, cert, key string
	insecure          bool
}

var exposureFlagNames = []string{"listen", "cert", "key", "insecure"}

func (e *exposure) flags(cmd *cobra.Command, listen string) {
	cmd.Flags().StringVar(&e.listen, "listen", listen, "serve on this `ADDR`")
	cmd.Flags().StringVar(&e.cert, "cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	cmd.Flags().StringVar(&e.key, "key", "", "the PEM `FILE` with the certificate's key")
	cmd.Flags().BoolVar(&e.insecure, "insecure", false,
		"serve plain HTTP beyond loopback, where anyone on the way can read the links")
}

// open checks the flags, and listens.
func (e *exposure) open(ctx context.Context) (*serve.Endpoint, error) {
	if (e.cert == "") != (e.key == "") {
		return nil, usagef("--cert and --key go together")
	}
	host, err := listenHost(e.listen, "127.0.0.1:7717")
	if err != nil {
		return nil, err
	}
	if e.cert == "" {
		isLoopback := host == "" || host == "localhost" || net.ParseIP(host).IsLoopback()
		if !isLoopback && !e.insecure {
			return nil, usagef("%s is beyond loopback, where links and tokens must not travel in plain HTTP: "+
				"add --cert and --key, or --insecure", e.listen)
		}
		return serve.Listen(ctx, e.listen, nil)
	}
	certificate, err := tls.LoadX509KeyPair(e.cert, e.key)
	if err != nil {
		return nil, fmt.Errorf("--cert %s and --key %s: %w", e.cert, e.key, err)
	}
	return serve.Listen(ctx, e.listen, &certificate)
}

// listenHost checks the value of --listen, and returns its host.
func listenHost(address, example string) (string, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return "", usagef("--listen takes HOST:PORT, such as %s, not %q", example, address)
	}
	return host, nil
}

// listenPlain listens without TLS. With no address it takes the page's usual port, or a free one if that is taken.
func listenPlain(ctx context.Context, address string) (*serve.Endpoint, error) {
	if address == "" {
		if endpoint, err := serve.Listen(ctx, defaultListen, nil); err == nil {
			return endpoint, nil
		}
		address = "127.0.0.1:0"
	}
	if _, err := listenHost(address, defaultListen); err != nil {
		return nil, err
	}
	return serve.Listen(ctx, address, nil)
}
